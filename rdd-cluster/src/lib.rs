//! Runs the tasks of the rdd engine in other processes, on this machine or on others.
//!
//! An executor is the driver's own executable, started again by a [`Launcher`]. Its `main` runs
//! until it builds a context; there it finds that it has a ticket, dials the driver and serves
//! tasks until the driver is gone. Nothing is shared but the connections. The public items are
//! those that a launcher needs, and `rdd::cluster` re-exports them.
//!
//! One task, from end to end:
//!
//! 1. The scheduler picks an executor. `driver::roster` sends it the stage's plan, unless it has
//!    that, and the task, over the executor's control stream (`protocol`, `net::link`).
//! 2. `executor::tasks` runs it on one of its threads. What the task lacks, be it a broadcast
//!    value, a map output or a cached partition, it asks for through `net::fetcher`.
//! 3. The report travels back, and `driver::events` hands it to the scheduler.
//!
//! If the stream breaks or falls silent instead, `driver::session` says that the executor is lost.
//! The scheduler recomputes what it held, and `driver::supervisor` has it replaced.
#![cfg_attr(not(unix), allow(dead_code, reason = "the settings are kept, but nothing reads them"))]

mod config;
mod launcher;
mod secret;
mod variables;

#[doc(hidden)]
pub use config::{Count, ExecutorSource, Options};
pub use launcher::{Deployment, ExecutorSpec, Launcher};
pub use secret::Secret;

#[cfg(unix)]
mod driver;
#[cfg(all(unix, any(feature = "kubernetes", feature = "ray", feature = "slurm")))]
mod engines;
#[cfg(unix)]
mod executable;
#[cfg(unix)]
mod executor;
#[cfg(unix)]
mod net;
#[cfg(unix)]
mod protocol;
#[cfg(unix)]
mod starts;
#[cfg(not(unix))]
#[doc(hidden)]
mod unsupported;

#[cfg(all(unix, feature = "kubernetes"))]
#[doc(hidden)]
pub use engines::kubernetes::KubernetesLauncher;
#[cfg(all(unix, feature = "ray"))]
#[doc(hidden)]
pub use engines::ray::RayLauncher;
#[cfg(all(unix, feature = "slurm"))]
#[doc(hidden)]
pub use engines::slurm::SlurmLauncher;
#[cfg(not(unix))]
#[doc(hidden)]
pub use unsupported::{is_executor, is_told_to_join, serve_if_executor, start};
#[cfg(unix)]
#[doc(hidden)]
pub use {
    driver::start,
    executor::{is_executor, is_told_to_join, serve_if_executor},
};
