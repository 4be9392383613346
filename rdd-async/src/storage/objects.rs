//! Any store of the `object_store` crate.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::{join, try_join_all};
use object_store::multipart::MultipartStore;
use object_store::path::Path;
use object_store::{GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode};
use rdd_core::plumbing::not_conditional;
use rdd_core::storage::{Durability, Lender, Listing, ObjectInfo};
use rdd_core::{Error, Result};
use rdd_sync::Mutex;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::connect::{Connect, if_found};
use super::parts::{Explain, Ticket, Upload};
use super::{AsyncStorage, AsyncUpload, REQUESTS_AT_ONCE};

/// Serves `SCHEME://BUCKET/KEY` URLs with an [`ObjectStore`] for each bucket.
///
/// It is serialised as its [`Connect`], and connects on first use.
pub struct ObjectStorage<C: Connect> {
    settings: Arc<C>,
    clients: Mutex<HashMap<String, Arc<C::Store>>>,
    /// The buckets that have been seen to refuse a second creation.
    conditional: Mutex<HashSet<String>>,
}

impl<C: Connect> ObjectStorage<C> {
    /// A store with these settings.
    pub fn new(settings: C) -> Self {
        Self {
            settings: Arc::new(settings),
            clients: Mutex::default(),
            conditional: Mutex::default(),
        }
    }

    /// For the S3 store: the settings.
    #[doc(hidden)]
    pub fn settings(&self) -> &C {
        &self.settings
    }

    /// For the S3 store: the client and the key for a URL.
    #[doc(hidden)]
    pub fn locate(&self, url: &str) -> Result<(Arc<C::Store>, Path)> {
        let root = root_of(url)?;
        // `Path::from` would escape the name.
        let key = Path::parse(&url[root.len()..])
            .map_err(|error| Error::invalid_input(format!("{url} is no valid key: {error}")))?;
        let mut clients = self.clients.lock();
        if !clients.contains_key(root) {
            let client = self.settings.connect(root).map_err(self.failed("use", url))?;
            clients.insert(root.to_owned(), Arc::new(client));
        }
        Ok((clients[root].clone(), key))
    }

    async fn create(&self, url: &str, bytes: Bytes) -> Result<bool> {
        use object_store::Error::{AlreadyExists, NotImplemented, NotSupported};
        let (client, key) = self.locate(url)?;
        match client.put_opts(&key, bytes.into(), PutMode::Create.into()).await {
            Ok(_) => Ok(true),
            Err(AlreadyExists { .. }) => Ok(false),
            Err(NotImplemented { .. } | NotSupported { .. }) => Err(self.not_conditional(url)),
            Err(error) if error.to_string().contains("501 Not Implemented") => {
                Err(self.not_conditional(url))
            }
            Err(error) => Err(self.failed("write", url)(error)),
        }
    }

    /// Some servers accept the condition and ignore it. So each bucket is tried once, beside `url`.
    async fn check_conditions(&self, url: &str) -> Result<()> {
        let root = root_of(url)?;
        if self.conditional.lock().contains(root) {
            return Ok(());
        }
        let folder = url.rsplit_once('/').map_or(root, |(folder, _)| folder);
        let trial = format!("{folder}/.tmp{:016x}.tmp", RandomState::new().hash_one(url));
        self.create(&trial, Bytes::new()).await?;
        let replaced = self.create(&trial, Bytes::new()).await;
        // A user may be allowed to write but not to delete.
        let _ = self.delete(&trial).await;
        if replaced? {
            return Err(self.not_conditional(url));
        }
        self.conditional.lock().insert(root.to_owned());
        Ok(())
    }

    fn not_conditional(&self, url: &str) -> Error {
        not_conditional(url, self.settings.single_writer_setting())
    }

    fn uploads(&self, client: &Arc<C::Store>) -> Option<Arc<dyn MultipartStore>> {
        self.settings.abilities().uploads.map(|cast| cast(client.clone()))
    }

