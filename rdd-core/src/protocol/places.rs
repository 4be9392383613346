//! What workers keep between tasks, and where.

use serde::{Deserialize, Serialize};

use super::PortionId;
use crate::{CacheId, ExecutorId, ShuffleId, ValueId};

/// Something that workers keep between tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Resource {
    /// The map outputs of a shuffle.
    Shuffle(ShuffleId),
    /// The map outputs of a shuffle that a recovery may still need, and would then make again.
    SpareOutputs(ShuffleId),
    /// The cached partitions of an RDD.
    Cache(CacheId),
    /// A broadcast value or an accumulator.
    Value(ValueId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct CacheKey {
    pub cache: CacheId,
    pub partition: usize,
    /// Set for a portion, which is kept only until the whole partition is put together.
    pub portion: Option<PortionId>,
}

impl CacheKey {
    pub fn whole(cache: CacheId, partition: usize) -> Self {
        Self { cache, partition, portion: None }
    }
}

/// A place where a task would find its input.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Location {
    /// An executor, which has it cached.
    Executor(ExecutorId),
    /// Any executor on this machine.
    Host(String),
}
