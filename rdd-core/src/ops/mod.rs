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
mod by_key;
mod cartesian;
mod checkpoint;
mod coalesce;
mod cogroups;
mod custom;
mod distinct_counts;
mod estimates;
mod exact_samples;
mod fallible;
mod folds;
mod for_each;
mod groups;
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
mod pairs;
mod persist;
mod pipe;
mod random_split;
mod ranking;
mod repartition;
mod sample;
mod sets;
mod sorts;
mod sources;
mod streamed_groups;
mod take;
mod trees;
mod union;
mod zip_partitions;
mod zips;

use std::ops::Range;
use std::sync::Arc;

use crate::graph::Node;
use crate::partitioner::Placement;
use crate::{AnyPartitioner, Error};
pub use barrier::RddBarrier;
pub use coalesce::{CoalesceInput, PartitionCoalescer};
pub use custom::RddImpl;
pub use local_iterator::LocalIterator;

/// The part of `0..length` that Spark gives to one of `slices` slices.
pub(crate) fn even_slice(length: u64, slices: usize, slice: usize) -> Range<u64> {
    let start = |slice: usize| (slice as u128 * u128::from(length) / slices as u128) as u64;
    start(slice)..start(slice + 1)
}

/// The partitioner of an operator that was given none.
fn default_partitioner<K>(parents: &[&Arc<Node>]) -> AnyPartitioner<K> {
    AnyPartitioner::new(Placement::default_for(parents))
}

/// For an operator that counts its input in one pass and reads it in another.
fn count_changed() -> Error {
    Error::other("the partition no longer has the records that were counted")
        .advice("make its input deterministic, or checkpoint it first")
}
