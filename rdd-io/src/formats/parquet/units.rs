//! A time that is read as an integer counts its column's unit, so the files of one source must
//! agree on that unit.
//!
//! The driver reads few footers, and such fields are rare. So a task checks only once a record has
//! taken such an integer, against the first file of the source that has the column.

use std::collections::HashMap;
use std::sync::Arc;

use rdd_core::{Error, Result, TaskContext};
use rdd_sync::Mutex;
use serde::{Deserialize, Serialize};

use super::decode::{TimeColumn, bind};
use super::schema::FileSchema;
use super::splits::{Opener, Split};
use crate::input::RangedReader;
use crate::rows::shape::Shape;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Units {
    /// One of each file.
    splits: Vec<Split>,
    /// The unit and the URL of the first file with each column, as this process has found them.
    #[serde(skip)]
    firsts: Arc<Mutex<HashMap<String, (&'static str, String)>>>,
}

impl Units {
    pub fn new(partitions: &[Vec<Split>]) -> Self {
        let mut splits: Vec<_> = partitions.iter().flatten().cloned().collect();
        splits.dedup_by(|a, b| a.file.object == b.file.object);
        Self { splits, firsts: Arc::default() }
    }

    pub fn check(
        &self,
        task: &TaskContext,
        opener: &Opener,
        shape: &Shape,
        column: &TimeColumn,
        url: &str,
    ) -> Result<()> {
        let mut firsts = self.firsts.lock();
        if !firsts.contains_key(&column.path) {
            let first = self.first_with(task, opener, shape, &column.path, url)?;
            firsts.insert(column.path.clone(), first.unwrap_or((column.unit, url.to_owned())));
        }
        let (unit, first) = &firsts[&column.path];
        if *unit == column.unit {
            return Ok(());
        }
        Err(Error::invalid_input(format!(
            "the column `{}` counts {} here, but {unit} in {first}",
            column.path, column.unit
        ))
        .advice("read it as a date, a timestamp or a String rather than as an integer")
        .context(url))
    }

    /// Looks only at the files before `url`.
    fn first_with(
        &self,
        task: &TaskContext,
        opener: &Opener,
        shape: &Shape,
        path: &str,
        url: &str,
    ) -> Result<Option<(&'static str, String)>> {
        for split in self.splits.iter().take_while(|split| split.file.object.url != url) {
            task.check_cancelled()?;
            // What is wrong with the contents of that file is for its own task to report.
            let file = opener.open(split, RangedReader::new(task, split.file.stored())?);
            let schema = match file.and_then(|file| file.schema(FileSchema::plain)) {
                Err(error) if error.kind() == rdd_core::ErrorKind::InvalidData => continue,
                schema => schema?,
            };
            let times = bind(shape, &schema, &schema.folders_to_add(&split.file.columns));
            let mut times = times.into_iter().flat_map(|bound| bound.times);
            if let Some(column) = times.find(|column| column.path == path) {
                return Ok(Some((column.unit, split.file.object.url.clone())));
            }
        }
        Ok(None)
    }
}
