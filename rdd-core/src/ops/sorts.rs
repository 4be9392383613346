//! Operators that sort. Records with equal keys keep the order of the input.
//!
//! A sort of the whole RDD first samples its input, in the job of the first action that needs it.
//! That pass keeps the records until they are shuffled, so the input is computed once.

use super::NodeSpec;
use super::keyed::Keyed;
use super::narrow::Keys;
use super::range_bounds::range_partitioning;
use crate::algorithms::sort;
use crate::lineage::{Link, Shuffle, Writing};
use crate::partitioner::Order;
use crate::protocol::{Grain, ShuffleLayout};
use crate::shuffle::{Lanes, write_shuffle};
use crate::task::{Routine, routine};
use crate::{
    Batches, Broadcast, CallSite, Data, Dependency, IntoPartitioner, Key, Rdd, SortKey,
    StorageLevel,
};

impl<K, V> Rdd<(K, V)> {
    /// Sorts by key, across partitions, into as many as there are. The result has a partitioner
    /// by key range.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let sorted = ctx.parallelize([(2, 'b'), (3, 'c'), (1, 'a')], 2).sort_by_key();
    /// assert_eq!(sorted.collect()?, [(1, 'a'), (2, 'b'), (3, 'c')]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn sort_by_key(&self) -> Self
    where
        K: SortKey,
        V: Data,
    {
        self.sort_by_key_with(self.num_partitions())
    }

    /// [`sort_by_key`](Self::sort_by_key) into the given number of partitions.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let sorted = ctx.parallelize([(2, 'b'), (1, 'a')], 1).sort_by_key_with(2);
    /// assert_eq!(sorted.glom().collect()?, [[(1, 'a')], [(2, 'b')]]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn sort_by_key_with(&self, partitions: usize) -> Self
    where
        K: SortKey,
        V: Data,
    {
        self.sort_at(CallSite::here("sort_by_key"), partitions, Order::Ascending)
    }

    /// As [`sort_by_key`](Self::sort_by_key), with the largest key first.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let sorted = ctx.parallelize([(1, 'a'), (2, 'b')], 2).sort_by_key_desc();
    /// assert_eq!(sorted.collect()?, [(2, 'b'), (1, 'a')]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn sort_by_key_desc(&self) -> Self
    where
        K: SortKey,
        V: Data,
    {
        self.sort_by_key_desc_with(self.num_partitions())
    }

    /// [`sort_by_key_desc`](Self::sort_by_key_desc) into the given number of partitions.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let sorted = ctx.parallelize([(1, 'a'), (2, 'b')], 2).sort_by_key_desc_with(1);
    /// assert_eq!(sorted.glom().collect()?, [[(2, 'b'), (1, 'a')]]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn sort_by_key_desc_with(&self, partitions: usize) -> Self
    where
        K: SortKey,
        V: Data,
    {
        self.sort_at(CallSite::here("sort_by_key_desc"), partitions, Order::Descending)
    }

    fn sort_at(&self, site: CallSite, partitions: usize, order: Order) -> Self
    where
        K: SortKey,
        V: Data,
    {
        let lanes = self.driver.lanes(partitions);
        let input = self.kept_between_passes(&site, StorageLevel::MemoryAndDisk);
        let (partitioning, bounds) = range_partitioning(&input, partitions, lanes, order);
        let write = routine(bounds, |bounds, partition| {
            let mut route = bounds.get().router();
            write_shuffle(partition, partition.input::<(K, V)>()?, &mut |batch, _, buckets| {
                route(batch.records::<(K, V)>(), buckets);
                Ok(())
            })
        });
        let layout = self.driver.new_shuffle(partitions, lanes, ShuffleLayout::type_of::<(K, V)>());
        let shuffle = Shuffle::new(
            layout,
            site.clone(),
            (write, Writing::Records),
            partitioning.preparation(),
        );
        NodeSpec::new("ShuffledRDD", site, partitions, sort_lanes::<K, V>(order))
            .reading(&[Dependency { parent: input.node.clone(), link: Link::Shuffle(shuffle) }])
            .placed(Some(partitioning))
            .grain(Grain::KeyRange)
            .require_partitions()
            .build(&self.driver)
    }

