//! What a context is doing, as a stream of events.

use std::collections::BTreeSet;
use std::ops::AddAssign;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use rdd_sync::RwLock;
use serde::{Deserialize, Serialize};

use super::{CallSite, ExecutorId, JobId, RddId, ShuffleId, StageId, StorageLevel, TaskId};

/// Hears everything that a context does.
///
/// A listener is called on the engine's own threads, often while the scheduler waits for it, so
/// it must be quick and must not run an action. A panic in it is ignored.
pub trait Listener: Send + Sync + 'static {
    /// Called once for each event. The events of one job arrive in order, and a task that the job
    /// has no more use for may end after it.
    fn on_event(&self, event: &Event);
}

impl<L: Listener + ?Sized> Listener for Arc<L> {
    fn on_event(&self, event: &Event) {
        (**self).on_event(event);
    }
}

/// One step in the life of a context.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// The context was built. This is always the first event.
    ContextStarted(ContextInfo),
    /// The context was dropped or stopped. An action on an RDD that outlives it starts it again.
    ContextEnded(ContextEnd),
    /// An executor joined. On threads, the driver's own process is the only executor.
    ExecutorAdded(ExecutorInfo),
    /// An executor is gone, with its cached partitions and map outputs.
    ExecutorRemoved(ExecutorRemoval),
    /// An action was called.
    JobStarted(JobInfo),
    /// A job is about to make a pass over an RDD. Most jobs make one; `take` and sorts make more.
    JobPlanned(JobPlan),
    /// An action returned.
    JobEnded(JobSummary),
    /// An attempt at a stage began.
    StageStarted(StageInfo),
    /// A job did not run a stage, because its output, or that of a later stage, exists.
    StageSkipped(StageInfo),
    /// An attempt at a stage ended.
    StageEnded(StageEnd),
    /// A task was handed to an executor.
    TaskStarted(TaskInfo),
    /// A task ended, or its executor was lost.
    TaskEnded(TaskEnd),
    /// A partition entered an executor's cache, moved to its disk or left it.
    CacheChanged(CacheChange),
    /// All cached partitions of an RDD were dropped.
    Unpersisted(RddId),
    /// The outputs of a shuffle were dropped, and an executor had some of them in memory.
    ShuffleFreed(FreedShuffle),
    /// Something that the user should know, though nothing failed.
    Warning(String),
    /// The program was still running, though nothing else happened. Only event logs hold this.
    Heartbeat {},
}

/// How a context is set up.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ContextInfo {
    /// The name that the user gave the application.
    pub app_name: String,
    /// Where tasks run, such as `local[4]`.
    pub master: String,
}

/// How a context ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ContextEnd {
    /// Whether a panic of the program dropped it.
    pub panicked: bool,
}

/// An executor and its resources.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ExecutorInfo {
    /// Its id.
    pub executor: ExecutorId,
    /// The name of its machine.
    pub host: String,
    /// How many tasks it runs at once.
    pub cores: usize,
    /// Its memory budget, in bytes.
    pub memory: u64,
}

/// The end of an executor.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ExecutorRemoval {
    /// Its id.
    pub executor: ExecutorId,
    /// Why it is gone.
    pub reason: String,
    /// Whether it left in good order, after handing on what it held. Otherwise it was lost.
    #[serde(default)]
    pub retired: bool,
}

/// A job that has started.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct JobInfo {
    /// Its id.
    pub job: JobId,
    /// The action and where it was called.
    pub site: CallSite,
    /// What the user says the job is for.
    pub description: Option<String>,
    /// The group that the user put it in.
    pub group: Option<String>,
    /// The tags that the user gave it.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub tags: BTreeSet<String>,
}

/// The tasks of one pass of a job, including those of stages that it will skip.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct JobPlan {
    /// The job.
    pub job: JobId,
    /// For each stage, its [`shuffle`](StageInfo::shuffle) and its number of tasks.
    pub stages: Vec<(Option<ShuffleId>, usize)>,
    /// Those of the stages that read a shuffle, and so may have to wait for it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waiting: Vec<WaitingStage>,
    /// Whether another pass is likely: this one prepares an operator, as a sort's sample does, or
    /// stops short of the last partition, as `take` does.
    #[serde(default)]
    pub more_may_follow: bool,
}

/// A stage that a job has planned. Its fields are those of the [`StageInfo`] that is to follow.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WaitingStage {
    /// The operator or action that needs the stage's output.
    pub site: CallSite,
    /// The shuffle that it writes; `None` if its results go to the driver.
    pub shuffle: Option<ShuffleId>,
    /// The RDDs that its tasks compute, parents before children.
    pub rdds: Vec<RddInfo>,
}

