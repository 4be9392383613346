//! What has happened so far, summed up from events in bounded memory.
//!
//! Nothing here grows with the number of tasks: a stage keeps totals, a sample and its slowest
//! tasks, and a timeline merges bars that are too small to see.

mod cache;
mod executors;
mod graph;
mod job;
mod repeats;
mod stage;
mod tasks;
mod timeline;

use std::collections::{BTreeMap, VecDeque};

use rdd_core::events::{Event, JobInfo, JobSummary, StageEnd, StageInfo, TaskEnd, TaskInfo};
use rdd_core::{JobId, StageId};
use serde::Serialize;

use crate::clock::Micros;
use cache::Cache;
use executors::Executors;
use graph::Graph;
pub use job::Job;
use repeats::Repeats;
pub use stage::{Run, Stage, Status};
pub use tasks::{Task, Totals};

const MAX_JOBS: usize = 200;
const MAX_STAGES: usize = 2000;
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
    pub stages: BTreeMap<StageId, Stage>,
    pub executors: Executors,
    pub cache: Cache,
    /// The latest, oldest first.
    pub failures: VecDeque<Failure>,
    pub counts: Counts,
    pub totals: Totals,
    repeats: Repeats,
}

/// Counts since the start, forgotten jobs included.
#[derive(Default, Serialize)]
pub struct Counts {
    pub jobs_started: u64,
    pub jobs_succeeded: u64,
    pub jobs_failed: u64,
    pub stages_run: u64,
    pub stages_skipped: u64,
    pub executors_lost: u64,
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
            Event::ExecutorAdded(info) => self.executors.add(info),
            Event::ExecutorRemoved(lost) => {
                self.counts.executors_lost += 1;
                self.executors.remove(lost);
                self.cache.remove_executor(lost.executor);
                self.fail(format!("Executor {} lost", lost.executor), None, None, &lost.reason);
            }
            Event::JobStarted(info) => self.start_job(info),
            Event::JobEnded(summary) => self.end_job(summary),
            Event::StageStarted(info) => self.start_stage(info),
            Event::StageSkipped(info) => self.skip_stage(info),
            Event::StageEnded(end) => self.end_stage(end),
            Event::TaskStarted(info) => self.start_task(info),
            Event::TaskEnded(end) => self.end_task(end),
            Event::CacheChanged(change) => self.cache.change(change),
            Event::Unpersisted(rdd) => self.cache.remove(*rdd),
            Event::Warning(message) => self.fail("Warning".into(), None, None, message),
            _ => {}
        }
    }

    fn start_job(&mut self, info: &JobInfo) {
        self.counts.jobs_started += 1;
        self.jobs.insert(info.job, Job::new(info, self.now));
        forget_oldest(&mut self.jobs, MAX_JOBS, |job| &job.run);
    }

    fn end_job(&mut self, summary: &JobSummary) {
        if let Some(job) = self.jobs.get_mut(&summary.job) {
            job.run.end(self.now, summary.error.as_deref());
        }
        match &summary.error {
            None => self.counts.jobs_succeeded += 1,
            Some(error) => {
                self.counts.jobs_failed += 1;
                self.fail("Job failed".into(), Some(summary.job), None, error);
            }
        }
    }

    fn start_stage(&mut self, info: &StageInfo) {
        self.counts.stages_run += 1;
        let computed = graph::computed(&info.rdds, |rdd| self.cache.holds_all_of(rdd));
        self.cache.describe(&info.rdds);
        let stage = self.stages.entry(info.stage).or_insert_with(|| Stage::new(info, self.now));
        if stage.run.status == Status::Skipped {
            stage.graph = Graph::new(&info.rdds, &computed);
            stage.repeat = self.repeats.observe(info, &computed);
        }
        stage.start_attempt(info, self.executors.cores(), self.now);
        if let Some(job) = self.jobs.get_mut(&info.job) {
            job.run_stage(info.stage);
        }
        forget_oldest(&mut self.stages, MAX_STAGES, |stage| &stage.run);
    }

    fn skip_stage(&mut self, info: &StageInfo) {
        self.counts.stages_skipped += 1;
        self.stages.entry(info.stage).or_insert_with(|| Stage {
            graph: Graph::new(&info.rdds, &vec![false; info.rdds.len()]),
            ..Stage::new(info, self.now)
        });
        if let Some(job) = self.jobs.get_mut(&info.job) {
            job.skip_stage(info.stage);
        }
        forget_oldest(&mut self.stages, MAX_STAGES, |stage| &stage.run);
    }

    fn end_stage(&mut self, end: &StageEnd) {
        if let Some(stage) = self.stages.get_mut(&end.stage) {
            stage.end_attempt(end, self.now);
        }
    }

    fn start_task(&mut self, info: &TaskInfo) {
        self.executors.start_task(info);
        self.count_task(info, |totals| totals.running += 1);
        if let Some(job) = self.jobs.get_mut(&info.job) {
            job.timeline.start(info, self.now);
        }
    }

    fn end_task(&mut self, end: &TaskEnd) {
        let info = &end.info;
        self.executors.end_task(end);
        self.count_task(info, |totals| totals.add(end));
        if let Some(job) = self.jobs.get_mut(&info.job) {
            job.timeline.end(end, self.now);
        }
        if let Some(stage) = self.stages.get_mut(&info.stage) {
            stage.end_task(end);
        }
        if let Some(error) = tasks::failure(end) {
            let TaskInfo { partition, attempt, executor, .. } = info;
            let what = format!("Partition {partition}, attempt {attempt}, on executor {executor}");
            self.fail(what, Some(info.job), Some(info.stage), error);
        }
    }

    /// Updates the totals of the context, and of the task's job and stage.
    fn count_task(&mut self, info: &TaskInfo, update: impl Fn(&mut Totals)) {
        let job = self.jobs.get_mut(&info.job).map(|job| &mut job.totals);
        let stage = self.stages.get_mut(&info.stage).map(|stage| &mut stage.totals);
        [Some(&mut self.totals), job, stage].into_iter().flatten().for_each(update);
    }

    fn fail(&mut self, what: String, job: Option<JobId>, stage: Option<StageId>, message: &str) {
        if self.failures.len() == MAX_FAILURES {
            self.failures.pop_front();
        }
        let message = shortened(message);
        self.failures.push_back(Failure { time_us: self.now, what, job, stage, message });
    }
}

/// Brings jobs or stages down to `limit`, but keeps all that are running.
fn forget_oldest<K: Ord, V>(items: &mut BTreeMap<K, V>, limit: usize, run: fn(&V) -> &Run) {
    let excess = items.len().saturating_sub(limit);
    let ended = items.extract_if(.., |_, item| run(item).status != Status::Running);
    ended.take(excess).for_each(drop);
}

impl Failure {
    pub fn is_in(&self, stage: StageId) -> bool {
        self.stage == Some(stage)
    }
}

/// A panic message can hold a whole record, of any size.
fn shortened(text: &str) -> String {
    match text.floor_char_boundary(MAX_TEXT_BYTES) {
        end if end < text.len() => format!("{}…", &text[..end]),
        _ => text.to_owned(),
    }
}
