//! S3-compatible object stores as a store for the rdd engine.

mod buckets;
mod config;
mod connector;
mod credentials;
mod transport;

use std::fmt;
use std::io::Read;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use rdd_async::Blocking;
use rdd_async::storage::ObjectStorage;
use rdd_core::Result;
use rdd_core::storage::{CheckpointStorage, Lender, Listing, ObjectInfo, ObjectWriter};
use serde::{Deserialize, Serialize};

use buckets::Buckets;
use config::Config;
use connector::Connector;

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
///
/// - A profile may assume a role, use single sign-on or run a `credential_process`. Its `region` and
///   `endpoint_url`, also the one for `s3` among its `services`, count unless a variable says
///   otherwise, wherever the keys come from. It may ask a metadata service only with
///   [`instance_role`](Self::instance_role).
/// - A request that fails is retried for about the [`timeout`](Self::timeout), and at least five
///   times if the server has answered before. So a wrong endpoint fails quickly.
/// - A task holds up to 24 MiB of a file that it writes. S3 takes 10,000 parts of 8 MiB, so a file
///   has at most 78 GiB. A save starts another file before that.
/// - Empty objects that stand for a folder, such as `t/y=1/`, are ignored, and deleted with it.
/// - A key with a control character, `//`, or a part `.` or `..` cannot be read or deleted. It
///   fails only the jobs that need it.
#[derive(Clone, Serialize, Deserialize)]
pub struct S3Storage(Blocking<Buckets>);

impl S3Storage {
    /// AWS's own S3 in `us-east-1`, with no credentials yet.
    pub fn new() -> Self {
        Self::with(Config::default())
    }

    /// The store that the `AWS_*` and `RDD_S3_*` variables and AWS's profile files describe. It
    /// connects on first use.
    pub fn from_env() -> Result<Self> {
        Config::from_env().map(Self::with)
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
    /// as `RDD_S3_INSTANCE_ROLE`. If no region is set by then, the machine is asked for its own.
    #[must_use]
    pub fn instance_role(self, allowed: bool) -> Self {
        self.configure(|config| {
            config.instance_role = allowed;
            config.find_machine_region();
        })
    }

    /// How long the server may stay silent, and about how long a request is retried, as
    /// `RDD_S3_TIMEOUT`.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        self.configure(|config| config.timeout = Some(timeout))
    }

    /// How long a request is retried while the server throttles, as `RDD_S3_THROTTLE_TIME`. By
    /// default five minutes, or the [`timeout`](Self::timeout) if that is set.
    #[must_use]
    pub fn throttle_time(self, time: Duration) -> Self {
        self.configure(|config| config.throttle_time = Some(time))
    }

    /// Declares that no two jobs save to one folder at once, as `RDD_S3_SINGLE_WRITER`. Saving needs
    /// this on a server that lacks or ignores `If-None-Match: *`.
    #[must_use]
    pub fn single_writer(self, single_writer: bool) -> Self {
        self.configure(|config| config.single_writer = single_writer)
    }

    fn with(config: Config) -> Self {
        let connector = Connector { config, keyring: Arc::default() };
        Self(Blocking::new(Buckets(ObjectStorage::new(connector))))
    }

    fn connector(&self) -> &Connector {
        self.0.backend().0.settings()
    }

    fn configure(self, change: impl FnOnce(&mut Config)) -> Self {
        let mut config = self.connector().config.clone();
        change(&mut config);
        Self::with(config)
    }
}

impl Default for S3Storage {
    fn default() -> Self {
        Self::new()
    }
}

/// Leaves methods to the adapter.
macro_rules! forward {
    ($($method:ident($($name:ident: $type:ty),*) -> $answer:ty;)*) => {$(
        fn $method(&self, $($name: $type),*) -> $answer {
            self.0.$method($($name),*)
        }
    )*};
}

impl CheckpointStorage for S3Storage {
    forward! {
        head(url: &str) -> Result<Option<ObjectInfo>>;
        list(folder: &str, wanted: &dyn Fn(&str) -> bool) -> Result<Option<Vec<ObjectInfo>>>;
        list_level(folder: &str, prefix: &str) -> Result<Option<Listing>>;
        open(object: &ObjectInfo, range: Range<u64>) -> Result<Box<dyn Read + Send>>;
        read(object: &ObjectInfo, range: Range<u64>) -> Result<Bytes>;
        create(url: &str) -> Result<Box<dyn ObjectWriter>>;
        put_if_absent(url: &str, bytes: &[u8]) -> Result<bool>;
        has_single_writer() -> bool;
        delete(url: &str) -> Result<()>;
        delete_all(urls: &[String]) -> Result<()>;
        delete_folder(folder: &str) -> Result<()>;
        delete_empty_folder(folder: &str) -> Result<()>;
        requests_at_once() -> usize;
        can_hold() -> bool;
        release(url: &str, ticket: &str) -> Result<()>;
        discard(url: &str, ticket: &str) -> Result<()>;
        borrow_credentials(from: Lender) -> ();
        lend_credentials() -> Result<Bytes>;
    }
}

impl fmt::Debug for S3Storage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.connector().fmt(f)
    }
}
