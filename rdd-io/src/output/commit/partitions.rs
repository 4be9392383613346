//! Finds what lies in the partitions that a write has records for, and opens no others.

use std::collections::{BTreeSet, HashSet};

use rdd_core::Result;
use rdd_core::storage::CheckpointStorage;

use crate::base::url;
use crate::output::attempt::Written;
use crate::output::plan::WritePlan;
use crate::tables::hive::{self, FolderColumn};
use crate::tables::names::{self, Marker, Origin};
use crate::tables::{Route, underscored, walk};

pub(super) struct Partitions<'a> {
    plan: &'a WritePlan,
    text_keys: &'a BTreeSet<usize>,
    /// The meanings of the parts' folders, at every level.
    meanings: HashSet<Vec<FolderColumn>>,
}

/// The paths that files have, or will get if they are committed.
#[derive(Default)]
pub(super) struct Survey {
    pub own: HashSet<String>,
    /// Whole folders among these end with `/`.
    pub others: BTreeSet<String>,
}

impl<'a> Partitions<'a> {
    pub(super) fn new(plan: &'a WritePlan, written: &'a Written) -> Self {
        let folders: HashSet<_> =
            written.parts.iter().map(|part| url::split(&part.name).0).collect();
        let text_keys = &written.text_keys;
        let mut partitions = Self { plan, text_keys, meanings: HashSet::new() };
        let steps = folders.into_iter().flat_map(url::steps);
        partitions.meanings = steps.filter_map(|step| partitions.meaning(step)).collect();
        partitions
    }

    pub(super) fn survey(&self, store: &dyn CheckpointStorage) -> Result<Survey> {
        let (folder, mut survey) = (&self.plan.folder, Survey::default());
        // Staged files first, so that none is missed while it is moved in.
        if store.can_rename() {
            let folders = underscored(store, folder)?.folders;
            for staging in folders.iter().filter(|url| Marker::Staging.key(url).is_some()) {
                let files = walk(store, staging, self)?.objects;
                let paths = files.iter().map(|file| url::relative(staging, &file.url));
                paths.filter_map(names::unstaged).for_each(|path| self.note(&mut survey, path));
            }
        }
        let tree = walk(store, folder, self)?;
        let folders = tree.passed_over.into_iter().map(|folder| folder + "/");
        for url in tree.objects.into_iter().map(|object| object.url).chain(folders) {
            self.note(&mut survey, url::relative(folder, &url));
        }
        Ok(survey)
    }

    /// Notes an entry of a folder that was entered.
    fn note(&self, survey: &mut Survey, path: &str) {
        let folder = url::split(path.trim_end_matches('/')).0;
        if url::steps(folder).count() != self.plan.options.partition_by.len() {
            return;
        }
        if Origin::of(path).is_some_and(|origin| origin.id == self.plan.id) {
            survey.own.insert(path.to_owned());
        } else {
            survey.others.insert(path.to_owned());
        }
    }

    /// What a folder stands for. Tools escape different characters, and `month=01` is the number 1.
    fn meaning(&self, folder: &str) -> Option<Vec<FolderColumn>> {
        let column = |(index, name)| {
            let (key, value) = hive::column(name)?;
            let is_text = self.text_keys.contains(&index);
            Some((key, value.map(|value| if is_text { value } else { plain_spelling(&value) })))
        };
        folder.split('/').enumerate().map(column).collect()
    }
}

impl Route for Partitions<'_> {
    fn enters(&self, folder: &str) -> bool {
        self.meaning(folder).is_some_and(|meaning| self.meanings.contains(&meaning))
    }

    fn prunes_below(&self, _: &str) -> bool {
        true
    }
}

/// One spelling for each number and truth value.
fn plain_spelling(value: &str) -> String {
    let integer = value.parse::<i128>().map(|number| number.to_string());
    let number = integer.or_else(|_| value.parse::<f64>().map(|number| number.to_string()));
    number.unwrap_or_else(|_| value.to_lowercase())
}
