//! What an action waits for: the results of a round, and its end.

use std::time::Instant;

use rdd_sync::{Condvar, Mutex};

use crate::Error;
use crate::events::PortionInfo;
use crate::protocol::{Payload, check_result_size};

/// How a round ended.
#[derive(Clone, Debug)]
pub enum RoundEnd {
    /// Every partition has its result.
    Done,
    /// It cannot be completed, or was cancelled.
    Failed(Error),
    /// Recovery changed a shuffle that it reads, so its results do not fit together.
    InputChanged,
    /// Something was lost that only a plan of the whole lineage can make again.
    BeyondPlan,
}

pub(crate) struct TaskResult {
    pub partition: usize,
    pub portion: Option<PortionInfo>,
    pub payload: Payload,
}

#[derive(Default)]
pub(super) struct Outcome {
    progress: Mutex<Progress>,
    ended: Condvar,
}

#[derive(Default)]
struct Progress {
    results: Vec<TaskResult>,
    result_bytes: u64,
    end: Option<RoundEnd>,
}

impl Outcome {
    /// Adds a result, or ends the round if that makes more than `limit` bytes.
    pub fn deliver(&self, result: TaskResult, limit: u64) {
        let mut progress = self.progress.lock();
        if let Payload::Encoded(bytes) = &result.payload {
            progress.result_bytes += bytes.len() as u64;
        }
        match check_result_size(progress.result_bytes, limit) {
            Ok(()) => progress.results.push(result),
            Err(error) => {
                drop(progress);
                self.end(RoundEnd::Failed(error));
            }
        }
    }

    /// The first end stands.
    pub fn end(&self, end: RoundEnd) {
        self.progress.lock().end.get_or_insert(end);
        self.ended.notify_all();
    }

    pub fn wait(&self, deadline: Option<Instant>) -> (Option<RoundEnd>, Vec<TaskResult>) {
        let limit = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let running = |progress: &mut Progress| progress.end.is_none();
        let mut progress = self.ended.wait_while(self.progress.lock(), limit, running);
        (progress.end.clone(), std::mem::take(&mut progress.results))
    }
}
