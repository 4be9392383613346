//! Keeps an RDD's records, beside its lineage or in place of it.

use std::any::Any;
use std::sync::Arc;

use crate::cache::Persist;
use crate::driver::Job;
use crate::graph::{Checkpoint, Preparation};
use crate::partitioner::Placement;
use crate::{Data, Error, Rdd, Result, StorageLevel};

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
        self.node.update(|state| {
            if state.persist.as_ref().is_none_or(|persist| persist.level != level) {
                state.persist =
                    Some(Arc::new(Persist::new::<T>(self.driver.next_cache_id(), level)));
            }
        });
        self.driver.note_persisted(&self.node);
        self.clone()
    }
}

impl<T: Send + 'static> Rdd<T> {
    /// Drops the cached partitions, and keeps none from now on.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.range(0..3, 2).cache().unpersist().storage_level(), None);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    pub fn unpersist(&self) -> Self {
        self.node.update(|state| state.persist = None);
        self.clone()
    }

    /// How the RDD is persisted, if it is.
    pub fn storage_level(&self) -> Option<StorageLevel> {
        self.node.read(|state| state.persist.as_ref().map(|persist| persist.level))
    }

    /// Whether a checkpoint has been stored and has replaced the lineage.
    pub fn is_checkpointed(&self) -> bool {
        self.node.read(|state| state.checkpoint == Checkpoint::Stored)
    }

    /// Marks the RDD: the next job that uses it first calls `store`, and the RDD that this
    /// returns, which has the same partitions, takes the place of the lineage.
    #[doc(hidden)]
    pub fn truncate_with(
        &self,
        store: impl Fn(&Job, &Self) -> Result<Self> + Send + Sync + 'static,
    ) -> Self {
        let truncate = Preparation::once(move |job, node| {
            let stored = store(job, &Self::from_node(node.clone(), job.driver().clone()))?;
            if stored.num_partitions() != node.partitions {
                return Err(Error::other("a checkpoint has other partitions than its RDD"));
            }
            let stored = stored.node.state();
            node.update(|state| {
                state.dependencies = stored.dependencies;
                state.compute = stored.compute;
                state.hosts = stored.hosts;
                state.guards = stored.guards;
                state.preparations.clear();
                state.checkpoint = Checkpoint::Stored;
            });
            Ok(())
        });
        self.node.update(|state| {
            if state.checkpoint == Checkpoint::No {
                state.checkpoint = Checkpoint::Marked;
                state.preparations.push(truncate);
            }
        });
        self.clone()
    }

    /// Marks a source as one that reads a checkpoint.
    #[doc(hidden)]
    pub fn assume_checkpointed(&self) -> Self {
        self.node.update(|state| state.checkpoint = Checkpoint::Stored);
        self.clone()
    }

    /// Keeps `guard` on the driver for as long as the RDD can be computed.
    #[doc(hidden)]
    pub fn keeping(&self, guard: impl Any + Send + Sync) -> Self {
        self.node.update(|state| state.guards.push(Arc::new(guard)));
        self.clone()
    }

    /// The number of partitions, if a `HashPartitioner` placed the keys.
    #[doc(hidden)]
    pub fn hash_partitions(&self) -> Option<usize> {
        self.placement().filter(|p| matches!(p, Placement::Hash(_))).map(|hash| hash.partitions())
    }

    /// Declares that a `HashPartitioner` of this executable placed the keys.
    #[doc(hidden)]
    pub fn assume_hash_partitioned(&self) -> Self {
        self.node.update(|state| state.placement = Some(Placement::hash(self.num_partitions())));
        self.clone()
    }

    /// Declares that each partition has the keys of the same partition of `other`.
    #[doc(hidden)]
    pub fn assume_partitioned_as(&self, other: &Self) -> Self {
        let placement = other.placement();
        self.node.update(|state| state.placement = placement);
        self.clone()
    }
}
