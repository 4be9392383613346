//! How the tasks of a stage compare.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use rdd_core::events::{PortionInfo, TaskEnd};
use rdd_core::{ExecutorId, ShuffleId};
use serde::Serialize;

use crate::clock::micros;

/// Quartiles are exact up to this many tasks, and come from an even sample beyond.
const MAX_SAMPLE: usize = 4096;
const MAX_SLOWEST: usize = 20;

/// Why a task failed. One that the engine stopped has not failed.
pub fn failure(end: &TaskEnd) -> Option<&str> {
    end.error.as_deref().filter(|_| !end.cancelled)
}

/// What is measured of each task: a number, or its spread over many tasks.
#[derive(Clone, Copy, Serialize)]
pub struct Measures<T> {
    pub duration_us: T,
    pub records_read: T,
    pub shuffle_bytes_read: T,
    pub shuffle_records_written: T,
    pub shuffle_bytes_written: T,
    pub spilled_bytes: T,
    pub peak_memory: T,
}

type Measure = fn(&Measures<u64>) -> u64;

impl<T> Measures<T> {
    fn from_fn(value: impl Fn(Measure) -> T) -> Self {
        Self {
            duration_us: value(|task| task.duration_us),
            records_read: value(|task| task.records_read),
            shuffle_bytes_read: value(|task| task.shuffle_bytes_read),
            shuffle_records_written: value(|task| task.shuffle_records_written),
            shuffle_bytes_written: value(|task| task.shuffle_bytes_written),
            spilled_bytes: value(|task| task.spilled_bytes),
            peak_memory: value(|task| task.peak_memory),
        }
    }
}

#[derive(Clone, Copy, Serialize)]
pub struct Spread {
    pub min: u64,
    pub p25: u64,
    pub median: u64,
    pub p75: u64,
    pub max: u64,
}

/// A task that succeeded.
#[derive(Clone, Copy, Serialize)]
pub struct Task {
    pub partition: usize,
    pub portion: Option<PortionInfo>,
    pub attempt: u32,
    pub executor: ExecutorId,
    pub speculative: bool,
    #[serde(skip)]
    pub main_shuffle: Option<ShuffleId>,
    #[serde(flatten)]
    pub measures: Measures<u64>,
}

impl Task {
    fn new(TaskEnd { info, metrics, main_shuffle, .. }: &TaskEnd) -> Self {
        Self {
            partition: info.partition,
            portion: info.portion,
            attempt: info.attempt,
            executor: info.executor,
            speculative: info.speculative,
            main_shuffle: *main_shuffle,
            measures: Measures {
                duration_us: micros(metrics.duration),
                records_read: metrics.records_read,
                shuffle_bytes_read: metrics.shuffle_bytes_read,
                shuffle_records_written: metrics.shuffle_records_written,
                shuffle_bytes_written: metrics.shuffle_bytes_written,
                spilled_bytes: metrics.spilled_bytes,
                peak_memory: metrics.peak_memory,
            },
        }
    }
}

/// How the successful tasks of a stage compare.
#[derive(Default)]
pub struct Successes {
    /// Slowest first.
    pub slowest: Vec<Task>,
    /// The one that read the most records.
    pub largest: Option<Task>,
    /// The least and the most of each measure, which a sample would miss.
    extremes: Option<(Measures<u64>, Measures<u64>)>,
    /// Since the stage last ended.
    sample: Sample,
    /// The largest run that has ended: its number of tasks, and their spread.
    settled: Option<(u64, Measures<Spread>)>,
}

impl Successes {
    pub fn add(&mut self, end: &TaskEnd) {
        let task = Task::new(end);
        let new = &task.measures;
        let rank = self.slowest.partition_point(|old| old.measures.duration_us >= new.duration_us);
        self.slowest.insert(rank, task);
        self.slowest.truncate(MAX_SLOWEST);
        if self.largest.is_none_or(|old| old.measures.records_read < new.records_read) {
            self.largest = Some(task);
        }
        let (least, most) = self.extremes.unwrap_or((*new, *new));
        self.extremes = Some((
            Measures::from_fn(|measure| measure(&least).min(measure(new))),
            Measures::from_fn(|measure| measure(&most).max(measure(new))),
        ));
        self.sample.add(*new);
    }

    /// Gives up the sample when the stage ends.
    pub fn settle(&mut self) {
        let tasks = self.sample.seen.max(self.settled.map_or(0, |(tasks, _)| tasks));
        self.settled = self.spread().map(|spread| (tasks, spread));
        self.sample = Sample::default();
    }

    pub fn spread(&self) -> Option<Measures<Spread>> {
        if let Some((_, spread)) = self.settled.filter(|&(tasks, _)| tasks >= self.sample.seen) {
            return Some(spread);
        }
        let (least, most) = self.extremes?;
        Some(Measures::from_fn(|measure| {
            let mut values: Vec<_> = self.sample.kept.iter().map(measure).collect();
            values.sort_unstable();
            let [p25, median, p75] = [1, 2, 3].map(|n| values[(values.len() - 1) * n / 4]);
            Spread { min: measure(&least), p25, median, p75, max: measure(&most) }
        }))
    }
}

/// A reservoir in which every task has the same chance.
#[derive(Default)]
struct Sample {
    seen: u64,
    kept: Vec<Measures<u64>>,
}

impl Sample {
    fn add(&mut self, task: Measures<u64>) {
        self.seen += 1;
        if self.kept.len() < MAX_SAMPLE {
            return self.kept.push(task);
        }
        // A fixed hash for chance, so that one log always gives the same report.
        let chance = BuildHasherDefault::<DefaultHasher>::new().hash_one(self.seen);
        if let Some(slot) = self.kept.get_mut((chance % self.seen) as usize) {
            *slot = task;
        }
    }
}
