//! What the partitions of an RDD were in earlier jobs, for RDDs that must fit together across jobs.

use std::collections::HashMap;

use rdd_sync::Mutex;

use crate::{Error, Result};

/// A digest of each partition that a job has read.
pub(crate) struct Pledges {
    digests: Mutex<HashMap<usize, u64>>,
    /// What a job is told if a partition has another digest.
    breach: Error,
}

impl Pledges {
    pub fn new(breach: Error) -> Self {
        Self { digests: Mutex::default(), breach }
    }

    /// Notes a partition's first digest, and fails if a later one differs.
    pub fn keep(&self, partition: usize, digest: u64) -> Result<()> {
        let is_kept = *self.digests.lock().entry(partition).or_insert(digest) == digest;
        if is_kept { Ok(()) } else { Err(self.breach.clone()) }
    }
}
