//! The operators, the scheduler and memory, through the public API.

#[path = "../common/mod.rs"]
mod common;
mod scheduling;
