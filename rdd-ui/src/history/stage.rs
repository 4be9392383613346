//! What one stage did for one job, through all of its attempts.

use std::collections::{BTreeMap, BTreeSet};

use rdd_core::events::{Flow, HotKey, PortionInfo, StageEnd, StageInfo, TaskEnd, TaskInfo};
use rdd_core::{CallSite, JobId, ShuffleId, StageId, TaskId};

use super::graph::{self, Graph};
use super::repeats::Repeat;
use super::tasks::{self, Successes};
use super::{RunRecord, Status, Totals, shortened, totals};
use crate::clock::{Micros, micros};

const MAX_UNFINISHED: usize = 100;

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
    /// The records among which those keys were found.
    pub records_sampled: u64,
    pub graph: Graph,
    /// The time in its shuffle or action.
    pub output_time: Micros,
    pub run: RunRecord,
    /// The latest attempt, from 0.
    pub attempt: u32,
    pub partitions: usize,
    /// The partitions that several tasks compute, with how many portions each has.
    pub divided: BTreeMap<usize, usize>,
    pub kept_whole_by: Option<CallSite>,
    /// The cores of all executors when it started.
    pub cores: usize,
    pub totals: Totals,
    pub successes: Successes,
    /// With their starts, oldest first.
    pub running: BTreeMap<TaskId, (TaskInfo, Micros)>,
    /// The partitions and portions whose tasks have ended, and so far without success.
    pub unfinished: BTreeMap<(usize, Option<PortionInfo>), Unfinished>,
    /// Why its latest attempt ended early. Unless the job ends too, another will follow.
    pub setback: Option<Setback>,
    pub repeat: Option<Repeat>,
    /// The partitions whose reading is in the totals, for as long as they may be computed again.
    counted: BTreeSet<(usize, Option<PortionInfo>)>,
    /// The tasks of its first attempt, and the successes that its latest is to end with.
    first_tasks: u64,
    tasks: u64,
    /// For how long it has had a running task, and until when that is counted.
    busy: Micros,
    counted_to: Micros,
}

#[derive(Default)]
pub struct Unfinished {
    pub failures: u64,
    pub longest: Micros,
}

pub struct Setback {
    pub error: String,
    cancelled: bool,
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
            records_sampled: 0,
            graph: Graph::new(&info.rdds, computed),
            output_time: 0,
            run: RunRecord::new(Status::Skipped, now),
            attempt: info.attempt,
            partitions: info.rdds.last().map_or(info.tasks, |rdd| rdd.partitions),
            divided: BTreeMap::new(),
            kept_whole_by: info.kept_whole_by.clone(),
            cores: 0,
            totals: Totals::default(),
            successes: Successes::default(),
            running: BTreeMap::new(),
            unfinished: BTreeMap::new(),
            setback: None,
            repeat: None,
            counted: BTreeSet::new(),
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
        self.run = RunRecord::new(Status::Running, self.run.start);
        self.attempt = info.attempt;
        self.setback = None;
        // An attempt leaves out the tasks that still run for the one before.
        self.tasks = self.totals.succeeded.saturating_add(info.tasks as u64).max(self.first_tasks);
        self.cores = cores;
    }

    pub fn end_attempt(&mut self, end: &StageEnd, now: Micros) {
        self.graph.add(&end.rdds);
        self.output_time = self.output_time.saturating_add(micros(end.output_time));
        if self.hot_keys.is_empty() {
            self.hot_keys.clone_from(&end.hot_keys);
            self.records_sampled = self.totals.shuffle_records_written;
        }
        match &end.error {
            _ if end.attempt != self.attempt => {}
            Some(error) => {
                self.setback = Some(Setback { error: shortened(error), cancelled: end.cancelled });
            }
            None => self.end(None, false, now),
        }
    }

    /// Its job will not ask for another attempt.
    pub fn end_pass(&mut self, job_cancelled: bool, now: Micros) {
        self.counted.clear();
        if let Some(Setback { error, cancelled }) = self.setback.take() {
            self.end(Some(&error), cancelled || job_cancelled, now);
        }
    }

    fn end(&mut self, error: Option<&str>, cancelled: bool, now: Micros) {
        self.count_time(now);
        self.run.end(now, error, cancelled);
        self.successes.settle();
    }

    pub fn start_task(&mut self, info: &TaskInfo, now: Micros) {
        self.count_time(now);
        self.divided.extend(info.portion.map(|portion| (info.partition, portion.count)));
        self.running.insert(info.task, (*info, now));
        self.totals.start(now);
    }

    pub fn end_task(&mut self, end: &TaskEnd, now: Micros) {
        self.count_time(now);
        let (partition, flow) = ((end.info.partition, end.info.portion), totals::flow(end));
        let start = self.running.remove(&end.info.task).map_or(now, |(_, start)| start);
        let is_new = flow != Flow::default() && self.counted.insert(partition);
        self.totals.end(end, if is_new { flow } else { Flow::default() }, now);
        if end.error.is_none() && !end.cancelled {
            self.unfinished.remove(&partition);
            if self.run.is_running() {
                self.successes.add(end);
            }
        } else if self.unfinished.len() < MAX_UNFINISHED || self.unfinished.contains_key(&partition)
        {
            let unfinished = self.unfinished.entry(partition).or_default();
            unfinished.failures += u64::from(tasks::failure(end).is_some());
            unfinished.longest = unfinished.longest.max(now - start);
        }
    }
}
