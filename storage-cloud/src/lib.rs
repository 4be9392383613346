//! Google Cloud Storage and Azure Blob Storage as stores for the rdd engine.
//!
//! Each is a [`Connect`](rdd_async::storage::Connect) that is made of the cloud's usual variables.
//! Keys travel to the executors with it. Where the driver gets tokens, it lends them.

#![cfg(any(feature = "gcs", feature = "azure"))]

mod account;
#[cfg(feature = "azure")]
mod azure;
#[cfg(feature = "gcs")]
mod google;
mod tokens;

pub use account::Account;
#[cfg(feature = "azure")]
pub use azure::Azure;
#[cfg(feature = "gcs")]
pub use google::Google;
