//! Operators that only shuffle: they move records to other partitions, and merge none.

use super::NodeSpec;
use super::keyed::Keyed;
use crate::lineage::{Link, Shuffle, Writing};
use crate::partitioner::{hash_key, spread};
use crate::protocol::{Grain, ShuffleLayout};
use crate::shuffle::{Lanes, write_shuffle};
use crate::task::routine;
use crate::{CallSite, Data, Dependency, IntoPartitioner, Key, Partition, Rdd};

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
            let mut turns = None;
            write_shuffle(partition, partition.input::<T>()?, &mut |batch, layout, buckets| {
                let turns = turns.get_or_insert_with(|| turns_of(partition, layout.partitions));
                buckets.extend(turns.take(batch.len()));
                Ok(())
            })
        });
        let site = CallSite::here("repartition");
        let shuffle = Shuffle::new(
            self.driver.new_shuffle(partitions, 1, ShuffleLayout::type_of::<T>()),
            site.clone(),
            (write, Writing::InTurn),
            None,
        );
        let compute = routine((), |_, partition| Ok(Lanes::<T>::open(partition, 0)?.joined()));
        NodeSpec::new("ShuffledRDD", site, partitions, compute)
            .reading(&[Dependency { parent: self.node.clone(), link: Link::Shuffle(shuffle) }])
            .grain(Grain::Record)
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
        let partitioning = partitioner.into_partitioner().partitioning;
        let keyed = Keyed::whole(&self.driver, CallSite::here("partition_by"), partitioning);
        if keyed.is_placed(&self.node) {
            return self.clone();
        }
        keyed
            .passing_on()
            .input(self)
            .build(routine((), |_, partition| Ok(Lanes::<(K, V)>::open(partition, 0)?.joined())))
    }
}

/// Each task starts elsewhere, or the first partitions would get all the remainders.
fn turns_of(partition: &Partition, count: usize) -> impl Iterator<Item = usize> + use<> {
    let portion = partition.task().portion().map_or(0, |portion| portion.index);
    let start = hash_key(&(partition.index() as u64 ^ (portion as u64) << 32));
    (0..count).cycle().skip(spread(start, count))
}
