//! Which RDDs of a context are persisted, and how much of them is stored.

use std::collections::BTreeMap;

use crate::{Driver, Rdd, RddId, StorageLevel};

/// A persisted RDD, whatever its records are. It keeps the RDD alive, as any handle does.
#[derive(Clone, Debug)]
pub struct PersistentRdd(Rdd<()>);

impl PersistentRdd {
    /// See [`Rdd::id`].
    pub fn id(&self) -> RddId {
        self.0.id()
    }

    /// See [`Rdd::name`].
    pub fn name(&self) -> Option<String> {
        self.0.name()
    }

    /// See [`Rdd::storage_level`].
    pub fn storage_level(&self) -> Option<StorageLevel> {
        self.0.storage_level()
    }

    /// See [`Rdd::unpersist`].
    pub fn unpersist(&self) {
        drop(self.0.unpersist());
    }
}

/// How much of a persisted RDD is stored, as of the tasks that have ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StorageInfo {
    /// Its id.
    pub rdd: RddId,
    /// The name that the user gave it.
    pub name: Option<String>,
    /// How it is persisted.
    pub storage_level: StorageLevel,
    /// Its number of partitions.
    pub partitions: usize,
    /// How many of them some executor has.
    pub cached_partitions: usize,
    /// Their size in memory, in bytes.
    pub memory_bytes: u64,
    /// Their size on disk, in bytes.
    pub disk_bytes: u64,
}

impl Driver {
    /// The RDDs that are marked with `cache` or `persist`.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let numbers = ctx.range(0..10, 2).cache();
    /// assert!(ctx.persistent_rdds().contains_key(&numbers.id()));
    /// ctx.persistent_rdds().values().for_each(|rdd| rdd.unpersist());
    /// assert_eq!(numbers.storage_level(), None);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    pub fn persistent_rdds(&self) -> BTreeMap<RddId, PersistentRdd> {
        let nodes = self.persisted_nodes();
        let rdds = nodes.into_iter().map(|node| PersistentRdd(Rdd::from_node(node, self.clone())));
        rdds.filter(|rdd| rdd.storage_level().is_some()).map(|rdd| (rdd.id(), rdd)).collect()
    }

    /// The persisted RDDs of which at least one partition is stored.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let numbers = ctx.range(0..10, 4).set_name("numbers").cache();
    /// numbers.first()?;
    /// let stored = &ctx.rdd_storage_info()[0];
    /// assert_eq!((stored.name.as_deref(), stored.cached_partitions), (Some("numbers"), 1));
    /// # Ok::<(), rdd::Error>(())
    /// ```
    pub fn rdd_storage_info(&self) -> Vec<StorageInfo> {
        let info = |PersistentRdd(rdd)| {
            let (cache, storage_level) =
                rdd.node.read(|state| state.persist.as_ref().map(|p| (p.id, p.level)))?;
            let usage = self.services()?.cached.usage(cache);
            (usage.partitions > 0).then(|| StorageInfo {
                rdd: rdd.id(),
                name: rdd.name(),
                storage_level,
                partitions: rdd.num_partitions(),
                cached_partitions: usage.partitions,
                memory_bytes: usage.memory_bytes,
                disk_bytes: usage.disk_bytes,
            })
        };
        self.persistent_rdds().into_values().filter_map(info).collect()
    }
}
