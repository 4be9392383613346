//! Where S3 needs more than any object store gets: listings, and policies for a prefix.

use std::ops::Range;

use bytes::Bytes;
use chrono::{DateTime, Utc};
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::path::Path;
use rdd_async::async_trait;
use rdd_async::storage::{AsyncStorage, AsyncUpload, Connect, ObjectStorage};
use rdd_core::storage::{Durability, Lender, Listing, ObjectInfo};
use rdd_core::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};

use crate::config::is_directory_bucket;
use crate::connector::Connector;
use crate::transport::RawListing;

#[derive(Serialize, Deserialize)]
pub(crate) struct Buckets(pub ObjectStorage<Connector>);

/// One answer to a listing. The client's own form of it drops the slash that tells a folder's
/// marker, and fails as a whole on one odd key.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Page {
    #[serde(default)]
    contents: Vec<Object>,
    #[serde(default)]
    common_prefixes: Vec<Folder>,
    next_continuation_token: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Object {
    key: String,
    size: u64,
    last_modified: DateTime<Utc>,
    e_tag: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Folder {
    prefix: String,
}

impl Buckets {
    /// The keys that start with that of `url` and then `suffix`.
    async fn page(
        &self,
        url: &str,
        suffix: &str,
        mut options: PaginatedListOptions,
    ) -> Result<Page> {
        let (client, key) = self.0.locate(url)?;
        options.extensions.insert(RawListing::default());
        let prefix = format!("{key}{suffix}");
        let answer = client.list_paginated(Some(prefix.trim_start_matches('/')), options).await;
        let page =
            answer.map_err(|error| self.0.settings().explain(error)).and_then(|mut answer| {
                let RawListing(xml) = answer.result.extensions.remove().unwrap_or_default();
                quick_xml::de::from_reader(&xml[..]).map_err(Error::other)
            });
        page.map_err(|error| error.context(format_args!("cannot list {url}")))
    }

    /// One level of a folder if there is a prefix for the names, and else all below it.
    async fn entries(&self, folder: &str, names: Option<&str>) -> Result<Option<Listing>> {
        let key = self.0.locate(folder)?.1;
        let root = folder.strip_suffix(key.as_ref()).unwrap_or(folder).trim_end_matches('/');
        // A directory bucket takes only a prefix that ends in a slash.
        let suffix = format!("/{}", names.filter(|_| !is_directory_bucket(root)).unwrap_or(""));
        let (mut found, mut page_token) = (Listing::default(), None);
        let mut exists = key.as_ref().is_empty();
        loop {
            let delimiter = names.map(|_| "/".into());
            let options = PaginatedListOptions { page_token, delimiter, ..Default::default() };
            let page = self.page(folder, &suffix, options).await?;
            exists |= !page.contents.is_empty() || !page.common_prefixes.is_empty();
            for Folder { prefix } in &page.common_prefixes {
                add_entry(&mut found, root, prefix, None);
            }
            for object in &page.contents {
                add_entry(&mut found, root, &object.key, Some(object));
            }
            page_token = page.next_continuation_token.filter(|token| !token.is_empty());
            if page_token.is_none() {
                // The folder's own marker.
                let start = format!("{folder}/{}", names.unwrap_or(""));
                found.folders.retain(|url| url != folder && url.starts_with(&start));
                found.objects.retain(|object| object.url.starts_with(&start));
                found.unreadable.retain(|(url, _)| url.starts_with(&start));
                return Ok(exists.then_some(found));
            }
        }
    }

    /// Under a policy for `data/*`, S3 answers 403 for `data` itself, and for missing keys below
    /// it. A listing that the policy allows tells those from an object that may not be read.
    async fn is_no_object(&self, url: &str) -> Result<bool> {
        let first = || PaginatedListOptions { max_keys: Some(1), ..Default::default() };
        let key = self.0.locate(url)?.1;
        match self.page(url, "", first()).await {
            Ok(page) => Ok(page.contents.iter().all(|object| object.key != key.as_ref())),
            Err(error) if error.is_access_denied() => {
                self.page(url, "/", first()).await.map(|_| true)
            }
            Err(error) => Err(error),
        }
    }
}

/// A key that ends in a slash is a folder, even if an object has it.
fn add_entry(found: &mut Listing, root: &str, key: &str, object: Option<&Object>) {
    let name = key.strip_suffix('/').unwrap_or(key);
    let url = format!("{root}/{name}");
    if name.is_empty() || !Path::parse(name).is_ok_and(|path| path.as_ref() == name) {
        let error = Error::invalid_input(format!("cannot use the key {key:?} of {root}"));
        let advice = "rename it to have no control character, and no empty, `.` or `..` part";
        found.unreadable.push((url, error.advice(advice)));
    } else if let Some(Object { size, last_modified, e_tag, .. }) = object.filter(|_| name == key) {
        let object = ObjectInfo::new(url, *size, (*last_modified).into());
        found.objects.push(object.with_version(e_tag.clone()));
    } else {
        found.folders.push(url);
    }
}

#[async_trait]
impl AsyncStorage for Buckets {
    async fn head(&self, url: &str) -> Result<Option<ObjectInfo>> {
        match self.0.head(url).await {
            // If the listing fails too, its error has the server's words, which a HEAD's lacks.
            Err(error) if error.is_access_denied() && self.is_no_object(url).await? => Ok(None),
            found => found,
        }
    }

    async fn list_level(&self, folder: &str, prefix: &str) -> Result<Option<Listing>> {
        self.entries(folder, Some(prefix)).await
    }

    async fn list(&self, folder: &str) -> Result<Option<Listing>> {
        self.entries(folder, None).await
    }

    async fn read(&self, object: &ObjectInfo, range: Range<u64>) -> Result<Bytes> {
        match self.0.read(object, range).await {
            Err(error) if error.is_access_denied() && self.is_no_object(&object.url).await? => {
                Err(Error::new(ErrorKind::NotFound, format!("{} is gone", object.url)))
            }
            read => read,
        }
    }

    async fn put(&self, url: &str, bytes: Bytes, durability: Durability) -> Result<()> {
        self.0.put(url, bytes, durability).await
    }

    async fn start_upload(&self, url: &str) -> Result<Box<dyn AsyncUpload>> {
        self.0.start_upload(url).await
    }

    async fn put_if_absent(&self, url: &str, bytes: Bytes) -> Result<bool> {
        self.0.put_if_absent(url, bytes).await
    }

    fn has_single_writer(&self) -> bool {
        self.0.has_single_writer()
    }

    fn can_hold(&self) -> bool {
        self.0.can_hold()
    }

    async fn release(&self, url: &str, ticket: &str) -> Result<()> {
        self.0.release(url, ticket).await
    }

    async fn discard(&self, url: &str, ticket: &str) -> Result<()> {
        self.0.discard(url, ticket).await
    }

    fn borrow_credentials(&self, from: Lender) {
        self.0.settings().keyring.driver.get_or_init(|| from);
    }

    async fn lend_credentials(&self) -> Result<Bytes> {
        let Connector { config, keyring } = self.0.settings();
        Ok(rdd_codec::to_vec(&keyring.keys(config).await?)?.into())
    }

    async fn delete_empty_folder(&self, folder: &str) -> Result<()> {
        self.0.delete_empty_folder(folder).await
    }

    async fn delete(&self, url: &str) -> Result<()> {
        self.0.delete(url).await
    }

    async fn delete_folder(&self, folder: &str) -> Result<()> {
        self.0.delete_folder(folder).await
    }
}
