//! The driver's knowledge of which executor has cached what.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rdd_sync::Mutex;

use crate::lineage::Persist;
use crate::protocol::{CacheKey, CacheNote};
use crate::{CacheId, CallSite, ExecutorId, RddId};

/// Only a hint: a task that finds a partition gone computes it.
#[derive(Default)]
pub(crate) struct CacheDirectory(Mutex<HashMap<CacheId, Cached>>);

struct Cached {
    rdd: RddId,
    site: CallSite,
    stamp: Arc<AtomicU64>,
    holders: HashMap<usize, Vec<Holder>>,
    /// Who has computed each portion that its partition has not taken yet.
    portions: HashMap<CacheKey, ExecutorId>,
    /// The stamp and version of each partition that was last computed, and who computed it.
    offers: HashMap<usize, ((u64, u64), Vec<ExecutorId>)>,
    /// Partitions and versions that were replaced while their holder could not be reached.
    retired: BTreeSet<(usize, u64)>,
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
    pub fn register(&self, persist: &Persist, rdd: RddId, site: &CallSite) {
        self.0.lock().entry(persist.id).or_insert_with(|| {
            let (site, stamp) = (site.clone(), persist.stamp.clone());
            let (holders, portions, offers, retired) = Default::default();
            Cached { rdd, site, stamp, holders, portions, offers, retired }
        });
    }

    /// The operator that made the cached RDD.
    pub fn site(&self, cache: CacheId) -> Option<CallSite> {
        self.0.lock().get(&cache).map(|cached| cached.site.clone())
    }

    pub fn retired(&self, cache: CacheId) -> Vec<(usize, u64)> {
        self.0.lock().get(&cache).iter().flat_map(|cached| &cached.retired).copied().collect()
    }

    pub fn mark_changed(&self, cache: CacheId, stamp: u64) {
        if let Some(cached) = self.0.lock().get(&cache) {
            cached.stamp.fetch_max(stamp, Ordering::SeqCst);
        }
    }

    /// Decides between executors that have computed one partition, maybe at the same time. Returns
    /// those whose version goes first; if there are none, the offered one stands.
    pub fn offer(
        &self,
        key: CacheKey,
        (stamp, version): (u64, u64),
        executor: ExecutorId,
        insist: bool,
    ) -> Vec<ExecutorId> {
        let mut caches = self.0.lock();
        let Some(cached) = caches.get_mut(&key.cache) else { return Vec::new() };
        let (standing, makers) = cached.offers.entry(key.partition).or_default();
        makers.retain(|&maker| maker != executor);
        if *standing != (stamp, version) {
            if standing.0 == stamp && !makers.is_empty() {
                if !insist {
                    return makers.clone();
                }
                cached.retired.insert((key.partition, standing.1));
            }
            cached.retired.remove(&(key.partition, version));
            // Tasks are no longer sent to the copies of the other version.
            cached.holders.remove(&key.partition);
            (*standing, *makers) = ((stamp, version), Vec::new());
        }
        makers.push(executor);
        Vec::new()
    }

    /// Returns the RDD, unless it has been unpersisted or the note is on a portion.
    pub fn update(&self, executor: ExecutorId, note: &CacheNote) -> Option<RddId> {
        let mut caches = self.0.lock();
        let cached = caches.get_mut(&note.key.cache)?;
        let is_held = note.memory_bytes + note.disk_bytes > 0;
        if note.key.portion.is_some() {
            cached.portions.remove(&note.key);
            cached.portions.extend(is_held.then_some((note.key, executor)));
            return None;
        }
        let holders = cached.holders.entry(note.key.partition).or_default();
        holders.retain(|holder| holder.executor != executor);
        if is_held {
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
        let Some(cached) = caches.get(&key.cache) else { return Vec::new() };
        if key.portion.is_some() {
            return Vec::from_iter(cached.portions.get(&key).copied());
        }
        let holders = cached.holders.get(&key.partition);
        holders.into_iter().flatten().map(|holder| holder.executor).collect()
    }

    pub fn held_by(&self, executor: ExecutorId) -> Vec<CacheKey> {
        let mut keys = Vec::new();
        for (&cache, cached) in &*self.0.lock() {
            let held = cached
                .holders
                .iter()
                .filter(|(_, all)| all.iter().any(|it| it.executor == executor));
            keys.extend(held.map(|(&partition, _)| CacheKey::whole(cache, partition)));
        }
        keys
    }

    /// Lets `heir` answer for the version that `from` offered. Returns whether the cache is in use.
    pub fn pass_offer(&self, key: CacheKey, from: ExecutorId, heir: ExecutorId) -> bool {
        let mut caches = self.0.lock();
        let Some(cached) = caches.get_mut(&key.cache) else { return false };
        let makers = cached.offers.get_mut(&key.partition).into_iter().flat_map(|it| &mut it.1);
        makers.filter(|maker| **maker == from).for_each(|maker| *maker = heir);
        true
    }

    pub fn is_whole(&self, cache: CacheId, partitions: usize) -> bool {
        self.usage(cache).partitions == partitions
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
        for Cached { holders, portions, offers, .. } in caches.values_mut() {
            portions.retain(|_, &mut holder| holder != executor);
            holders.values_mut().for_each(|all| all.retain(|holder| holder.executor != executor));
            offers.values_mut().for_each(|(_, makers)| makers.retain(|&maker| maker != executor));
        }
    }

    pub fn forget_cache(&self, cache: CacheId) -> Option<RddId> {
        self.0.lock().remove(&cache).map(|cached| cached.rdd)
    }
}
