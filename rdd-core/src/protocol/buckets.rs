//! How the records of a shuffle are spread over its buckets.

use std::any::TypeId;
use std::cmp::Reverse;
use std::hash::BuildHasher;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::backend::shuffle::MapOutputId;
use crate::{ShuffleId, TaskId};

/// A shuffle with lanes has at most this many buckets. More would no longer fit the map side's
/// cache, and fewer would not fit the reduce side's.
pub(crate) const MOST_LANES: usize = 256;

/// A job keeps something for each partition, so a count far past this would abort the driver.
pub(crate) const MAX_PARTITIONS: usize = 1 << 26;

// Buckets are numbered with a `u32`, in their sizes and in the index of a file.
const _: () = assert!(MAX_PARTITIONS <= u32::MAX as usize && MOST_LANES <= MAX_PARTITIONS);

/// Each partition is cut into `lanes` buckets, and a key's records all lie in one of them. A
/// reducer finishes one lane before it reads the next, so its table or sort fits the CPU's cache.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct ShuffleLayout {
    pub id: ShuffleId,
    pub partitions: usize,
    pub lanes: usize,
    /// Tells the type of its records from others, in all processes of one executable.
    pub records: u64,
    /// Whether its reader depends on the order within a bucket. If not, neither do fingerprints.
    pub is_ordered: bool,
}

impl ShuffleLayout {
    pub fn type_of<R: 'static>() -> u64 {
        hash_type(TypeId::of::<R>())
    }

    pub fn buckets(&self) -> usize {
        self.partitions * self.lanes
    }

    /// All of one partition.
    pub fn whole(&self, partition: usize) -> Selection {
        Selection { partition, lanes: 0..self.lanes, maps: 0..usize::MAX }
    }
}

/// What one reader wants of a shuffle.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Selection {
    pub partition: usize,
    pub lanes: Range<usize>,
    pub maps: Range<usize>,
}

fn hash_type(id: TypeId) -> u64 {
    foldhash::fast::FixedState::default().hash_one(id)
}

/// The bytes of the records that one map task wrote to each bucket. Only the buckets that are well
/// above the mean are listed, and the others count as equal, so even data takes a few words.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BucketSizes {
    /// Ascending by bucket.
    large: Vec<(u32, f32)>,
    usual: f32,
    total: f32,
    records: u64,
}

impl BucketSizes {
    /// No bytes in any bucket.
    pub const EMPTY: Self = Self { large: Vec::new(), usual: 0.0, total: 0.0, records: 0 };

    /// In a shuffle too wide for lanes, a bucket is a partition, and only the largest matter.
    const MOST_LISTED_IF_WIDE: usize = 32;

    /// `sizes` has each bucket that got records once.
    pub fn new(buckets: usize, sizes: &[(usize, u64)], records: u64) -> Self {
        let total: u64 = sizes.iter().map(|(_, bytes)| bytes).sum();
        let least = (total + total / 4) / buckets.max(1) as u64;
        let mut large = Vec::from_iter(sizes.iter().copied().filter(|&(_, bytes)| bytes > least));
        if buckets > MOST_LANES && large.len() > Self::MOST_LISTED_IF_WIDE {
            large.select_nth_unstable_by_key(Self::MOST_LISTED_IF_WIDE, |it| Reverse(it.1));
            large.truncate(Self::MOST_LISTED_IF_WIDE);
        }
        large.sort_unstable();
        let rest = total - large.iter().map(|(_, bytes)| bytes).sum::<u64>();
        Self {
            usual: rest as f32 / (buckets - large.len()).max(1) as f32,
            large: large.iter().map(|&(bucket, bytes)| (bucket as u32, bytes as f32)).collect(),
            total: total as f32,
            records,
        }
    }

    /// The records in all buckets.
    pub fn records(&self) -> u64 {
        self.records
    }

    /// The bytes in all buckets.
    pub fn total_bytes(&self) -> f64 {
        self.total.into()
    }

