//! The operators, the scheduler and memory, through the public API.

mod bounded;
#[path = "../common/mod.rs"]
mod common;
mod faults;
mod memory;
mod records;
mod scheduling;
mod shuffles;
mod lineage;
mod misuse;
mod programs;
mod recordings;
mod scheduling;
mod textbook;
