//! The mark on a persisted RDD.

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};

use super::{CountedBy, Retainer};
use crate::protocol::Resource;
use crate::task::Routine;
use crate::{CacheId, StorageLevel};

/// Dropping it frees the cached partitions.
pub(crate) struct Persist {
    pub id: CacheId,
    pub level: StorageLevel,
    /// Whether it is an operator's own, which keeps its input from one pass to the next.
    pub is_transient: bool,
    /// Reads a partition through the cache.
    pub read: Routine,
    /// An action that gives a digest of a partition's records. A transient cache has none.
    pub digest: Option<Routine>,
    pub retainer: Retainer,
    pub counted_by: CountedBy,
    /// Rises when a job meets two versions of one partition.
    pub stamp: Arc<AtomicU64>,
    /// Set once a reader needs a fixed order: the partitions that were cached by then, in whatever
    /// order, and that must come back so.
    pub fixed_order: OnceLock<Vec<usize>>,
}

impl Persist {
    pub fn new(id: CacheId, level: StorageLevel, read: Routine) -> Self {
        let retainer = Retainer::new(Resource::Cache(id));
        let (counted_by, stamp, fixed_order) = Default::default();
        Self {
            id,
            level,
            is_transient: false,
            read,
            digest: None,
            retainer,
            counted_by,
            stamp,
            fixed_order,
        }
    }
}
