//! Sources, sinks, stores and checkpoints, through the public API.
#![cfg(feature = "storage-local")]

#[cfg(feature = "async")]
mod async_shuffle;
mod binary;
#[cfg(feature = "parquet")]
mod checkpoint;
mod choosing_files;
#[cfg(all(
    feature = "storage-azure",
    feature = "storage-gcs",
    feature = "storage-s3",
    feature = "cluster"
))]
mod clouds;
#[path = "../common/mod.rs"]
mod common;
mod csv_input;
mod csv_output;
#[cfg(feature = "parquet")]
mod divided;
#[cfg(feature = "parquet")]
mod embed_documents;
#[cfg(feature = "parquet")]
mod equal_or_refused;
mod files;
mod foreign_logs;
#[cfg(all(feature = "parquet", feature = "storage-s3"))]
mod interop;
mod json;
mod listing;
mod local_store;
mod manifests;
#[cfg(feature = "storage-s3")]
#[path = "../common/s3.rs"]
mod minio;
#[cfg(all(feature = "object-store", feature = "storage-s3"))]
mod object_stores;
mod own_store;
#[cfg(feature = "parquet")]
mod parquet;
mod postgres;
#[cfg(feature = "cluster")]
mod processes;
#[cfg(feature = "storage-s3")]
mod proxy;
#[cfg(feature = "storage-s3")]
mod s3;
#[cfg(feature = "storage-s3")]
mod s3_as_aws;
#[cfg(feature = "storage-s3")]
mod s3_commits;
#[cfg(all(feature = "storage-s3", feature = "cluster"))]
mod s3_credentials;
#[cfg(feature = "storage-s3")]
mod s3_slow_readers;
mod save_commits;
mod sinks;
mod sorting_files;
mod storage_shuffle;
mod stored_values;
mod table_commits;
mod table_fit;
mod tables;
mod text;
mod types;
