//! What all sources share: finding files, dealing them out to partitions, and reading their bytes.

mod glob;
mod listing;
mod partitions;
mod ranged;
mod source;

pub(crate) use listing::{FolderColumn, InputFile, list};
pub(crate) use partitions::{Split, cut};
#[cfg(feature = "parquet")]
pub(crate) use partitions::{pack, partition_bytes};
pub(crate) use ranged::{RangedReader, explain_missing};
pub(crate) use source::{BATCH_BYTES, batches, source};
