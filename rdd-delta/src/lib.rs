//! Delta Lake tables for the rdd engine.
//!
//! [`DeltaSources`] and [`DeltaSinks`] are the way in. The protocol is left to `delta_kernel`, which
//! reaches our stores through `engine`. The driver replays the `log`, and tasks `read` and `write`
//! the data files with the Parquet code of `rdd-io`. Each `change` finds the rows that it concerns,
//! and rewrites their files.
//!
//! The folders are layers: each uses only those that are listed before it here.

mod base;

mod engine;

mod log;

mod read;

mod write;

mod change;

mod table;

pub use table::{DeltaSinks, DeltaSources, DeltaTable};
