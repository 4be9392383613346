//! Chooses the store for a URL.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::CheckpointStorage;
use crate::backend::{PackedBackend, Portable};
use crate::{Error, Result};

/// The stores of a context, each under the prefix of the URLs that it serves.
#[derive(Clone, Default)]
pub struct Stores(BTreeMap<String, Result<Arc<Portable<dyn CheckpointStorage>>>>);

type PackedStores = Vec<(String, Result<PackedBackend>)>;

impl Stores {
    /// Has `store` serve the URLs that start with `prefix`. The prefix of all local paths is
    /// the empty one, or `file://`.
    pub fn add(
        &mut self,
        prefix: &str,
        store: impl CheckpointStorage + Serialize + DeserializeOwned,
    ) {
        let store = Portable::new(store, |store| Arc::new(store) as Arc<dyn CheckpointStorage>)
            .map_err(|error| error.context(format!("encoding the store for `{prefix}`")));
        // A `file://` URL reaches the stores as a plain path.
        let prefix = prefix.strip_prefix("file://").unwrap_or(prefix);
        self.0.insert(prefix.to_owned(), store.map(Arc::new));
    }

    /// Answers the URLs that start with `prefix` with an error.
    pub fn refuse(&mut self, prefix: &str, message: impl std::fmt::Display) {
        self.0.insert(prefix.to_owned(), Err(Error::invalid_input(message)));
    }

    /// Adds the stores of `other`, in place of any with the same prefix.
    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// The store with the longest prefix of `url`.
    pub fn get(&self, url: &str) -> Result<Arc<dyn CheckpointStorage>> {
        let is_local = std::path::Path::new(url).is_absolute() || !url.contains("://");
        // A folder's URL has no slash at its end, but a prefix may.
        let with_slash = format!("{url}/");
        let serves =
            |prefix: &str| with_slash.starts_with(prefix) && (is_local || !prefix.is_empty());
        // Of two prefixes of one URL, the longer sorts later.
        match self.0.iter().rev().find(|(prefix, _)| serves(prefix)) {
            Some((_, Ok(store))) => Ok(store.backend.clone()),
            Some((_, Err(error))) => Err(error.clone().context(url)),
            None => Err(Error::invalid_input(format!("no store serves {url}"))
                .advice("add one with `Context::builder().storage(prefix, store)`")),
        }
    }

    /// Lets each store borrow credentials through `ask`, which is told the store's prefix.
    pub(crate) fn borrow_credentials(
        &self,
        ask: impl Fn(String) -> Result<Bytes> + Clone + Send + Sync + 'static,
    ) {
        for (prefix, store) in &self.0 {
            let (prefix, ask) = (prefix.clone(), ask.clone());
            if let Ok(store) = store {
                store.backend.borrow_credentials(Arc::new(move || ask(prefix.clone())));
            }
        }
    }

    pub(crate) fn lend_credentials(&self, prefix: &str) -> Result<Bytes> {
        let store = self.0.get(prefix).ok_or_else(|| Error::other("there is no such store"))?;
        store.clone()?.backend.lend_credentials()
    }

    pub(crate) fn pack(&self) -> Result<PackedStores> {
        let pack = |(prefix, store): (&String, &Result<Arc<Portable<_>>>)| match store {
            Ok(store) => Ok((prefix.clone(), Ok(store.pack()?))),
            Err(refusal) => Ok((prefix.clone(), Err(refusal.clone()))),
        };
        self.0.iter().map(pack).collect()
    }

    /// # Safety
    ///
    /// `packed` must come from [`pack`](Self::pack) in this same executable.
    #[allow(unsafe_code)]
    pub(crate) unsafe fn unpack(packed: PackedStores) -> Result<Self> {
        // SAFETY: the caller's promise is passed on.
        let unpack = |store| unsafe { Portable::unpack(store) }.map(Arc::new);
        Ok(Self(
            packed.into_iter().map(|(prefix, store)| (prefix, store.and_then(unpack))).collect(),
        ))
    }
}
