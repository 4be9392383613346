//! Runs tasks in one process, and keeps what they leave behind.

use std::sync::Arc;
use std::time::Instant;

use super::{
    Backends, CancelFlag, Messages, Remote, Request, Resource, Stage, StageInputs, TaskFailure,
    TaskReport,
};
use crate::cache::CacheStore;
use crate::events::TaskInfo;
use crate::memory::Budget;
use crate::ship::ExecutorValues;
use crate::shuffle::MapOutputs;
use crate::storage::Stores;
use crate::task::{Failure, TaskSetup, catch};
use crate::{CacheId, ExecutorId, Partition, Result, Scratch, TaskContext};

/// How often a task runs in place before damage to its own files counts as its failure.
const RUNS_AFTER_DAMAGE: usize = 4;

/// What a [`Worker`] is made of.
pub struct WorkerConfig {
    /// The id under which the scheduler knows it.
    pub executor: ExecutorId,
    /// How many tasks it will be asked to run at once.
    pub threads: usize,
    /// Its memory budget, in bytes.
    pub memory: u64,
    /// Its folder on local disk.
    pub scratch: Scratch,
    /// The context's shuffle manager and stores.
    pub backends: Backends,
    /// The way to other processes; `None` on the driver's own threads.
    pub remote: Option<Arc<dyn Remote>>,
}

/// The memory, cache and map outputs of one executor. Clones share them.
#[derive(Clone)]
pub struct Worker(Arc<Parts>);

struct Parts {
    config: WorkerConfig,
    budget: Arc<Budget>,
    cache: CacheStore,
    outputs: Arc<MapOutputs>,
    values: Arc<ExecutorValues>,
}

impl Drop for Parts {
    fn drop(&mut self) {
        self.values.clear();
    }
}

impl Worker {
    /// Opens the shuffle store and starts with nothing cached.
    pub fn new(config: WorkerConfig) -> Result<Self> {
        if let Some(remote) = config.remote.clone() {
            config.backends.stores().borrow_credentials(move |prefix| {
                Request::Credentials(prefix).ask_driver(Some(&*remote), CancelFlag::default())
            });
        }
        let store = config.backends.open_shuffle(config.scratch.clone())?;
        let remote = config.remote.clone();
        Ok(Self(Arc::new(Parts {
            budget: Budget::new(config.memory, config.threads),
            cache: CacheStore::default(),
            outputs: Arc::new(MapOutputs::new(store, config.backends.residence())),
            values: ExecutorValues::new(move |id, part| {
                Request::Value { id, part }.ask_driver(remote.as_deref(), CancelFlag::default())
            }),
            config,
        })))
    }

    /// Runs one task on this thread. It never unwinds.
    pub fn run(
        &self,
        stage: &Stage,
        inputs: Arc<StageInputs>,
        info: TaskInfo,
        cancel: CancelFlag,
    ) -> TaskReport {
        let start = Instant::now();
        let (worker, pipeline) = (self.clone(), stage.pipeline.clone());
        let mut setup = TaskSetup { worker, pipeline, inputs, info, cancel, wary: false };
        let mut cache_notes = Vec::new();
        let mut runs = 0;
        loop {
            let (output, mut log) = TaskContext::run(setup.clone(), |task| {
                let output = catch(|| Partition::run_task(task))
                    .and_then(|output| task.leave_gang().map(|()| output));
                let strays = catch(|| self.0.values.take_updates())?;
                task.update(|log| log.notes.strays = strays);
                output
            });
            runs += 1;
            cache_notes.append(&mut log.notes.cache);
            let outcome = match log.failure {
                None => output.map_err(TaskFailure::Failed),
                Some(Failure::Report(failure)) => Err(failure),
                Some(Failure::Damage(_)) if runs < RUNS_AFTER_DAMAGE => {
                    setup.wary = true;
                    continue;
                }
                Some(Failure::Damage(error)) => Err(TaskFailure::Failed(error.within(&stage.site))),
            };
            log.notes.cache = cache_notes;
            log.metrics.duration = start.elapsed();
            log.metrics.executor_memory = self.0.budget.used();
            return TaskReport {
                outcome,
                reads: log.reads,
                metrics: log.metrics,
                notes: log.notes,
            };
        }
    }

    /// Answers another executor. Reading the answer may wait for the disk.
    pub fn serve(&self, request: &[u8]) -> Messages {
        Request::serve(request, |request| match request {
            Request::Shuffle { outputs, buckets } => Ok(self.0.outputs.serve(&outputs, buckets)),
            Request::Cached { key, stamp } => self.0.cache.serve(key, stamp),
            request => Err(request.misdirected()),
        })
    }

    /// Frees what the worker holds of a resource. This may take long.
    pub fn release(&self, resource: Resource) {
        match resource {
            Resource::Shuffle(id) => self.0.outputs.remove(id),
            Resource::Cache(id) => self.0.cache.remove(id),
            Resource::Value(id) => self.0.values.release(id),
        }
    }

    /// Evicts until the budget is kept, and tells whether it is. Map outputs go first, since
    /// moving one to disk loses nothing. Partitions of the cache `sparing` stay.
    pub(crate) fn make_room(&self, task: &TaskContext, sparing: Option<CacheId>) -> bool {
        while self.0.budget.is_exceeded() {
            if !self.0.outputs.evict_one(task) && !self.0.cache.evict_one(task, sparing) {
                return false;
            }
        }
        true
    }

    pub(crate) fn id(&self) -> ExecutorId {
        self.0.config.executor
    }

    pub(crate) fn budget(&self) -> &Arc<Budget> {
        &self.0.budget
    }

    pub(crate) fn cache(&self) -> &CacheStore {
        &self.0.cache
    }

    pub(crate) fn outputs(&self) -> &Arc<MapOutputs> {
        &self.0.outputs
    }

    pub(crate) fn values(&self) -> &Arc<ExecutorValues> {
        &self.0.values
    }

    pub(crate) fn scratch(&self) -> &Scratch {
        &self.0.config.scratch
    }

    pub(crate) fn stores(&self) -> &Stores {
        self.0.config.backends.stores()
    }

    pub(crate) fn remote(&self) -> Option<&dyn Remote> {
        self.0.config.remote.as_deref()
    }
}
