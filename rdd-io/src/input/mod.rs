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

pub use column_range::ColumnRange;
pub(crate) use column_range::place;
pub(crate) use files::PartitionFilter;
pub use files::{FileInfo, Files, ToFiles};
pub(crate) use listing::{InputFile, list};
pub(crate) use partitions::{Hands, Split, cut, deal, whole_waves};
pub(crate) use ranged::{RangedReader, explain_missing};
pub(crate) use source::{
    BATCH_BYTES, FileSplit, InTurn, Open, SourcePlan, SourceSplit, Splits, batches, read_in_turn,
    source,
};
pub(crate) use stream::Stream;