    /// Moves each pair to its key's partition, and sorts each partition by key.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let pairs = ctx.parallelize([(2, 'b'), (1, 'a')], 2);
    /// let sorted = pairs.repartition_and_sort_within_partitions(1);
    /// assert_eq!(sorted.glom().collect()?, [[(1, 'a'), (2, 'b')]]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn repartition_and_sort_within_partitions<M>(
        &self,
        partitioner: impl IntoPartitioner<K, M>,
    ) -> Self
    where
        K: SortKey + Key,
        V: Data,
    {
        let site = CallSite::here("repartition_and_sort_within_partitions");
        let keyed = Keyed::whole(&self.driver, site, partitioner.into_partitioner().partitioning);
        keyed.input(self).build(sort_lanes::<K, V>(Order::Ascending))
    }
}

/// The lanes of a range shuffle follow each other in key order, so each is sorted on its own.
fn sort_lanes<K: SortKey, V: Data>(order: Order) -> Routine {
    routine(Broadcast::new(order), |order, partition| {
        let (order, task) = (***order, partition.task().clone());
        let mut lanes = Lanes::<(K, V)>::open(partition, 0)?;
        Ok(Batches::concat(move || lanes.next().map(|lane| sort(&task, lane, order)).transpose()))
    })
}

impl<T> Rdd<T> {
    /// Sorts by `key`, across partitions, into as many as there are.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let sorted = ctx.parallelize([-3_i32, 1, 2], 2).sort_by(|n| n.abs());
    /// assert_eq!(sorted.collect()?, [1, 2, -3]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn sort_by<K: SortKey>(&self, key: impl Fn(&T) -> K + Clone + Send + Sync + 'static) -> Self
    where
        T: Data,
    {
        self.sort_by_with(self.num_partitions(), key)
    }

    /// [`sort_by`](Self::sort_by) into the given number of partitions.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let sorted = ctx.parallelize([2, 1], 1).sort_by_with(2, |n| *n);
    /// assert_eq!(sorted.glom().collect()?, [[1], [2]]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn sort_by_with<K: SortKey>(
        &self,
        partitions: usize,
        key: impl Fn(&T) -> K + Clone + Send + Sync + 'static,
    ) -> Self
    where
        T: Data,
    {
        self.sort_by_at(CallSite::here("sort_by"), partitions, Order::Ascending, key)
    }

    /// As [`sort_by`](Self::sort_by), with the largest key first.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.range(0..3, 2).sort_by_desc(|n| *n).collect()?, [2, 1, 0]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn sort_by_desc<K: SortKey>(
        &self,
        key: impl Fn(&T) -> K + Clone + Send + Sync + 'static,
    ) -> Self
    where
        T: Data,
    {
        self.sort_by_desc_with(self.num_partitions(), key)
    }

    /// [`sort_by_desc`](Self::sort_by_desc) into the given number of partitions.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.range(0..3, 2).sort_by_desc_with(1, |n| *n).glom().collect()?, [[2, 1, 0]]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn sort_by_desc_with<K: SortKey>(
        &self,
        partitions: usize,
        key: impl Fn(&T) -> K + Clone + Send + Sync + 'static,
    ) -> Self
    where
        T: Data,
    {
        self.sort_by_at(CallSite::here("sort_by_desc"), partitions, Order::Descending, key)
    }

    fn sort_by_at<K: SortKey>(
        &self,
        site: CallSite,
        partitions: usize,
        order: Order,
        key: impl Fn(&T) -> K + Clone + Send + Sync + 'static,
    ) -> Self
    where
        T: Data,
    {
        let sorted = self.key_by_at(site.clone(), key).sort_at(site.clone(), partitions, order);
        sorted.map_at(site, Keys::Changed, |(_, record)| record)
    }
}
