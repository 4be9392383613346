//! Spark's RDD engine in Rust: lazy datasets with lineage, written as plain closures, that run on
//! a laptop with no set-up and on a cluster with no change.
//!
//! ```
//! use rdd::prelude::*;
//!
//! fn main() -> rdd::Result<()> {
//!     let ctx = Context::from_env()?;
//!     let counts = ctx
//!         .parallelize(["to be or", "not to be"].map(String::from), 2)
//!         .flat_map(|line| line.split(' ').map(String::from).collect::<Vec<_>>())
//!         .map(|word| (word, 1_u64))
//!         .reduce_by_key(|a, b| a + b);
//!     assert_eq!(counts.lookup(&"be".to_owned())?, [2]);
//!     Ok(())
//! }
//! ```
//!
//! Start at [`Context`], which makes RDDs through the methods of [`Driver`], and at [`Rdd`], which
//! has the transformations and actions. This crate only wires the engine's parts together.
//!
//! | Feature | Default | Brings |
//! |---|---|---|
//! | `shuffle-sort` | yes | the sort shuffle |
//! | `storage-local` | yes | local files |
//! | `parquet` | yes | Parquet, Arrow and checkpoints |
//! | `cluster` | yes | executors in other processes |
//! | `shuffle-hash` | no | the hash shuffle |
//! | `storage-s3` | no | S3-compatible stores |
//! | `storage-gcs`, `storage-azure` | no | Google Cloud Storage, Azure Blob Storage |
//! | `async` | no | `map_async`, and stores and shuffle managers on async clients |
//! | `object-store` | no | `async`, and any store of the `object_store` crate |
//! | `delta` | no | Delta Lake tables |
//! | `graph` | no | property graphs, Pregel and graph algorithms |
//! | `kubernetes`, `ray`, `slurm` | no | executors on Kubernetes, Ray or Slurm |
//! | `ui` | no | the live web page |
//! | `full` | no | all of the above |
//! | `mimalloc` | no | a faster allocator, for a program that sets none of its own |

#[cfg(feature = "mimalloc")]
mod allocator;
mod builder;
#[cfg(feature = "cluster")]
pub mod cluster;
#[cfg(not(feature = "cluster"))]
#[path = "no_cluster.rs"]
mod cluster;
mod context;
mod master;
pub mod shuffle;
pub mod storage;
#[cfg(target_os = "linux")]
mod termination;
mod ui;

pub use builder::ContextBuilder;
pub use context::Context;
#[cfg(feature = "async")]
pub use rdd_async::{AsyncMap, Blocking, async_trait};
pub use rdd_core::events;
pub use rdd_core::events::{JobSummary, Listener};
pub use rdd_core::{
    Accumulator, AnyPartitioner, Batches, Broadcast, Bytes, CallSite, CoalesceInput, Data,
    Dependency, DependencyKind, Driver, Emitter, Error, ErrorKind, Estimate, ExecutorId,
    HashPartitioner, IntoPartitioner, Job, JobFuture, JobId, Key, LocalIterator, Number,
    OrderedFloat, Partition, PartitionCoalescer, Partitioner, PerExecutor, PersistentRdd, Plan,
    Rdd, RddBarrier, RddBuilder, RddId, RddImpl, Records, Result, ShuffleId, SortKey, StageId,
    StatCounter, StorageInfo, StorageLevel, TaskContext, TaskId, ZipWithIndex, capture,
};
#[cfg(feature = "delta")]
pub use rdd_delta::{DeltaSinks, DeltaSources, DeltaTable};
#[cfg(feature = "graph")]
#[doc(inline)]
pub use rdd_graph as graph;
pub use rdd_io::{
    BadRecord, BinaryOptions, Compression, CsvOptions, FileInfo, FileSinks, FileSources, Files,
    SaveOptions, TextOptions, TimeUnit, ToFiles,
};
#[cfg(feature = "parquet")]
pub use rdd_io::{
    Batch, BatchSinks, CheckpointCatalog, CheckpointInfo, Checkpointing, ParquetSinks,
    ParquetSources, ResumeOptions, arrow,
};

/// What nearly every program needs: `use rdd::prelude::*;`.
pub mod prelude {
    #[cfg(feature = "async")]
    pub use crate::AsyncMap;
    pub use crate::{
        Accumulator, Broadcast, Context, Data, FileInfo, FileSinks, FileSources, Files,
        HashPartitioner, Key, Partitioner, PerExecutor, Rdd, StorageLevel, TaskContext,
        ZipWithIndex,
    };
    #[cfg(feature = "parquet")]
    pub use crate::{BatchSinks, CheckpointCatalog, Checkpointing, ParquetSinks, ParquetSources};
    #[cfg(feature = "delta")]
    pub use crate::{DeltaSinks, DeltaSources};
}

/// The pages of the manual whose examples are run as tests.
#[cfg(all(doctest, feature = "full"))]
mod manual {
    #[doc = include_str!("../README.md")]
    struct Readme;
    #[doc = include_str!("../docs/checkpoints.md")]
    struct Checkpoints;
    #[doc = include_str!("../docs/cluster.md")]
    struct Cluster;
    #[doc = include_str!("../docs/costly-records.md")]
    struct CostlyRecords;
    #[doc = include_str!("../docs/delta.md")]
    struct Delta;
    #[doc = include_str!("../docs/extending.md")]
    struct Extending;
    #[doc = include_str!("../docs/graphs.md")]
    struct Graphs;
    #[doc = include_str!("../docs/guide.md")]
    struct Guide;
    #[doc = include_str!("../docs/memory.md")]
    struct Memory;
    #[doc = include_str!("../docs/monitoring.md")]
    struct Monitoring;
    #[doc = include_str!("../docs/parquet.md")]
    struct Parquet;
    #[doc = include_str!("../docs/storage.md")]
    struct Storage;
    #[doc = include_str!("../docs/tables.md")]
    struct Tables;
}
