//! Keeps an RDD's records for later jobs.

use std::sync::Arc;

use super::resuming::digest_input;
use crate::cache::read_through;
use crate::lineage::{Node, Persist};
use crate::task::{Routine, routine};
use crate::{Data, Driver, Rdd, StorageLevel};

impl<T> Rdd<T> {
    /// Keeps each partition in memory once a job has computed it, as far as the budget allows.
    /// This marks the RDD itself, and returns another handle to it.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let calls = ctx.accumulator(0);
    /// let counter = calls.clone();
    /// let cached = ctx.range(0..3, 2).map(move |_| counter.add(1)).cache();
    /// assert_eq!((cached.count()?, cached.count()?, calls.value()), (3, 3, 3));
    /// # Ok::<(), rdd::Error>(())
    /// ```
    pub fn cache(&self) -> Self
    where
        T: Data,
    {
        self.persist(StorageLevel::MemoryOnly)
    }

    /// As [`cache`](Self::cache), at the given level. Another level than the RDD had replaces that
    /// one, and drops what was kept under it.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let kept = ctx.range(0..3, 2).persist(rdd::StorageLevel::DiskOnly);
    /// assert_eq!((kept.sum()?, kept.storage_level()), (3, Some(rdd::StorageLevel::DiskOnly)));
    /// # Ok::<(), rdd::Error>(())
    /// ```
    pub fn persist(&self, level: StorageLevel) -> Self
    where
        T: Data,
    {
        self.persist_unlisted(level);
        self.driver.note_persisted(&self.node);
        self.clone()
    }

    /// For an operator's own copy, which users must not reach through `persistent_rdds`.
    pub(super) fn persist_unlisted(&self, level: StorageLevel)
    where
        T: Data,
    {
        let read = routine((), |_, partition| read_through::<T>(partition));
        let digest = routine((), |_, partition| digest_input::<T>(partition));
        mark(&self.node, &self.driver, level, read, digest);
    }

    /// Drops the cached partitions, and keeps none from now on.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.range(0..3, 2).cache().unpersist().storage_level(), None);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    pub fn unpersist(&self) -> Self {
        self.node.update(|state| state.was_unpersisted |= state.persist.take().is_some());
        self.driver.note_unpersisted(self.id());
        self.clone()
    }

    /// How the RDD is persisted, if it is.
    pub fn storage_level(&self) -> Option<StorageLevel> {
        self.node.read(|state| state.persist.as_ref().map(|persist| persist.level))
    }
}

fn mark(node: &Node, driver: &Driver, level: StorageLevel, read: Routine, digest: Routine) {
    node.update(|state| {
        if state.persist.as_ref().is_none_or(|persist| persist.level != level) {
            let mut persist = Persist::new(driver.next_cache_id(), level, read);
            persist.digest = Some(digest);
            state.persist = Some(Arc::new(persist));
        }
    });
}
