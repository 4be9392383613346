//! The DAG scheduler and the thread backend of the rdd engine.
//!
//! There are three layers:
//!
//! - `machine` makes every decision, and has no threads, clock or I/O. Start reading there.
//! - [`Scheduler`] feeds it what jobs and executors do, and carries out its commands.
//! - A [`Backend`] runs the tasks and reports through a [`Dispatcher`]. [`threads`] starts the one
//!   that uses this process's own threads.

mod backend;
#[doc(hidden)]
pub mod machine;
mod policy;
mod runner;
mod threads;

pub use backend::{Backend, Launch};
pub use policy::Policy;
pub use runner::{Dispatcher, Scheduler};
pub use threads::{TaskPool, threads};
