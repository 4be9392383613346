//! Tracks where the map outputs of one shuffle are, and notices when one comes out differently.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use rdd_core::engine::{BucketSizes, MapLocation, Move};
use rdd_core::{ExecutorId, TaskId};

use super::Output;

/// The map outputs of one shuffle. Its size does not depend on the number of reducers.
#[derive(Default)]
pub struct MapLocations {
    locations: Vec<Option<MapLocation>>,
    /// Kept when an output is lost, to be compared with the one that replaces it.
    fingerprints: Vec<Option<u64>>,
    merged: Vec<bool>,
    sizes: Vec<BucketSizes>,
    missing: usize,
    /// The maps that each executor wrote. Some may have moved since.
    written_by: HashMap<ExecutorId, Vec<usize>>,
    /// Whether anything that is still valid may have been computed from these outputs.
    has_readers: bool,
    /// Shared by all attempts that read the shuffle.
    snapshot: Option<Arc<[MapLocation]>>,
}

impl MapLocations {
    pub fn new(maps: usize) -> Self {
        Self {
            locations: vec![None; maps],
            fingerprints: vec![None; maps],
            merged: vec![false; maps],
            sizes: vec![BucketSizes::EMPTY; maps],
            missing: maps,
            ..Self::default()
        }
    }

    pub fn maps(&self) -> usize {
        self.locations.len()
    }

    pub fn is_complete(&self) -> bool {
        self.missing == 0
    }

    pub fn location(&self, map: usize) -> Option<MapLocation> {
        *self.locations.get(map)?
    }

    /// Adds a missing output. Returns whether it may differ from one that was read, in which case
    /// the caller must void the work of all readers.
    #[must_use]
    pub fn register(&mut self, map: usize, at: MapLocation, output: Output) -> bool {
        debug_assert!(self.locations[map].is_none());
        let Output { fingerprint, merged, sizes, .. } = output;
        (self.merged[map], self.sizes[map]) = (merged, sizes);
        let same = self.fingerprints[map].replace(fingerprint) == Some(fingerprint);
        let changed = self.has_readers && !same;
        self.has_readers &= !changed;
        self.locations[map] = Some(at);
        self.missing -= 1;
        if let Some(executor) = at.executor {
            self.written_by.entry(executor).or_default().push(map);
        }
        changed
    }

    /// Which outputs were merged, if those that replace them have to come out the same.
    pub fn merged(&self) -> Vec<bool> {
        if self.has_readers { self.merged.clone() } else { Vec::new() }
    }

    /// The records of all outputs, and their bytes.
    pub fn totals(&self) -> (f64, f64) {
        let records = self.sizes.iter().map(|sizes| sizes.records() as f64).sum();
        (records, self.sizes.iter().map(BucketSizes::total_bytes).sum())
    }

    /// The bytes of each bucket, in all outputs.
    pub fn bucket_bytes(&self, buckets: usize) -> Vec<f64> {
        let mut bytes = vec![self.sizes.iter().map(|sizes| sizes.profile().0).sum(); buckets];
        let large = self.sizes.iter().flat_map(|sizes| sizes.profile().1);
        large.for_each(|(bucket, beyond)| bytes[bucket] += beyond);
        bytes
    }

    /// The bytes of these buckets, in each output.
    pub fn map_bytes(&self, buckets: Range<usize>) -> Vec<f64> {
        self.sizes.iter().map(|sizes| sizes.bytes(buckets.clone())).collect()
    }

    /// Drops an output, and returns where it was.
    pub fn forget(&mut self, map: usize) -> Option<MapLocation> {
        let location = self.locations[map].take()?;
        self.missing += 1;
        self.snapshot = None;
        Some(location)
    }

    /// The maps whose outputs an executor holds. The caller must forget them.
    pub fn take_held_by(&mut self, executor: ExecutorId) -> Vec<usize> {
        let mut maps = self.written_by.remove(&executor).unwrap_or_default();
        maps.retain(|&map| self.location(map).is_some_and(|at| at.executor == Some(executor)));
        maps
    }

    /// The outputs that an executor holds, by their map tasks.
    pub fn held_by(&self, executor: ExecutorId) -> BTreeMap<usize, TaskId> {
        let maps = self.written_by.get(&executor).into_iter().flatten();
        let held = |&map: &usize| {
            let location = self.location(map).filter(|at| at.executor == Some(executor))?;
            Some((map, location.task))
        };
        maps.filter_map(held).collect()
    }

    /// Puts a copy in the place of an output. Returns false if that has gone in the meantime.
    pub fn relocate(&mut self, Move { output, copy }: Move, heir: ExecutorId) -> bool {
        let is_there = self.location(output.map).is_some_and(|at| at.task == output.task);
        if is_there {
            self.locations[output.map] = Some(MapLocation { task: copy, executor: Some(heir) });
            self.written_by.entry(heir).or_default().push(output.map);
            self.snapshot = None;
        }
        is_there
    }

    /// All locations of a complete shuffle, for an attempt that reads it.
    pub fn share_with_reader(&mut self) -> Arc<[MapLocation]> {
        debug_assert!(self.is_complete());
        self.has_readers = true;
        let all = || self.locations.iter().flatten().copied().collect();
        Arc::clone(self.snapshot.get_or_insert_with(all))
    }
}
