//! The part of a task's report that is for the core and not for the scheduler.

use std::collections::BTreeSet;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::ValueId;
use crate::accumulator::Tally;
use crate::cache::CacheKey;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct TaskNotes {
    pub tallies: Vec<Tally>,
    pub strays: Vec<(ValueId, Bytes)>,
    pub cache: Vec<CacheNote>,
    pub pledges: Vec<Pledge>,
    pub warnings: BTreeSet<String>,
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
