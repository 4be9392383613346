//! The seam between the engine and the places where files and checkpoints are kept.

pub mod conformance;
pub(crate) mod file;
mod listing;
pub(crate) mod single_writer;
mod stores;

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};
pub use file::close_file;
pub use listing::Listing;
use single_writer::{not_conditional, put_as_single_writer};
pub use stores::Stores;

/// A store of immutable objects: input files, output files and checkpoints.
///
/// Every `url` is whole and unescaped, as in `/data/a b.txt` or `s3://bucket/a b.txt`, with `/`
/// between its parts and none at its end. The value is serialised to every executor. Errors name
/// the URL, and a missing object is [`ErrorKind::NotFound`](crate::ErrorKind::NotFound).
/// [`conformance::check`] tests a store against the promises made here.
pub trait CheckpointStorage: Send + Sync + 'static {
    /// Describes an object; `None` if there is none, or only a folder, at `url`.
    fn head(&self, url: &str) -> Result<Option<ObjectInfo>>;

    /// The objects below a folder, at any depth and in any order; `None` if there is no such
    /// folder, which in a store without folders means no object below it.
    ///
    /// A store may save itself the work of listing a subfolder whose URL `wanted` turns down, and
    /// an entry that it cannot serve is an error only if it is `wanted`. Unfinished objects may
    /// show, under names that start with `.`. Objects that only mark a folder do not.
    fn list(&self, folder: &str, wanted: &dyn Fn(&str) -> bool) -> Result<Option<Vec<ObjectInfo>>>;

    /// What is directly in a folder under a name that starts with `prefix`; `None` if there is no
    /// such folder. With a prefix, a store may also give `None` if no name has it.
    ///
    /// Readers prune with this, so that they list only the folders that they need. The default
    /// saves no work, since it goes through [`list`](Self::list).
    fn list_level(&self, folder: &str, prefix: &str) -> Result<Option<Listing>> {
        let base = format!("{}/", folder.trim_end_matches('/'));
        let start = format!("{base}{prefix}");
        let wanted = |url: &str| url.starts_with(&start);
        Ok(self.list(folder, &wanted)?.map(|objects| {
            Listing::top_level(&base, objects.into_iter().filter(|object| wanted(&object.url)))
        }))
    }

    /// Streams exactly the given bytes of an object that `head` or `list` described.
    ///
    /// No byte may come from other contents than those described. If the object was replaced or
    /// rewritten, whether before this call or between two reads, and the old bytes are gone,
    /// opening or reading fails with [`ObjectInfo::changed`].
    fn open(&self, object: &ObjectInfo, range: Range<u64>) -> Result<Box<dyn io::Read + Send>>;

    /// Starts an object, which will replace any that has its name.
    fn create(&self, url: &str) -> Result<Box<dyn ObjectWriter>>;

    /// Writes a small object, durably and in one step, unless there is one at `url`. Of callers that
    /// race, exactly one wins. Saves commit with this.
    ///
    /// It gives `true` if the object has these bytes afterwards, whoever wrote them, so that a
    /// request which is sent again and meets its own object still wins. Callers make their bytes
    /// unique. The default refuses, unless the store [`has_single_writer`](Self::has_single_writer).
    fn put_if_absent(&self, url: &str, bytes: &[u8]) -> Result<bool> {
        if !self.has_single_writer() {
            return Err(not_conditional(url, "have its `has_single_writer` return `true`"));
        }
        put_as_single_writer(self, url, bytes)
    }

    /// Whether the store's user promises that no two jobs save to one folder at once. Such a store
    /// needs no atomic [`put_if_absent`](Self::put_if_absent).
    fn has_single_writer(&self) -> bool {
        false
    }

    /// Deletes an object. A missing one is no error.
    fn delete(&self, url: &str) -> Result<()>;

    /// Deletes many objects, in any order.
    fn delete_all(&self, urls: &[String]) -> Result<()> {
        urls.iter().try_for_each(|url| self.delete(url))
    }

    /// Deletes a folder with all that is in it, markers of folders too. A missing one is no error.
    fn delete_folder(&self, folder: &str) -> Result<()> {
        let objects = self.list(folder, &|_| true)?.unwrap_or_default();
        self.delete_all(&Vec::from_iter(objects.into_iter().map(|object| object.url)))
    }

    /// Deletes what stands for a folder itself, and nothing that is in it: an empty directory, a
    /// link or a marker object. A folder that is missing or holds anything is no error.
    fn delete_empty_folder(&self, _folder: &str) -> Result<()> {
        Ok(())
    }

    /// Makes the renames and deletions in a folder outlive a power cut, if they do not anyway. A
    /// missing folder is no error.
    fn sync_folder(&self, _folder: &str) -> Result<()> {
        Ok(())
    }

    /// How many requests the engine should have under way when it has many to make.
    fn requests_at_once(&self) -> usize {
        16
    }

    /// Whether its writers can [`hold`](ObjectWriter::hold) an object back.
    ///
    /// A save shows other tools nothing before its commit if the store can do that, or can rename.
    fn can_hold(&self) -> bool {
        false
    }

    /// Publishes an object that was held back. Doing so again may fail, and changes nothing, even
    /// if the object has been deleted since.
    fn release(&self, url: &str, _ticket: &str) -> Result<()> {
        Err(Error::invalid_input(format!("this store cannot have held {url} back")))
    }

    /// Gives up an object that was held back. One that is published or gone is no error.
    fn discard(&self, _url: &str, _ticket: &str) -> Result<()> {
        Ok(())
    }

    /// Whether the store has a cheap and atomic [`rename`](Self::rename). No commit needs one, but
    /// with it output files get plain names, such as `part-00000`.
    fn can_rename(&self) -> bool {
        false
    }

    /// Moves an object, replacing any that has the new name. It fails with `NotFound` if the object
    /// or the new name's folder is missing.
    fn rename(&self, from: &str, to: &str) -> Result<()> {
        Err(Error::invalid_input(format!("this store cannot rename {from} to {to}")))
    }

    /// The given bytes of an object, in one piece.
    fn read(&self, object: &ObjectInfo, range: Range<u64>) -> Result<Bytes> {
        let length = range.end.min(object.size).saturating_sub(range.start);
        let mut bytes = Vec::with_capacity(length as usize);
        self.open(object, range)?.read_to_end(&mut bytes)?;
        Ok(bytes.into())
    }

    /// The whole of a small object, or `None` if there is none.
    fn get(&self, url: &str) -> Result<Option<Bytes>> {
        // The object may be replaced or deleted between the two steps; then look again.
        let mut found = self.head(url)?;
        while let Some(object) = found {
            let error = match self.read(&object, 0..object.size) {
                Ok(bytes) => return Ok(Some(bytes)),
                Err(error) => error,
            };
            found = self.head(url)?;
            if found.as_ref() == Some(&object) {
                return Err(error);
            }
        }
        Ok(None)
    }

    /// Writes a small object in one step.
    fn put(&self, url: &str, bytes: &[u8], durability: Durability) -> Result<()> {
        let mut writer = self.create(url)?;
        writer.write_all(bytes)?;
        writer.commit(durability)
    }

    /// Gives an executor's copy of the store a way to call [`lend_credentials`] on the driver's.
    /// That is for keys that expire, or that only the driver's machine can get.
    ///
    /// [`lend_credentials`]: Self::lend_credentials
    fn borrow_credentials(&self, _from: Lender) {}

    /// On the driver: fresh credentials for an executor, in a form of the store's own.
    fn lend_credentials(&self) -> Result<Bytes> {
        Err(Error::invalid_input("this store has no credentials to lend"))
    }
}

