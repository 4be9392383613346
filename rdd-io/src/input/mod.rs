//! What all sources share: finding files, dealing them out to partitions, and reading their bytes.

mod ahead;
mod column_range;
pub(crate) mod cuts;
mod files;
mod glob;
mod listing;
mod partition_filters;
mod partitions;
mod ranged;
mod selection;
mod source;
mod stream;
mod tally;

pub(crate) use crate::tables::hive::FolderColumn;
#[cfg(feature = "parquet")]
pub(crate) use column_range::{ColumnRange, place};
pub use files::{FileInfo, Files, ToFiles};
pub(crate) use listing::{InputFile, list};
#[cfg(feature = "parquet")]
pub(crate) use partitions::whole_waves;
pub(crate) use partitions::{Split, cut};
pub(crate) use ranged::RangedReader;
#[cfg(feature = "parquet")]
pub(crate) use ranged::explain_missing;
#[cfg(feature = "parquet")]
pub(crate) use source::BATCH_BYTES;
pub(crate) use source::{FileSplit, batches, source};
#[cfg(feature = "parquet")]
pub(crate) use stream::Stream;
