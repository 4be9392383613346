//! The driver's knowledge of which executor has cached what.

use std::collections::HashMap;

use parking_lot::Mutex;

use super::CacheKey;
use crate::engine::CacheNote;
use crate::{CacheId, ExecutorId, RddId};

/// Only a hint: a task that finds a partition gone computes it.
#[derive(Default)]
pub(crate) struct CacheDirectory(Mutex<HashMap<CacheId, Cached>>);

struct Cached {
    rdd: RddId,
    holders: HashMap<usize, Vec<ExecutorId>>,
}

impl CacheDirectory {
    pub fn register(&self, cache: CacheId, rdd: RddId) {
        self.0.lock().entry(cache).or_insert_with(|| Cached {
            rdd,
            holders: HashMap::new(),
        });
    }

    /// Returns the RDD, unless it has been unpersisted.
    pub fn update(&self, executor: ExecutorId, note: &CacheNote) -> Option<RddId> {
        let mut caches = self.0.lock();
        let cached = caches.get_mut(&note.key.cache)?;
        let holders = cached.holders.entry(note.key.partition).or_default();
        holders.retain(|&holder| holder != executor);
        if note.memory_bytes + note.disk_bytes > 0 {
            holders.push(executor);
        }
        Some(cached.rdd)
    }

    pub fn holders(&self, key: CacheKey) -> Vec<ExecutorId> {
        let caches = self.0.lock();
        let holders = caches
            .get(&key.cache)
            .and_then(|cached| cached.holders.get(&key.partition));
        holders.cloned().unwrap_or_default()
    }

    pub fn forget_executor(&self, executor: ExecutorId) {
        let mut caches = self.0.lock();
        for holders in caches
            .values_mut()
            .flat_map(|cached| cached.holders.values_mut())
        {
            holders.retain(|&holder| holder != executor);
        }
    }

    pub fn forget_cache(&self, cache: CacheId) -> Option<RddId> {
        self.0.lock().remove(&cache).map(|cached| cached.rdd)
    }
}
