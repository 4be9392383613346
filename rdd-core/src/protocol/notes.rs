//! The part of a task's report that is for the core and not for the scheduler.

use std::collections::BTreeSet;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{CacheKey, PortionId, Profile};
use crate::ship::Handle;
use crate::{CacheId, RddId, ShuffleId, ValueId};

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct TaskNotes {
    pub tallies: Vec<Tally>,
    pub strays: Vec<(ValueId, Bytes)>,
    pub cache: Vec<CacheNote>,
    /// The bytes of map outputs that it left in memory or, if negative, moved out of it.
    pub resident: Vec<(ShuffleId, i64)>,
    pub pledges: Vec<Pledge>,
    pub warnings: BTreeSet<String>,
    pub profile: Profile,
    /// The most records that it read from one shuffle, and that shuffle.
    pub main_shuffle: Option<(u64, ShuffleId)>,
}

/// A digest of one partition of a step.
#[derive(Serialize, Deserialize)]
pub(crate) struct Pledge {
    pub step: usize,
    pub partition: usize,
    pub digest: u64,
}

/// Where a cached partition is now. Both sizes are 0 if it is gone.
#[derive(Serialize, Deserialize)]
pub(crate) struct CacheNote {
    pub key: CacheKey,
    pub memory_bytes: u64,
    pub disk_bytes: u64,
}

/// Whose closure made an addition.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Owner {
    Rdd(RddId),
    /// The map side of a shuffle.
    Shuffle(ShuffleId),
    #[default]
    Action,
}

/// All that one computation of one partition, or of a portion of it, added to one accumulator.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub owner: Owner,
    pub partition: usize,
    pub portion: Option<PortionId>,
    pub accumulator: ValueId,
    /// The accumulator itself, while the tally has not left its process.
    #[serde(skip)]
    pub handle: Option<Handle>,
    pub amount: Bytes,
    /// Whether the partition was read to its end.
    pub complete: bool,
    /// The cached partitions that it was computed for. They repeat it to each of their readers.
    pub cached_in: Vec<(CacheId, usize)>,
}
