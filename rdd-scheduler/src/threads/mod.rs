//! Runs tasks on threads of the driver's own process.

mod pool;
mod slots;

use std::sync::Arc;

use rdd_core::engine::{Resource, Runner, Services, Worker, WorkerConfig, close_scratch};
use rdd_core::{ExecutorId, Result, Scratch, TaskId};

pub use self::pool::TaskPool;
use crate::{Dispatcher, Launch, Policy, Scheduler, Workers};

/// Starts a runner whose only executor is this process.
///
/// Dropping the runner cancels its tasks, waits for them unless it is dropped by one of them, and
/// closes `scratch`.
pub fn threads(
    services: Arc<Services>,
    policy: Policy,
    threads: usize,
    memory: u64,
    scratch: Scratch,
) -> Result<Box<dyn Runner>> {
    let executor = ExecutorId(0);
    let worker = Worker::new(WorkerConfig {
        executor,
        threads,
        memory,
        scratch: scratch.clone(),
        backends: services.backends().clone(),
        remote: Arc::new(Arc::downgrade(&services)),
        is_remote: false,
    })?;
    services.share_process_with(&worker);
    let pool = TaskPool::new(worker, threads)?;
    let scheduler = Scheduler::new(services, policy, threads, |dispatcher| {
        dispatcher.executor_joined(executor, "localhost", threads, memory);
        Ok(Threads { pool, dispatcher, _scratch: CloseOnDrop(scratch) })
    })?;
    Ok(Box::new(scheduler))
}

struct Threads {
    pool: TaskPool,
    dispatcher: Dispatcher,
    /// Dropped after the pool, whose tasks may be writing to it.
    _scratch: CloseOnDrop,
}

impl Workers for Threads {
    fn launch(&self, Launch { info, stage, inputs }: Launch) {
        let dispatcher = self.dispatcher.clone();
        self.pool.run(
            info.task,
            move |worker, cancel| stage.pipeline.run(worker, inputs, info, cancel),
            move |report| dispatcher.task_ended(info.task, report),
        );
    }

    fn cancel(&self, _: ExecutorId, task: TaskId) {
        self.pool.cancel(task);
    }

    fn release(&self, resource: Resource) {
        self.pool.release(resource);
    }
}

struct CloseOnDrop(Scratch);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        close_scratch(&self.0);
    }
}
