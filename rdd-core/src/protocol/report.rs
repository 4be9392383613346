//! What the scheduler sends to an executor, and what comes back.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{BucketSizes, Division, TaskNotes};
use crate::backend::shuffle::MapOutputId;
use crate::events::{TaskInfo, TaskMetrics};
use crate::{CacheId, Error, ExecutorId, Result, ShuffleId, TaskId};

/// Where one map output is. Its size does not depend on the number of reducers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MapLocation {
    /// The attempt that wrote it.
    pub task: TaskId,
    /// The executor that holds it; `None` if it is in a store that all executors share.
    pub executor: Option<ExecutorId>,
}

/// What the scheduler tells all tasks of one attempt at a stage.
#[derive(Clone, Debug, Default)]
pub struct StageInputs {
    /// For each shuffle that they read, where each map output is.
    pub shuffles: BTreeMap<ShuffleId, Arc<[MapLocation]>>,
    /// How the stage's own partitions are divided.
    pub division: Arc<Division>,
    /// How those of its caches are, if any are.
    pub caches: BTreeMap<CacheId, Arc<Division>>,
    /// Whether each of the stage's own map outputs was merged. Empty until they have been read.
    pub merged: Vec<bool>,
}

impl StageInputs {
    /// The number of a task's output among all of its stage.
    pub fn output_of(&self, task: &TaskInfo) -> usize {
        self.division.first_output(task.partition) + task.portion.map_or(0, |it| it.index)
    }
}

/// Asks a task to stop at its next batch.
#[derive(Clone, Debug, Default)]
pub struct CancelFlag(Arc<AtomicBool>);

impl CancelFlag {
    /// Raises the flag for good.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether the flag is raised.
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// A version of a cached partition that went into a task's output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CacheRead {
    /// The cache.
    pub cache: CacheId,
    /// The partition.
    pub partition: usize,
    /// Equal for two copies only if they have the same records in the same order.
    pub version: u64,
}

/// Everything that the driver learns from one task.
#[derive(Serialize, Deserialize)]
pub struct TaskReport {
    /// What it made, or why it made nothing.
    pub outcome: Result<TaskOutput, TaskFailure>,
    /// What it read through caches, and what that was made from.
    pub reads: Vec<CacheRead>,
    pub(crate) metrics: TaskMetrics,
    pub(crate) notes: TaskNotes,
}

impl TaskReport {
    /// The report on a task that could not report for itself.
    pub fn failed(failure: TaskFailure) -> Self {
        let (reads, metrics, notes) = Default::default();
        Self { outcome: Err(failure), reads, metrics, notes }
    }

    /// How long the task ran on its executor.
    pub fn duration(&self) -> Duration {
        self.metrics.duration
    }
}

/// What a task made.
#[derive(Serialize, Deserialize)]
pub enum TaskOutput {
    /// A map output.
    Map {
        /// Whether it is in a store that outlives the executor.
        shared: bool,
        /// Equal for two attempts only if they wrote the same.
        fingerprint: u64,
        /// Whether it merged all of its records first. An attempt that replaces it is told.
        merged: bool,
        /// How much it wrote to each bucket.
        sizes: BucketSizes,
    },
    /// A result for the driver.
    Value(Payload),
    /// Nothing but a portion in a cache, for the task of its partition.
    Help,
}

/// A result, which is encoded only if it has to leave its process.
#[derive(Serialize, Deserialize)]
pub enum Payload {
    /// From an executor process.
    Encoded(Bytes),
    /// From a thread of the driver.
    #[serde(skip)]
    Local(Box<dyn Any + Send>),
}

/// Why a task made nothing. The kind chooses the recovery.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum TaskFailure {
    /// Its code or its storage failed: try the task again.
    Failed(Error),
    /// A map output that it reads is gone or damaged: make that again first.
    InputLost {
        /// The output that could not be read.
        output: MapOutputId,
        /// Set if its holder did not answer, so that all it holds is suspect.
        unreachable: Option<ExecutorId>,
        /// What went wrong.
        cause: Error,
    },
    /// It needs an RDD that lies further back than its round has planned.
    BeyondPlan,
    /// It stopped because it was asked to.
    Cancelled,
    /// It was sent ahead, and taken back before it began.
    Recalled,
}

pub(crate) fn check_result_size(bytes: u64, limit: u64) -> Result<()> {
    if bytes <= limit {
        return Ok(());
    }
    Err(Error::invalid_input(format!(
        "the results exceed the driver's limit of {limit} bytes"
    ))
    .advice(
        "save them with a sink, read them with `to_local_iterator`, or raise RDD_MAX_RESULT_SIZE",
    ))
}
