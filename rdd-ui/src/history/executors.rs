//! The executors that there are, and the latest that are gone.

use std::collections::{BTreeMap, VecDeque};

use rdd_core::ExecutorId;
use rdd_core::events::{ExecutorInfo, ExecutorRemoval, TaskEnd, TaskInfo};
use serde::Serialize;

use super::{Totals, shortened, totals};
use crate::clock::Micros;

const MAX_GONE: usize = 100;

#[derive(Default)]
pub struct Executors {
    all: BTreeMap<ExecutorId, Executor>,
    /// In the order in which they went.
    gone: VecDeque<ExecutorId>,
}

#[derive(Serialize)]
pub struct Executor {
    #[serde(flatten)]
    pub info: ExecutorInfo,
    /// Why it was lost, if it was.
    pub lost: Option<String>,
    pub retired: bool,
    /// As of its latest task, less the caches and shuffles that have been dropped since.
    pub memory_used: u64,
    pub peak_memory_used: u64,
    #[serde(skip)]
    pub totals: Totals,
}

impl Executors {
    pub fn add(&mut self, info: &ExecutorInfo) {
        let (info, totals) = (info.clone(), Totals::default());
        let executor = Executor {
            info,
            lost: None,
            retired: false,
            memory_used: 0,
            peak_memory_used: 0,
            totals,
        };
        self.all.insert(executor.info.executor, executor);
    }

    pub fn remove(&mut self, removal: &ExecutorRemoval) {
        let Some(executor) = self.all.get_mut(&removal.executor) else {
            return;
        };
        executor.retired = removal.retired;
        executor.lost = (!removal.retired).then(|| shortened(&removal.reason));
        self.gone.push_back(removal.executor);
        if self.gone.len() > MAX_GONE
            && let Some(oldest) = self.gone.pop_front()
        {
            self.all.remove(&oldest);
        }
    }

    pub fn start_task(&mut self, info: &TaskInfo, now: Micros) {
        if let Some(executor) = self.all.get_mut(&info.executor) {
            executor.totals.start(now);
        }
    }

    pub fn end_task(&mut self, end: &TaskEnd, now: Micros) {
        if let Some(executor) = self.all.get_mut(&end.info.executor) {
            let used = end.metrics.executor_memory;
            executor.totals.end(end, totals::flow(end), now);
            // A task that could not report has no figures.
            if used > 0 || !end.metrics.duration.is_zero() {
                executor.memory_used = used;
            }
            executor.peak_memory_used =
                executor.peak_memory_used.max(used).max(end.metrics.peak_memory);
        }
    }

    pub fn free(&mut self, executor: ExecutorId, bytes: u64) {
        if let Some(executor) = self.all.get_mut(&executor) {
            executor.memory_used = executor.memory_used.saturating_sub(bytes);
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &Executor> {
        self.all.values()
    }

    pub fn alive(&self) -> impl Iterator<Item = &Executor> {
        self.all().filter(|executor| executor.lost.is_none() && !executor.retired)
    }

    pub fn cores(&self) -> usize {
        self.alive().map(|executor| executor.info.cores).fold(0, usize::saturating_add)
    }
}
