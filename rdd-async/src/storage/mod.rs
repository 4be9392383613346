//! A store on an async client.

mod adapter;
#[cfg(feature = "object-store")]
mod connect;
mod download;
#[cfg(feature = "object-store")]
mod objects;
#[cfg(feature = "object-store")]
mod parts;
mod upload;

use std::mem;
use std::ops::Range;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::future::{BoxFuture, try_join_all};
use rdd_core::plumbing::not_conditional;
use rdd_core::storage::{Durability, Lender, Listing, ObjectInfo};
use rdd_core::{Error, Result};

#[cfg(feature = "object-store")]
pub use {
    connect::{Abilities, Connect},
    object_store,
    objects::ObjectStorage,
};

/// How many small requests, such as deletions, are under way at once.
const REQUESTS_AT_ONCE: usize = 64;

/// The async form of [`CheckpointStorage`](rdd_core::storage::CheckpointStorage), with the same
/// promises. [`Blocking`](crate::Blocking) makes it one.
///
/// Each method is one request or a few. The adapter reads ahead, cuts what is written into parts,
/// and bounds the memory of both.
#[async_trait]
pub trait AsyncStorage: Send + Sync + 'static {
    /// Describes an object; `None` if there is none, or only a folder, at `url`.
    async fn head(&self, url: &str) -> Result<Option<ObjectInfo>>;

    /// What is directly in a folder under a name that starts with `prefix`; `None` if there is no
    /// such folder. With a prefix, a store may also give `None` if no name has it.
    async fn list_level(&self, folder: &str, prefix: &str) -> Result<Option<Listing>>;

    /// What is below a folder, at any depth; `None` if there is no such folder. Subfolders may be
    /// left out. The default walks the levels.
    async fn list(&self, folder: &str) -> Result<Option<Listing>> {
        let Some(mut found) = self.list_level(folder, "").await? else {
            return Ok(None);
        };
        while !found.folders.is_empty() {
            for folders in mem::take(&mut found.folders).chunks(REQUESTS_AT_ONCE) {
                let levels = folders.iter().map(|folder| self.list_level(folder, ""));
                for level in try_join_all(levels).await?.into_iter().flatten() {
                    found.objects.extend(level.objects);
                    found.folders.extend(level.folders);
                    found.unreadable.extend(level.unreadable);
                }
            }
        }
        Ok(Some(found))
    }

    /// Exactly the given bytes of an object, which are at least one and at most 4 MiB.
    ///
    /// If the object is no longer the one described, this fails with [`ObjectInfo::changed`].
    async fn read(&self, object: &ObjectInfo, range: Range<u64>) -> Result<Bytes>;

    /// Writes an object of up to 8 MiB, atomically.
    async fn put(&self, url: &str, bytes: Bytes, durability: Durability) -> Result<()>;

    /// Writes a small object unless there is one at `url`, atomically, and says whether it did. The
    /// adapter finds out whether a request that was sent again has met its own object.
    ///
    /// The default refuses. It is not called if the store has a single writer.
    async fn put_if_absent(&self, url: &str, _bytes: Bytes) -> Result<bool> {
        Err(not_conditional(url, "have its `has_single_writer` return `true`"))
    }

    /// Whether the store's user promises that no two jobs save to one folder at once.
    fn has_single_writer(&self) -> bool {
        false
    }

    /// Starts a larger object.
    async fn start_upload(&self, url: &str) -> Result<Box<dyn AsyncUpload>>;

    /// Whether an upload can be [held](AsyncUpload::hold), and completed by another process.
    fn can_hold(&self) -> bool {
        false
    }

    /// Completes an upload that was held.
    async fn release(&self, url: &str, _ticket: &str) -> Result<()> {
        Err(Error::invalid_input(format!("this store cannot have held {url} back")))
    }

    /// Aborts an upload that was held. One that is completed or gone is no error.
    async fn discard(&self, _url: &str, _ticket: &str) -> Result<()> {
        Ok(())
    }

    /// How many parts an upload may have. All but the last have 8 MiB.
    fn max_parts(&self) -> usize {
        S3_MAX_PARTS
    }

    /// Deletes an object. A missing one is no error.
    async fn delete(&self, url: &str) -> Result<()>;

    /// Gives an executor's copy a way to call [`lend_credentials`](Self::lend_credentials) on the
    /// driver's. That call blocks.
    fn borrow_credentials(&self, _from: Lender) {}

    /// On the driver: fresh credentials for an executor, in a form of the store's own.
    async fn lend_credentials(&self) -> Result<Bytes> {
        Err(Error::invalid_input("this store has no credentials to lend"))
    }

    /// Deletes any object that only stands for a folder.
    async fn delete_empty_folder(&self, _folder: &str) -> Result<()> {
        Ok(())
    }

    /// Deletes a folder with all that is in it. A missing one is no error.
    async fn delete_folder(&self, folder: &str) -> Result<()> {
        let objects = self.list(folder).await?.unwrap_or_default().into_objects(&|_| true)?;
        for objects in objects.chunks(REQUESTS_AT_ONCE) {
            try_join_all(objects.iter().map(|object| self.delete(&object.url))).await?;
        }
        Ok(())
    }
}

const S3_MAX_PARTS: usize = 10_000;

/// An object that is written in parts. Nothing of it shows before [`complete`](Self::complete).
#[async_trait]
pub trait AsyncUpload: Send + 'static {
    /// Adds the next part. The futures of up to three parts run at once.
    fn put_part(&mut self, bytes: Bytes) -> BoxFuture<'static, Result<()>>;

    /// Publishes the object atomically. All parts have arrived by then.
    async fn complete(&mut self, durability: Durability) -> Result<()>;

    /// Leaves the upload open, and gives the ticket for [`AsyncStorage::release`]. All parts have
    /// arrived by then, and there may be none.
    async fn hold(&mut self) -> Result<String> {
        Err(Error::invalid_input("this store cannot hold an object back"))
    }

    /// Discards the parts. It is called unless `complete` or `hold` has succeeded.
    async fn abort(&mut self) -> Result<()>;
}
