//! What the driver asks of a scheduler.

use std::sync::Arc;

use super::Round;
use crate::JobId;

/// Runs rounds. Dropping it stops its threads or executors and removes their scratch files.
pub trait Runner: Send + Sync {
    /// Starts a round without waiting for it. This must lead to one call of [`Round::finish`].
    fn start(&self, round: Arc<Round>);

    /// Finishes a job's round as cancelled, at once, and stops its tasks.
    fn cancel(&self, job: JobId);

    /// The number of cores that it has or, if that is more, expects.
    fn parallelism(&self) -> usize;
}
