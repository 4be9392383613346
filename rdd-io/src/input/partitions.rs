//! Deals files out to partitions of about equal work.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{FileSplit, InputFile};

const MAX_PARTITION_BYTES: u64 = 64 << 20;
/// Less than this is not worth a task, unless the user asks for more partitions.
const MIN_PARTITION_BYTES: u64 = 1 << 20;
/// Asking for more partitions would only fill the driver's memory.
const MAX_ASKED_PARTITIONS: u64 = 1 << 20;
/// What opening a file costs, in bytes that could be read meanwhile.
const OPEN_COST: u64 = 16 << 10;

/// The records of a file that start within a range of its bytes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Split {
    pub file: InputFile,
    pub range: Range<u64>,
}

impl FileSplit for Split {
    fn file(&self) -> Option<&InputFile> {
        Some(&self.file)
    }
}

/// Lays the files end to end, and cuts that line into equal partitions.
///
/// A file that is not `divisible` goes whole to the partition in which it starts.
pub(crate) fn cut(
    files: Vec<InputFile>,
    min_partitions: Option<usize>,
    cores: usize,
    divisible: impl Fn(&InputFile) -> bool,
) -> Vec<Vec<Split>> {
    let weight = |file: &InputFile| u128::from(file.object.size + OPEN_COST);
    let total: u128 = files.iter().map(weight).sum();
    let bytes: u64 = files.iter().map(|file| file.object.size.max(1)).sum();
    let count = u128::from(partition_count(total as u64, min_partitions, cores).min(bytes));

    // Positions are scaled by `count`, so that partition `i` starts exactly at `i * total`.
    let mut partitions = vec![Vec::new(); count as usize];
    let mut start = 0;
    for file in files {
        let (size, end) = (file.object.size, start + weight(&file) * count);
        let first = start / total;
        if size > 0 && divisible(&file) {
            let offset = |position: u128| {
                ((position.clamp(start, end) - start) * u128::from(size) / (end - start)) as u64
            };
            for index in first..end.div_ceil(total) {
                let range = offset(index * total)..offset((index + 1) * total);
                if !range.is_empty() {
                    partitions[index as usize].push(Split { file: file.clone(), range });
                }
            }
        } else {
            partitions[first as usize].push(Split { file, range: 0..size });
        }
        start = end;
    }
    partitions.retain(|splits| !splits.is_empty());
    partitions
}

fn partition_count(bytes: u64, min_partitions: Option<usize>, cores: usize) -> u64 {
    match min_partitions {
        Some(asked) => {
            bytes.div_ceil(MAX_PARTITION_BYTES).max(MAX_ASKED_PARTITIONS.min(asked as u64))
        }
        None => whole_waves(bytes, cores).min(bytes.div_ceil(MIN_PARTITION_BYTES)),
    }
}

/// Enough partitions for so many bytes, and as many for each core, so that none idles while the
/// last tasks run.
pub(crate) fn whole_waves(bytes: u64, cores: usize) -> u64 {
    let cores = (cores as u64).clamp(1, MAX_ASKED_PARTITIONS);
    bytes.div_ceil(MAX_PARTITION_BYTES).max(1).next_multiple_of(cores)
}
