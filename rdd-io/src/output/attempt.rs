//! The files of one attempt at a task.

use std::collections::BTreeSet;
use std::io::Write;
use std::sync::Arc;

use rdd_core::storage::{CheckpointStorage, Durability};
use rdd_core::{Result, TaskContext};
use serde::{Deserialize, Serialize};

use super::plan::{WritePlan, durability};
use crate::SaveOptions;
use crate::base::url;
use crate::input::explain_missing;
use crate::tables::manifest::Part;
use crate::tables::names::{self, Marker, Origin};

/// A file that is being written.
pub(crate) type File<'a> = &'a mut (dyn Write + Send);

/// What a task reports.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Written {
    pub parts: Vec<Part>,
    /// The positions of the partition keys that had text for a value.
    pub text_keys: BTreeSet<usize>,
}

pub(crate) struct Attempt<'a> {
    pub task: &'a TaskContext,
    pub(super) plan: &'a WritePlan,
    pub(super) written: Written,
    store: Arc<dyn CheckpointStorage>,
    /// `ID-TASK`.
    key: String,
}

impl<'a> Attempt<'a> {
    pub(super) fn run(
        task: &'a TaskContext,
        plan: &'a WritePlan,
        write: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<Written> {
        let mut attempt = Self::new(task, plan)?;
        let result = write(&mut attempt);
        attempt.finish(result)
    }

    fn new(task: &'a TaskContext, plan: &'a WritePlan) -> Result<Self> {
        let (store, key) = (task.stores().get(&plan.folder)?, task.task_id().0);
        let key = format!("{}-{key}", plan.id);
        Ok(Self { task, plan, written: Written::default(), store, key })
    }

    pub(crate) fn options(&self) -> &'a SaveOptions {
        &self.plan.options
    }

    /// Adds a file to a partition's folder, or to the write's own for `""`, unless `fill` returns
    /// `false`.
    pub(crate) fn add_file(
        &mut self,
        folder: &str,
        fill: &mut dyn FnMut(File) -> Result<bool>,
    ) -> Result<()> {
        self.check_open()?;
        let part = self.next_part(folder);
        let mut writer = self.store.create(&url::join(&self.plan.folder, &part.written))?;
        writer.bypass_cache();
        if !fill(&mut writer)? {
            return Ok(());
        }
        self.task.check_cancelled()?;
        // This voids the files even after the commit, until the driver finds that they count.
        if self.written.parts.is_empty() && !self.store.can_rename() {
            self.store.put(&self.marker(), b"", Durability::Process)?;
        }
        self.written.parts.push(part);
        writer.commit(durability(self.plan.had_data))
    }

    fn finish(self, result: Result<()>) -> Result<Written> {
        let result = result.and_then(|()| self.check_open());
        if result.is_err() && !self.written.parts.is_empty() {
            let parts = self.written.parts.iter();
            let urls =
                Vec::from_iter(parts.map(|part| url::join(&self.plan.folder, &part.written)));
            // What cannot be taken back stays void.
            let _ = self.store.delete_all(&urls).and_then(|()| self.store.delete(&self.marker()));
        }
        result.map(|()| self.written)
    }

    fn check_open(&self) -> Result<()> {
        let open = self.plan.check_open(&*self.store);
        open.map_err(|error| explain_missing(error, &self.plan.folder, self.task))
    }

    fn marker(&self) -> String {
        Marker::Started.url(&self.plan.folder, &self.key)
    }

    fn next_part(&self, folder: &str) -> Part {
        let WritePlan { id, mode, options, extension, digits, .. } = self.plan;
        let number = format!("{:0digits$}", self.task.partition_id());
        // Counted across folders, since some file systems take `k=A` and `k=a` for one.
        let end = match folder.is_empty() && options.max_records_per_file.is_none() {
            true if self.written.parts.is_empty() => extension.clone(),
            // Sorts after the first file, which has no count.
            true => format!("_c{:06}{extension}", self.written.parts.len()),
            false => format!("-c{:06}{extension}", self.written.parts.len()),
        };
        let slash = if folder.is_empty() { "" } else { "/" };
        let unique = format!("{folder}{slash}{}{end}", Origin::stem(&number, &self.key));
        if !self.store.can_rename() {
            return Part { written: unique.clone(), name: unique };
        }
        let written = names::staged(id, &unique);
        let is_plain = folder.is_empty() && mode.is_whole();
        Part { written, name: if is_plain { format!("part-{number}{end}") } else { unique } }
    }
}
