//! Text, CSV, JSON Lines and Parquet files, and checkpoints, for the rdd engine.
//!
//! [`FileSources`] and [`FileSinks`] are the way in. A source lists its files on the driver and cuts
//! them into partitions (`input`), and each task reads its splits through the format's module. A
//! sink has each task write a file, and commits them all with one small write (`output`). Both go
//! by the rules in `folder` for which files are data.

mod bad_record;
mod binary;
#[cfg(feature = "parquet")]
mod checkpoint;
mod compression;
mod csv;
mod damage;
mod folder;
mod input;
mod json;
mod matching;
mod object;
mod options;
mod output;
#[cfg(feature = "parquet")]
mod parquet;
mod process;
mod sealed;
mod shape;
mod shuffle;
mod sinks;
mod sources;
mod text;
mod unique_id;
mod url;
mod values;

pub use bad_record::BadRecord;
#[cfg(feature = "parquet")]
pub use checkpoint::{CheckpointCatalog, CheckpointInfo, Checkpointing};
pub use compression::Compression;
pub use input::{FileInfo, Files, ToFiles};
pub use options::{BinaryOptions, CsvOptions, SaveOptions, TextOptions, TimeUnit};
#[cfg(feature = "parquet")]
pub use parquet::{Batch, BatchSinks, ParquetSinks, ParquetSources, arrow};
pub use shuffle::StorageShuffle;
pub use sinks::FileSinks;
pub use sources::FileSources;
