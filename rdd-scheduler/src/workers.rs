//! The seam between the scheduler and whatever runs its tasks.

use std::sync::Arc;

use rdd_core::engine::{Bequest, Resource, Stage, StageInputs};
use rdd_core::events::TaskInfo;
use rdd_core::{ExecutorId, StageId, TaskId};

/// Runs tasks on executors, and reports through a [`Dispatcher`](crate::Dispatcher).
///
/// Calls come from any thread, but one at a time and in the order in which they were decided. The
/// scheduler stands still during a call, so none may block for long. A call may use the dispatcher.
pub trait Workers: Send + Sync + 'static {
    /// Starts a task on an executor, or has it wait there in line for a core. This must lead to a
    /// report on the task, or on the loss of its executor.
    fn launch(&self, launch: Launch);

    /// Asks a task to stop. It may have ended already, and its core is busy until it reports.
    fn cancel(&self, executor: ExecutorId, task: TaskId);

    /// Has a task that still waits for a core report that it was recalled. It is called only if the
    /// policy sends tasks ahead.
    fn recall(&self, _executor: ExecutorId, _task: TaskId) {}

    /// Says that no more tasks of this attempt will be launched with the inputs that it had so far,
    /// so that executors can drop them and its plan. Some of its tasks may still be running.
    fn inputs_ended(&self, _stage: StageId, _attempt: u32) {}

    /// Frees a resource on every executor.
    fn release(&self, resource: Resource);

    /// Has `heir` copy from an executor that leaves. This must lead to a receipt, or to the loss of
    /// the heir. It and the next two are called only where executors leave, or with elasticity.
    fn bequeath(&self, _heir: ExecutorId, _bequest: Bequest) {}

    /// Tells an executor that has been drained to exit.
    fn dismiss(&self, _executor: ExecutorId) {}

    /// Says how many executors there should be, without those that are leaving.
    fn resize(&self, _executors: usize) {}
}

/// A task to run. All tasks of one attempt at a stage share the same `stage`, and the same `inputs`
/// until [`Workers::inputs_ended`].
pub struct Launch {
    /// Which task, and where it runs.
    pub info: TaskInfo,
    /// What it computes.
    pub stage: Arc<Stage>,
    /// Where the map outputs that it reads are.
    pub inputs: Arc<StageInputs>,
}
