//! Deals the row groups of files out to partitions.

use std::ops::Range;

use rdd_core::{Driver, Result, TaskContext};
use serde::{Deserialize, Serialize};

use super::buffer_bytes;
use super::fetch::Source;
use super::file::ParquetFile;
use crate::base::url;
use crate::input::cuts::{Cores, Cut};
use crate::input::{self, FileSplit, Files, InputFile, RangedReader};

/// Each request to a remote store is dear, so a task fetches up to this much at once.
const REMOTE_BUFFER_BYTES: u64 = 16 << 20;

/// Neighbouring row groups of one file.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Split {
    pub file: InputFile,
    /// `None` for the whole file.
    pub groups: Option<Range<usize>>,
    bytes: u64,
}

impl FileSplit for Split {
    fn file(&self) -> &InputFile {
        &self.file
    }

    fn first_read(&self) -> Option<Range<u64>> {
        None
    }
}

impl Split {
    pub fn open(&self, task: &TaskContext) -> Result<ParquetFile> {
        let reader = RangedReader::new(task, self.file.stored())?;
        let mut source = Source::new(&self.file.object, move |range| reader.read(range));
        if !url::is_local(&source.url) {
            source = source.with_buffer(buffer_bytes(task, REMOTE_BUFFER_BYTES));
        }
        let file = ParquetFile::open(source)?;
        // How far a damaged file goes must not depend on the task's memory.
        Ok(if self.file.skip_damaged { file } else { file.within_memory_of(task) })
    }
}

/// Reads the footers only of files that are too large for one partition, as there may be very many
/// small ones.
pub(super) fn plan(driver: &Driver, files: &Files) -> Result<Cut<Split>> {
    let mut files = input::list(driver, files)?;
    // Tools leave empty files in a folder as markers.
    files.retain(|file| file.object.size > 0 || file.is_named);
    let total = files.iter().map(|file| file.object.size).sum();
    let cores = Cores::of(driver, &files);
    let count = input::whole_waves(total, cores.count);
    let mut splits = Vec::new();
    for file in files {
        if file.object.size > total / count && !file.skip_damaged {
            splits.extend(row_groups(driver, &file)?);
        } else {
            splits.push(Split { bytes: file.object.size, file, groups: None });
        }
    }
    let mut partitions = pack(splits, count);
    partitions.iter_mut().for_each(join_neighbours);
    Ok(cores.into_cut(partitions))
}

fn row_groups(driver: &Driver, file: &InputFile) -> Result<Vec<Split>> {
    let (store, stored) = (driver.stores().get(&file.object.url)?, file.stored());
    let read = move |range: Range<u64>| stored.read(|object| store.read(object, range.clone()));
    let parquet = ParquetFile::open(Source::new(&file.object, read))?;
    // Shares of the whole file, footer included, so that they add up to the total.
    let sizes = parquet.row_groups().iter().map(|group| {
        group.columns().iter().map(|chunk| chunk.compressed_size().max(1) as f64).sum::<f64>()
    });
    let scale = file.object.size as f64 / sizes.clone().sum::<f64>();
    let split = |(index, size): (usize, f64)| Split {
        file: file.clone(),
        groups: Some(index..index + 1),
        bytes: (size * scale) as u64,
    };
    Ok(sizes.enumerate().map(split).collect())
}

/// Lays the splits end to end, cuts that line into `count` equal parts, and gives each split to the
/// part in which its middle lies.
fn pack(splits: Vec<Split>, count: u64) -> Vec<Vec<Split>> {
    if (splits.len() as u64) < 2 * count {
        // Or some partitions would be twice as large as the rest.
        return splits.into_iter().map(|split| vec![split]).collect();
    }
    let total: u128 = splits.iter().map(|split| u128::from(split.bytes)).sum();
    let (mut partitions, mut start) = (vec![Vec::new(); count as usize], 0);
    for split in splits {
        let middle = start + u128::from(split.bytes / 2);
        start += u128::from(split.bytes);
        partitions[(middle * u128::from(count) / (total + 1)) as usize].push(split);
    }
    partitions.retain(|splits| !splits.is_empty());
    partitions
}

fn join_neighbours(splits: &mut Vec<Split>) {
    splits.dedup_by(|next, last| match (&mut last.groups, &next.groups) {
        (Some(groups), Some(more)) if last.file.object == next.file.object => {
            groups.end = more.end;
            true
        }
        _ => false,
    });
}
