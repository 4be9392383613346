//! The stores, and the traits for writing another.

#[cfg(feature = "object-store")]
pub use rdd_async::storage::{Abilities, Connect, ObjectStorage, object_store};
#[cfg(feature = "async")]
pub use rdd_async::storage::{AsyncStorage, AsyncUpload};
use rdd_core::Result;
pub use rdd_core::storage::{
    CheckpointStorage, Durability, Lender, Listing, ObjectInfo, ObjectWriter, Stores, close_file,
    conformance,
};
#[cfg(feature = "storage-azure")]
pub use rdd_storage_cloud::Azure;
#[cfg(feature = "storage-gcs")]
pub use rdd_storage_cloud::Google;
#[cfg(feature = "storage-local")]
pub use rdd_storage_local::LocalStorage;
#[cfg(feature = "storage-s3")]
pub use rdd_storage_s3::S3Storage;

/// The stores that a context has unless it is given others.
pub(crate) fn default_stores() -> Result<Stores> {
    let mut stores = Stores::default();
    #[cfg(feature = "storage-local")]
    stores.add("", LocalStorage::new());
    #[cfg(not(feature = "storage-local"))]
    stores.refuse("", "local files need the `storage-local` feature of `rdd-rs`");

    // Spark programs spell it `s3a`.
    for scheme in ["s3://", "s3a://"] {
        #[cfg(feature = "storage-s3")]
        stores.add(scheme, S3Storage::from_env()?);
        #[cfg(not(feature = "storage-s3"))]
        stores.refuse(scheme, "S3 needs the `storage-s3` feature of `rdd-rs`");
    }
    #[cfg(feature = "storage-gcs")]
    stores.add("gs://", Google::from_env()?);
    #[cfg(not(feature = "storage-gcs"))]
    stores.refuse("gs://", "Google Cloud Storage needs the `storage-gcs` feature of `rdd-rs`");
    for scheme in ["az://", "abfs://", "abfss://"] {
        #[cfg(feature = "storage-azure")]
        stores.add(scheme, Azure::from_env()?);
        #[cfg(not(feature = "storage-azure"))]
        stores.refuse(scheme, "Azure needs the `storage-azure` feature of `rdd-rs`");
    }
    Ok(stores)
}
