//! The operators, the scheduler and memory, through the public API.

mod captures;
#[path = "../common/mod.rs"]
mod common;
mod compiler_errors;
#[cfg(feature = "storage-local")]
mod computed_once;
mod divided;
mod exact_records;
mod examples;
mod extreme_sizes;
mod faults;
#[cfg(feature = "storage-local")]
mod first_examples;
mod from_spark;
mod layers;
mod like_spark;
mod lineage;
mod linear_growth;
mod memory;
mod misuse;
mod operators;
mod random_pipelines;
mod recomputation;
mod scheduling;
mod shuffle_managers;
mod shuffled_records;
mod support;