/// Asks the driver for credentials, and blocks until it has answered.
pub type Lender = Arc<dyn Fn() -> Result<Bytes> + Send + Sync>;

/// Writes one object. Dropping it without [`commit`](Self::commit) discards what was written.
///
/// It need not buffer: the engine writes in large pieces.
pub trait ObjectWriter: io::Write + Send {
    /// Says, before the first write, that the engine does not plan to read the object back. A store
    /// that caches what it writes can then keep its cache for other things.
    fn bypass_cache(&mut self) {}

    /// Publishes the object atomically: readers see all of it or what was there before.
    fn commit(self: Box<Self>, durability: Durability) -> Result<()>;

    /// Stores the object durably but does not publish it, as an upload that lacks only its last
    /// request. It gives a ticket with which any process can
    /// [`release`](CheckpointStorage::release) or [`discard`](CheckpointStorage::discard) it.
    fn hold(self: Box<Self>) -> Result<String> {
        Err(Error::invalid_input("this store cannot hold an object back"))
    }
}

/// What a committed object has to outlive. A store may always give more than is asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Durability {
    /// The end of the process that wrote it.
    Process,
    /// A power cut as well.
    Machine,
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
    /// What tells it from other objects that had or will have its URL, if size and time do not.
    pub version: Option<String>,
}

impl ObjectInfo {
    /// Describes an object.
    pub fn new(url: String, size: u64, modified: SystemTime) -> Self {
        // Serde refuses earlier times.
        let modified = modified.max(SystemTime::UNIX_EPOCH);
        Self { url, size, modified, version: None }
    }

    /// Sets [`version`](Self::version), to an ETag for example.
    #[must_use]
    pub fn with_version(mut self, version: Option<String>) -> Self {
        self.version = version;
        self
    }

    /// Fails unless the range lies within the object.
    pub fn check_range(&self, range: &Range<u64>) -> Result<()> {
        if range.start <= range.end && range.end <= self.size {
            return Ok(());
        }
        let Self { url, size, .. } = self;
        Err(Error::invalid_data(format!("cannot read bytes {range:?} of {url}, which has {size}")))
    }

    /// The error for [`CheckpointStorage::open`] to give when the object is no longer this one.
    pub fn changed(&self) -> Error {
        Error::invalid_data(format!("{} has changed since it was listed", self.url))
            .advice("open it again, or work on a copy that nothing writes to")
    }
}
