//! S3-compatible object stores as a store for the rdd engine.
//!
//! The engine's threads never do network I/O themselves: they wait for requests that run on a
//! small runtime of the store's own, so they may be inside another runtime.

mod bucket;
mod config;
mod download;
mod runtime;
mod upload;

use std::collections::HashMap;
use std::fmt;
use std::io::Read;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use rdd_core::Result;
use rdd_core::storage::{CheckpointStorage, Listing, ObjectInfo, ObjectWriter};
use rdd_sync::Mutex;
use serde::{Deserialize, Serialize};

use bucket::Bucket;
use config::Config;

/// The store behind `s3://BUCKET/KEY` URLs.
///
/// A context has one that is made by [`from_env`](Self::from_env). To use another:
///
/// ```
/// use rdd::storage::S3Storage;
///
/// let minio = S3Storage::new().endpoint("http://127.0.0.1:9000").credentials("ada", "hunter22");
/// assert!(!format!("{minio:?}").contains("hunter22"));
/// let ctx = rdd::Context::builder().master("local[1]").storage("s3://lab/", minio).build()?;
/// # Ok::<(), rdd::Error>(())
/// ```
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct S3Storage {
    config: Config,
    /// Clients by bucket name, made on first use.
    #[serde(skip)]
    buckets: Arc<Mutex<HashMap<String, Arc<Bucket>>>>,
}

impl S3Storage {
    /// AWS's own S3 in `us-east-1`, with no credentials yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// The store that the `AWS_*` and `RDD_S3_*` variables describe. It connects on first use.
    pub fn from_env() -> Result<Self> {
        Ok(Self { config: Config::from_env()?, buckets: Arc::default() })
    }

    /// The URL of the server, as `AWS_ENDPOINT_URL`. It may start with `http://`.
    #[must_use]
    pub fn endpoint(self, url: &str) -> Self {
        self.configure(|config| config.set(config::S3_ENDPOINT, url))
    }

    /// The region of the buckets, as `AWS_REGION`.
    #[must_use]
    pub fn region(self, region: &str) -> Self {
        self.configure(|config| config.set(config::REGION, region))
    }

    /// The keys, as `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`.
    ///
    /// This drops the session token of any earlier keys, so set a new one afterwards.
    #[must_use]
    pub fn credentials(self, key_id: &str, secret_key: &str) -> Self {
        self.configure(|config| {
            config.set(config::KEY_ID, key_id);
            config.set(config::SECRET_KEY, secret_key);
            config.set(config::SESSION_TOKEN, "");
        })
    }

    /// The token that goes with temporary keys, as `AWS_SESSION_TOKEN`.
    #[must_use]
    pub fn session_token(self, token: &str) -> Self {
        self.configure(|config| config.set(config::SESSION_TOKEN, token))
    }

    /// Whether, without keys, to ask the machine's or the container's metadata service for some,
    /// as `RDD_S3_INSTANCE_ROLE`.
    #[must_use]
    pub fn instance_role(self, allowed: bool) -> Self {
        self.configure(|config| config.instance_role = allowed)
    }

    /// How long the server may stay silent, and about how long a request is retried, as
    /// `RDD_S3_TIMEOUT`.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        self.configure(|config| config.timeout = timeout)
    }

    fn configure(mut self, change: impl FnOnce(&mut Config)) -> Self {
        change(&mut self.config);
        Self { config: self.config, buckets: Arc::default() }
    }

    fn bucket(&self, url: &str) -> Result<Arc<Bucket>> {
        let root = bucket::root_of(url)?;
        let mut buckets = self.buckets.lock();
        if let Some(bucket) = buckets.get(root) {
            return Ok(bucket.clone());
        }
        let bucket = Bucket::connect(root, &self.config)
            .map_err(|error| error.context(format_args!("cannot use {url}")))?;
        Ok(buckets.entry(root.to_owned()).or_insert(Arc::new(bucket)).clone())
    }
}

impl CheckpointStorage for S3Storage {
    fn head(&self, url: &str) -> Result<Option<ObjectInfo>> {
        self.bucket(url)?.head(url)
    }

    fn list(&self, folder: &str, _: &dyn Fn(&str) -> bool) -> Result<Option<Vec<ObjectInfo>>> {
        Ok(self.bucket(folder)?.list(folder, None)?.map(|listing| listing.objects))
    }

    fn list_level(&self, folder: &str, prefix: &str) -> Result<Option<Listing>> {
        self.bucket(folder)?.list(folder, Some(prefix))
    }

    fn open(&self, object: &ObjectInfo, range: Range<u64>) -> Result<Box<dyn Read + Send>> {
        object.check_range(&range)?;
        Ok(Box::new(download::Download::new(self.bucket(&object.url)?, object.clone(), range)))
    }

    fn create(&self, url: &str) -> Result<Box<dyn ObjectWriter>> {
        Ok(Box::new(upload::Upload::new(self.bucket(url)?, url)?))
    }

    fn delete(&self, url: &str) -> Result<()> {
        self.bucket(url)?.start_delete(url)?.wait()
    }

    fn delete_all(&self, urls: &[String]) -> Result<()> {
        urls.chunks(32).try_for_each(|urls| {
            let started = urls.iter().map(|url| self.bucket(url)?.start_delete(url));
            started.collect::<Result<Vec<_>>>()?.into_iter().try_for_each(runtime::Pending::wait)
        })
    }
}

/// Leaves out the secrets.
impl fmt::Debug for S3Storage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("S3Storage")
            .field("endpoint", &self.config.endpoint())
            .finish_non_exhaustive()
    }
}
