//! The state of one running task.

use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::LocalKey;

use rdd_sync::Mutex;

use crate::accumulator::{TALLIES, TallyScope, ThreadTallies};
use crate::engine::{CacheRead, CancelFlag, Pipeline, StageInputs, TaskFailure, TaskNotes, Worker};
use crate::events::{TaskInfo, TaskMetrics};
use crate::storage::Stores;
use crate::{Error, ErrorKind, Result, StageId, TaskId};

/// Tells a closure which task it runs in.
///
/// ```
/// # use rdd::prelude::*;
/// # let ctx = Context::local(2)?;
/// let ids = ctx.range(0..4, 2).map(|_| TaskContext::get().map(|task| task.partition_id()));
/// assert_eq!(ids.collect()?, [Some(0), Some(0), Some(1), Some(1)]);
/// assert!(TaskContext::get().is_none());
/// # Ok::<(), rdd::Error>(())
/// ```
#[derive(Clone)]
pub struct TaskContext(Arc<Task>);

struct Task {
    setup: TaskSetup,
    scopes: AtomicU64,
    log: Mutex<TaskLog>,
    /// The thread-locals of the copy of this crate that runs the task.
    locals: (Local<RefCell<Option<TaskContext>>>, Local<ThreadTallies>),
}

#[derive(Clone)]
pub(crate) struct TaskSetup {
    pub worker: Worker,
    pub pipeline: Arc<Pipeline>,
    pub inputs: Arc<StageInputs>,
    pub info: TaskInfo,
    pub cancel: CancelFlag,
    /// Set when the task runs again after damage, so that it relies on no unchecked copy.
    pub wary: bool,
}

/// What a task has done so far.
#[derive(Default)]
pub(crate) struct TaskLog {
    pub metrics: TaskMetrics,
    pub notes: TaskNotes,
    pub reads: Vec<CacheRead>,
    /// The bytes that its operators have reserved.
    pub reserved: u64,
    /// How often it has come to a barrier.
    pub meetings: u64,
    /// Its first failure, which stands even if a closure catches it.
    pub failure: Option<Failure>,
}

pub(crate) enum Failure {
    /// For the scheduler to deal with.
    Report(TaskFailure),
    /// A spill or a cached copy could not be read back. Running the task again makes it anew.
    Damage(Error),
}

type Local<T> = &'static LocalKey<RefCell<Rc<T>>>;

thread_local! {
    static CURRENT: RefCell<Rc<RefCell<Option<TaskContext>>>> = RefCell::default();
}

impl TaskContext {
    /// The task that runs on this thread; `None` on the driver, and on threads that a closure
    /// starts itself.
    pub fn get() -> Option<Self> {
        CURRENT.with_borrow(|current| current.borrow().clone())
    }

    /// The partition that the task computes, of the last RDD of its stage.
    pub fn partition_id(&self) -> usize {
        self.0.setup.info.partition
    }

    /// Which attempt at that partition this is, from 0.
    pub fn attempt(&self) -> u32 {
        self.0.setup.info.attempt
    }

    /// An id that no other attempt of any task of the context has.
    pub fn task_id(&self) -> TaskId {
        self.0.setup.info.task
    }

    /// The stage that the task belongs to.
    pub fn stage_id(&self) -> StageId {
        self.0.setup.info.stage
    }

    /// The context's stores.
    pub fn stores(&self) -> &Stores {
        self.worker().stores()
    }

    /// Whether the task runs in an executor process, and not on a thread of the driver.
    pub fn is_remote(&self) -> bool {
        self.worker().remote().is_some()
    }

    /// The task's share of the memory budget, in bytes.
    #[doc(hidden)]
    pub fn memory_share(&self) -> u64 {
        self.worker().budget().task_share()
    }

    /// Fails once the task has been cancelled. The engine checks before each batch; code that
    /// takes long over one record can check more often.
    pub fn check_cancelled(&self) -> Result<()> {
        if self.0.setup.cancel.is_cancelled() {
            return Err(Error::new(ErrorKind::Cancelled, "the task was cancelled"));
        }
        Ok(())
    }

    /// Runs `f`, which must not unwind, as a task on this thread.
    pub(crate) fn run<R>(setup: TaskSetup, f: impl FnOnce(&Self) -> R) -> (R, TaskLog) {
        let (scopes, log) = Default::default();
        let task = Self(Arc::new(Task { setup, scopes, log, locals: (&CURRENT, &TALLIES) }));
        let current = CURRENT.with_borrow(Rc::clone);
        let outer = current.replace(Some(task.clone()));
        let result = f(&task);
        current.replace(outer);
        (result, task.update(std::mem::take))
    }

    /// Lets the calling code find this task. In a notebook each cell links its own copy of this
    /// crate, with thread-locals of its own, and a task runs the code of several cells.
    pub(crate) fn share_thread_locals(&self) {
        let (current, tallies) = self.0.locals;
        CURRENT.set(current.with_borrow(Rc::clone));
        TALLIES.set(tallies.with_borrow(Rc::clone));
    }

    pub(crate) fn setup(&self) -> &TaskSetup {
        &self.0.setup
    }

    pub(crate) fn worker(&self) -> &Worker {
        &self.0.setup.worker
    }

    pub(crate) fn pipeline(&self) -> &Pipeline {
        &self.0.setup.pipeline
    }

    pub(crate) fn update<R>(&self, f: impl FnOnce(&mut TaskLog) -> R) -> R {
        f(&mut self.0.log.lock())
    }

    pub(crate) fn fail(&self, failure: impl FnOnce() -> Failure) {
        self.0.log.lock().failure.get_or_insert_with(failure);
    }

    /// Notes that data which the task can make again could not be read back.
    pub(crate) fn damaged(&self, error: Error) -> Error {
        self.fail(|| Failure::Damage(error.clone()));
        error
    }

    pub(crate) fn count_read(&self, records: u64) {
        self.update(|log| log.metrics.records_read += records);
    }

    pub(crate) fn spilled(&self, bytes: u64) {
        self.update(|log| log.metrics.spilled_bytes += bytes);
    }

    /// Tells the user something, though nothing failed. It is shown when the task ends.
    pub fn warn(&self, warning: impl fmt::Display) {
        self.update(|log| log.notes.warnings.insert(warning.to_string()));
    }

    pub(super) fn new_tally_scope(&self) -> TallyScope {
        TallyScope(self.0.scopes.fetch_add(1, Ordering::Relaxed))
    }
}

impl fmt::Debug for TaskContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.setup.info.fmt(f)
    }
}
