//! The driver's knowledge of which executor has cached what.

use std::collections::HashMap;

use rdd_sync::Mutex;

use super::CacheKey;
use crate::engine::CacheNote;
use crate::{CacheId, ExecutorId, RddId};

/// Only a hint: a task that finds a partition gone computes it.
#[derive(Default)]
pub(crate) struct CacheDirectory(Mutex<HashMap<CacheId, Cached>>);

struct Cached {
    rdd: RddId,
    holders: HashMap<usize, Vec<Holder>>,
}

struct Holder {
    executor: ExecutorId,
    memory_bytes: u64,
    disk_bytes: u64,
}

/// How much of one RDD is cached, in all copies.
#[derive(Default)]
pub(crate) struct Usage {
    pub partitions: usize,
    pub memory_bytes: u64,
    pub disk_bytes: u64,
}

impl CacheDirectory {
    pub fn register(&self, cache: CacheId, rdd: RddId) {
        self.0.lock().entry(cache).or_insert_with(|| Cached { rdd, holders: HashMap::new() });
    }

    /// Returns the RDD, unless it has been unpersisted.
    pub fn update(&self, executor: ExecutorId, note: &CacheNote) -> Option<RddId> {
        let mut caches = self.0.lock();
        let cached = caches.get_mut(&note.key.cache)?;
        let holders = cached.holders.entry(note.key.partition).or_default();
        holders.retain(|holder| holder.executor != executor);
        if note.memory_bytes + note.disk_bytes > 0 {
            holders.push(Holder {
                executor,
                memory_bytes: note.memory_bytes,
                disk_bytes: note.disk_bytes,
            });
        }
        Some(cached.rdd)
    }

    pub fn holders(&self, key: CacheKey) -> Vec<ExecutorId> {
        let caches = self.0.lock();
        let holders = caches.get(&key.cache).and_then(|cached| cached.holders.get(&key.partition));
        holders.into_iter().flatten().map(|holder| holder.executor).collect()
    }

    pub fn usage(&self, cache: CacheId) -> Usage {
        let (caches, mut usage) = (self.0.lock(), Usage::default());
        for holders in caches.get(&cache).iter().flat_map(|cached| cached.holders.values()) {
            usage.partitions += usize::from(!holders.is_empty());
            usage.memory_bytes += holders.iter().map(|holder| holder.memory_bytes).sum::<u64>();
            usage.disk_bytes += holders.iter().map(|holder| holder.disk_bytes).sum::<u64>();
        }
        usage
    }

    pub fn forget_executor(&self, executor: ExecutorId) {
        let mut caches = self.0.lock();
        for holders in caches.values_mut().flat_map(|cached| cached.holders.values_mut()) {
            holders.retain(|holder| holder.executor != executor);
        }
    }

    pub fn forget_cache(&self, cache: CacheId) -> Option<RddId> {
        self.0.lock().remove(&cache).map(|cached| cached.rdd)
    }
}
