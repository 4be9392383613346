//! Where the time and the records of a task went.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Owner, PortionId};

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Profile {
    pub computations: Vec<Computation>,
    /// The records that its sink wrote.
    pub records_written: u64,
    /// The estimated records of some keys, by partition and key.
    pub keys: BTreeMap<(usize, String), u64>,
}

/// One pass over one partition of one step.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Computation {
    pub owner: Owner,
    pub step: usize,
    pub partition: usize,
    pub portion: Option<PortionId>,
    /// Whether it computed the RDD, and was no cache or sink.
    pub computes: bool,
    /// Whether it came to the end, and no other portion gives the same records.
    pub is_whole: bool,
    /// Whether another task of the stage did it for the cache, and may not have counted.
    pub is_echo: bool,
    pub records: u64,
    /// What a source has counted, through the task's context.
    pub bytes_read: u64,
    pub rows_read: u64,
    /// With and without the time of its inputs.
    pub time: Duration,
    pub own_time: Duration,
}

impl Computation {
    pub fn new(owner: Owner, step: usize, partition: usize, computes: bool) -> Self {
        Self { owner, step, partition, computes, ..Self::default() }
    }

    pub fn echo(&self) -> Self {
        let (time, own_time) = Default::default();
        Self { is_whole: false, is_echo: true, time, own_time, ..*self }
    }
}
