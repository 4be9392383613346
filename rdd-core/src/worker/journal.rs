//! What one running task has done so far, and whether it should go on.

use std::fmt::Display;

use rdd_sync::Mutex;

use crate::events::TaskMetrics;
use crate::protocol::{CacheRead, CancelFlag, TaskFailure, TaskNotes};
use crate::{Error, ErrorKind, Result, ShuffleId};

pub(crate) struct Journal {
    pub cancel: CancelFlag,
    log: Mutex<TaskLog>,
}

#[derive(Default)]
pub(crate) struct TaskLog {
    pub metrics: TaskMetrics,
    pub notes: TaskNotes,
    pub reads: Vec<CacheRead>,
    /// The bytes that its operators have reserved.
    pub reserved: u64,
    /// How often it has come to a barrier.
    pub meetings: u64,
    /// Whether it merges all of its records before it shuffles them.
    pub merged: bool,
    /// Its first failure, which stands even if a closure catches it.
    pub failure: Option<Failure>,
}

pub(crate) enum Failure {
    /// For the scheduler to deal with.
    Report(TaskFailure),
    /// A spill or a cached copy could not be read back. Running the task again makes it anew.
    Damage(Error),
}

impl Journal {
    pub fn new(cancel: CancelFlag) -> Self {
        Self { cancel, log: Mutex::default() }
    }

    pub fn check_cancelled(&self) -> Result<()> {
        if self.cancel.is_cancelled() {
            return Err(Error::new(ErrorKind::Cancelled, "the task was cancelled"));
        }
        Ok(())
    }

    pub fn update<R>(&self, f: impl FnOnce(&mut TaskLog) -> R) -> R {
        f(&mut self.log.lock())
    }

    pub fn fail(&self, failure: impl FnOnce() -> Failure) {
        self.log.lock().failure.get_or_insert_with(failure);
    }

    /// Notes that data which the task can make again could not be read back.
    pub fn damaged(&self, error: Error) -> Error {
        self.fail(|| Failure::Damage(error.clone()));
        error
    }

    pub fn count_read(&self, records: u64) {
        self.update(|log| log.metrics.records_read += records);
    }

    pub fn spilled(&self, bytes: u64) {
        self.update(|log| log.metrics.spilled_bytes += bytes);
    }

    pub fn note_resident(&self, shuffle: ShuffleId, change: i64) {
        self.update(|log| log.notes.resident.push((shuffle, change)));
    }

    pub fn warn(&self, warning: impl Display) {
        self.update(|log| log.notes.warnings.insert(warning.to_string()));
    }
}
