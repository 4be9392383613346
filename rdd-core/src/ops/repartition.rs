//! Operators that only shuffle: they move records to other partitions, and merge none.

use super::keyed::Keyed;
use crate::graph::{Link, NodeSpec, Shuffle};
use crate::partitioner::{hash_key, spread};
use crate::shuffle::{Lanes, ShuffleWriter};
use crate::task::routine;
use crate::{CallSite, Data, Dependency, IntoPartitioner, Key, Rdd};

impl<T> Rdd<T> {
    /// Deals the records evenly into `partitions` partitions, with a shuffle.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let sizes = ctx.range(0..6, 1).repartition(3).glom().map(|records| records.len());
    /// assert_eq!(sizes.collect()?, [2, 2, 2]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn repartition(&self, partitions: usize) -> Self
    where
        T: Data,
    {
        let write = routine((), |_, partition| {
            let mut writer = ShuffleWriter::<T>::new(partition)?;
            let count = writer.layout().partitions;
            // Each task starts elsewhere, or the first partitions would get all the remainders.
            let mut turns = (0..count).cycle().skip(spread(hash_key(&partition.index()), count));
            writer.write(partition.input()?, |batch, buckets| {
                buckets.extend(turns.by_ref().take(batch.len()));
                Ok(())
            })?;
            writer.finish()
        });
        let site = CallSite::here("repartition");
        let shuffle =
            Shuffle::new(self.driver.new_shuffle(partitions, 1), site.clone(), write, None);
        let compute = routine((), |_, partition| Ok(Lanes::<T>::open(partition, 0)?.joined()));
        NodeSpec::new("ShuffledRDD", site, partitions, compute)
            .reading([Dependency { parent: self.node.clone(), link: Link::Shuffle(shuffle) }])
            .require_partitions()
            .build(&self.driver)
    }
}

impl<K, V> Rdd<(K, V)> {
    /// Moves each pair to the partition that `partitioner` gives its key. Later operators with
    /// the same partitioner need no shuffle.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let placed = ctx.parallelize([('a', 1), ('b', 2), ('a', 3)], 2).partition_by(4);
    /// assert_eq!(placed.reduce_by_key(|a, b| a + b).plan().stage_count(), 2);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn partition_by<M>(&self, partitioner: impl IntoPartitioner<K, M>) -> Self
    where
        K: Key,
        V: Data,
    {
        let placement = partitioner.into_partitioner().placement;
        let keyed = Keyed::whole(self, CallSite::here("partition_by"), placement);
        if keyed.is_placed(&self.node) {
            return self.clone();
        }
        keyed
            .input(self)
            .build(routine((), |_, partition| Ok(Lanes::<(K, V)>::open(partition, 0)?.joined())))
    }
}
