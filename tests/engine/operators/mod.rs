//! The operators beyond the recorded programs, each against a plain model.

mod barrier;
mod control;
pub mod groups;
mod numbers;
mod own;
mod partitions;
#[cfg(unix)]
mod pipe;
mod sampling;
