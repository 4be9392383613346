//! The file formats, which only encode and decode, and the methods that read and write them.

mod binary;
mod csv;
mod json;
mod object;
#[cfg(feature = "parquet")]
pub(crate) mod parquet;
pub(crate) mod sinks;
pub(crate) mod sources;
mod text;
