//! What workers keep between tasks, and where.

use std::any::TypeId;
use std::hash::BuildHasher;

use serde::{Deserialize, Serialize};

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
}

/// How a shuffle's records are spread.
///
/// Each partition is cut into `lanes` buckets, and a key's records all lie in one of them. A
/// reducer finishes one lane before it reads the next, so its table or sort fits the CPU's cache.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct ShuffleLayout {
    pub id: ShuffleId,
    pub partitions: usize,
    pub lanes: usize,
    /// Tells the type of its records from others, in all processes of one executable.
    pub records: u64,
}

impl ShuffleLayout {
    pub fn type_of<R: 'static>() -> u64 {
        hash_type(TypeId::of::<R>())
    }

    pub fn buckets(&self) -> usize {
        self.partitions * self.lanes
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

fn hash_type(id: TypeId) -> u64 {
    foldhash::fast::FixedState::default().hash_one(id)
}
