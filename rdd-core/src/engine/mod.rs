//! The seam between the core and whatever runs its tasks. Not for users, and not stable.
//!
//! The driver hands a [`Runner`] one [`Round`] of [`Stage`]s at a time. The runner decides which
//! task runs where and when, and has a [`Worker`] run it, on a thread or in another process.

mod backends;
mod gangs;
mod lease;
mod notes;
mod outcome;
mod pipeline;
mod remote;
mod request;
mod round;
mod services;
mod stage;
mod task;
mod worker;

use std::sync::Arc;

use crate::JobId;
pub use crate::driver::DriverConfig;
pub use crate::ids::CacheId;
pub use crate::memory::default_memory;
pub use crate::ship::executable_id;
pub use backends::Backends;
pub(crate) use backends::{PackedBackend, Portable};
pub(crate) use gangs::Member;
pub(crate) use lease::Lease;
pub use lease::Resource;
pub(crate) use notes::{CacheNote, Pledge, TaskNotes};
pub use outcome::RoundEnd;
pub(crate) use outcome::check_result_size;
pub(crate) use pipeline::{CacheStep, Input, InputOrder, Pipeline, ShuffleLayout, Step};
pub use remote::{Message, Messages, Peer, Remote};
pub(crate) use request::Request;
pub use round::Round;
pub use services::Services;
pub use stage::{Location, Stage};
pub use task::{
    CacheRead, CancelFlag, MapLocation, Payload, StageInputs, TaskFailure, TaskOutput, TaskReport,
};
pub use worker::{Worker, WorkerConfig};

/// Runs rounds. Dropping it stops its threads or executors and removes their scratch files.
pub trait Runner: Send + Sync {
    /// Starts a round without waiting for it. This must lead to one call of [`Round::finish`].
    fn start(&self, round: Arc<Round>);

    /// Finishes a job's round as cancelled, at once, and stops its tasks.
    fn cancel(&self, job: JobId);

    /// Frees a resource on every worker. Called from `Drop`, so on any thread, and also while
    /// the runner drops a round or a stage.
    fn release(&self, resource: Resource);

    /// The number of cores that it has or, if that is more, expects.
    fn parallelism(&self) -> usize;
}
