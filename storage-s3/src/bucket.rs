//! The requests to one bucket.

use std::collections::HashSet;
use std::iter;
use std::sync::Arc;

use object_store::aws::AmazonS3;
use object_store::client::{HttpError, HttpErrorKind};
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStoreExt};
use rdd_core::storage::{Listing, ObjectInfo};
use rdd_core::{Error, Result};

use crate::config::Config;
use crate::runtime::{Background, Pending};

/// The client retries what fails before the answer, but not an answer that breaks off.
const TRIES_FOR_CUT_ANSWERS: usize = 6;

pub(crate) struct Bucket {
    /// Such as `s3://name`.
    root: String,
    pub client: AmazonS3,
    pub upload_client: AmazonS3,
    config: Arc<Config>,
    background: Background,
}

/// The `s3://name` at the start of a URL.
pub(crate) fn root_of(url: &str) -> Result<&str> {
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    let name = rest.split('/').next().unwrap_or_default();
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c)) {
        let error = Error::invalid_input(format!("{url} does not start with the name of a bucket"));
        return Err(error.advice("write it as s3://BUCKET/KEY"));
    }
    Ok(&url[..scheme.len() + "://".len() + name.len()])
}

impl Bucket {
    pub(crate) fn connect(root: &str, config: &Config) -> Result<Self> {
        let (client, upload_client) = config.clients(root.rsplit('/').next().unwrap_or(root))?;
        let (config, background) = (Arc::new(config.clone()), Background::new()?);
        Ok(Self { root: root.to_owned(), client, upload_client, config, background })
    }

    pub(crate) fn key(&self, url: &str) -> Result<Path> {
        // `Path::from` would escape the name.
        Path::parse(&url[self.root.len()..])
            .map_err(|error| Error::invalid_input(format!("{url} is no valid key: {error}")))
    }

    /// Starts a request that is safe to repeat. A failure reads "cannot `action` `url`".
    pub(crate) fn start<T, F>(
        &self,
        action: &str,
        url: &str,
        request: impl Fn() -> F + Send + 'static,
    ) -> Pending<T>
    where
        T: Send + 'static,
        F: Future<Output = object_store::Result<T>> + Send,
    {
        let (config, context) = (self.config.clone(), format!("cannot {action} {url}"));
        self.background.start(async move {
            let mut tries = 1;
            loop {
                match request().await {
                    Err(error) if tries < TRIES_FOR_CUT_ANSWERS && was_cut(&error) => tries += 1,
                    result => {
                        return result.map_err(|error| config.explain(error).context(context));
                    }
                }
            }
        })
    }

    pub(crate) fn head(&self, url: &str) -> Result<Option<ObjectInfo>> {
        let (client, key) = (self.client.clone(), self.key(url)?);
        if key.as_ref().is_empty() {
            return Ok(None);
        }
        let request = self.start("read", url, move || {
            let (client, key) = (client.clone(), key.clone());
            async move { if_found(client.head(&key).await) }
        });
        Ok(request.wait()?.map(|meta| self.describe(meta)))
    }

    /// One level of a folder if there is a prefix for the names, and else all below it.
    pub(crate) fn list(&self, folder: &str, names: Option<&str>) -> Result<Option<Listing>> {
        let key = self.key(folder)?;
        let is_root = key.as_ref().is_empty();
        let prefix = format!("{key}{}{}", if is_root { "" } else { "/" }, names.unwrap_or(""));
        let (mut found, mut page_token) = (Listing::default(), None);
        loop {
            let (client, prefix) = (self.client.clone(), prefix.clone());
            let delimiter = names.map(|_| "/".into());
            let options = PaginatedListOptions { page_token, delimiter, ..Default::default() };
            let request = self.start("list", folder, move || {
                let (client, prefix, options) = (client.clone(), prefix.clone(), options.clone());
                async move { client.list_paginated(Some(&prefix), options).await }
            });
            let page = request.wait()?;
            found.objects.extend(page.result.objects.into_iter().map(|meta| self.describe(meta)));
            let folders = page.result.common_prefixes.iter();
            found.folders.extend(folders.map(|key| format!("{}/{key}", self.root)));
            page_token = page.page_token;
            if page_token.is_none() {
                let exists = is_root || !found.objects.is_empty() || !found.folders.is_empty();
                found.objects = without_folder_markers(folder, found.objects);
                return Ok(exists.then_some(found));
            }
        }
    }

    pub(crate) fn start_delete(&self, url: &str) -> Result<Pending<()>> {
        let (client, key) = (self.client.clone(), self.key(url)?);
        Ok(self.start("delete", url, move || {
            let (client, key) = (client.clone(), key.clone());
            async move { if_found(client.delete(&key).await).map(drop) }
        }))
    }

    fn describe(&self, meta: ObjectMeta) -> ObjectInfo {
        let url = format!("{}/{}", self.root, meta.location);
        ObjectInfo::new(url, meta.size, meta.last_modified.into()).with_version(meta.e_tag)
    }
}

/// Consoles and Hadoop stand for a folder with an empty object of its name.
fn without_folder_markers(folder: &str, mut objects: Vec<ObjectInfo>) -> Vec<ObjectInfo> {
    let ancestors = (objects.iter())
        .flat_map(|object| object.url.match_indices('/').map(|(end, _)| &object.url[..end]));
    let folders: HashSet<&str> = ancestors.chain([folder]).collect();
    let folders: HashSet<String> = folders.into_iter().map(str::to_owned).collect();
    objects.retain(|object| object.size > 0 || !folders.contains(&object.url));
    objects
}

fn if_found<T>(result: object_store::Result<T>) -> object_store::Result<Option<T>> {
    match result {
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        result => result.map(Some),
    }
}

fn was_cut(error: &object_store::Error) -> bool {
    iter::successors(Some(error as &dyn std::error::Error), |error| error.source())
        .filter_map(|cause| cause.downcast_ref::<HttpError>())
        .any(|cause| !matches!(cause.kind(), HttpErrorKind::Connect | HttpErrorKind::Timeout))
}