/// What one job did.
///
/// Its records, and the bytes that it read, count once for each partition, however often that was
/// computed.
///
/// ```
/// # let ctx = rdd::Context::local(2)?;
/// ctx.range(0..100, 4).filter(|n| n % 4 == 0).set_name("leap years").count()?;
/// let job = ctx.last_job().unwrap();
/// let records = Vec::from_iter(job.operators.iter().map(|it| (it.name.as_str(), it.records)));
/// assert_eq!((job.records_read, records), (100, vec![("range", 100), ("leap years", 25)]));
/// # Ok::<(), rdd::Error>(())
/// ```
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct JobSummary {
    /// Its id.
    pub job: JobId,
    /// Stage attempts that ran tasks, with those that sampled or counted for an operator.
    pub stages_run: u64,
    /// Stages that were not needed, because their output or that of a later stage existed. Of a
    /// long lineage, only the nearest count.
    pub stages_skipped: u64,
    /// Task attempts that ended, failed ones included.
    pub tasks_run: u64,
    /// Task attempts that failed.
    pub tasks_failed: u64,
    /// The bytes that its sources took from their stores, before any decompression.
    #[serde(default)]
    pub bytes_read: u64,
    /// The records that its sources gave, without those of shuffles and caches. Parquet counts by
    /// rows, also in Arrow batches.
    #[serde(default)]
    pub records_read: u64,
    /// The records that it saved or put in checkpoints, with Parquet counted likewise.
    #[serde(default)]
    pub records_written: u64,
    /// The operators that it ran: the sources, and then the others in the program's order. Those
    /// that a cache or an existing shuffle made needless are left out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub operators: Vec<OperatorSummary>,
    /// The size of the map outputs that it made, whether they are in memory or on disk.
    pub shuffle_bytes_written: u64,
    /// Bytes that went to disk because the memory budget was used up.
    pub spilled_bytes: u64,
    /// The time from the call of the action to its return.
    pub duration: Duration,
    /// Why it failed, if it did.
    pub error: Option<String>,
    /// Whether the error is that it was cancelled.
    #[serde(default)]
    pub cancelled: bool,
}

/// What one operator did in a job.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OperatorSummary {
    /// The name that `set_name` gave its RDD, or else the operator's own, such as `filter`.
    pub name: String,
    /// Where the program called it.
    pub site: CallSite,
    /// How many records it gave out, counted once however often a task ran.
    pub records: u64,
    /// Its own time in all tasks that succeeded, without that of its input. Both sides of a
    /// shuffle count for the operator that shuffles.
    pub time: Duration,
}

/// An attempt at a stage, or a stage that was skipped.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StageInfo {
    /// The job that it belongs to; of several that share it, the earliest.
    pub job: JobId,
    /// Its id.
    pub stage: StageId,
    /// The attempt, from 0.
    pub attempt: u32,
    /// The operator or action that needs the stage's output.
    pub site: CallSite,
    /// The shuffle that it writes; `None` if its results go to the driver.
    pub shuffle: Option<ShuffleId>,
    /// The number of tasks in this attempt. A divided partition has several.
    pub tasks: usize,
    /// The operator or action that keeps its partitions from being divided, if one does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kept_whole_by: Option<CallSite>,
    /// The RDDs that its tasks compute, parents before children.
    pub rdds: Vec<RddInfo>,
}

/// One RDD of a stage.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RddInfo {
    /// Its id.
    pub rdd: RddId,
    /// The name that the user gave it.
    pub name: Option<String>,
    /// The operator that made it.
    pub site: CallSite,
    /// Its number of partitions.
    pub partitions: usize,
    /// How it is cached, if it is.
    pub storage_level: Option<StorageLevel>,
    /// The RDDs of the same stage that it reads.
    pub parents: Vec<RddId>,
    /// The shuffles that it reads.
    pub shuffles: Vec<ShuffleId>,
}

/// The end of an attempt at a stage.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StageEnd {
    /// The job that it belongs to.
    pub job: JobId,
    /// The stage.
    pub stage: StageId,
    /// The attempt, from 0.
    pub attempt: u32,
    /// Why it did not complete, if it did not.
    pub error: Option<String>,
    /// Whether the error is that it was cancelled.
    #[serde(default)]
    pub cancelled: bool,
    /// What its successful tasks spent on each RDD that they computed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub costs: Vec<(RddId, Cost)>,
    /// The commonest keys of the shuffle that it wrote, if any stand out. The commonest is first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hot_keys: Vec<HotKey>,
    /// The RDDs that its successful tasks computed, or took from the cache.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rdds: Vec<RddFigures>,
    /// The time that those tasks spent on the last RDD's records: in the shuffle or the action.
    #[serde(default)]
    pub output_time: Duration,
}

/// What one RDD has done when an attempt at a stage ends.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RddFigures {
    /// The RDD.
    pub rdd: RddId,
    /// The records that it has given out in the whole job so far, each once.
    pub records: u64,
    /// Its own time in this attempt, without that of its input.
    pub time: Duration,
}