    /// The bytes that most buckets have, and the others with what they have beyond that.
    pub fn profile(&self) -> (f64, impl Iterator<Item = (usize, f64)>) {
        let beyond =
            |&(bucket, bytes): &(u32, f32)| (bucket as usize, f64::from(bytes - self.usual));
        (self.usual.into(), self.large.iter().map(beyond))
    }

    /// About how many bytes these buckets have together.
    pub fn bytes(&self, buckets: Range<usize>) -> f64 {
        let before = |bucket| self.large.partition_point(|it| (it.0 as usize) < bucket);
        let large = &self.large[before(buckets.start)..before(buckets.end)];
        let others = (buckets.len() - large.len()) as f64 * f64::from(self.usual);
        others + large.iter().map(|it| f64::from(it.1)).sum::<f64>()
    }
}

/// Says in a message's tag which block it carries.
#[derive(Clone, Copy)]
pub(crate) struct BlockTag(pub u64);

const _: () = assert!((MOST_LANES as u64 - 1) << BlockTag::LANE_SHIFT < BlockTag::IS_RESIDENT);
const _: () = assert!(MAX_PARTITIONS <= 1 << (BlockTag::LANE_SHIFT - BlockTag::MAP_SHIFT));

impl BlockTag {
    /// From the top: two flags, a lane, a map task, and the low bits of the attempt that wrote it.
    const MAP_SHIFT: u32 = 28;
    const LANE_SHIFT: u32 = Self::MAP_SHIFT + 26;
    const IS_LOST: u64 = 1 << 63;
    const IS_RESIDENT: u64 = 1 << 62;

    pub fn of(lane: usize, output: MapOutputId) -> Self {
        let place = (lane as u64) << Self::LANE_SHIFT | (output.map as u64) << Self::MAP_SHIFT;
        Self(place | (output.task.0 % (1 << Self::MAP_SHIFT)))
    }

    /// For a message that carries an error about the output in place of a block.
    pub fn lost(self) -> Self {
        Self(self.0 | Self::IS_LOST)
    }

    pub fn is_lost(self) -> bool {
        self.0 & Self::IS_LOST != 0
    }

    /// For a block that comes from its holder's memory, and not from a store.
    pub fn resident(self) -> Self {
        Self(self.0 | Self::IS_RESIDENT)
    }

    pub fn is_resident(self) -> bool {
        self.0 & Self::IS_RESIDENT != 0
    }

    /// Its lane and map task. A reducer reads in their order.
    pub fn place(self) -> (usize, usize) {
        let place = self.0 & !(Self::IS_LOST | Self::IS_RESIDENT);
        let map = (place % (1 << Self::LANE_SHIFT)) >> Self::MAP_SHIFT;
        ((place >> Self::LANE_SHIFT) as usize, map as usize)
    }

    pub fn is_from(self, task: TaskId) -> bool {
        (self.0 ^ task.0).is_multiple_of(1 << Self::MAP_SHIFT)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_keep_the_total_and_the_large_buckets_in_little_room() {
        for (buckets, large) in [(1, 0), (256, 0), (256, 1), (256, 64), (50_000, 20), (50_000, 900)]
        {
            let size = |bucket| if bucket < large { 90_000 - bucket } else { 1000 + bucket % 50 };
            let exact = Vec::from_iter((0..buckets).map(|bucket| (bucket, size(bucket) as u64)));
            let sizes = BucketSizes::new(buckets, &exact, 0);
            let listed = if large == 900 { 32 } else { large };
            assert_eq!(sizes.large.len(), listed);
            assert!((0..listed).all(|at| sizes.bytes(at..at + 1) == size(at) as f64));
            let total = (0..buckets).map(size).sum::<usize>() as f64;
            assert!((sizes.bytes(0..buckets) / total - 1.0).abs() < 1e-5);
        }
    }
}
