//! What it takes to serve URLs with a client of the `object_store` crate.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::future::try_join;
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::multipart::MultipartStore;
use object_store::path::Path;
use object_store::{ListResult, ObjectStore, ObjectStoreExt};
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
}

/// The further traits of a client. By default it has none.
pub struct Abilities<S> {
    pub(super) uploads: Option<AsUploads<S>>,
    pub(super) pages: Option<Pages<S>>,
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
        let pages = Pages { of: |client: &S| client, omit_exact_name: false };
        Self { uploads: Some(|client| client), pages: Some(pages) }
    }

    /// For a client whose listing by prefix leaves out the object of just that name, as Azure's
    /// does. That object is then asked for beside the listing.
    #[must_use]
    pub fn omitting_exact_names(self) -> Self {
        Self { pages: self.pages.map(|pages| Pages { omit_exact_name: true, ..pages }), ..self }
    }
}

/// Listings by any prefix.
pub(super) struct Pages<S> {
    of: fn(&S) -> &dyn PaginatedListStore,
    omit_exact_name: bool,
}

impl<S: ObjectStore> Pages<S> {
    /// The objects and the folders of one level whose keys begin with `start`.
    pub(super) async fn list(&self, client: &S, start: &str) -> object_store::Result<ListResult> {
        let start = start.trim_start_matches('/');
        let is_omitted = async {
            match Path::parse(start) {
                Ok(key) if self.omit_exact_name => Ok(if_found(client.head(&key).await)?.is_some()),
                _ => Ok(false),
            }
        };
        let pages = (self.of)(client);
        let (mut level, is_omitted) = try_join(all_pages(pages, start), is_omitted).await?;
        if is_omitted {
            // Only a listing spells its version as other listings do.
            let shorter = &start[..start.floor_char_boundary(start.len().saturating_sub(1))];
            let wider = all_pages(pages, shorter).await?.objects;
            level.objects.extend(wider.into_iter().find(|meta| meta.location.as_ref() == start));
        }
        Ok(level)
    }
}

async fn all_pages(
    client: &dyn PaginatedListStore,
    start: &str,
) -> object_store::Result<ListResult> {
    let page = |page_token| {
        let options =
            PaginatedListOptions { page_token, delimiter: Some("/".into()), ..Default::default() };
        client.list_paginated(Some(start), options)
    };
    let mut all = page(None).await?;
    while let Some(token) = all.page_token.take().filter(|token| !token.is_empty()) {
        let next = page(Some(token)).await?;
        all.result.objects.extend(next.result.objects);
        all.result.common_prefixes.extend(next.result.common_prefixes);
        all.page_token = next.page_token;
    }
    Ok(all.result)
}

type AsUploads<S> = fn(Arc<S>) -> Arc<dyn MultipartStore>;

pub(super) fn if_found<T>(result: object_store::Result<T>) -> object_store::Result<Option<T>> {
    match result {
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        result => result.map(Some),
    }
}
