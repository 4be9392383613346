//! RDDs of the user's own kind.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::keyed::Keyed;
use crate::lineage::Link;
use crate::shuffle::Lanes;
use crate::{
    Batches, CallSite, Data, Dependency, Driver, IntoPartitioner, Key, Partition, Rdd, Result,
};

/// A kind of RDD: its partitions, and how to compute one.
///
/// The value is serialised to each executor, so it describes the data and holds no RDD. Parents
/// are given to the builder that [`Driver::define`] starts, and read through [`Partition::parent`].
pub trait RddImpl: Serialize + DeserializeOwned + Send + Sync + 'static {
    /// The type of its records.
    type Item: Send + 'static;

    /// The number of partitions.
    fn num_partitions(&self) -> usize;

    /// The records of one partition. It may be asked for again, after a failure or by a later job.
    fn compute(&self, partition: &Partition) -> Result<Batches<Self::Item>>;

    /// The machines on which a partition is quickest to compute.
    fn preferred_hosts(&self, _partition: usize) -> Vec<String> {
        Vec::new()
    }
}

impl Driver {
    /// Short for [`define`](Self::define) and `build`, for an RDD with no parents.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// #[derive(serde::Serialize, serde::Deserialize)]
    /// struct Squares(usize);
    ///
    /// impl rdd::RddImpl for Squares {
    ///     type Item = usize;
    ///     fn num_partitions(&self) -> usize {
    ///         self.0
    ///     }
    ///     fn compute(&self, partition: &rdd::Partition) -> rdd::Result<rdd::Batches<usize>> {
    ///         Ok(rdd::Batches::from_vec(vec![partition.index().pow(2)]))
    ///     }
    /// }
    ///
    /// assert_eq!(ctx.rdd(Squares(4)).collect()?, [0, 1, 4, 9]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn rdd<R: RddImpl>(&self, rdd: R) -> Rdd<R::Item> {
        self.define(CallSite::here("rdd"), rdd).build()
    }

    /// Short for [`define`](Self::define), `reading` and `build`.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// #[derive(serde::Serialize, serde::Deserialize)]
    /// struct Backwards(usize);
    ///
    /// impl rdd::RddImpl for Backwards {
    ///     type Item = i64;
    ///     fn num_partitions(&self) -> usize {
    ///         self.0
    ///     }
    ///     fn compute(&self, partition: &rdd::Partition) -> rdd::Result<rdd::Batches<i64>> {
    ///         partition.parent(0, self.0 - 1 - partition.index())
    ///     }
    /// }
    ///
    /// let reads = rdd::Dependency::narrow(&ctx.range(0..4, 2), |index| vec![1 - index]);
    /// assert_eq!(ctx.rdd_with(Backwards(2), [reads]).collect()?, [2, 3, 0, 1]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn rdd_with<R: RddImpl>(
        &self,
        rdd: R,
        dependencies: impl IntoIterator<Item = Dependency>,
    ) -> Rdd<R::Item> {
        self.define(CallSite::here("rdd_with"), rdd).reading(dependencies).build()
    }
}

impl Dependency {
    /// Partition `i` reads partition `i` of `parent`.
    pub fn one_to_one<T>(parent: &Rdd<T>) -> Self {
        Self { parent: parent.node.clone(), link: Link::OneToOne }
    }

    /// For each `i` below `length`, partition `start + i` reads `parent_start + i` of `parent`.
    pub fn range<T>(parent: &Rdd<T>, parent_start: usize, start: usize, length: usize) -> Self {
        Self { parent: parent.node.clone(), link: Link::Range { parent_start, start, length } }
    }

    /// Partition `i` reads the partitions `reads(i)` of `parent`. `reads` runs on the driver.
    pub fn narrow<T>(
        parent: &Rdd<T>,
        reads: impl Fn(usize) -> Vec<usize> + Send + Sync + 'static,
    ) -> Self {
        Self { parent: parent.node.clone(), link: Link::Narrow(Arc::new(reads)) }
    }

    /// Partition `i` reads the pairs of `parent` that `partitioner` places in it, with
    /// [`Partition::shuffled`]. The RDD must have as many partitions as the partitioner. A parent
    /// that has this partitioner already is not shuffled. See [`RddBuilder`](crate::RddBuilder) for an example.
    #[track_caller]
    pub fn by_key<K: Key, V: Data, M>(
        parent: &Rdd<(K, V)>,
        partitioner: impl IntoPartitioner<K, M>,
    ) -> Self {
        let partitioning = partitioner.into_partitioner().partitioning;
        Keyed::whole(&parent.driver, CallSite::here("by_key"), partitioning)
            .input(parent)
            .into_dependency()
    }
}

impl Partition {
    /// Reads this partition's pairs of a [`Dependency::by_key`], in the order of the parent's
    /// partitions. `K` and `V` must be the parent's types.
    pub fn shuffled<K: Key, V: Data>(&self, dependency: usize) -> Result<Batches<(K, V)>> {
        Ok(Lanes::open(self, dependency)?.joined())
    }
}
