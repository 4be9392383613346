//! Deals files out to partitions of about equal work.

use std::collections::{BTreeMap, BinaryHeap};
use std::ops::Range;

use rdd_core::plumbing::AnyBatches;
use rdd_core::{Driver, Partition};
use serde::{Deserialize, Serialize};

use super::cuts::{Cores, Cut};
use super::listing::Listed;
use super::{FileSplit, InputFile, Open, SourcePlan, SourceSplit, Splits, read_in_turn};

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

impl SourceSplit for Split {
    fn plan(cut: Cut<Self>) -> SourcePlan<Self> {
        SourcePlan::new(cut)
    }

    fn read(partitions: &Splits<Self>, partition: &Partition, open: Open<Self>) -> AnyBatches {
        read_in_turn(partitions, partition, open)
    }
}

impl FileSplit for Split {
    fn file(&self) -> &InputFile {
        &self.file
    }

    /// Where to start in a part of a file is for each format to say.
    fn first_read(&self) -> Option<Range<u64>> {
        Some(0..self.file.object.size).filter(|whole| *whole == self.range)
    }

    fn own_bytes(&self) -> Option<Range<u64>> {
        Some(self.range.clone())
    }
}

/// The position of a file among others, and a range of its bytes.
type Stretch = (usize, Range<u64>);

/// What each partition is dealt.
pub(crate) type Hands = Vec<Vec<Stretch>>;

/// The splits that [`deal`] makes of the listed files.
pub(crate) fn cut(
    driver: &Driver,
    listed: Listed,
    min_partitions: Option<usize>,
    divisible: impl Fn(&InputFile) -> bool,
) -> Cut<Split> {
    let (cores, files) = (Cores::of(driver, &listed), &listed.files);
    let sizes = Vec::from_iter(files.iter().map(|file| file.object.size));
    let hands = deal(cores.count, &sizes, min_partitions, |at| divisible(&files[at]));
    let split = |(at, range): Stretch| Split { file: files[at].clone(), range };
    cores.into_cut(hands.into_iter().map(|hand| hand.into_iter().map(split).collect()).collect())
}

/// Lays files of these sizes end to end, and cuts that line into equal partitions.
///
/// A file that is not `divisible` goes whole to the partition in which it starts.
pub(crate) fn deal(
    cores: usize,
    sizes: &[u64],
    min_partitions: Option<usize>,
    divisible: impl Fn(usize) -> bool,
) -> Hands {
    let weight = |size: u64| u128::from(size + OPEN_COST);
    let total: u128 = sizes.iter().copied().map(weight).sum();
    let bytes: u64 = sizes.iter().map(|&size| size.max(1)).sum();
    let count = u128::from(partition_count(total as u64, min_partitions, cores).min(bytes));

    // Positions are scaled by `count`, so that partition `i` starts exactly at `i * total`.
    let mut partitions = vec![Vec::new(); count as usize];
    let mut start = 0;
    for (file, &size) in sizes.iter().enumerate() {
        let (first, end) = (start / total, start + weight(size) * count);
        if size > 0 && divisible(file) {
            let offset = |position: u128| {
                ((position.clamp(start, end) - start) * u128::from(size) / (end - start)) as u64
            };
            for index in first..end.div_ceil(total) {
                let range = offset(index * total)..offset((index + 1) * total);
                if !range.is_empty() {
                    partitions[index as usize].push((file, range));
                }
            }
        } else {
            partitions[first as usize].push((file, 0..size));
        }
        start = end;
    }
    partitions.retain(|splits| !splits.is_empty());
    match min_partitions {
        Some(_) => halve_until(count as usize, partitions, divisible),
        None => partitions,
    }
}

/// Halves the largest partitions until there are `count`, or none can be cut. A large file that is
/// not `divisible` has taken the place of several.
fn halve_until(count: usize, partitions: Hands, divisible: impl Fn(usize) -> bool) -> Hands {
    let weight = |(_, range): &Stretch| range.end - range.start + OPEN_COST;
    // Each goes by its first file's number and its start in that file.
    let (mut placed, mut largest, mut number) = (BTreeMap::new(), BinaryHeap::new(), 0);
    for splits in partitions {
        largest.push((splits.iter().map(weight).sum::<u64>(), (number, 0)));
        number += splits.len();
        placed.insert((number - splits.len(), 0), splits);
    }
    while placed.len() < count
        && let Some((total, place)) = largest.pop()
        && let Some(splits) = placed.get_mut(&place)
    {
        let (second_place, second) = match &mut splits[..] {
            [(file, range)] if range.end - range.start > 1 && divisible(*file) => {
                let second = range.start.midpoint(range.end)..range.end;
                range.end = second.start;
                ((place.0, second.start), vec![(*file, second)])
            }
            [_] => continue,
            _ => {
                let mut filled = 0;
                let half = splits.iter().take_while(|split| {
                    filled += weight(split);
                    filled <= total / 2
                });
                let half = half.count().max(1);
                ((place.0 + half, 0), splits.split_off(half))
            }
        };
        largest.push((splits.iter().map(weight).sum(), place));
        largest.push((second.iter().map(weight).sum(), second_place));
        placed.insert(second_place, second);
    }
    placed.into_values().collect()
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
