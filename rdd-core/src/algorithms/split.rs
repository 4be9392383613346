//! Spills keyed records into parts that share no key.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;

use super::spill::{Spill, SpillWriter};
use crate::partitioner::spread;
use crate::{Data, Key, Result, TaskContext};

const PARTS: usize = 16;

pub(super) struct Splitter<K, V> {
    hasher: FixedState,
    parts: Vec<SpillWriter<(K, V)>>,
}

impl<K: Key, V: Data> Splitter<K, V> {
    /// Each depth has a hash of its own, as a part's keys agree on all earlier ones.
    pub fn new(task: &TaskContext, depth: u64) -> Self {
        let mut parts = Vec::new();
        while parts.len() < PARTS {
            parts.push(SpillWriter::new(task));
        }
        let seed = (depth + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        Self { hasher: FixedState::with_seed(seed), parts }
    }

    pub fn push_all(&mut self, records: Vec<(K, V)>) -> Result<()> {
        for record in records {
            self.parts[spread(self.hasher.hash_one(&record.0), PARTS)].push(record)?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Vec<Spill<(K, V)>>> {
        let mut spills = Vec::new();
        for part in self.parts {
            spills.push(part.finish()?);
        }
        Ok(spills)
    }
}
