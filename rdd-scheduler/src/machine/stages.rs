//! The life of a stage: it is needed, waits for its parents, has attempts, and is complete.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::{fmt, mem};

use rdd_core::engine::{CacheRead, Division, RoundEnd, StageInputs};
use rdd_core::{CallSite, Error, JobId, ShuffleId, StageId};

use super::outputs::MapLocations;
use super::queue::Queue;
use super::work::Work;
use super::{Command, Machine, RoundStage, StageOutline};

pub struct StageState {
    id: StageId,
    site: CallSite,
    pub shuffle: Option<ShuffleId>,
    pub barrier: bool,
    pub stamp: u64,
    /// Those of a map stage.
    partitions: usize,
    /// Decided for its first attempt, and again only after its outputs have become void.
    pub division: Option<Arc<Division>>,
    /// Empty in a result stage.
    pub outputs: MapLocations,
    /// The cached partitions that went into its output.
    pub reads: BTreeSet<CacheRead>,
    /// Whether later rounds may ask for it.
    pub retained: bool,
    /// The running rounds that have it, with its position in each.
    pub users: BTreeMap<JobId, usize>,
    /// Those of its users that wait for it.
    pub needed_by: BTreeSet<JobId>,
    /// There whenever it is needed.
    pub work: Option<Work>,
    pub attempt: Option<Attempt>,
    attempts_started: u32,
}

/// A run of a stage's idle partitions against one snapshot of its inputs.
///
/// Tasks outlive their attempt, and their successes still count.
pub struct Attempt {
    pub number: u32,
    /// The round whose plan it runs.
    pub member: RoundStage,
    pub queue: Queue,
    /// Why the snapshot is out of date, if it is. A stale attempt launches nothing.
    pub stale: Option<Error>,
    /// Its rank among the ready stages, if it is one of them.
    rank: Option<JobId>,
}

impl StageState {
    pub fn new(id: StageId, outline: &StageOutline, result_partitions: &[usize]) -> Self {
        let is_map = outline.shuffle.is_some();
        let result_work =
            || Work::new(result_partitions.iter().copied(), &Division::default(), |_| false);
        let partitions = if is_map { outline.partitions } else { 0 };
        Self {
            id,
            site: outline.site.clone(),
            shuffle: outline.shuffle,
            barrier: outline.barrier,
            stamp: outline.stamp,
            partitions,
            division: None,
            outputs: MapLocations::new(partitions),
            reads: BTreeSet::new(),
            retained: is_map,
            users: BTreeMap::new(),
            needed_by: BTreeSet::new(),
            work: (!is_map).then(result_work),
            attempt: None,
            attempts_started: 0,
        }
    }

    pub fn is_complete(&self) -> bool {
        self.work.as_ref().map_or(self.outputs.is_complete(), |work| work.undone() == 0)
    }

    /// The progress of a stage that is needed.
    pub fn work(&self) -> &Work {
        self.work.as_ref().expect("a needed stage has work")
    }

    pub fn work_mut(&mut self) -> &mut Work {
        self.work.as_mut().expect("a needed stage has work")
    }

    /// The attempt of a stage that is ready.
    pub fn attempt_mut(&mut self) -> &mut Attempt {
        self.attempt.as_mut().expect("a ready stage has an attempt")
    }

    /// Where this stage is in the round of one of its users.
    pub fn member(&self, job: JobId) -> RoundStage {
        RoundStage { job, position: self.users[&job] }
    }

    pub fn void_outputs(&mut self, stamp: u64) {
        self.stamp = stamp;
        self.reads.clear();
        (self.outputs, self.division) = (MapLocations::new(self.partitions), None);
    }

    /// Gives each portion a slot and an output, in a stage that has had no task yet.
    pub fn divide(&mut self, division: Arc<Division>) {
        if !division.is_empty() {
            let partitions = self.work().slots().iter().map(|slot| slot.partition);
            self.work = Some(Work::new(partitions, &division, |_| false));
            if self.shuffle.is_some() {
                self.outputs = MapLocations::new(division.first_output(self.partitions));
            }
        }
        self.division = Some(division);
    }

    /// Puts a slot first in the queue, if it is due.
    pub fn queue_first(&mut self, slot: usize) {
        if let (Some(attempt), Some(work)) = (&mut self.attempt, &self.work)
            && work.slots()[slot].is_due()
        {
            attempt.queue.push_first(slot);
        }
    }

    /// Puts a slot back in the queue, unless it is done or still has a task.
    pub fn requeue(&mut self, slot: usize) {
        if let (Some(attempt), Some(work)) = (&mut self.attempt, &self.work)
            && work.slots()[slot].is_due()
        {
            attempt.queue.push_retry(slot, work.setbacks(slot));
        }
    }
}

impl fmt::Display for StageState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.shuffle {
            Some(shuffle) => write!(f, "stage {} (shuffle {shuffle} for {})", self.id, self.site),
            None => write!(f, "stage {} ({})", self.id, self.site),
        }
    }
}

impl Machine {
    /// Makes a job wait for an incomplete stage.
    pub(super) fn need_stage(&mut self, id: StageId, job: JobId) {
        let StageState { needed_by, work, outputs, partitions, division, .. } = self.stage_mut(id);
        if needed_by.insert(job) {
            let (division, is_done) = (division.clone(), |map| outputs.location(map).is_some());
            work.get_or_insert_with(|| {
                Work::new(0..*partitions, &division.unwrap_or_default(), is_done)
            });
            self.unsettled.push_back(id);
        }
    }

