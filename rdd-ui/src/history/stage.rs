//! One stage, through all of its attempts.

use rdd_core::events::{StageEnd, StageInfo, TaskEnd};
use rdd_core::{CallSite, JobId, ShuffleId, StageId};
use serde::Serialize;

use super::graph::Graph;
use super::repeats::Repeat;
use super::shortened;
use super::tasks::{Successes, Totals};
use crate::clock::Micros;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Running,
    Succeeded,
    Failed,
    Skipped,
}

/// When a job or a stage ran, and how that went.
pub struct Run {
    pub status: Status,
    pub start: Micros,
    end: Micros,
    pub error: Option<String>,
}

impl Run {
    pub fn start(now: Micros) -> Self {
        Self { status: Status::Running, start: now, end: now, error: None }
    }

    pub fn end(&mut self, now: Micros, error: Option<&str>) {
        self.status = if error.is_some() { Status::Failed } else { Status::Succeeded };
        self.end = now;
        self.error = error.map(shortened);
    }

    pub fn duration(&self, now: Micros) -> Micros {
        (if self.status == Status::Running { now } else { self.end }) - self.start
    }
}

pub struct Stage {
    pub id: StageId,
    /// The job of its latest attempt.
    pub job: JobId,
    pub site: CallSite,
    pub shuffle: Option<ShuffleId>,
    pub graph: Graph,
    pub run: Run,
    /// The latest attempt, from 0.
    pub attempt: u32,
    /// Tasks that must succeed, with those that a later attempt runs again.
    pub tasks: u64,
    pub partitions: usize,
    /// The cores of all executors when it started.
    pub cores: usize,
    pub totals: Totals,
    pub successes: Successes,
    pub repeat: Option<Repeat>,
}

impl Stage {
    /// A stage counts as skipped until an attempt starts.
    pub fn new(info: &StageInfo, now: Micros) -> Self {
        let partitions = info.rdds.last().map_or(info.tasks, |rdd| rdd.partitions);
        Self {
            id: info.stage,
            job: info.job,
            site: info.site.clone(),
            shuffle: info.shuffle,
            graph: Graph::default(),
            run: Run { status: Status::Skipped, ..Run::start(now) },
            attempt: 0,
            tasks: 0,
            partitions,
            cores: 0,
            totals: Totals::default(),
            successes: Successes::default(),
            repeat: None,
        }
    }

    pub fn start_attempt(&mut self, info: &StageInfo, cores: usize, now: Micros) {
        let is_first = self.run.status == Status::Skipped || self.job != info.job;
        self.run = Run::start(if is_first { now } else { self.run.start });
        self.job = info.job;
        self.attempt = info.attempt;
        self.tasks = self.totals.succeeded.saturating_add(info.tasks as u64);
        self.cores = cores;
    }

    pub fn end_attempt(&mut self, end: &StageEnd, now: Micros) {
        if end.attempt == self.attempt {
            self.run.end(now, end.error.as_deref());
            self.successes.settle();
        }
    }

    pub fn end_task(&mut self, end: &TaskEnd) {
        if self.run.status == Status::Running && end.error.is_none() && !end.cancelled {
            self.successes.add(end);
        }
    }
}
