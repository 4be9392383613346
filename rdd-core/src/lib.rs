//! The heart of the `rdd` engine: [`Rdd`] with its operators, and the traits that backends
//! implement. Programs depend on the `rdd-rs` package, which re-exports what they need from here.
//!
//! This crate decides *what* a task does. It runs none and opens no socket: where and when tasks
//! run is up to a scheduler.
//!
//! Its folders are layers, listed below from the bottom up. Each says what its job is in its first
//! line, and uses only those before it; `tests/engine/layers.rs` holds them to that.

mod base;

mod ship;

mod display;

mod backend;

mod protocol;

mod partitioner;

mod stats;

mod batches;

mod accumulator;

mod worker;

mod task;

mod cache;

pub mod shuffle;

mod algorithms;

mod lineage;

mod driver;

mod ops;

#[doc(hidden)]
pub mod engine;

#[doc(hidden)]
pub mod plumbing;

pub use accumulator::Accumulator;
pub use backend::{Scratch, storage};
pub(crate) use base::{CacheId, ValueId};
pub use base::{
    CallSite, Data, Error, ErrorKind, ExecutorId, JobId, Key, RddId, Result, ShuffleId, SortKey,
    StageId, StorageLevel, TaskId, events,
};
pub use batches::{Batches, Emitter, Records};
pub use bytes::Bytes;
pub use driver::{Driver, Job, JobFuture};
pub use lineage::{Dependency, DependencyKind, Plan};
pub use ops::{
    CoalesceInput, LocalIterator, PartitionCoalescer, PerExecutor, PersistentRdd, Rdd, RddBarrier,
    RddBuilder, RddImpl, StorageInfo, ZipWithIndex,
};
pub use ordered_float::OrderedFloat;
pub use partitioner::{AnyPartitioner, HashPartitioner, IntoPartitioner, Partitioner};
pub use ship::Broadcast;
#[doc(hidden)]
pub use ship::capture as capture_support;
pub use stats::{Estimate, Number, StatCounter};
pub use task::{Partition, TaskContext};
