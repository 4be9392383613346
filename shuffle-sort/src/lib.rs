//! The sort shuffle: one indexed file for each map task.
//!
//! A task writes its blocks in runs that are sorted by partition, one run for each time that it
//! ran out of memory. The runs stay where they were written, and the index merges them: it lists
//! each partition's blocks, wherever they lie. So no byte is written twice.

use rdd_core::Result;
use rdd_core::plumbing::ScratchStore;
use rdd_core::shuffle::{Residence, ShuffleEnv, ShuffleManager, ShuffleStore};
use serde::{Deserialize, Serialize};

/// The default shuffle. A map output that does not fit in memory becomes one scratch file,
/// however many partitions it has.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct SortShuffle;

impl SortShuffle {
    /// The sort shuffle, which has no settings.
    pub fn new() -> Self {
        Self
    }
}

impl ShuffleManager for SortShuffle {
    fn residence(&self) -> Residence {
        Residence::Overflow
    }

    fn open(&self, env: &ShuffleEnv) -> Result<Box<dyn ShuffleStore>> {
        Ok(Box::new(ScratchStore::new(&env.scratch, 1)))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn conforms() -> rdd_core::Result<()> {
        rdd_core::shuffle::conformance::check(&super::SortShuffle::new())
    }
}
