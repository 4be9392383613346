//! The operators, the scheduler and memory, through the public API.

mod bounded;
#[path = "../common/mod.rs"]
mod common;
mod faults;
#[cfg(feature = "storage-local")]
mod first_examples;
mod lineage;
mod memory;
mod misuse;
mod programs;
mod recordings;
mod records;
mod scheduling;
mod scheduling;
mod shuffles;
mod textbook;
