//! Parquet files as records and as Arrow batches.
//!
//! Reading: `splits` deals the rows of files out to partitions. A task opens a `file` by its
//! `footer`, and its `scan` settles which `part` of each row group to read, with the `range_filter`.
//! `fetch` gets the bytes, `pages` checks them by their `weight`, and `columns` makes Arrow batches
//! of them, in `bands` if they are very wide. `rows` and `decode` turn those into records.
//!
//! Writing: `encode` turns records into batches, and `writer` those into a file. Both directions go
//! by the `shape` of the record type.

mod bands;
mod batch;
mod batch_reader;
mod column_order;
mod columns;
pub(crate) mod concatenation;
mod decode;
pub(crate) mod encode;
mod fetch;
pub(crate) mod file;
mod footer;
mod guard;
mod lossy;
mod pages;
mod part;
mod partitioned;
mod range_filter;
pub(crate) mod rows;
mod scan;
mod schema;
mod sinks;
mod sources;
mod splits;
pub mod table_format;
mod thrift;
mod units;
mod weight;
mod widen;
pub(crate) mod writer;

use rdd_core::TaskContext;

pub use batch::Batch;
pub use sinks::{BatchSinks, ParquetSinks};
pub use sources::ParquetSources;

/// The size of a buffer that would best have `ideal` bytes. It cannot spill, so it takes only a
/// small part of the task's memory.
pub(crate) fn buffer_bytes(task: &TaskContext, ideal: u64) -> u64 {
    const LEAST: u64 = 1 << 20;
    (task.memory_share() / 8).max(LEAST).min(ideal)
}

/// The Arrow crates whose types a [`Batch`] holds, in the version that this engine uses.
pub mod arrow {
    pub use {arrow_array as array, arrow_buffer as buffer, arrow_schema as schema};
}
