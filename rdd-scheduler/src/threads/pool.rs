//! Runs the tasks of one process, be it the driver or an executor.

use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use foldhash::HashMap;
use rdd_core::engine::{CancelFlag, Resource, TaskReport, Worker};
use rdd_core::{Error, Result, TaskId};
use rdd_sync::Mutex;

use super::slots::Slots;

/// The threads on which a [`Worker`] runs tasks and frees resources.
///
/// Dropping it cancels the running tasks. Unless that happens on one of its own threads, it also
/// waits for them.
pub struct TaskPool {
    shared: Arc<PoolState>,
    slots: Slots,
    sweeper: Slots,
}

struct PoolState {
    worker: Worker,
    running: Mutex<HashMap<TaskId, CancelFlag>>,
    released: Mutex<Vec<Resource>>,
    /// Held while resources that have left `released` are being freed.
    sweeping: Mutex<()>,
}

impl TaskPool {
    /// Starts the threads.
    pub fn new(worker: Worker, threads: usize) -> Result<Self> {
        if threads == 0 {
            return Err(Error::invalid_input("the number of threads must be above 0"));
        }
        let (running, released, sweeping) = Default::default();
        Ok(Self {
            shared: Arc::new(PoolState { worker, running, released, sweeping }),
            slots: Slots::new("rdd-task", threads)?,
            sweeper: Slots::new("rdd-sweeper", 1)?,
        })
    }

    /// Starts a task on a free thread, or else in its turn. Neither function may panic. `report` is
    /// called on the same thread, which by then can be given another task.
    pub fn run(
        &self,
        task: TaskId,
        work: impl FnOnce(&Worker, CancelFlag) -> TaskReport + Send + 'static,
        report: impl FnOnce(TaskReport) + Send + 'static,
    ) {
        let cancel = CancelFlag::default();
        let shared = Arc::clone(&self.shared);
        shared.running.lock().insert(task, cancel.clone());
        let work = move || {
            shared.sweep();
            let report = work(&shared.worker, cancel);
            shared.running.lock().remove(&task);
            report
        };
        self.slots.run(task.0, work, report);
    }

    /// Drops a task that waits for a thread, and says whether it has. It will not report.
    pub fn withdraw(&self, task: TaskId) -> bool {
        self.slots.withdraw(task.0) && self.shared.running.lock().remove(&task).is_some()
    }

    /// The worker that it runs tasks on.
    pub fn worker(&self) -> &Worker {
        &self.shared.worker
    }

    /// Asks a task to stop at its next batch, if it is still running.
    pub fn cancel(&self, task: TaskId) {
        if let Some(flag) = self.shared.running.lock().get(&task) {
            flag.cancel();
        }
    }

    /// Frees a resource in the background. Tasks that start later wait until it is gone, so they
    /// never see it, and a loop of jobs cannot leave garbage faster than it is freed.
    pub fn release(&self, resource: Resource) {
        let mut released = self.shared.released.lock();
        released.push(resource);
        if released.len() == 1 {
            let shared = Arc::clone(&self.shared);
            self.sweeper.run(0, move || shared.sweep(), drop);
        }
    }
}

impl PoolState {
    fn sweep(&self) {
        let _sweeping = self.sweeping.lock();
        let resources = mem::take(&mut *self.released.lock());
        for resource in resources {
            // This runs users' destructors. The panic hook reports a panic, and the task that
            // happens to be sweeping must still run.
            let _ = catch_unwind(AssertUnwindSafe(|| self.worker.release(resource)));
        }
    }
}

impl Drop for TaskPool {
    fn drop(&mut self) {
        self.shared.running.lock().values().for_each(CancelFlag::cancel);
        if !self.slots.include_this_thread() && !self.sweeper.include_this_thread() {
            self.slots.join();
            self.sweeper.join();
        }
    }
}
