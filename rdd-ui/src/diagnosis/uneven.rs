//! Finds the task that holds its stage up, and the keys that are to blame.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use indicatif::HumanCount;
use rdd_core::events::HotKey;
use rdd_core::{CallSite, ExecutorId, ShuffleId};

use super::{Finding, FindingKind, seconds, why_whole};
use crate::clock::{Micros, NOTICEABLE};
use crate::history::{History, Stage, Status};

/// A task stands out from this many times the median.
const FACTOR: u64 = 4;
const MAX_KEYS_NAMED: usize = 3;

pub fn tasks<'a>(stage: &'a Stage, history: &History) -> Option<Finding<'a>> {
    let spread = stage.successes.spread();
    let medians = spread.map(|spread| (spread.duration_us.median, spread.records_read.median));
    let (time, records) = medians.unwrap_or_default();
    let stage = Uneven { stage, history, time, records };
    let by_medians = || stage.straggler().or_else(|| stage.skewed()).or_else(|| stage.slow());
    stage.unfinished().or_else(|| spread.and_then(|_| by_medians()))
}

/// A stage, and the medians of its successful tasks, or 0 while it has none.
struct Uneven<'a, 'h> {
    stage: &'a Stage,
    history: &'h History,
    time: Micros,
    records: u64,
}

