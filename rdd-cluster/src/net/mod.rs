//! Connections between processes, from the socket up.
//!
//! A connection is TCP, then a [`handshake`] that proves the secret both ways, then [`tls`] unless
//! it stays on loopback, then [`grpc`]. Every call is a stream of [`chunks`] in each direction.
//! There are two methods: the control [`link`] of an executor, and a fetch, which [`fetcher`] asks
//! for and [`answer`] serves.

mod address;
pub mod answer;
mod chunks;
pub mod fetcher;
pub mod grpc;
pub mod handshake;
pub mod link;
#[cfg(test)]
mod tests;
mod tls;

use std::{fmt, io};

pub use address::Address;
use rdd_core::{Error, ErrorKind, Result};
use tokio::runtime::Runtime;

/// One thread moves the bytes of this many cores.
const CORES_PER_THREAD: usize = 8;
/// An answer may encode a user's records, which can be deeply nested.
const STACK_BYTES: usize = 8 << 20;

/// The threads that do a process's networking, and no other work, so that heartbeats never wait.
pub fn runtime() -> Result<Runtime> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads((cores / CORES_PER_THREAD).clamp(1, 4))
        .thread_name("rdd-network")
        .thread_stack_size(STACK_BYTES)
        .enable_all()
        .build()
        .map_err(|error| Error::from(error).context("starting the network threads"))
}

/// A failure of the network or of the process at its other end.
pub fn broken(problem: impl fmt::Display) -> Error {
    Error::new(ErrorKind::Io, problem)
}

/// As [`broken`], with the causes of `error` in the message.
fn broken_by(error: impl std::error::Error + Send + Sync + 'static) -> Error {
    broken(Error::from(io::Error::other(error)))
}
