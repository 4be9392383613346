//! The operators: one file for each family, all as methods of [`Rdd`](crate::Rdd) and
//! [`Driver`](crate::Driver).
//!
//! An operator's code runs in tasks, maybe in another process, so it may capture only the user's
//! closures and handles. It passes them as the `state` of a [`routine`](crate::task::routine), and
//! wraps any constant in a [`Broadcast`](crate::Broadcast).

mod actions;
mod background;
mod barrier;
mod broadcast_join;
mod builder;
mod by_key;
mod cartesian;
mod checkpoint;
mod coalesce;
mod cogroups;
mod concurrent;
mod custom;
mod distinct_counts;
mod estimates;
mod exact_samples;
mod fallible;
mod folds;
mod for_each;
mod groups;
mod job;
mod jobs;
mod joins;
mod key_maps;
mod keyed;
mod local_checkpoint;
mod local_iterator;
mod lookups;
mod maps;
mod narrow;
mod numbers;
mod overlap;
mod pairs;
mod per_executor;
mod persist;
mod persisted;
mod pipe;
mod provenance;
mod random_split;
mod range_bounds;
mod ranking;
mod rdd;
mod repartition;
mod restored;
mod resuming;
mod sample;
mod sets;
mod sorted_groups;
mod sorts;
mod sources;
mod spec;
mod streamed_groups;
mod subprocess;
mod take;
mod trees;
mod two_passes;
mod union;
mod zip_partitions;
mod zips;

use std::ops::Range;
use std::sync::Arc;

use crate::lineage::Node;
use crate::partitioner::Partitioning;
use crate::{AnyPartitioner, Error};
pub use barrier::RddBarrier;
pub use builder::RddBuilder;
pub use checkpoint::{as_checkpoint, partitioned_as_stored, partitioner_token};
pub use coalesce::{CoalesceInput, PartitionCoalescer};
pub use custom::RddImpl;
pub use job::run_in_portions;
pub use local_iterator::LocalIterator;
pub use overlap::{Call, Caller, map_overlapped};
pub use per_executor::PerExecutor;
pub use persisted::{PersistentRdd, StorageInfo};
pub use provenance::{provenance_of, with_provenance, with_provenance_of};
pub use rdd::Rdd;
pub use resuming::{reading_files, recipe_of, run_on_some, settle_basis};
pub(crate) use spec::NodeSpec;
pub use zips::ZipWithIndex;

/// The part of `0..length` that Spark gives to one of `slices` slices.
pub(crate) fn even_slice(length: u64, slices: usize, slice: usize) -> Range<u64> {
    let start = |slice: usize| (slice as u128 * u128::from(length) / slices as u128) as u64;
    start(slice)..start(slice + 1)
}

/// The partitioner of an operator that was given none.
fn default_partitioner<K>(parents: &[&Arc<Node>]) -> AnyPartitioner<K> {
    AnyPartitioner::new(default_partitioning(parents))
}

/// Spark's default: the largest partitioner of the parents, unless some parent has ten times
/// as many partitions; else a hash over as many as the largest parent has.
fn default_partitioning(parents: &[&Arc<Node>]) -> Partitioning {
    let widest = parents.iter().map(|parent| parent.partitions).max().unwrap_or(0);
    let partitionings = parents.iter().filter_map(|parent| parent.partitioning());
    let largest = partitionings.rev().max_by_key(Partitioning::partitions);
    let suffices =
        |partitioning: &Partitioning| partitioning.partitions().saturating_mul(10) > widest;
    largest.filter(suffices).unwrap_or_else(|| Partitioning::hash(widest))
}

/// For an operator that counts its input in one pass and reads it in another.
fn count_changed() -> Error {
    Error::other("the partition no longer has the records that were counted")
        .advice("make its input deterministic, or checkpoint it first")
}
