//! The operators beyond the recorded programs, each against a plain model.

mod barrier;
mod concurrent;
mod control;
mod emitters;
pub mod groups;
mod numbers;
mod own;
mod partitions;
#[cfg(unix)]
mod pipe;
mod sampling;
mod sorted_groups;
mod work;
