//! Picks a key or a range of keys, without reading the partitions that cannot have any.

use std::borrow::Borrow;

use super::NodeSpec;
use super::actions::concatenated;
use crate::driver::{Effects, Reach};
use crate::partitioner::{KeyRouter, Partitioning};
use crate::task::routine;
use crate::{
    Batches, Broadcast, CallSite, Data, Dependency, Key, Rdd, Result, SortKey, TaskContext,
};

impl<K, V> Rdd<(K, V)> {
    /// The values of one key. With a partitioner, only that key's partition is computed.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let pairs = ctx.parallelize([('a', 1), ('b', 2), ('a', 3)], 2);
    /// assert_eq!(pairs.lookup(&'a')?, [1, 3]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn lookup(&self, key: &K) -> Result<Vec<V>>
    where
        K: Key,
        V: Data,
    {
        let wanted = Broadcast::new(key.clone());
        let task = move |_: &TaskContext, pairs: Batches<(K, V)>| {
            let mut values = Vec::new();
            pairs.try_for_each_slice(|pairs| {
                values.extend(
                    pairs.iter().filter(|(key, _)| *key == *wanted).map(|(_, value)| value.clone()),
                );
                Ok(())
            })?;
            Ok(values)
        };
        self.driver.job(CallSite::here("lookup"), |job| {
            let partitions = match self.partitioning().filter(|_| self.num_partitions() > 0) {
                None => (0..self.num_partitions()).collect(),
                Some(partitioning) => {
                    // A range partitioner has no bounds before it has sampled.
                    job.prepare(&self.node, None, Reach::Near)?;
                    vec![partitioning.router().call(&())?.partition(key, self.num_partitions())?]
                }
            };
            Ok(concatenated(job.run_on(self, partitions, Effects::None, task.clone())?.into_iter()))
        })
    }
}

impl<K, V: Send + 'static> Rdd<(K, V)> {
    /// The pairs with keys from `lower` to `upper`, both included. Keeps the partitioner. After a
    /// sort, the partitions that lie outside the range are left empty and are not computed.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let sorted = ctx.range(0..100, 4).key_by(|n| *n).sort_by_key();
    /// assert_eq!(sorted.filter_by_range(10, 12).keys().collect()?, [10, 11, 12]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn filter_by_range(&self, lower: impl Borrow<K>, upper: impl Borrow<K>) -> Self
    where
        K: SortKey,
    {
        let range = Broadcast::new(lower.borrow().clone()..=upper.borrow().clone());
        let partitioning = self.partitioning();
        // Any other partitioner tells as little of a range as a hash does.
        let router = partitioning
            .clone()
            .filter(Partitioning::is_range)
            .unwrap_or(Partitioning::hash(1))
            .router::<K>();
        let compute = routine((range, router), |state, partition| {
            let range = state.0.clone();
            if let KeyRouter::Custom(partition_of) = state.1.call(&())? {
                let (a, b) = (partition_of(range.start()), partition_of(range.end()));
                if range.is_empty() || !(a.min(b)..=a.max(b)).contains(&partition.index()) {
                    return Ok(Batches::empty());
                }
            }
            let pairs = partition.input::<(K, V)>()?;
            Ok(pairs.map_chunks(move |pairs| Ok(pairs.filtered(|(key, _)| range.contains(key)))))
        });
        NodeSpec::new(
            "PartitionPruningRDD",
            CallSite::here("filter_by_range"),
            self.num_partitions(),
            compute,
        )
        .reading(&[Dependency::one_to_one(self)])
        .placed(partitioning)
        .build(&self.driver)
    }
}