impl<'a> Uneven<'a, '_> {
    /// A partition with a hot key, that runs long or has been given up. No task has told what it
    /// reads, and maybe none what the others do, so only the keys can show it.
    fn unfinished(&self) -> Option<Finding<'a>> {
        let Stage { run, running, unfinished, partitions, .. } = self.stage;
        let mut suspects = BTreeMap::new();
        for (&(partition, _), task) in unfinished.iter().filter(|_| run.status != Status::Succeeded)
        {
            let fate = match task.failures {
                0 if !self.is_slow(task.longest) => continue,
                0 => format!("was stopped after {}", seconds(task.longest)),
                1 => "has failed once".into(),
                failures => format!("has failed {failures} times"),
            };
            suspects.insert(partition, fate);
        }
        for (task, start) in running.values() {
            let took = self.history.now - start;
            if run.is_running() && self.is_slow(took) {
                let fate = format!("is still running after {}", seconds(took));
                suspects.insert(task.partition, format!("{fate} on executor {}", task.executor));
            }
        }
        if suspects.is_empty() {
            return None;
        }
        // Twice what a partition gets of all other keys.
        let all = self.writers().values().map(|it| it.records_sampled).fold(0, u64::saturating_add);
        let least = all / (*partitions as u64).saturating_add(2) * 2;
        suspects.into_iter().find_map(|(partition, fate)| {
            let keys = self.hot_keys(partition, least);
            let &(shuffle, _) = keys.first()?;
            Some(self.skew(format!("{} {fate}.", self.name(partition)), Some(shuffle), &keys))
        })
    }

    /// A task that is still running. What it reads is known only from the keys that were sent to it.
    fn straggler(&self) -> Option<Finding<'a>> {
        let (task, start) = self.stage.running.values().next()?;
        let (partition, took) = (task.partition, self.history.now - start);
        if !self.stage.run.is_running() || !self.is_slow(took) {
            return None;
        }
        let problem = self.describe_time(partition, "is still running after", took, task.executor);
        let keys = self.hot_keys(partition, self.records);
        Some(match keys.first() {
            Some(&(shuffle, _)) => self.skew(problem, Some(shuffle), &keys),
            None => self.slow_task(problem, None),
        })
    }

    fn skewed(&self) -> Option<Finding<'a>> {
        let task = self.stage.successes.largest?;
        let (records, took) = (task.measures.records_read, task.measures.duration_us);
        // Among few tasks none can be many times the median, yet one can take most of the time.
        let per_core = self.stage.totals.task_time_us / self.stage.cores.max(1) as u64;
        let factor = if took >= per_core / 2 { FACTOR / 2 } else { FACTOR };
        let costs_time = took >= NOTICEABLE && took - took / 5 >= self.time;
        (costs_time && records / factor >= self.records.max(1)).then(|| {
            let (name, read, median) =
                (self.name(task.partition), HumanCount(records), HumanCount(self.records));
            let problem = format!("{name} read {read} records; the median is {median}.");
            let keys = self.hot_keys(task.partition, records / 8);
            self.skew(problem, task.main_shuffle, &keys)
        })
    }

    fn slow(&self) -> Option<Finding<'a>> {
        let task = self.stage.successes.slowest.first()?;
        let took = task.measures.duration_us;
        self.is_slow(took).then(|| {
            let problem = self.describe_time(task.partition, "took", took, task.executor);
            self.slow_task(problem, task.main_shuffle)
        })
    }

    fn is_slow(&self, took: Micros) -> bool {
        took / FACTOR >= self.time && took - self.time >= 2 * NOTICEABLE
    }

    fn describe_time(&self, partition: usize, verb: &str, took: Micros, on: ExecutorId) -> String {
        let (name, took, median) = (self.name(partition), seconds(took), seconds(self.time));
        format!("{name} {verb} {took} on executor {on}; the median is {median}.")
    }

    /// What a task for this partition computes.
    fn name(&self, partition: usize) -> String {
        match self.stage.divided.get(&partition) {
            Some(portions) => format!("One of the {portions} portions of partition {partition}"),
            None => format!("Partition {partition}"),
        }
    }

    /// For each shuffle that the stage reads, the stage that wrote it first.
    fn writers(&self) -> BTreeMap<ShuffleId, &Stage> {
        let read = |id: &ShuffleId| self.stage.readers.contains_key(id);
        let mut writers = BTreeMap::new();
        for writer in self.history.stages.all() {
            writer.shuffle.filter(read).inspect(|&id| _ = writers.entry(id).or_insert(writer));
        }
        writers
    }

    /// The keys that send at least `records` to a partition, the commonest first.
    fn hot_keys(&self, partition: usize, records: u64) -> Vec<(ShuffleId, &HotKey)> {
        let mut keys = Vec::new();
        for (shuffle, writer) in self.writers() {
            let is_hot = |key: &&HotKey| key.partition == partition && key.records >= records;
            keys.extend(writer.hot_keys.iter().filter(is_hot).map(|key| (shuffle, key)));
        }
        keys.sort_by_key(|(_, key)| Reverse(key.records));
        keys.truncate(MAX_KEYS_NAMED);
        keys
    }

    /// The operator that put a task's records together.
    fn site(&self, shuffle: Option<ShuffleId>) -> &'a CallSite {
        shuffle.and_then(|shuffle| self.stage.readers.get(&shuffle)).unwrap_or(&self.stage.origin)
    }

    fn skew(
        &self,
        mut problem: String,
        shuffle: Option<ShuffleId>,
        keys: &[(ShuffleId, &HotKey)],
    ) -> Finding<'a> {
        for (_, HotKey { key, records, .. }) in keys {
            let unit = 10_u64.pow(records.checked_ilog10().unwrap_or(0).saturating_sub(1));
            problem += &format!(" The key {key} has about {}.", HumanCount(records / unit * unit));
        }
        problem += &why_whole(self.stage);
        let site = self.site(shuffle);
        let advice = match site.operator() {
            "join" | "left_outer_join" => {
                "If one side is small, use broadcast_join or broadcast_left_outer_join. Otherwise \
                 filter the hot keys out, and join them that way."
            }
            "group_by" | "group_by_key" | "cogroup" => {
                "Use reduce_by_key or aggregate_by_key, which combine a key's records before the \
                 shuffle."
            }
            operator if operator.starts_with("sort_by") => {
                "Equal keys share a partition. Add a second field to the key."
            }
            _ if shuffle.is_some() => {
                "A key's records share a partition. Filter the hot keys out, or add a second field \
                 to the key."
            }
            _ => "Split the largest inputs, or call repartition() after this operator.",
        };
        Finding::new(FindingKind::Skew, self.stage, site, problem, advice)
    }

    fn slow_task(&self, problem: String, shuffle: Option<ShuffleId>) -> Finding<'a> {
        let advice = "If its records cost more than the others, give this operator more partitions. \
            If its machine is slow, set RDD_SPECULATION.";
        Finding::new(FindingKind::SlowTask, self.stage, self.site(shuffle), problem, advice)
    }
}
