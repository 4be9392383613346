//! Spills keyed records into parts that share no key.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;

use crate::memory::{Spill, SpillWriter};
use crate::partitioner::spread;
use crate::{Batches, Data, Key, Result, TaskContext};

const PARTS: usize = 16;

pub(super) struct Splitter<K, V> {
    hasher: FixedState,
    parts: Vec<SpillWriter<(K, V)>>,
}

impl<K: Key, V: Data> Splitter<K, V> {
    /// Each depth has a hash of its own, as a part's keys agree on all earlier ones.
    pub fn new(task: &TaskContext, depth: u64) -> Self {
        let parts = std::iter::repeat_with(|| SpillWriter::new(task)).take(PARTS).collect();
        let seed = (depth + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        Self { hasher: FixedState::with_seed(seed), parts }
    }

    pub fn push(&mut self, key: K, value: V) -> Result<()> {
        self.parts[spread(self.hasher.hash_one(&key), PARTS)].push((key, value))
    }

    pub fn push_all(&mut self, records: Batches<(K, V)>) -> Result<()> {
        for batch in records {
            batch?.into_iter().try_for_each(|(key, value)| self.push(key, value))?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Vec<Spill<(K, V)>>> {
        self.parts.into_iter().map(SpillWriter::finish).collect()
    }
}
