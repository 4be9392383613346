//! What the driver knows about a shuffle's outputs or a cache for as long as it keeps them.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use rdd_sync::Mutex;

use super::Shuffle;
use crate::JobId;
use crate::protocol::{PortionId, Resource};

/// Frees resources on the workers of one context.
pub(crate) trait Release: Send + Sync {
    fn release(&self, resource: Resource);

    /// Notes that only a recovery could still need the outputs of a shuffle.
    fn is_spare(&self, shuffle: &Arc<Shuffle>);
}

/// Releases its resource when it is dropped, wherever that has been used.
pub(crate) struct Retainer {
    resource: Resource,
    users: Mutex<Vec<Weak<dyn Release>>>,
}

impl Retainer {
    pub fn new(resource: Resource) -> Self {
        Self { resource, users: Mutex::default() }
    }

    pub fn users(&self) -> Vec<Arc<dyn Release>> {
        self.users.lock().iter().filter_map(Weak::upgrade).collect()
    }

    pub fn add_user(&self, user: Weak<dyn Release>) {
        let mut users = self.users.lock();
        users.retain(|known| known.strong_count() > 0 && !known.ptr_eq(&user));
        users.push(user);
    }
}

impl Drop for Retainer {
    fn drop(&mut self) {
        for user in self.users() {
            user.release(self.resource);
        }
    }
}

/// For each partition whose computation added to accumulators, the job that counted it.
#[derive(Default)]
pub(crate) struct CountedBy(Mutex<HashMap<usize, Counted>>);

struct Counted {
    /// The first job, and the division that the partition had then.
    first: (JobId, Option<u64>),
    /// A job that fails may leave some of those portions to the next.
    portions: HashMap<usize, JobId>,
}

impl CountedBy {
    /// Whether `job` is the first to compute the partition or portion. A later one only restores
    /// it, and must not count it again.
    pub fn counts_in(&self, job: JobId, partition: usize, portion: Option<PortionId>) -> bool {
        let (mut all, division) = (self.0.lock(), portion.map(|it| it.division));
        let new = || Counted { first: (job, division), portions: HashMap::new() };
        let Counted { first, portions } = all.entry(partition).or_insert_with(new);
        match portion.filter(|_| division == first.1) {
            Some(portion) => *portions.entry(portion.index).or_insert(job) == job,
            None => first.0 == job,
        }
    }
}
