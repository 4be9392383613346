//! Reads a persisted partition in a task, and computes and keeps it if nobody has it.

mod fill;
mod portions;
mod read;
mod transient;

pub(crate) use read::read_through;