    pub(super) fn settle_stages(&mut self) {
        while let Some(id) = self.unsettled.pop_front() {
            if self.stages.get(&id).is_some_and(|stage| !stage.needed_by.is_empty()) {
                self.settle(id);
            }
        }
    }

    /// Does whatever a needed stage's circumstances call for.
    fn settle(&mut self, id: StageId) {
        let stage = &self.stages[&id];
        if stage.is_complete() {
            return self.complete_stage(id);
        }
        // With no idle partition, lost input may not matter: the running tasks may have read it.
        if stage.work().idle() > 0 {
            if let Some(error) = stage.work().hopeless.clone().or_else(|| self.oversized(stage)) {
                return self.fail_stage(id, &error);
            }
            if let Some(cause) = stage.attempt.as_ref().and_then(|attempt| attempt.stale.clone()) {
                self.end_attempt(id, Some(cause));
            }
            if self.stages[&id].attempt.is_none() {
                self.start_or_need_parents(id);
            }
        }
        self.update_readiness(id);
    }

    fn start_or_need_parents(&mut self, id: StageId) {
        let stage = &self.stages[&id];
        let members: Vec<_> = stage.needed_by.iter().map(|&job| stage.member(job)).collect();
        if self.node_mut(members[0]).incomplete_parents == 0 {
            return self.start_attempt(id, members[0]);
        }
        for member in members {
            for parent in self.node_mut(member).parents.clone() {
                if !self.stages[&parent].is_complete() {
                    self.need_stage(parent, member.job);
                }
            }
        }
    }

    /// Where the outputs of a stage's parents are, all of which must be complete.
    pub(super) fn inputs_of(&mut self, member: RoundStage) -> Arc<StageInputs> {
        let node = &self.rounds[&member.job].nodes[member.position];
        let mut inputs = StageInputs {
            shuffles: BTreeMap::new(),
            division: self.stages[&node.stage].division.clone().unwrap_or_default(),
            caches: self.divided_caches(&node.divisibility),
            merged: self.stages[&node.stage].outputs.merged(),
        };
        for parent in self.node_mut(member).parents.clone() {
            let parent = self.stage_mut(parent);
            let locations = parent.outputs.share_with_reader();
            inputs.shuffles.extend(parent.shuffle.map(|shuffle| (shuffle, locations)));
        }
        Arc::new(inputs)
    }

    fn start_attempt(&mut self, id: StageId, member: RoundStage) {
        if !self.settle_division(id, member) {
            return;
        }
        self.node_mut(member).announced = true;
        let inputs = self.inputs_of(member);
        let stage = self.stage_mut(id);
        let (number, tasks) = (stage.attempts_started, stage.work().idle());
        stage.attempts_started += 1;
        let queue = Queue::of_idle_slots(stage.work());
        stage.attempt = Some(Attempt { number, member, queue, stale: None, rank: None });
        self.commands.push(Command::StartAttempt {
            member,
            stage: id,
            attempt: number,
            tasks,
            inputs,
        });
    }

    pub(super) fn end_attempt(&mut self, id: StageId, error: Option<Error>) {
        let Some(attempt) = self.stage_mut(id).attempt.take() else {
            return;
        };
        if let Some(job) = attempt.rank {
            self.ready.remove(&(job, id));
        }
        self.commands.push(Command::EndAttempt { stage: id, attempt: attempt.number, error });
    }

    /// Lists a stage as ready if it has tasks to launch, and otherwise takes it off that list.
    pub(super) fn update_readiness(&mut self, id: StageId) {
        let Some(StageState { attempt: Some(attempt), needed_by, .. }) = self.stages.get_mut(&id)
        else {
            return;
        };
        let can_launch = attempt.stale.is_none() && !attempt.queue.is_empty();
        let rank = needed_by.first().copied().filter(|_| can_launch);
        let former = mem::replace(&mut attempt.rank, rank);
        if former != rank {
            if let Some(job) = former {
                self.ready.remove(&(job, id));
            }
            self.ready.extend(rank.map(|job| (job, id)));
        }
    }

    /// Lets everything that waited for a stage go on.
    pub(super) fn complete_stage(&mut self, id: StageId) {
        self.end_attempt(id, None);
        for reader in self.readers(id) {
            let node = self.node_mut(reader);
            node.incomplete_parents -= 1;
            if node.incomplete_parents == 0 {
                let reader = node.stage;
                self.unsettled.push_back(reader);
            }
        }
        for job in mem::take(&mut self.stage_mut(id).needed_by) {
            let stage = &self.stages[&id];
            let member = stage.member(job);
            if stage.shuffle.is_none() {
                self.end_round(job, RoundEnd::Done);
            } else if !mem::replace(&mut self.node_mut(member).announced, true) {
                // Another job ran it.
                self.commands.push(Command::SkipStage(member, id));
            }
        }
    }

    /// Fails every round that waits for a stage.
    pub(super) fn fail_stage(&mut self, id: StageId, error: &Error) {
        for job in self.stages[&id].needed_by.clone() {
            self.end_round(job, RoundEnd::Failed(error.clone()));
        }
    }
}
