//! What goes into the machine and what comes out. All of it is plain data.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use rdd_core::engine::{
    BucketSizes, CacheId, CacheRead, Location, Move, RoundEnd, StageInputs, StageOutline,
    TaskFailure,
};
use rdd_core::events::TaskInfo;
use rdd_core::{Error, ExecutorId, JobId, ShuffleId, StageId, TaskId};

/// Something that happened.
#[derive(Clone, Debug)]
pub enum Event {
    /// A job wants some partitions computed. A job has one round at a time.
    RoundStarted(RoundOutline),
    /// A job no longer wants its round.
    RoundCancelled(JobId),
    /// A task reported. Late, repeated and unknown reports are ignored.
    TaskEnded(TaskId, Result<Output, TaskFailure>),
    /// An executor is ready for tasks.
    ExecutorJoined {
        /// An id that no executor had before.
        executor: ExecutorId,
        /// The name of its machine.
        host: String,
        /// How many tasks it runs at once.
        cores: usize,
    },
    /// An executor is gone for the given reason, with its tasks and map outputs.
    ExecutorLost(ExecutorId, String),
    /// An executor will soon be taken away.
    ExecutorLeaving(ExecutorId),
    /// Answers a [`Command::HandOver`].
    HandedOver {
        /// The executor that leaves.
        from: ExecutorId,
        /// The one that has copied from it.
        heir: ExecutorId,
        /// The map outputs that it copied.
        outputs: Vec<Move>,
        /// Why it did not copy everything, if so.
        failure: Option<String>,
    },
    /// Nothing can read this shuffle any more.
    ShuffleReleased(ShuffleId),
    /// Only a recovery could still need the outputs of this shuffle, and they are in the way.
    OutputsSpare(ShuffleId),
    /// Nothing can read this cache any more.
    CacheReleased(CacheId),
    /// No task can run: rounds fail with this error until an executor joins.
    Outage(Error),
}

/// The stages that lead to some partitions of a result.
#[derive(Clone, Debug)]
pub struct RoundOutline {
    /// The job. Lower ids get cores first.
    pub job: JobId,
    /// Parents before children; the last is the result stage.
    pub stages: Vec<StageOutline>,
    /// The partitions of the result stage to compute.
    pub partitions: Vec<usize>,
    /// The cached partitions that the job's earlier rounds have read.
    pub earlier_reads: Arc<BTreeSet<CacheRead>>,
}

/// What a task made.
#[derive(Clone, Debug, Default)]
pub struct Output {
    /// Whether the map output outlives its executor.
    pub shared: bool,
    /// Equal for two attempts only if they wrote the same.
    pub fingerprint: u64,
    /// Whether the map task merged all of its records.
    pub merged: bool,
    /// How much the map output has in each bucket.
    pub sizes: BucketSizes,
    /// The cached partitions that went into it.
    pub reads: Vec<CacheRead>,
    /// How long it worked on its executor.
    pub duration: Duration,
}

/// One of the stages in a running round's [`RoundOutline`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RoundStage {
    /// The round's job.
    pub job: JobId,
    /// The index into the round's stages.
    pub position: usize,
}

/// Says where one partition of a stage would best be computed.
pub type Preferences<'a> = &'a dyn Fn(RoundStage, usize) -> Vec<Location>;

/// Something to do or to tell. Commands are carried out in order.
#[derive(Debug)]
pub enum Command {
    /// An attempt at a stage begins, with the plan that the given round has for it.
    StartAttempt {
        /// Whose plan its tasks run.
        member: RoundStage,
        /// The stage.
        stage: StageId,
        /// The attempt, from 0.
        attempt: u32,
        /// How many tasks it has to run.
        tasks: usize,
        /// Where its tasks find their input.
        inputs: Arc<StageInputs>,
    },
    /// An attempt launches no more tasks.
    EndAttempt {
        /// The stage.
        stage: StageId,
        /// The attempt.
        attempt: u32,
        /// Why the stage is not complete, if it is not.
        error: Option<Error>,
    },
    /// The open attempt at a stage gives its later tasks these inputs, as some have moved.
    MoveInputs(StageId, Arc<StageInputs>),
    /// Have an executor copy its share of what one that leaves holds.
    HandOver {
        /// The executor that leaves.
        from: ExecutorId,
        /// The one that copies.
        heir: ExecutorId,
        /// The map outputs to copy.
        outputs: Vec<Move>,
        /// The cached partitions to copy.
        share: Share,
    },
    /// Tell an executor to exit. The machine has forgotten it.
    Dismiss(ExecutorId),
    /// There should be so many executors, without those that are leaving.
    Resize(usize),
    /// A round does not have to run a stage.
    SkipStage(RoundStage, StageId),
    /// Send a task of an attempt that is open to its executor.
    Send(TaskInfo),
    /// A task that has been sent has a core. Unless it was sent ahead, that is at once.
    Started(TaskInfo),
    /// Ask for a task back, if it has not started.
    Recall(TaskInfo),
    /// Ask a task to stop.
    Cancel(TaskInfo),
    /// Comes exactly once for each task that was sent.
    EndTask(TaskId, Verdict),
    /// A stage's output differs from what its readers saw, so all that was made from it is void.
    MarkChanged(RoundStage),
    /// A round has met two versions of a cached partition, so all that was made from the cache is
    /// void.
    MarkCacheChanged(CacheId),
    /// Tell the user that this partition of a cache is not what it was.
    CacheDiffers(CacheId, usize),
    /// Have all workers drop the outputs of a shuffle.
    DropOutputs(ShuffleId),
    /// Comes exactly once for each round.
    Finish(JobId, RoundEnd),
    /// Tell the user.
    Warn(String),
}

/// One of several equal parts of all partitions. Those with one index stay together, as a task
/// often reads them together.
#[derive(Clone, Copy, Debug)]
pub struct Share {
    pub(super) index: usize,
    pub(super) of: usize,
}

impl Share {
    /// Whether the partition belongs to it.
    pub fn contains(self, partition: usize) -> bool {
        partition % self.of == self.index
    }
}

/// What became of a task.
#[derive(Clone, Debug)]
pub enum Verdict {
    /// Its success is the one that counts for its partition. It is credited to the given job,
    /// which is another than its own if that has ended in the meantime.
    Accepted(JobId),
    /// It failed, as its report says.
    Failed,
    /// Whatever it did, there is no more use for it.
    Unwanted,
    /// Its executor was lost before it could report.
    Lost(Error),
}
