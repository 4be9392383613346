//! What all sources share: finding files, dealing them out to partitions, and reading their bytes.

mod glob;
mod listing;
mod partitions;
mod ranged;
mod source;

pub(crate) use listing::{FolderColumn, InputFile, list};
#[cfg(feature = "parquet")]
pub(crate) use partitions::partition_bytes;
pub(crate) use partitions::{Split, cut};
pub(crate) use ranged::{RangedReader, explain_missing};
pub(crate) use source::{BATCH_BYTES, batches, source};
