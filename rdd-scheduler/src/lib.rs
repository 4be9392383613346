//! The DAG scheduler and the task threads of the rdd engine.
//!
//! This crate is a part of `rdd-rs`, and has no API of its own: any release may change its items.
//! There are three layers:
//!
//! - `machine` makes every decision, and has no threads, clock or I/O. Start reading there.
//! - `Scheduler` feeds it what jobs and executors do, and carries out its commands.
//! - `Workers` run the tasks and report through a `Dispatcher`. `threads` starts those that
//!   use this process's own threads.

#[doc(hidden)]
pub mod machine;
mod policy;
mod runner;
mod threads;
mod workers;

#[doc(hidden)]
pub use policy::{Dividing, Elasticity, Policy};
#[doc(hidden)]
pub use runner::{Dispatcher, Scheduler};
#[doc(hidden)]
pub use threads::{TaskPool, threads};
#[doc(hidden)]
pub use workers::{Launch, Workers};
