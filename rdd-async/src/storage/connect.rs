//! What it takes to serve URLs with a client of the `object_store` crate.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use object_store::ObjectStore;
use object_store::list::PaginatedListStore;
use object_store::multipart::MultipartStore;
use rdd_core::storage::Lender;
use rdd_core::{Error, ErrorKind, Result};

use super::S3_MAX_PARTS;

/// The settings from which each process makes its own clients for an [`ObjectStorage`](super::ObjectStorage).
#[async_trait]
pub trait Connect: Send + Sync + 'static {
    /// The client of one bucket.
    type Store: ObjectStore;

    /// Makes the client for the URLs that start with `root`, such as `gs://bucket`.
    fn connect(&self, root: &str) -> object_store::Result<Self::Store>;

    /// Words a client's error for the user. A missing object must be [`ErrorKind::NotFound`].
    fn explain(&self, error: object_store::Error) -> Error {
        let is_missing = matches!(error, object_store::Error::NotFound { .. });
        let is_denied = matches!(error, object_store::Error::PermissionDenied { .. });
        let kind = if is_missing { ErrorKind::NotFound } else { ErrorKind::Io };
        Error::new(kind, Error::other(error)).with_access_denied(is_denied)
    }

    /// Whether the user promises that no two jobs save to one folder at once. Saving needs that
    /// if the server lacks or ignores [`PutMode::Create`](object_store::PutMode::Create).
    fn has_single_writer(&self) -> bool {
        false
    }

    /// How a user says so, for the message that asks for it.
    fn single_writer_setting(&self) -> &str {
        "have its `has_single_writer` return `true`"
    }

    /// What the client can do beyond [`ObjectStore`].
    fn abilities(&self) -> Abilities<Self::Store> {
        Abilities::default()
    }

    /// Gives an executor's copy a way to call [`lend_credentials`](Self::lend_credentials) on the
    /// driver's, before its first [`connect`](Self::connect).
    fn borrow_credentials(&self, _from: Lender) {}

    /// On the driver: fresh credentials for an executor, in a form of the store's own.
    async fn lend_credentials(&self) -> Result<Bytes> {
        Err(Error::invalid_input("this store has no credentials to lend"))
    }

    /// How many parts an upload may have.
    fn max_parts(&self) -> usize {
        S3_MAX_PARTS
    }

    /// Whether a listing by prefix leaves out the object whose key is just that prefix.
    fn omits_exact_name(&self) -> bool {
        false
    }
}

/// The further traits of a client. By default it has none.
pub struct Abilities<S> {
    pub(super) uploads: Option<AsUploads<S>>,
    pub(super) pages: Option<fn(&S) -> &dyn PaginatedListStore>,
}

impl<S> Default for Abilities<S> {
    fn default() -> Self {
        Self { uploads: None, pages: None }
    }
}

impl<S: MultipartStore + PaginatedListStore> Abilities<S> {
    /// Those of the clients for Amazon, Google and Azure. A save then shows other tools nothing
    /// before its commit, and finds its markers without listing a whole folder.
    pub fn all() -> Self {
        Self { uploads: Some(|client| client), pages: Some(|client| client) }
    }
}

type AsUploads<S> = fn(Arc<S>) -> Arc<dyn MultipartStore>;