    fn held(&self, url: &str, ticket: &str) -> Result<(Arc<dyn MultipartStore>, Path, Ticket)> {
        let (client, key) = self.locate(url)?;
        let uploads = self.uploads(&client).ok_or_else(|| {
            Error::invalid_input(format!("this store cannot have held {url} back"))
        })?;
        Ok((uploads, key, Ticket::parse(ticket)))
    }

    /// Makes errors that read "cannot `action` `url`".
    fn failed(&self, action: &str, url: &str) -> Explain {
        let (settings, context) = (self.settings.clone(), format!("cannot {action} {url}"));
        Box::new(move |error| settings.explain(error).context(&context))
    }
}

#[async_trait]
impl<C: Connect> AsyncStorage for ObjectStorage<C> {
    async fn head(&self, url: &str) -> Result<Option<ObjectInfo>> {
        let (client, key) = self.locate(url)?;
        if key.as_ref().is_empty() {
            return Ok(None);
        }
        let meta = if_found(client.head(&key).await).map_err(self.failed("read", url))?;
        Ok(meta.map(|meta| describe(url.to_owned(), meta)))
    }

    async fn list_level(&self, folder: &str, prefix: &str) -> Result<Option<Listing>> {
        let (client, key) = self.locate(folder)?;
        let level = match self.settings.abilities().pages.filter(|_| !prefix.is_empty()) {
            Some(pages) => pages.list(&client, &format!("{key}/{prefix}")).await,
            None => client.list_with_delimiter(Some(&key)).await,
        };
        let level = level.map_err(self.failed("list", folder))?;
        let exists = key.as_ref().is_empty()
            || !level.objects.is_empty()
            || !level.common_prefixes.is_empty();
        // The folder's own marker is listed under the folder's key.
        let url = |path: &Path| {
            let name = path.filename().filter(|name| *path != key && name.starts_with(prefix))?;
            Some(format!("{folder}/{name}"))
        };
        let mut listing = Listing::default();
        listing.folders.extend(level.common_prefixes.iter().filter_map(url));
        let objects = level.objects.into_iter();
        listing
            .objects
            .extend(objects.filter_map(|meta| Some(describe(url(&meta.location)?, meta))));
        Ok(exists.then_some(listing))
    }

    async fn read(&self, object: &ObjectInfo, range: Range<u64>) -> Result<Bytes> {
        let (client, key) = self.locate(&object.url)?;
        let options = GetOptions::new().with_range(Some(range));
        let answer =
            match client.get_opts(&key, options.with_if_match(object.version.clone())).await {
                Err(object_store::Error::Precondition { .. }) => {
                    // Azure says the same of an object that is gone.
                    client.head(&key).await.map_err(self.failed("read", &object.url))?;
                    return Err(object.changed());
                }
                answer => answer.map_err(self.failed("read", &object.url))?,
            };
        // Listings may give finer times than reads do, so those count only where no version does.
        let now = describe(String::new(), answer.meta.clone());
        if now.size != object.size || (object.version.is_none() && now.modified != object.modified)
        {
            return Err(object.changed());
        }
        answer.bytes().await.map_err(self.failed("read", &object.url))
    }

    async fn put(&self, url: &str, bytes: Bytes, _: Durability) -> Result<()> {
        let (client, key) = self.locate(url)?;
        client.put(&key, bytes.into()).await.map(drop).map_err(self.failed("write", url))
    }

    async fn put_if_absent(&self, url: &str, bytes: Bytes) -> Result<bool> {
        self.check_conditions(url).await?;
        self.create(url, bytes).await
    }

    fn has_single_writer(&self) -> bool {
        self.settings.has_single_writer()
    }

    async fn start_upload(&self, url: &str) -> Result<Box<dyn AsyncUpload>> {
        let (client, key) = self.locate(url)?;
        let uploads = self.uploads(&client);
        Ok(Box::new(Upload::start(client, uploads, key, self.failed("write", url)).await?))
    }

