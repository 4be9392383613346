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
#[cfg(feature = "parquet")]
pub(crate) use files::PartitionFilter;
pub use files::{FileInfo, Files, ToFiles};
pub(crate) use listing::{InputFile, list};
pub(crate) use partitions::{Split, cut};
#[cfg(feature = "parquet")]
pub(crate) use partitions::{cut_for, whole_waves};
pub(crate) use ranged::{RangedReader, explain_missing};
#[cfg(feature = "parquet")]
pub(crate) use source::{BATCH_BYTES, InTurn};
pub(crate) use source::{FileSplit, batches, source};
#[cfg(feature = "parquet")]
pub(crate) use stream::Stream;
