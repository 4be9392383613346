//! The DAG scheduler and the thread backend of the rdd engine.
//!
//! This crate is a part of `rdd-rs`, and has no API of its own: any release may change its items.
//! There are three layers:
//!
//! - `machine` makes every decision, and has no threads, clock or I/O. Start reading there.
//! - `Scheduler` feeds it what jobs and executors do, and carries out its commands.
//! - A `Backend` runs the tasks and reports through a `Dispatcher`. `threads` starts the one that
//!   uses this process's own threads.

mod backend;
#[doc(hidden)]
pub mod machine;
mod policy;
mod runner;
mod threads;

#[doc(hidden)]
pub use backend::{Backend, Launch};
#[doc(hidden)]
pub use policy::Policy;
#[doc(hidden)]
pub use runner::{Dispatcher, Scheduler};
#[doc(hidden)]
pub use threads::{TaskPool, threads};
