//! The few things that the algorithms need to know of a type of keyed record. With these they are
//! compiled once, and only their loops over records again for each user's program.

use std::mem::needs_drop;

use crate::batches::{Batch, Decoder, Gauge, Metered, Scatterer, Stream};
use crate::partitioner::hash_key;
use crate::{Data, Key, TaskContext};

/// What it takes to spill records.
#[derive(Clone, Copy)]
pub(super) struct SpillType {
    pub scatterer: Scatterer,
    pub decoder: Decoder,
}

impl SpillType {
    pub fn of<T: Data>() -> Self {
        Self { scatterer: Scatterer::of::<T>(), decoder: Decoder::of::<T>() }
    }
}

#[derive(Clone, Copy)]
pub(super) struct PairType {
    pub spill: SpillType,
    pub gauge: Gauge,
    pub hash_at: HashAt,
    pub value_owns_memory: bool,
}

impl PairType {
    pub fn of<K: Key, V: Data>() -> Self {
        Self {
            spill: SpillType::of::<(K, V)>(),
            gauge: Gauge::of::<(K, V)>(),
            hash_at: hash_at::<K, V>,
            value_owns_memory: needs_drop::<V>(),
        }
    }

    pub fn metered(self, records: Stream, task: &TaskContext) -> Metered {
        Metered::new(records, self.gauge, task.memory_share())
    }
}

/// The hash of one record's key.
pub(super) type HashAt = fn(&Batch, usize) -> u64;

pub(super) fn hash_at<K: Key, V: 'static>(batch: &Batch, at: usize) -> u64 {
    hash_key(&batch.records::<(K, V)>()[at].0)
}
