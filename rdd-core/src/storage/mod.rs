//! The seam between the engine and the places where files and checkpoints are kept.

mod stores;

use std::io;
use std::ops::Range;
use std::time::SystemTime;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::Result;
pub use stores::Stores;

/// A store of immutable objects: input files, output files and checkpoints.
///
/// Every `url` is whole and unescaped, as in `/data/a b.txt` or `s3://bucket/a b.txt`, with `/`
/// between its parts. There is no rename, because object stores have none. The value is
/// serialised to every executor. Errors name the URL, and a missing object is
/// [`ErrorKind::NotFound`](crate::ErrorKind::NotFound).
pub trait CheckpointStorage: Send + Sync + 'static {
    /// Describes an object; `None` if there is none, or only a folder, at `url`.
    fn head(&self, url: &str) -> Result<Option<ObjectInfo>>;

    /// All objects below a folder, at any depth and in any order; `None` if there is no such
    /// folder, which in a store without folders means no such object.
    fn list(&self, folder: &str) -> Result<Option<Vec<ObjectInfo>>>;

    /// Exactly the given bytes of an object, or an error.
    fn read(&self, url: &str, range: Range<u64>) -> Result<Bytes>;

    /// Starts an object, which will replace any that has its name.
    fn create(&self, url: &str) -> Result<Box<dyn ObjectWriter>>;

    /// Deletes an object. A missing one is no error.
    fn delete(&self, url: &str) -> Result<()>;
}

/// Writes one object. Dropping it without [`commit`](Self::commit) discards what was written.
pub trait ObjectWriter: io::Write + Send {
    /// Publishes the object atomically: readers see all of it or what was there before.
    fn commit(self: Box<Self>) -> Result<()>;
}

/// An object in a store.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ObjectInfo {
    /// Its whole URL.
    pub url: String,
    /// Its size in bytes.
    pub size: u64,
    /// When it was written.
    pub modified: SystemTime,
}

impl ObjectInfo {
    /// Describes an object.
    pub fn new(url: String, size: u64, modified: SystemTime) -> Self {
        Self {
            url,
            size,
            modified,
        }
    }
}
