//! The operators: one file for each family, all as methods of [`Rdd`](crate::Rdd) and
//! [`Driver`](crate::Driver).
//!
//! An operator's code runs in tasks, maybe in another process, so it may capture only the user's
//! closures and handles. It passes them as the `state` of a [`routine`](crate::task::routine), and
//! wraps any constant in a [`Shared`](crate::engine::Shared).

mod actions;
mod approximate;
mod background;
mod barrier;
mod broadcast_join;
mod by_key;
mod coalesce;
mod cogroups;
mod custom;
mod exact_samples;
mod groups;
mod jobs;
mod joins;
mod key_ranges;
mod keyed;
mod local_checkpoint;
mod local_iterator;
mod maps;
mod numbers;
mod pairs;
mod persist;
mod pipe;
mod ranking;
mod sample;
mod sets;
mod sorts;
mod sources;
mod strata;
mod streamed_groups;
mod trees;
mod union;
mod zip_partitions;
mod zips;

use std::ops::Range;

pub use barrier::RddBarrier;
pub use coalesce::{CoalesceInput, PartitionCoalescer};
pub use custom::RddImpl;
pub use local_iterator::LocalIterator;

/// The part of `0..length` that Spark gives to one of `slices` slices.
pub(crate) fn even_slice(length: u64, slices: usize, slice: usize) -> Range<u64> {
    let start = |slice: usize| (slice as u128 * u128::from(length) / slices as u128) as u64;
    start(slice)..start(slice + 1)
}
