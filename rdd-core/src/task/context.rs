//! The state of one running task.

use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::LocalKey;

use super::growth::Growth;
use super::meter::Meter;
use super::{Pipeline, Reservation};
use crate::accumulator::{TALLIES, TallyScope, ThreadTallies};
use crate::events::{PortionInfo, TaskInfo};
use crate::protocol::{CancelFlag, StageInputs};
use crate::storage::Stores;
use crate::worker::{Journal, Worker};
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
pub struct TaskContext(Arc<Task>, Option<CancelFlag>);

struct Task {
    setup: TaskSetup,
    scopes: AtomicU64,
    journal: Journal,
    growth: Growth,
    meter: Meter,
    /// The thread-locals of the copy of this crate that runs the task.
    locals: (Local<RefCell<Option<TaskContext>>>, Local<ThreadTallies>),
}

#[derive(Clone)]
pub(crate) struct TaskSetup {
    pub worker: Worker,
    pub pipeline: Arc<Pipeline>,
    pub inputs: Arc<StageInputs>,
    pub info: TaskInfo,
    /// Set when the task runs again after damage, so that it relies on no unchecked copy.
    pub wary: bool,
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

    /// Which part of that partition it computes, if the engine has divided a large one among
    /// several tasks. Operators that see whole partitions, such as `map_partitions`, get `None`.
    ///
    /// ```
    /// # use rdd::prelude::*;
    /// # let ctx = Context::local(2)?;
    /// let one_partition = ctx.range(0..10_000, 1).distinct();
    /// let portions = one_partition.map(|_| TaskContext::get().unwrap().portion().unwrap().index);
    /// assert!(portions.max()? > Some(0));
    /// # Ok::<(), rdd::Error>(())
    /// ```
    pub fn portion(&self) -> Option<PortionInfo> {
        self.0.setup.info.portion
    }

    /// Which attempt at that partition or portion this is, from 0.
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
        self.worker().is_remote()
    }

    /// The task's share of the memory budget, in bytes. An operator that buffers records should
    /// keep to a part of it.
    pub fn memory_share(&self) -> u64 {
        self.worker().budget().task_share()
    }

    /// Counts `bytes` against the memory budget until the result is dropped, for what an operator
    /// allocates and cannot spill. Cached partitions and map outputs give way.
    #[must_use = "the memory is given back when this is dropped"]
    pub fn reserve(&self, bytes: u64) -> impl Send + use<> {
        let mut reservation = Reservation::new(self);
        reservation.resize(bytes);
        reservation
    }

    /// Fails once the task has been cancelled. The engine checks before each batch; code that
    /// takes long over one record can check more often.
    pub fn check_cancelled(&self) -> Result<()> {
        if self.1.as_ref().is_some_and(CancelFlag::is_cancelled) {
            return Err(Error::new(ErrorKind::Cancelled, "the task no longer needs this call"));
        }
        self.journal().check_cancelled()
    }

    /// Tells the user something, though nothing failed. It is shown when the task ends.
    pub fn warn(&self, warning: impl fmt::Display) {
        self.journal().warn(warning);
    }

    /// For a source: adds to the job's [`bytes_read`](crate::events::JobSummary::bytes_read). Any
    /// thread may call it.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let words = ctx.define_fn(rdd::CallSite::here("words"), 1, |partition| {
    ///     partition.task().count_bytes_read(5);
    ///     Ok(rdd::Batches::from_vec(vec!["to", "be"]))
    /// });
    /// words.build().for_each(|_| rdd::TaskContext::get().unwrap().count_records_written(1))?;
    /// let job = ctx.last_job().unwrap();
    /// assert_eq!((job.bytes_read, job.records_read, job.records_written), (5, 2, 2));
    /// # Ok::<(), rdd::Error>(())
    /// ```
    pub fn count_bytes_read(&self, bytes: u64) {
        self.0.meter.bytes_read.fetch_add(bytes, Ordering::Relaxed);
    }

    pub(crate) fn count_rows_read(&self, rows: u64) {
        self.0.meter.rows_read.fetch_add(rows, Ordering::Relaxed);
    }

    /// For an action that stores records: adds to the job's
    /// [`records_written`](crate::events::JobSummary::records_written), if the task succeeds.
    pub fn count_records_written(&self, records: u64) {
        self.journal().update(|log| log.notes.profile.records_written += records);
    }

    pub(super) fn new(setup: TaskSetup, cancel: CancelFlag) -> Self {
        let (scopes, journal) = (AtomicU64::new(0), Journal::new(cancel));
        let (growth, meter, locals) = (Growth::new(), Meter::default(), (&CURRENT, &TALLIES));
        Self(Arc::new(Task { setup, scopes, journal, growth, meter, locals }), None)
    }

    /// The same task, for calls on other threads. To them it is also cancelled by `given_up`.
    pub(crate) fn until(&self, given_up: CancelFlag) -> Self {
        Self(self.0.clone(), Some(given_up))
    }

    /// Runs `f`, which must not unwind, as this task on this thread.
    pub(crate) fn run<R>(&self, f: impl FnOnce() -> R) -> R {
        let current = CURRENT.with_borrow(Rc::clone);
        let outer = current.replace(Some(self.clone()));
        let result = f();
        current.replace(outer);
        result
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

    pub(super) fn growth(&self) -> &Growth {
        &self.0.growth
    }

    pub(super) fn meter(&self) -> &Meter {
        &self.0.meter
    }

    pub(crate) fn journal(&self) -> &Journal {
        &self.0.journal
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
