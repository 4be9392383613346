//! What has happened so far, summed up from events in bounded memory.
//!
//! Nothing here grows with the number of tasks: a stage keeps totals, a sample and its slowest
//! tasks, and a timeline merges bars that are too small to see.

mod cache;
mod executors;
mod graph;
mod job;
mod operators;
mod repeats;
mod run;
mod stage;
mod stages;
mod tasks;
mod timeline;
mod totals;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

use rdd_core::events::{
    Event, ExecutorRemoval, JobInfo, JobPlan, JobSummary, StageEnd, StageInfo, TaskEnd, TaskInfo,
};
use rdd_core::{JobId, RddId, StageId};
use serde::Serialize;

use crate::clock::Micros;
use cache::Cache;
use executors::Executors;
pub use job::Job;
use operators::Operators;
use repeats::Repeats;
pub use run::{RunRecord, Status};
pub use stage::{Stage, StageKey};
use stages::Stages;
pub use totals::Totals;

const MAX_JOBS: usize = 200;
/// Of those, so many are the slowest and the latest that failed, however old they are.
const SLOWEST_JOBS: usize = 20;
const FAILED_JOBS: usize = 50;
const MAX_FAILURES: usize = 200;
const MAX_TEXT_BYTES: usize = 4000;

/// The state of one context, as its events tell it.
#[derive(Default)]
pub struct History {
    pub started_unix_ms: u64,
    pub now: Micros,
    pub app_name: String,
    pub master: String,
    /// What a reader should know about the history itself.
    pub notes: Vec<String>,
    pub jobs: BTreeMap<JobId, Job>,
    pub stages: Stages,
    pub executors: Executors,
    pub cache: Cache,
    /// The latest, oldest first.
    pub failures: VecDeque<Failure>,
    pub counts: Counts,
    pub totals: Totals,
    pub operators: Operators,
    /// Set once the context has been dropped or stopped.
    pub end: Option<End>,
    repeats: Repeats,
    /// The jobs that are kept for being slow or having failed.
    notable: BTreeSet<JobId>,
    /// Of the job that ended last.
    last_error: Option<String>,
}

#[derive(Serialize)]
pub struct End {
    pub time_us: Micros,
    /// What probably ended the program, if it did not end well.
    error: Option<String>,
}

/// Counts since the start, forgotten jobs included.
#[derive(Default, Serialize)]
pub struct Counts {
    pub jobs_started: u64,
    pub jobs_succeeded: u64,
    pub jobs_failed: u64,
    pub jobs_cancelled: u64,
    pub failures: u64,
    pub stages_run: u64,
    pub stages_skipped: u64,
    pub executors_lost: u64,
    pub executors_retired: u64,
}

/// Something that went wrong, or a warning.
#[derive(Serialize)]
pub struct Failure {
    time_us: Micros,
    what: String,
    job: Option<JobId>,
    stage: Option<StageId>,
    message: String,
}

impl History {
    pub fn new(started_unix_ms: u64) -> Self {
        Self { started_unix_ms, ..Self::default() }
    }

    pub fn apply(&mut self, time: Micros, event: &Event) {
        self.now = self.now.max(time);
        match event {
            Event::ContextStarted(context) => {
                self.app_name = shortened(&context.app_name);
                self.master = shortened(&context.master);
            }
            Event::ContextEnded(end) => {
                let panic = end.panicked.then(|| "The program panicked; see its stderr.".into());
                self.end = Some(End { time_us: self.now, error: self.last_error.take().or(panic) });
                self.cache.rdd_ids().into_iter().for_each(|rdd| self.release(rdd));
            }
            Event::ExecutorAdded(info) => self.executors.add(info),
            Event::ExecutorRemoved(removal) => self.remove_executor(removal),
            Event::JobStarted(info) => self.start_job(info),
            Event::JobPlanned(plan) => self.plan_job(plan),
            Event::JobEnded(summary) => self.end_job(summary),
            Event::StageStarted(info) => self.start_stage(info),
            Event::StageSkipped(info) => self.skip_stage(info),
            Event::StageEnded(end) => self.end_stage(end),
            Event::TaskStarted(info) => self.start_task(info),
            Event::TaskEnded(end) => self.end_task(end),
            Event::CacheChanged(change) => self.cache.change(change),
            Event::Unpersisted(rdd) => self.release(*rdd),
            Event::ShuffleFreed(freed) => self.executors.free(freed.executor, freed.memory_bytes),
            Event::Warning(message) => self.fail("Warning".into(), None, None, message),
            _ => {}
        }
    }

    /// Notes the jobs that a log leaves running.
    pub fn end_log(&mut self) {
        let running = self.jobs.values().filter(|job| job.run.is_running());
        for job in Vec::from_iter(running.map(|job| job.info.job)) {
            let message = "The log ends during this job: the program was killed, or still runs.";
            self.fail("Job unfinished".into(), Some(job), None, message);
        }
    }

    fn remove_executor(&mut self, removal: &ExecutorRemoval) {
        self.executors.remove(removal);
        self.cache.remove_executor(removal.executor);
        if removal.retired {
            self.counts.executors_retired += 1;
        } else {
            self.counts.executors_lost += 1;
            self.fail(format!("Executor {} lost", removal.executor), None, None, &removal.reason);
        }
    }

    fn release(&mut self, rdd: RddId) {
        self.repeats.unpersist(rdd);
        self.cache.release(rdd, |executor, bytes| self.executors.free(executor, bytes));
    }

