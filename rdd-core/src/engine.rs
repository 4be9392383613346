//! The seam between the core and the crates that run it. Not for users, and not stable.
//!
//! The facade [`start`]s a driver. That hands a [`Runner`] one [`Round`] of [`Stage`]s at a time.
//! The runner decides which task runs where and when, and runs the stage's [`Pipeline`] on a
//! [`Worker`], in this process or in another.

pub use crate::backend::{Backends, close_scratch};
pub use crate::base::CacheId;
pub use crate::driver::{DriverConfig, Round, RoundEnd, Runner, Services, Stage, shut_down, start};
pub use crate::protocol::{
    Bequest, BucketSizes, CacheRead, CancelFlag, Cut, Divisibility, Divisible, DivisibleCache,
    DivisibleShuffle, Division, Location, MapLocation, Maps, Message, Messages, Move, Payload,
    Peer, Portion, Receipt, Remote, Resource, StageInputs, StageOutline, TaskFailure, TaskOutput,
    TaskReport,
};
pub use crate::ship::executable_id;
pub use crate::task::Pipeline;
pub use crate::worker::{Worker, WorkerConfig, default_memory};
