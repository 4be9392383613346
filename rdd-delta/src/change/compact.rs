//! Merges the small files of each partition.

use std::collections::HashSet;

use rdd_core::{Batches, Broadcast, CallSite, Result, TaskContext};

use super::edits::by_partition;
use super::rewrite::rewrite;
use crate::log::DataFile;
use crate::read::{Split, View};
use crate::write::{Change, Operation, Write};

pub(crate) fn compact(site: CallSite, view: &View) -> Result<()> {
    let write = Write::on(&view.driver, Operation::Compact, &view.version)?;
    let bins = bins(view.files()?, Write::file_bytes(&view.version));
    if bins.is_empty() {
        return Ok(());
    }
    let paths = HashSet::<_>::from_iter(bins.iter().flatten().map(|split| split.file.path.clone()));
    let added = write.run(|target| {
        let (tasks, bins) = (view.driver.range(0..0, bins.len()), Broadcast::new(bins));
        let merge = move |task: &TaskContext, _| {
            let (splits, no_edits) = (&bins[task.partition_id()], Batches::empty());
            Ok(rewrite::<()>(task, &target, splits, no_edits, Box::new(|_, _| Ok(None)))?.1)
        };
        view.driver.job(site, |job| job.run(&tasks, merge.clone()))
    })?;
    let removes = |file: &DataFile| Ok(paths.contains(&file.path));
    write.commit(&Change { added, removes: &removes, is_upset_by: &|_| Ok(false) })
}

/// The files that are to become one, in the order in which they were added. A file with a deletion
/// vector is rewritten in any case, so that a vacuum can take its deleted rows away.
fn bins(mut files: Vec<DataFile>, file_bytes: u64) -> Vec<Vec<Split>> {
    files.retain(|file| file.size < file_bytes / 2 || file.deleted_rows.is_some());
    let (mut bins, mut bytes) = (Vec::<Vec<Split>>::new(), 0);
    for file in by_partition(files) {
        let split = Split { number: 0, bytes: 0..u64::MAX, file };
        bytes += split.file.size;
        match bins.last_mut() {
            Some(bin) if bin[0].file.partition == split.file.partition && bytes <= file_bytes => {
                bin.push(split);
            }
            _ => {
                bytes = split.file.size;
                bins.push(vec![split]);
            }
        }
    }
    bins.retain(|bin| bin.len() > 1 || bin[0].file.deleted_rows.is_some());
    bins
}
