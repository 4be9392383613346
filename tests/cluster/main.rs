//! Executors as real processes: what travels to them, and what happens when they or their driver
//! are killed, frozen or cut off.

#![cfg(feature = "cluster")]

mod chaos;
#[path = "../common/mod.rs"]
mod common;
mod divided;
mod draining;
#[cfg(any(feature = "ray", feature = "slurm"))]
mod engine_driver;
mod growth;
mod harness;
mod joining;
mod lifetime;
#[cfg(feature = "storage-s3")]
#[path = "../common/s3.rs"]
#[allow(dead_code, reason = "the storage tests use the rest")]
mod minio;
mod own_launcher;
mod own_shuffle;
mod placement;
#[cfg(feature = "ray")]
mod ray;
mod recomputation;
mod recovery;
#[cfg(feature = "storage-local")]
mod shared_shuffle;
mod shipping;
#[cfg(feature = "slurm")]
mod slurm;
mod support;
