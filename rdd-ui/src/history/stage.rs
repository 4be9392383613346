//! What one stage did for one job, through all of its attempts.

use std::collections::BTreeMap;

use rdd_core::events::{HotKey, StageEnd, StageInfo, TaskEnd, TaskInfo};
use rdd_core::{CallSite, JobId, ShuffleId, StageId, TaskId};

use super::graph::{self, Graph};
use super::repeats::Repeat;
use super::tasks::{Successes, Totals};
use super::{Run, Status};
use crate::clock::Micros;

/// A stage and the first of its attempts for a job. A later job may have to run it again.
pub type StageKey = (StageId, u32);

pub struct Stage {
    pub key: StageKey,
    pub job: JobId,
    pub site: CallSite,
    /// The operator that decides how many partitions it has.
    pub origin: CallSite,
    /// The operator that reads each shuffle.
    pub readers: BTreeMap<ShuffleId, CallSite>,
    pub shuffle: Option<ShuffleId>,
    pub hot_keys: Vec<HotKey>,
    pub graph: Graph,
    pub run: Run,
    /// The latest attempt, from 0.
    pub attempt: u32,
    pub partitions: usize,
    /// The cores of all executors when it started.
    pub cores: usize,
    pub totals: Totals,
    pub successes: Successes,
    /// With their starts, oldest first.
    pub running: BTreeMap<TaskId, (TaskInfo, Micros)>,
    pub repeat: Option<Repeat>,
    /// The tasks of its first attempt, and the successes that its latest is to end with.
    first_tasks: u64,
    tasks: u64,
    /// For how long it has had a running task, and until when that is counted.
    busy: Micros,
    counted_to: Micros,
}

impl Stage {
    /// A stage counts as skipped until an attempt starts.
    pub fn new(info: &StageInfo, computed: &[bool], now: Micros) -> Self {
        let readers = info
            .rdds
            .iter()
            .flat_map(|rdd| rdd.shuffles.iter().map(|&shuffle| (shuffle, rdd.site.clone())));
        Self {
            key: (info.stage, info.attempt),
            job: info.job,
            site: info.site.clone(),
            origin: graph::origin(&info.rdds).unwrap_or(&info.site).clone(),
            readers: readers.collect(),
            shuffle: info.shuffle,
            hot_keys: Vec::new(),
            graph: Graph::new(&info.rdds, computed),
            run: Run::new(Status::Skipped, now),
            attempt: info.attempt,
            partitions: info.rdds.last().map_or(info.tasks, |rdd| rdd.partitions),
            cores: 0,
            totals: Totals::default(),
            successes: Successes::default(),
            running: BTreeMap::new(),
            repeat: None,
            first_tasks: info.tasks as u64,
            tasks: 0,
            busy: 0,
            counted_to: now,
        }
    }

    /// The tasks that must succeed, with those whose output was lost and is made again.
    pub fn tasks(&self) -> u64 {
        self.tasks.max(self.totals.succeeded + u64::from(self.is_busy()))
    }

    /// How many of those repeat an earlier one.
    pub fn tasks_repeated(&self) -> u64 {
        self.tasks().saturating_sub(self.first_tasks)
    }

    /// The time in which a task was running, which leaves out the wait for cores.
    pub fn duration(&self, now: Micros) -> Micros {
        self.busy + if self.is_busy() { now - self.counted_to } else { 0 }
    }

    fn is_busy(&self) -> bool {
        self.run.is_running() && !self.running.is_empty()
    }

    fn count_time(&mut self, now: Micros) {
        (self.busy, self.counted_to) = (self.duration(now), now);
    }

    pub fn start_attempt(&mut self, info: &StageInfo, cores: usize, now: Micros) {
        self.count_time(now);
        self.run = Run::new(Status::Running, self.run.start);
        self.attempt = info.attempt;
        self.tasks = self.totals.succeeded.saturating_add(info.tasks as u64);
        self.cores = cores;
    }

    pub fn end_attempt(&mut self, end: &StageEnd, now: Micros) {
        if end.attempt == self.attempt {
            self.count_time(now);
            self.run.end(now, end.error.as_deref(), end.cancelled);
            self.successes.settle();
        }
        if self.hot_keys.is_empty() {
            self.hot_keys.clone_from(&end.hot_keys);
        }
    }

    pub fn start_task(&mut self, info: &TaskInfo, now: Micros) {
        self.count_time(now);
        self.running.insert(info.task, (*info, now));
        self.totals.running += 1;
    }

    pub fn end_task(&mut self, end: &TaskEnd, now: Micros) {
        self.count_time(now);
        self.running.remove(&end.info.task);
        self.totals.add(end);
        if self.run.is_running() && end.error.is_none() && !end.cancelled {
            self.successes.add(end);
        }
    }
}
