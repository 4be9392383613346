//! Notices an RDD whose partitions are computed more than once, at a cost worth saving.

use std::collections::HashMap;

use rdd_core::events::{Cost, RddInfo, StageEnd, StageInfo};
use rdd_core::{CallSite, RddId, StageId, StorageLevel};

use super::shortened;
use crate::clock::{Micros, NOTICEABLE, micros};

/// Beyond this many RDDs, counting starts afresh.
const MAX_RDDS: usize = 100_000;
/// About what a record costs to keep in the cache and to read back.
const CACHE_NANOS_PER_RECORD: u128 = 20;
/// The repeats must be at least this part of the stages that they are in.
const MIN_SHARE: u64 = 10;

#[derive(Default)]
pub struct Repeats {
    spent: HashMap<RddId, Spent>,
    /// For each stage in its first attempt, the RDDs that a program can hold. Later attempts
    /// make lost output again, which no cache is meant to prevent.
    running: HashMap<StageId, HashMap<RddId, RddInfo>>,
}

#[derive(Default)]
struct Spent {
    level: Option<StorageLevel>,
    cost: Cost,
    /// The task time of the stages that computed it.
    in_stages: Micros,
}

/// The RDD of a stage whose caching would save the most.
pub struct Repeat {
    pub name: Option<String>,
    pub site: CallSite,
    pub is_cached: bool,
    pub times: u64,
    pub wasted: Micros,
}

impl Repeats {
    pub fn start_stage(&mut self, stage: &StageInfo) {
        if stage.attempt > 0 {
            return;
        }
        if self.spent.len() > MAX_RDDS {
            self.spent.clear();
        }
        // What was computed before the program cached or released something says nothing now.
        let is_changed = |rdd: &RddInfo| {
            self.spent.get(&rdd.rdd).is_some_and(|spent| spent.level != rdd.storage_level)
        };
        if stage.rdds.iter().any(is_changed) {
            stage.rdds.iter().for_each(|rdd| _ = self.spent.remove(&rdd.rdd));
        }
        // An operator that shuffles may first make RDDs of its own, as `sort_by` does for the keys.
        let is_inner = |rdd: &RddInfo| stage.shuffle.is_some() && rdd.site == stage.site;
        let is_free = |rdd: &RddInfo| matches!(rdd.site.operator(), "parallelize" | "range");
        let held = stage.rdds.iter().filter(|rdd| !is_inner(rdd) && !is_free(rdd));
        self.running.insert(stage.stage, held.map(|rdd| (rdd.rdd, rdd.clone())).collect());
    }

    pub fn unpersist(&mut self, rdd: RddId) {
        self.spent.entry(rdd).and_modify(|spent| spent.level = None);
    }

    pub fn end_stage(&mut self, end: &StageEnd, task_time: Micros) -> Option<Repeat> {
        let rdds = self.running.remove(&end.stage).filter(|_| end.error.is_none())?;
        let repeats = end.costs.iter().filter_map(|(id, cost)| {
            let (rdd, spent) = (rdds.get(id)?, self.spent.entry(*id).or_default());
            spent.level = rdd.storage_level;
            spent.cost += *cost;
            spent.in_stages = spent.in_stages.saturating_add(task_time);
            spent.repeat(rdd)
        });
        repeats.max_by_key(|repeat| repeat.wasted)
    }
}

impl Spent {
    fn repeat(&self, rdd: &RddInfo) -> Option<Repeat> {
        let Cost { partitions, records, duration, .. } = self.cost;
        let times = partitions.checked_div(rdd.partitions as u64).filter(|&times| times > 1)?;
        let wasted = micros(duration) - micros(duration) / times;
        let is_worth_it = wasted >= NOTICEABLE.max(self.in_stages / MIN_SHARE)
            && duration.as_nanos() >= u128::from(records) * CACHE_NANOS_PER_RECORD;
        is_worth_it.then(|| Repeat {
            name: rdd.name.as_deref().map(shortened),
            site: rdd.site.clone(),
            is_cached: rdd.storage_level.is_some(),
            times,
            wasted,
        })
    }
}
