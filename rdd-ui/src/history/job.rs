//! One job, and which stages it ran or skipped.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use rdd_core::events::{JobInfo, JobPlan, JobSummary, OperatorSummary, RddInfo, StageInfo};
use rdd_core::{CallSite, ShuffleId, StageId};
use serde::Serialize;

use super::graph::{self, Graph};
use super::stages::{MAX_STAGES, Stages};
use super::timeline::Timeline;
use super::{RunRecord, Stage, StageKey, Status, Totals, shortened};
use crate::clock::{Micros, micros};

/// Each turn of a loop skips all earlier turns. Beyond this many, only those that it reads show.
const MAX_SKIPPED_SHOWN: usize = 12;
const MAX_OPERATORS: usize = 100;

pub struct Job {
    pub info: JobInfo,
    pub run: RunRecord,
    pub totals: Totals,
    pub timeline: Timeline,
    pub stages_run: u64,
    pub stages_skipped: u64,
    /// The passes over an RDD that it has begun.
    pub passes: u64,
    /// Once it has ended: the slowest, in their order, and how many there were.
    pub operators: Vec<Operator>,
    pub operators_run: usize,
    more_may_follow: bool,
    /// The latest of each kind.
    ran: BTreeSet<StageKey>,
    skipped: BTreeSet<StageId>,
    in_pass: BTreeSet<StageKey>,
    /// The tasks of the stages that are planned and have not started, by the shuffle they write.
    planned: HashMap<Option<ShuffleId>, usize>,
    waiting: Vec<Waiting>,
}

#[derive(Serialize)]
pub struct Operator {
    name: String,
    site: CallSite,
    records: u64,
    time_us: Micros,
}

/// A stage that is planned, and has no id yet.
#[derive(Serialize)]
pub struct Waiting {
    site: CallSite,
    shuffle: Option<ShuffleId>,
    tasks: usize,
    graph: Graph,
}

impl Job {
    pub fn new(info: &JobInfo, now: Micros) -> Self {
        let mut info = info.clone();
        info.description = info.description.as_deref().map(shortened);
        Self {
            info,
            run: RunRecord::new(Status::Running, now),
            totals: Totals::default(),
            timeline: Timeline::default(),
            stages_run: 0,
            stages_skipped: 0,
            passes: 0,
            operators: Vec::new(),
            operators_run: 0,
            more_may_follow: true,
            ran: BTreeSet::new(),
            skipped: BTreeSet::new(),
            in_pass: BTreeSet::new(),
            planned: HashMap::new(),
            waiting: Vec::new(),
        }
    }

    pub fn plan(&mut self, plan: &JobPlan, is_cached: impl Fn(&RddInfo) -> bool) {
        self.planned = plan.stages.iter().copied().collect();
        let waiting = plan.waiting.iter().filter_map(|stage| {
            let (shuffle, &tasks) = (stage.shuffle, self.planned.get(&stage.shuffle)?);
            let graph = Graph::new(&stage.rdds, &graph::computed(&stage.rdds, &is_cached));
            Some(Waiting { site: stage.site.clone(), shuffle, tasks, graph })
        });
        self.waiting = waiting.take(MAX_STAGES).collect();
        self.passes += 1;
        self.more_may_follow = plan.more_may_follow;
    }

    /// Whether [`tasks`](Self::tasks) is only the least that it will run.
    pub fn expects_more_tasks(&self) -> bool {
        self.run.is_running() && self.more_may_follow
    }

    pub fn end(&mut self, summary: &JobSummary, now: Micros) {
        self.run.end(now, summary.error.as_deref(), summary.cancelled);
        if summary.error.is_none() {
            self.planned = HashMap::new();
        }
        self.waiting.retain(|stage| self.planned.contains_key(&stage.shuffle));
        self.waiting.shrink_to_fit();
        // Less than its tasks wrote, if it had to start again.
        self.totals.records_written = summary.records_written;
        (self.operators, self.operators_run) =
            (slowest(&summary.operators), summary.operators.len());
    }

    /// Tells the stages of the latest pass that they get no further attempt.
    pub fn end_pass(&mut self, stages: &mut Stages, now: Micros) {
        let cancelled = self.run.status == Status::Cancelled;
        for (id, attempt) in std::mem::take(&mut self.in_pass) {
            if let Some(stage) = stages.of_attempt(id, attempt) {
                stage.end_pass(cancelled, now);
            }
        }
    }

    /// The stages that have not started. In a job that has failed, they never will.
    pub fn waiting(&self) -> impl Iterator<Item = &Waiting> {
        self.waiting.iter().filter(|stage| self.planned.contains_key(&stage.shuffle))
    }

    pub fn run_stage(&mut self, stage: &Stage) {
        self.planned.remove(&stage.shuffle);
        self.stages_run += remember(&mut self.ran, stage.key);
        remember(&mut self.in_pass, stage.key);
        // Recovery may need a stage after all.
        self.stages_skipped -= u64::from(self.skipped.remove(&stage.key.0));
    }

    pub fn skip_stage(&mut self, info: &StageInfo) {
        self.planned.remove(&info.shuffle);
        self.stages_skipped += remember(&mut self.skipped, info.stage);
    }

    /// All tasks that must succeed, as far as the job has planned.
    pub fn tasks(&self, stages: &Stages) -> u64 {
        // Counted from what is left to do, since the stages that were forgotten had ended.
        let left = self.ran(stages).map(|stage| stage.tasks() - stage.totals.succeeded);
        let planned = self.planned.values().map(|&tasks| tasks as u64);
        left.chain(planned).fold(self.totals.succeeded, u64::saturating_add)
    }

    /// Those of the remembered stages that this job ran.
    pub fn ran<'a>(&'a self, stages: &'a Stages) -> impl Iterator<Item = &'a Stage> {
        self.ran.iter().filter_map(|&key| stages.get(key))
    }

    /// Those of the remembered stages that this job skipped, and that are worth showing.
    pub fn skipped<'a>(&self, stages: &'a Stages) -> Vec<&'a Stage> {
        let mut skipped: Vec<_> = self.skipped.iter().filter_map(|&id| stages.latest(id)).collect();
        if skipped.len() > MAX_SKIPPED_SHOWN {
            let read: BTreeSet<_> =
                self.ran(stages).flat_map(|stage| stage.readers.keys().copied()).collect();
            skipped.retain(|stage| stage.shuffle.is_some_and(|shuffle| read.contains(&shuffle)));
        }
        skipped
    }
}

fn slowest(operators: &[OperatorSummary]) -> Vec<Operator> {
    let mut kept = Vec::from_iter(0..operators.len());
    kept.sort_by_key(|&index| Reverse(operators[index].time));
    kept.truncate(MAX_OPERATORS);
    kept.sort_unstable();
    let row = |index: usize| {
        let OperatorSummary { name, site, records, time, .. } = &operators[index];
        Operator {
            name: shortened(name),
            site: site.clone(),
            records: *records,
            time_us: micros(*time),
        }
    };
    kept.into_iter().map(row).collect()
}

/// Returns 1 if the stage is new to the set.
fn remember<K: Ord>(stages: &mut BTreeSet<K>, stage: K) -> u64 {
    let is_new = stages.insert(stage);
    if stages.len() > MAX_STAGES {
        stages.pop_first();
    }
    is_new.into()
}
