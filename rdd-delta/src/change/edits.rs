//! Brings the edits of a change to the tasks that rewrite their files, and commits the outcome.

use std::collections::{BTreeSet, HashSet};

use rdd_core::{
    Batches, Broadcast, CallSite, Data, Driver, Partitioner, Rdd, Result, StorageLevel, TaskContext,
};
use serde::{Deserialize, Serialize};

use super::rewrite::{NEW, Replace, rewrite, unsteady};
use crate::log::{Action, DataFile, TableLayout};
use crate::read::{RowPlace, deal};
use crate::write::{Change, Write};

/// Fewer new rows than this are not worth a task and its files.
const NEW_ROWS_OF_A_TASK: u64 = 250_000;

/// Puts the files of a partition side by side, so that their rewritten rows can share files.
pub(super) fn by_partition(mut files: Vec<DataFile>) -> Vec<DataFile> {
    files.sort_by(|a, b| a.partition.cmp(&b.partition));
    files
}

pub(super) struct Edits<'a, E> {
    pub site: CallSite,
    pub write: Write,
    /// Those that the places refer to.
    pub files: &'a [DataFile],
    pub edits: Rdd<(RowPlace, E)>,
    /// Whether any of these files, which others have added, has a row that would have been edited.
    pub concerns: &'a dyn Fn(&[DataFile]) -> Result<bool>,
}

impl<E: Data> Edits<'_, E> {
    /// Gives the number of edits.
    pub fn commit(
        self,
        replace: impl Fn(&TableLayout) -> Result<Replace<E>> + Clone + Send + Sync + 'static,
    ) -> Result<u64> {
        let Self { site, write, files, edits, concerns } = self;
        let edits = edits.persist(StorageLevel::MemoryAndDisk);
        let driver: &Driver = edits.context();
        let mut all = EditCounts::default();
        for part in
            driver.job(site.clone(), |job| job.run(&edits, |_, edits| EditCounts::of(edits)))?
        {
            all.files.extend(part.files);
            (all.edits, all.new) = (all.edits + part.edits, all.new + part.new);
        }
        let touched =
            Vec::from_iter(all.files.iter().map(|&number| (number, &files[number as usize])));
        let (tasks, _) = deal(driver, &touched);
        let routes = Routes {
            starts: tasks.iter().map(|splits| splits[0].start()).collect(),
            inserters: all.new.div_ceil(NEW_ROWS_OF_A_TASK).min(edits.num_partitions() as u64),
        };
        let added = write.run(|target| {
            if all.edits == 0 {
                return Ok(Vec::new());
            }
            let (sorted, tasks) =
                (edits.repartition_and_sort_within_partitions(routes), Broadcast::new(tasks));
            let task = move |task: &TaskContext, edits| {
                let splits = tasks.get(task.partition_id()).map_or(&[][..], Vec::as_slice);
                rewrite(task, &target, splits, edits, replace(&target.layout)?)
            };
            let results = driver.job(site, |job| job.run(&sorted, task.clone()))?;
            let (counts, files): (Vec<u64>, _) = results.into_iter().unzip();
            (counts.iter().sum::<u64>() == all.edits).then_some(files).ok_or_else(unsteady)
        })?;
        let paths = HashSet::<_>::from_iter(touched.iter().map(|(_, file)| &file.path));
        let is_upset_by = |added: &[Action]| {
            let added = added.iter().filter(|action| action.changes_rows);
            concerns(&Vec::from_iter(added.map(|action| action.file.clone())))
        };
        let removes = |file: &DataFile| Ok(paths.contains(&file.path));
        write.commit(&Change { added, removes: &removes, is_upset_by: &is_upset_by })?;
        Ok(all.edits)
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct EditCounts {
    /// The numbers of the files that have edits.
    files: BTreeSet<u32>,
    edits: u64,
    /// How many of those add a row.
    new: u64,
}

impl EditCounts {
    fn of<E: Data>(edits: Batches<(RowPlace, E)>) -> Result<Self> {
        let mut survey = Self::default();
        edits.try_for_each_slice(|edits| {
            for same_file in edits.chunk_by(|(a, _), (b, _)| a.0 == b.0) {
                survey.edits += same_file.len() as u64;
                match same_file[0].0 {
                    (NEW, ..) => survey.new += same_file.len() as u64,
                    (file, ..) => _ = survey.files.insert(file),
                }
            }
            Ok(())
        })?;
        Ok(survey)
    }
}

/// The tasks that rewrite files come first, and then those that write the new rows.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Routes {
    starts: Vec<RowPlace>,
    inserters: u64,
}

impl Partitioner<RowPlace> for Routes {
    fn num_partitions(&self) -> usize {
        self.starts.len() + self.inserters as usize
    }

    fn partition(&self, place: &RowPlace) -> usize {
        match *place {
            (NEW, part, _) if self.inserters > 0 => {
                self.starts.len() + (part % self.inserters) as usize
            }
            _ => self.starts.partition_point(|start| start <= place).saturating_sub(1),
        }
    }
}
