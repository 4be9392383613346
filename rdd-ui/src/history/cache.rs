//! Which partitions are cached, and where.

use std::collections::{BTreeMap, VecDeque};

use rdd_core::events::{CacheChange, RddInfo};
use rdd_core::{CallSite, ExecutorId, RddId, StorageLevel};
use serde::Serialize;

use super::shortened;

/// Beyond this many RDDs, those with nothing in the cache are forgotten.
const MAX_RDDS: usize = 1000;
const MAX_RELEASED: usize = 100;

#[derive(Default)]
pub struct Cache {
    rdds: BTreeMap<RddId, CachedRdd>,
    /// The latest that were unpersisted or dropped, as they were just before.
    pub released: VecDeque<CachedRdd>,
    pub released_in_all: u64,
    /// The most that was cached just before a partition moved or went.
    peak: u64,
}

#[derive(Serialize)]
pub struct CachedRdd {
    rdd: RddId,
    name: Option<String>,
    site: CallSite,
    storage_level: StorageLevel,
    partitions: usize,
    cached_partitions: usize,
    evictions: u64,
    released: bool,
    #[serde(flatten)]
    size: Size,
    #[serde(skip)]
    copies: BTreeMap<(usize, ExecutorId), Size>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
pub struct Size {
    pub memory_bytes: u64,
    pub disk_bytes: u64,
}

impl Cache {
    /// Learns of the persisted RDDs of a stage that is about to run.
    pub fn describe(&mut self, rdds: &[RddInfo]) {
        if self.rdds.len() > MAX_RDDS {
            self.rdds.retain(|_, rdd| !rdd.copies.is_empty());
        }
        for rdd in rdds {
            let Some(storage_level) = rdd.storage_level else {
                continue;
            };
            let cached = self.rdds.entry(rdd.rdd).or_insert_with(|| CachedRdd {
                rdd: rdd.rdd,
                name: None,
                site: rdd.site.clone(),
                storage_level,
                partitions: rdd.partitions,
                cached_partitions: 0,
                evictions: 0,
                released: false,
                size: Size::default(),
                copies: BTreeMap::new(),
            });
            cached.name = rdd.name.as_deref().map(shortened);
        }
    }

    pub fn change(&mut self, change: &CacheChange) {
        let CacheChange { partition, executor, memory_bytes, disk_bytes, .. } = *change;
        let Some(rdd) = self.rdds.get_mut(&change.rdd) else {
            return;
        };
        let size = Size { memory_bytes, disk_bytes };
        let (was_held, old) = (rdd.has(partition), rdd.set(partition, executor, size));
        // A copy that goes while another stays has been handed over.
        let is_evicted = !rdd.has(partition);
        rdd.evictions += u64::from(was_held && is_evicted);
        if was_held && (is_evicted || size.total() > 0) {
            self.peak = self.peak.max(self.size().minus(size).plus(old).total());
        }
    }

    /// Tells `freed` of the memory that each copy of a partition had.
    pub fn release(&mut self, rdd: RddId, mut freed: impl FnMut(ExecutorId, u64)) {
        self.peak = self.peak_bytes();
        let Some(mut rdd) = self.rdds.remove(&rdd) else {
            return;
        };
        for ((_, executor), size) in std::mem::take(&mut rdd.copies) {
            freed(executor, size.memory_bytes);
        }
        if self.released.len() == MAX_RELEASED {
            self.released.pop_front();
        }
        self.released.push_back(CachedRdd { released: true, ..rdd });
        self.released_in_all += 1;
    }

    pub fn peak_bytes(&self) -> u64 {
        self.peak.max(self.size().total())
    }

    pub fn remove_executor(&mut self, lost: ExecutorId) {
        self.peak = self.peak_bytes();
        for rdd in self.rdds.values_mut() {
            let gone: Vec<_> = rdd.copies.keys().filter(|copy| copy.1 == lost).copied().collect();
            for (partition, _) in gone {
                rdd.set(partition, lost, Size::default());
            }
        }
    }

    pub fn holds_all_of(&self, rdd: &RddInfo) -> bool {
        self.rdds.get(&rdd.rdd).is_some_and(|cached| cached.cached_partitions >= cached.partitions)
    }

    pub fn rdd_ids(&self) -> Vec<RddId> {
        self.rdds.keys().copied().collect()
    }

    pub fn rdds(&self) -> impl Iterator<Item = &CachedRdd> {
        self.rdds.values()
    }

    pub fn size(&self) -> Size {
        self.rdds().fold(Size::default(), |sum, rdd| sum.plus(rdd.size))
    }

    pub fn size_by_executor(&self) -> BTreeMap<ExecutorId, Size> {
        let mut sizes = BTreeMap::<_, Size>::new();
        for (&(_, executor), &size) in self.rdds().flat_map(|rdd| &rdd.copies) {
            let sum = sizes.entry(executor).or_default();
            *sum = sum.plus(size);
        }
        sizes
    }
}

impl CachedRdd {
    /// Gives the size that the copy had.
    fn set(&mut self, partition: usize, executor: ExecutorId, size: Size) -> Size {
        self.cached_partitions -= usize::from(self.has(partition));
        let old = self.copies.remove(&(partition, executor)).unwrap_or_default();
        if size != Size::default() {
            self.copies.insert((partition, executor), size);
        }
        self.cached_partitions += usize::from(self.has(partition));
        self.size = self.size.minus(old).plus(size);
        old
    }

    fn has(&self, partition: usize) -> bool {
        let next = self.copies.range((partition, ExecutorId(0))..).next();
        next.is_some_and(|(copy, _)| copy.0 == partition)
    }
}

impl Size {
    fn total(self) -> u64 {
        self.memory_bytes.saturating_add(self.disk_bytes)
    }

    fn plus(self, other: Self) -> Self {
        self.combine(other, u64::saturating_add)
    }

    fn minus(self, other: Self) -> Self {
        self.combine(other, u64::saturating_sub)
    }

    fn combine(self, other: Self, combine: fn(u64, u64) -> u64) -> Self {
        Self {
            memory_bytes: combine(self.memory_bytes, other.memory_bytes),
            disk_bytes: combine(self.disk_bytes, other.disk_bytes),
        }
    }
}
