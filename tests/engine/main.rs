//! The operators, the scheduler and memory, through the public API.

mod bounded;
mod captures;
#[path = "../common/mod.rs"]
mod common;
mod edges;
#[cfg(feature = "storage-local")]
mod examples;
mod extremes;
mod faults;
#[cfg(feature = "storage-local")]
mod first_examples;
mod from_spark;
mod growth;
mod keys;
mod layers;
mod lineage;
mod memory;
mod misuse;
mod operators;
mod pipelines;
mod programs;
mod recomputation;
mod recordings;
mod records;
mod scheduling;
mod shuffles;
mod textbook;
mod trace;
mod waiting;
