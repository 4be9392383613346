//! The heart of the `rdd` engine: [`Rdd`] with its operators, and the traits that backends
//! implement. Programs depend on the `rdd-rs` package, which re-exports what they need from here.
//!
//! This crate decides *what* a task does. It runs none and opens no socket: where and when tasks
//! run is up to a scheduler.
//!
//! | To follow... | Read |
//! |---|---|
//! | an operator becoming a node of the lineage | `ops`, `graph` |
//! | an action becoming stages | `driver`, `graph::stages`, `engine` |
//! | a task pulling batches through its operators | `task`, `algorithms` |
//! | records crossing a shuffle | `shuffle`, `partitioner` |
//! | memory being shared out | `memory`, `cache` |
//! | a closure reaching another process | `ship`, `accumulator` |

mod accumulator;
mod algorithms;
mod cache;
mod data;
mod driver;
#[doc(hidden)]
pub mod engine;
mod error;
pub mod events;
mod graph;
mod ids;
mod memory;
mod ops;
mod partitioner;
mod per_executor;
mod rdd;
mod scratch;
#[doc(hidden)]
pub mod settings;
mod ship;
pub mod shuffle;
mod site;
mod stats;
pub mod storage;
mod task;

pub use accumulator::Accumulator;
pub use bytes::Bytes;
pub use cache::StorageLevel;
pub use data::{Data, Key, SortKey};
#[doc(hidden)]
pub use driver::Job;
pub use driver::{Driver, JobFuture, PersistentRdd, StorageInfo};
pub use error::{Error, ErrorKind, Result};
pub use graph::{Dependency, DependencyKind, Plan};
pub(crate) use ids::{CacheId, ValueId};
pub use ids::{ExecutorId, JobId, RddId, ShuffleId, StageId, TaskId};
pub use ops::{CoalesceInput, LocalIterator, PartitionCoalescer, RddBarrier, RddImpl};
pub use ordered_float::OrderedFloat;
pub use partitioner::{AnyPartitioner, HashPartitioner, IntoPartitioner, Partitioner};
pub use per_executor::PerExecutor;
pub use rdd::Rdd;
pub use scratch::Scratch;
pub use ship::Broadcast;
#[doc(hidden)]
pub use ship::capture as capture_support;
pub use site::CallSite;
pub use stats::{Estimate, Number, StatCounter};
pub use task::{Batches, Emitter, Partition, Records, TaskContext};
