//! Makes the decisions on [`division`](super::division) once, and keeps them for as long as
//! anything that was computed by them exists.
//!
//! Each portion of a stage's partition has a task and an output of its own. Those of a cached
//! partition get helping tasks, which the partition's own task waits for.

use std::collections::BTreeMap;
use std::sync::Arc;

use rdd_core::engine::{CacheId, Divisibility, Divisible, Division, RoundEnd};
use rdd_core::{ShuffleId, StageId};

use super::division::divide;
use super::{Command, Machine, RoundStage};

/// How a cache is divided, and the version of it that this holds for.
pub struct CacheDivision {
    version: (u64, bool),
    division: Arc<Division>,
}

impl Machine {
    /// Readies a stage, whose parents are complete, for an attempt by the plan of `member`. Returns
    /// false if the plan has no way to compute the portions that the stage has.
    pub(super) fn settle_division(&mut self, id: StageId, member: RoundStage) -> bool {
        let plan = self.node_mut(member).divisibility.clone();
        match self.stages[&id].division.clone() {
            Some(division) if self.fits(&division, &plan.own, member) => {}
            Some(_) => {
                self.give_up_division(id, member, &plan);
                return false;
            }
            None => {
                let wanted = self.stages[&id].work().slots().iter().map(|slot| slot.partition);
                let division = self.decide(&plan.own, Vec::from_iter(wanted));
                self.stage_mut(id).divide(division);
            }
        }
        for cache in &plan.caches {
            let known =
                self.caches.divisions.get(&cache.id).filter(|it| it.version == cache.version);
            let known = known.map(|it| it.division.clone());
            if !known.is_some_and(|division| self.fits(&division, &cache.parts, member)) {
                let all = cache.parts.iter().flat_map(|part| part.partitions.clone());
                let division = self.decide(&cache.parts, all.collect());
                self.caches
                    .divisions
                    .insert(cache.id, CacheDivision { version: cache.version, division });
            }
        }
        if let Some(helped) = plan.helped.and_then(|cache| self.caches.divisions.get(&cache)) {
            let division = helped.division.clone();
            self.stage_mut(id).work_mut().add_helpers(&division);
        }
        true
    }

    /// Those of a plan's caches that have divided partitions.
    pub(super) fn divided_caches(&self, plan: &Divisibility) -> BTreeMap<CacheId, Arc<Division>> {
        let known = plan.caches.iter().filter_map(|it| self.caches.divisions.get_key_value(&it.id));
        let divided = known.filter(|(_, it)| !it.division.is_empty());
        divided.map(|(&cache, it)| (cache, it.division.clone())).collect()
    }

    fn decide(&mut self, parts: &[Divisible], wanted: Vec<usize>) -> Arc<Division> {
        let outputs_of = |shuffle: ShuffleId| &self.stages[&self.shuffles[&shuffle]].outputs;
        let rule = (self.policy.dividing, self.parallelism());
        let divided = divide(parts, wanted.into_iter(), |it| outputs_of(it.id), rule);
        self.next_division += 1;
        Arc::new(Division::new(self.next_division, divided))
    }

    /// Rounds share stages but not plans: a checkpoint or a stub may since have hidden a shuffle.
    fn fits(&self, division: &Division, parts: &[Divisible], member: RoundStage) -> bool {
        let parents = &self.rounds[&member.job].nodes[member.position].parents;
        let is_read = |shuffle| self.shuffles.get(shuffle).is_some_and(|id| parents.contains(id));
        division.iter().all(|(partition, portions)| {
            parts.iter().any(|part| part.partitions.contains(&partition))
                && portions.iter().flat_map(|portion| &portion.cut).all(|cut| is_read(&cut.0))
        })
    }

    fn give_up_division(&mut self, id: StageId, member: RoundStage, plan: &Divisibility) {
        if plan.has_stub {
            return self.end_round(member.job, RoundEnd::BeyondPlan);
        }
        self.commands.push(Command::MarkChanged(member));
        self.restart_users(id);
        if let Some(stage) = self.stages.get_mut(&id) {
            stage.void_outputs(stage.stamp);
        }
    }
}