    fn can_hold(&self) -> bool {
        self.settings.abilities().uploads.is_some()
    }

    async fn release(&self, url: &str, ticket: &str) -> Result<()> {
        let (uploads, key, ticket) = self.held(url, ticket)?;
        ticket.complete(&*uploads, &key).await.map_err(self.failed("write", url))
    }

    async fn discard(&self, url: &str, ticket: &str) -> Result<()> {
        let (uploads, key, ticket) = self.held(url, ticket)?;
        let aborted = if_found(uploads.abort_multipart(&key, &ticket.upload).await);
        aborted.map(drop).map_err(self.failed("discard", url))
    }

    fn borrow_credentials(&self, from: Lender) {
        self.settings.borrow_credentials(from);
    }

    async fn lend_credentials(&self) -> Result<Bytes> {
        self.settings.lend_credentials().await
    }

    fn max_parts(&self) -> usize {
        self.settings.max_parts()
    }

    async fn delete(&self, url: &str) -> Result<()> {
        let (client, key) = self.locate(url)?;
        if_found(client.delete(&key).await).map(drop).map_err(self.failed("delete", url))
    }

    async fn delete_empty_folder(&self, folder: &str) -> Result<()> {
        let (client, key) = self.locate(folder)?;
        // Joining nothing puts a slash at the end.
        let deleted = if_found(client.delete(&key.join("")).await);
        deleted.map(drop).map_err(self.failed("delete", folder))
    }

    async fn delete_folder(&self, folder: &str) -> Result<()> {
        let (client, key) = self.locate(folder)?;
        delete_tree(&*client, key).await.map_err(self.failed("delete", folder))
    }
}

/// Goes by levels, since only those tell a marker such as `a/` from an object `a`.
async fn delete_tree(client: &dyn ObjectStore, top: Path) -> object_store::Result<()> {
    let mut folders = vec![top.clone()];
    while let Some(folder) = folders.pop() {
        let is_marked =
            async { folder == top && client.head(&top).await.is_ok_and(|meta| meta.size == 0) };
        let (level, is_marked) = join(client.list_with_delimiter(Some(&folder)), is_marked).await;
        let level = level?;
        // Parsing drops the slash at the end of a marker, and joining nothing puts it back.
        let restore = |key: Path| if key == folder { key.join("") } else { key };
        let mut keys: Vec<_> =
            level.objects.into_iter().map(|meta| restore(meta.location)).collect();
        // A marker without the slash would show as a file once its folder is gone.
        if is_marked && !(keys.is_empty() && level.common_prefixes.is_empty()) {
            keys.insert(0, top.clone());
        }
        for keys in keys.chunks(REQUESTS_AT_ONCE) {
            try_join_all(keys.iter().map(|key| client.delete(key).map(if_found))).await?;
        }
        folders.extend(level.common_prefixes);
    }
    Ok(())
}

impl<C: Connect + Serialize> Serialize for ObjectStorage<C> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.settings.serialize(serializer)
    }
}

impl<'de, C: Connect + Deserialize<'de>> Deserialize<'de> for ObjectStorage<C> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        C::deserialize(deserializer).map(Self::new)
    }
}

/// The `SCHEME://BUCKET` at the start of a URL. Azure's buckets are `CONTAINER@HOST`.
fn root_of(url: &str) -> Result<&str> {
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    let name = rest.split('/').next().unwrap_or_default();
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-._@".contains(c)) {
        let error = Error::invalid_input(format!("{url} does not start with the name of a bucket"));
        return Err(error.advice(format_args!("write it as {scheme}://BUCKET/KEY")));
    }
    Ok(&url[..scheme.len() + "://".len() + name.len()])
}

fn describe(url: String, meta: ObjectMeta) -> ObjectInfo {
    ObjectInfo::new(url, meta.size, meta.last_modified.into()).with_version(meta.e_tag)
}
