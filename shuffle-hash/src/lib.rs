//! The hash shuffle: one file for each map task and partition, up to a limit.

use rdd_core::Result;
use rdd_core::plumbing::ScratchStore;
use rdd_core::shuffle::{Residence, ShuffleEnv, ShuffleManager, ShuffleStore};
use serde::{Deserialize, Serialize};

/// The most files of one map output.
const FILES: usize = 256;

/// A shuffle in which a map output that does not fit in memory becomes a scratch file for each
/// partition that has records, so it suits shuffles with few map tasks. Beyond 256 partitions,
/// several share a file.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct HashShuffle;

impl HashShuffle {
    /// The hash shuffle, which has no settings.
    pub fn new() -> Self {
        Self
    }
}

impl ShuffleManager for HashShuffle {
    fn residence(&self) -> Residence {
        Residence::Overflow
    }

    fn open(&self, env: &ShuffleEnv) -> Result<Box<dyn ShuffleStore>> {
        Ok(Box::new(ScratchStore::new(&env.scratch, FILES)))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn conforms() -> rdd_core::Result<()> {
        rdd_core::shuffle::conformance::check(&super::HashShuffle::new())
    }
}
