//! The copies of cached partitions on the simulated executors.

use std::collections::{BTreeMap, BTreeSet};

use rand::seq::IteratorRandom;
use rand_pcg::Pcg64Mcg;
use rdd_core::ExecutorId;
use rdd_core::engine::{CacheId, CacheRead};
use rdd_scheduler::machine::Share;

/// Each cache has this many partitions.
pub const PARTITIONS: usize = 3;

#[derive(Default)]
pub struct Copies {
    copies: BTreeMap<(CacheId, usize, ExecutorId), u64>,
    /// The version of each partition that was computed last.
    standing: BTreeSet<CacheRead>,
}

impl Copies {
    /// As an executor does: its own copy, else one that it can fetch, else a new one.
    pub fn read(
        &mut self,
        (cache, partition, executor): (CacheId, usize, ExecutorId),
        can_reach: impl Fn(ExecutorId) -> bool,
        computed: u64,
    ) -> CacheRead {
        let read = |version| CacheRead { cache, partition, version };
        let holder = |id| (cache, partition, ExecutorId(id));
        let others = self.copies.range(holder(0)..=holder(u64::MAX));
        let mut fetched = others.filter(|&(&(.., holder), &version)| {
            can_reach(holder) && self.standing.contains(&read(version))
        });
        let own = self.copies.get(&(cache, partition, executor));
        if let Some(&version) = own.or(fetched.next().map(|(_, version)| version)) {
            return read(version);
        }
        self.copies.insert((cache, partition, executor), computed);
        self.standing.retain(|other| (other.cache, other.partition) != (cache, partition));
        self.standing.insert(read(computed));
        read(computed)
    }

    /// Only the plan of a new round tells executors which of their copies have been replaced.
    pub fn drop_retired(&mut self) {
        self.copies.retain(|&(cache, partition, _), &mut version| {
            self.standing.contains(&CacheRead { cache, partition, version })
        });
    }

    pub fn hand_over(&mut self, from: ExecutorId, heir: ExecutorId, share: Share) {
        for ((cache, partition, holder), version) in self.copies.clone() {
            if holder == from && share.contains(partition) {
                self.copies.insert((cache, partition, heir), version);
            }
        }
    }

    pub fn evict_one(&mut self, rng: &mut Pcg64Mcg) {
        if let Some(copy) = self.copies.keys().copied().choose(rng) {
            self.copies.remove(&copy);
        }
    }
}
