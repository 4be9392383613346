//! Frees what workers hold when the driver drops its last handle to it.

use std::collections::HashMap;
use std::sync::Weak;

use rdd_sync::Mutex;
use serde::{Deserialize, Serialize};

use super::Services;
use crate::{CacheId, JobId, ShuffleId, ValueId};

/// Something that workers keep between tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Resource {
    /// The map outputs of a shuffle.
    Shuffle(ShuffleId),
    /// The cached partitions of an RDD.
    Cache(CacheId),
    /// A broadcast value or an accumulator.
    Value(ValueId),
}

/// Releases its resource when it is dropped, in every context that has used it.
pub(crate) struct Lease {
    resource: Resource,
    users: Mutex<Vec<Weak<Services>>>,
    /// For each partition whose computation added to accumulators, the job that counted it.
    counted_by: Mutex<HashMap<usize, JobId>>,
}

impl Lease {
    pub fn new(resource: Resource) -> Self {
        Self { resource, users: Mutex::default(), counted_by: Mutex::default() }
    }

    pub fn grant(&self, services: &Services) {
        let mut users = self.users.lock();
        users.retain(|user| user.strong_count() > 0);
        if !users.iter().any(|user| user.ptr_eq(&services.this)) {
            users.push(services.this.clone());
        }
    }

    /// Whether `job` is the first to compute the partition. A later one only restores it, and
    /// must not count it again.
    pub fn counts_in(&self, job: JobId, partition: usize) -> bool {
        *self.counted_by.lock().entry(partition).or_insert(job) == job
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        for services in self.users.get_mut().iter().filter_map(Weak::upgrade) {
            services.release(self.resource);
        }
    }
}
