//! Delta Lake tables, through the public API.
#![cfg(all(feature = "delta", feature = "storage-local"))]

mod changing;
#[path = "../common/mod.rs"]
mod common;
mod daily_etl;
mod foreign;
#[cfg(feature = "storage-s3")]
mod interop;
#[cfg(feature = "storage-s3")]
#[path = "../common/s3.rs"]
#[allow(dead_code, reason = "other test binaries use the rest")]
mod minio;
mod races;
mod reading;
mod simulation;
#[path = "../saves/store.rs"]
#[allow(dead_code, reason = "the simulation of saves uses the rest")]
mod store;
mod tables;
mod writing;
