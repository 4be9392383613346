//! Checkpoints: Parquet files with checksums, and a manifest that makes them count.
//!
//! Each write fills a folder of its own, a *generation* (`generation`, `data_file`). Replacing the
//! `manifest` is the commit. Whoever writes or reads a generation holds a `lease` on it, and a
//! generation that has neither a lease nor a manifest is deleted (`home`), unless a `plan` says
//! that a later run is to `resume` it. `docs/formats.md` describes the format.

mod catalog;
mod checksum;
mod data_file;
mod document;
mod generation;
mod home;
mod lease;
mod manifest;
mod operators;
mod plan;
mod resume;

pub use catalog::{CheckpointCatalog, CheckpointInfo};
pub use operators::Checkpointing;
pub use resume::ResumeOptions;
