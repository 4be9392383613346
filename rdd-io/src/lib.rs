//! Text, CSV, JSON Lines and Parquet files, and checkpoints, for the rdd engine.
//!
//! [`FileSources`] and [`FileSinks`] are the way in. A source lists its files on the driver and cuts
//! them into partitions (`input`), and each task reads its splits through the format's module. A
//! sink has each task write a file, and commits them all with one small write (`output`). Both go
//! by the rules in `tables` for which files are data.
//!
//! The folders are layers: each uses only those that are listed before it here.
#![cfg_attr(
    not(feature = "parquet"),
    allow(dead_code, unused_imports, reason = "only Parquet uses parts of the lower layers")
)]

mod base;

mod rows;

mod tables;

mod input;

mod output;

mod formats;

#[cfg(feature = "parquet")]
mod checkpoint;

mod shuffle;

pub use base::bad_record::BadRecord;
pub use base::compression::Compression;
pub use base::options::{BinaryOptions, CsvOptions, SaveOptions, TextOptions, TimeUnit};
#[cfg(feature = "parquet")]
pub use checkpoint::{CheckpointCatalog, CheckpointInfo, Checkpointing, ResumeOptions};
#[cfg(feature = "parquet")]
#[doc(hidden)]
pub use formats::parquet::table_format;
#[cfg(feature = "parquet")]
pub use formats::parquet::{Batch, BatchSinks, ParquetSinks, ParquetSources, arrow};
pub use formats::sinks::FileSinks;
pub use formats::sources::FileSources;
pub use input::{FileInfo, Files, ToFiles};
pub use shuffle::StorageShuffle;