    fn start_job(&mut self, info: &JobInfo) {
        self.end = None;
        self.counts.jobs_started += 1;
        self.jobs.insert(info.job, Job::new(info, self.now));
        let excess = self.jobs.len().saturating_sub(MAX_JOBS);
        let is_dull =
            |id: &JobId, job: &mut Job| !job.run.is_running() && !self.notable.contains(id);
        self.jobs.extract_if(.., is_dull).take(excess).for_each(drop);
    }

    fn plan_job(&mut self, plan: &JobPlan) {
        if let Some(job) = self.jobs.get_mut(&plan.job) {
            job.end_pass(&mut self.stages, self.now);
            job.plan(plan, |rdd| self.cache.holds_all_of(rdd));
        }
    }

    fn end_job(&mut self, summary: &JobSummary) {
        if let Some(job) = self.jobs.get_mut(&summary.job) {
            job.end(summary, self.now);
            job.end_pass(&mut self.stages, self.now);
        }
        summary.operators.iter().for_each(|operator| self.operators.add(operator));
        self.last_error = summary.error.as_deref().filter(|_| !summary.cancelled).map(shortened);
        match &summary.error {
            None => self.counts.jobs_succeeded += 1,
            Some(_) if summary.cancelled => self.counts.jobs_cancelled += 1,
            Some(error) => {
                self.counts.jobs_failed += 1;
                self.fail("Job failed".into(), Some(summary.job), None, error);
            }
        }
        self.notable = self.notable_jobs();
    }

    fn notable_jobs(&self) -> BTreeSet<JobId> {
        let mut slowest = Vec::from_iter(self.jobs.values().rev());
        slowest.sort_by_key(|job| Reverse(job.run.duration(self.now)));
        slowest.truncate(SLOWEST_JOBS);
        let failed = self.jobs.values().rev().filter(|job| job.run.status == Status::Failed);
        failed.take(FAILED_JOBS).chain(slowest).map(|job| job.info.job).collect()
    }

    fn start_stage(&mut self, info: &StageInfo) {
        self.counts.stages_run += 1;
        let computed = graph::computed(&info.rdds, |rdd| self.cache.holds_all_of(rdd));
        self.cache.describe(&info.rdds);
        self.repeats.start_stage(info);
        let stage = self.stages.start(info, &computed, self.now);
        stage.start_attempt(info, self.executors.cores(), self.now);
        if let Some(job) = self.jobs.get_mut(&info.job) {
            job.run_stage(stage);
        }
        self.stages.trim(&self.notable);
    }

    fn skip_stage(&mut self, info: &StageInfo) {
        self.counts.stages_skipped += 1;
        self.stages.skip(info, self.now);
        if let Some(job) = self.jobs.get_mut(&info.job) {
            job.skip_stage(info);
        }
        self.stages.trim(&self.notable);
    }

    fn end_stage(&mut self, end: &StageEnd) {
        if let Some(stage) = self.stages.of_attempt(end.stage, end.attempt) {
            stage.end_attempt(end, self.now);
            if !self.jobs.get(&stage.job).is_some_and(|job| job.run.is_running()) {
                stage.end_pass(false, self.now);
            }
            let repeat = self.repeats.end_stage(end, stage.totals.task_time_us);
            stage.repeat = stage.repeat.take().or(repeat);
        }
    }

    fn start_task(&mut self, info: &TaskInfo) {
        self.executors.start_task(info, self.now);
        self.totals.start(self.now);
        if let Some(job) = self.jobs.get_mut(&info.job) {
            job.totals.start(self.now);
            job.timeline.start(info, self.now);
        }
        if let Some(stage) = self.stages.of_attempt(info.stage, info.stage_attempt) {
            stage.start_task(info, self.now);
        }
    }

    fn end_task(&mut self, end: &TaskEnd) {
        let (info, flow) = (&end.info, totals::new_flow(end));
        self.executors.end_task(end, self.now);
        self.totals.end(end, flow, self.now);
        if let Some(job) = self.jobs.get_mut(&info.job) {
            job.totals.end(end, flow, self.now);
            job.timeline.end(end, self.now);
        }
        if let Some(stage) = self.stages.of_attempt(info.stage, info.stage_attempt) {
            stage.end_task(end, self.now);
        }
        if let Some(error) = tasks::failure(end) {
            let TaskInfo { partition, attempt, executor, .. } = info;
            let what = format!("Partition {partition}, attempt {attempt}, on executor {executor}");
            self.fail(what, Some(info.job), Some(info.stage), error);
        }
    }

    fn fail(&mut self, what: String, job: Option<JobId>, stage: Option<StageId>, message: &str) {
        self.counts.failures += 1;
        if self.failures.len() == MAX_FAILURES {
            self.failures.pop_front();
        }
        let message = shortened(message);
        self.failures.push_back(Failure { time_us: self.now, what, job, stage, message });
    }
}

impl Failure {
    pub fn is_in(&self, stage: &Stage, now: Micros) -> bool {
        let span = stage.run.start..=stage.run.start + stage.run.duration(now);
        self.stage == Some(stage.key.0) && span.contains(&self.time_us)
    }
}

/// A panic message can hold a whole record, of any size.
fn shortened(text: &str) -> String {
    match text.floor_char_boundary(MAX_TEXT_BYTES) {
        end if end < text.len() => format!("{}…", &text[..end]),
        _ => text.to_owned(),
    }
}