/// What it took to compute partitions of an RDD to their end.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cost {
    /// How many were computed. One that was computed twice counts twice.
    pub partitions: u64,
    /// Their records.
    pub records: u64,
    /// The time in the RDD's operator and in those before it in the stage.
    pub duration: Duration,
}

impl AddAssign for Cost {
    fn add_assign(&mut self, more: Self) {
        self.partitions = self.partitions.saturating_add(more.partitions);
        self.records = self.records.saturating_add(more.records);
        self.duration = self.duration.saturating_add(more.duration);
    }
}

/// A key that many records of a shuffle have.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HotKey {
    /// The key, as JSON.
    pub key: String,
    /// The partition that it goes to.
    pub partition: usize,
    /// How many records have it, estimated from a sample.
    pub records: u64,
}

/// One attempt at one partition of a stage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TaskInfo {
    /// Its id.
    pub task: TaskId,
    /// The job that it belongs to.
    pub job: JobId,
    /// Its stage.
    pub stage: StageId,
    /// The attempt at the stage, from 0.
    pub stage_attempt: u32,
    /// The partition that it computes.
    pub partition: usize,
    /// Set if it computes only a part of that partition.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub portion: Option<PortionInfo>,
    /// The attempt at this partition or portion, from 0.
    pub attempt: u32,
    /// Where it runs.
    pub executor: ExecutorId,
    /// Whether it is a second copy of a slow task.
    pub speculative: bool,
}

/// Which part of a divided partition a task computes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PortionInfo {
    /// Its place in the partition, from 0.
    pub index: usize,
    /// How many portions the partition has.
    pub count: usize,
}

/// The end of a task.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TaskEnd {
    /// Which task.
    pub info: TaskInfo,
    /// Why it failed, if it did.
    pub error: Option<String>,
    /// Whether the engine stopped it, or had no more use for its result.
    pub cancelled: bool,
    /// What it did.
    pub metrics: TaskMetrics,
    /// What it read and wrote, if it is the success that counts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flow: Option<Flow>,
    /// The part of `flow` that its job has counted already, for an earlier task.
    #[serde(default, skip_serializing_if = "Flow::is_empty")]
    pub repeated: Flow,
    /// The shuffle from which it read the most records.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub main_shuffle: Option<ShuffleId>,
}

/// What came from sources and went to sinks, as [`JobSummary`] counts it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Flow {
    /// The bytes that sources took from their stores.
    pub bytes_read: u64,
    /// The records that sources gave.
    pub records_read: u64,
    /// The records that sinks stored.
    pub records_written: u64,
}

impl Flow {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// What one task did.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TaskMetrics {
    /// How long it ran on its executor.
    pub duration: Duration,
    /// Records that it read from sources, shuffles and the cache.
    pub records_read: u64,
    /// Bytes that it read from shuffles.
    pub shuffle_bytes_read: u64,
    /// Records that it wrote to a shuffle.
    pub shuffle_records_written: u64,
    /// Bytes that it wrote to a shuffle.
    pub shuffle_bytes_written: u64,
    /// Bytes that it moved to disk because the memory budget was used up.
    pub spilled_bytes: u64,
    /// The most memory that its operators had reserved at once, in bytes.
    pub peak_memory: u64,
    /// How much of its executor's budget was in use when it ended, in bytes.
    pub executor_memory: u64,
}

/// Where a cached partition is now. Both sizes are 0 once it has been evicted.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CacheChange {
    /// The RDD.
    pub rdd: RddId,
    /// The partition.
    pub partition: usize,
    /// The executor whose cache changed.
    pub executor: ExecutorId,
    /// Its size in memory, in bytes.
    pub memory_bytes: u64,
    /// Its size on disk, in bytes.
    pub disk_bytes: u64,
}

/// The memory that one executor gets back when a shuffle's outputs are dropped.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FreedShuffle {
    /// The shuffle.
    pub shuffle: ShuffleId,
    /// The executor.
    pub executor: ExecutorId,
    /// How much of its budget the outputs took, in bytes.
    pub memory_bytes: u64,
}

/// The listeners of one context.
#[derive(Default)]
pub(crate) struct Listeners(RwLock<Vec<Box<dyn Listener>>>);

impl Listeners {
    pub fn add(&self, listener: Box<dyn Listener>) {
        self.0.write().push(listener);
    }

    /// Builds the event only if someone listens.
    pub fn emit(&self, event: impl FnOnce() -> Event) {
        let listeners = self.0.read();
        if listeners.is_empty() {
            return;
        }
        let event = event();
        for listener in listeners.iter() {
            // The panic hook has reported it, and a broken listener must not fail a job.
            let _ = catch_unwind(AssertUnwindSafe(|| listener.on_event(&event)));
        }
    }
}
