//! Keeps computed partitions for later jobs.

mod directory;
mod read;
mod store;

use serde::{Deserialize, Serialize};

use crate::engine::{Lease, Resource};
use crate::task::{Routine, routine};
use crate::{CacheId, Data};
pub(crate) use directory::CacheDirectory;
pub(crate) use store::CacheStore;

/// Where and how the partitions of a persisted RDD are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum StorageLevel {
    /// In memory, as they are. A partition that does not fit is computed again when needed.
    MemoryOnly,
    /// As `MemoryOnly`, but encoded: smaller for records that own heap memory, slower to read.
    MemoryOnlySer,
    /// In memory, as they are. A partition that does not fit goes to the scratch folder.
    MemoryAndDisk,
    /// In the scratch folder.
    DiskOnly,
}

impl StorageLevel {
    fn uses_disk(self) -> bool {
        matches!(self, Self::MemoryAndDisk | Self::DiskOnly)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct CacheKey {
    pub cache: CacheId,
    pub partition: usize,
}

/// The mark on a persisted RDD. Dropping it frees the cached partitions.
pub(crate) struct Persist {
    pub id: CacheId,
    pub level: StorageLevel,
    pub read: Routine,
    pub lease: Lease,
}

impl Persist {
    pub fn new<T: Data>(id: CacheId, level: StorageLevel) -> Self {
        let read = routine((), |_, partition| read::read_through::<T>(partition));
        Self { id, level, read, lease: Lease::new(Resource::Cache(id)) }
    }
}
