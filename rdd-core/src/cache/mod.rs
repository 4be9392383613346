//! Keeps computed partitions for later jobs.

mod directory;
mod entry;
mod fill;
mod read;
mod store;

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};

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

    /// The nearest level at which no partition is dropped for want of memory.
    pub(crate) fn with_disk(self) -> Self {
        if self.uses_disk() { self } else { Self::MemoryAndDisk }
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
    /// The last epoch in which a job met two versions of one partition.
    pub changed_at: Arc<AtomicU64>,
    /// Set once a reader needs a fixed order: the partitions that were cached by then, in whatever
    /// order, and that must come back so.
    fixed_order: OnceLock<Vec<usize>>,
}

impl Persist {
    pub fn new<T: Data>(id: CacheId, level: StorageLevel) -> Self {
        let read = routine((), |_, partition| read::read_through::<T>(partition));
        let (changed_at, fixed_order) = Default::default();
        Self { id, level, read, lease: Lease::new(Resource::Cache(id)), changed_at, fixed_order }
    }

    pub fn fix_order(&self, cached: impl FnOnce() -> Vec<usize>) {
        self.fixed_order.get_or_init(cached);
    }

    pub fn fixed_order(&self) -> Option<Vec<usize>> {
        self.fixed_order.get().cloned()
    }
}
