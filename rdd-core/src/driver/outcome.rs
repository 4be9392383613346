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
    delivered: Mutex<Delivered>,
    ended: Condvar,
}

#[derive(Default)]
struct Delivered {
    results: Vec<TaskResult>,
    result_bytes: u64,
    end: Option<RoundEnd>,
}

impl Outcome {
    /// Adds a result, or ends the round if that makes more than `limit` bytes.
    pub fn deliver(&self, result: TaskResult, limit: u64) {
        let mut delivered = self.delivered.lock();
        if let Payload::Encoded(bytes) = &result.payload {
            delivered.result_bytes += bytes.len() as u64;
        }
        match check_result_size(delivered.result_bytes, limit) {
            Ok(()) => delivered.results.push(result),
            Err(error) => {
                drop(delivered);
                self.end(RoundEnd::Failed(error));
            }
        }
    }

    /// The first end stands.
    pub fn end(&self, end: RoundEnd) {
        self.delivered.lock().end.get_or_insert(end);
        self.ended.notify_all();
    }

    pub fn wait(&self, deadline: Option<Instant>) -> (Option<RoundEnd>, Vec<TaskResult>) {
        let limit = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let running = |delivered: &mut Delivered| delivered.end.is_none();
        let mut delivered = self.ended.wait_while(self.delivered.lock(), limit, running);
        (delivered.end.clone(), std::mem::take(&mut delivered.results))
    }
}
