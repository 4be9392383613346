//! Hands over each key's values in order. Keys are grouped by hash and each group is sorted on its
//! own, so most sorts are small, and none compares a key.

use super::default_partitioner;
use super::keyed::Keyed;
use super::narrow::flatten;
use super::streamed_groups::{Shelf, groups};
use crate::algorithms::sort;
use crate::partitioner::Order;
use crate::task::routine;
use crate::{CallSite, Data, IntoPartitioner, Key, Rdd, Records, SortKey};

impl<K, V> Rdd<(K, V)> {
    /// Calls `f` with each key and its values, in ascending order of `order`, and gives all that it
    /// makes of them. Values that are equal in that order keep the order of the input.
    ///
    /// The values and the results are both read lazily, so neither has to fit in memory. It
    /// shuffles unless the RDD has a partitioner, and the result has none.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let visits = ctx.parallelize([('a', 30), ('a', 10), ('a', 14)], 2);
    /// let pauses = visits.flat_map_sorted_groups(
    ///     |time| *time,
    ///     |user, times| times.scan(0, move |last, time| Some((user, time - std::mem::replace(last, time)))),
    /// );
    /// assert_eq!(pauses.collect()?, [('a', 10), ('a', 4), ('a', 16)]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn flat_map_sorted_groups<S: SortKey, I: IntoIterator<Item: Send> + 'static>(
        &self,
        order: impl Fn(&V) -> S + Clone + Send + Sync + 'static,
        f: impl Fn(K, Records<V>) -> I + Clone + Send + Sync + 'static,
    ) -> Rdd<I::Item>
    where
        K: Key,
        V: Data,
    {
        self.flat_map_sorted_groups_with(default_partitioner(&[&self.node]), order, f)
    }

    /// [`flat_map_sorted_groups`](Self::flat_map_sorted_groups) with a partitioner.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let scores = ctx.parallelize([('a', 1), ('a', 3), ('a', 2)], 2);
    /// let best = scores.flat_map_sorted_groups_with(1, |score| -score, |_, scores| scores.take(2));
    /// assert_eq!(best.glom().collect()?, [[3, 2]]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn flat_map_sorted_groups_with<S: SortKey, I: IntoIterator<Item: Send> + 'static, M>(
        &self,
        partitioner: impl IntoPartitioner<K, M>,
        order: impl Fn(&V) -> S + Clone + Send + Sync + 'static,
        f: impl Fn(K, Records<V>) -> I + Clone + Send + Sync + 'static,
    ) -> Rdd<I::Item>
    where
        K: Key,
        V: Data,
    {
        let site = CallSite::here("flat_map_sorted_groups");
        let keyed =
            Keyed::in_lanes(&self.driver, site, partitioner.into_partitioner().partitioning);
        keyed.input(self).build_unplaced(routine((order, f), |functions, partition| {
            let (functions, task) = (functions.clone(), partition.task().clone());
            let shelf = Shelf::new(&task);
            Ok(flatten(groups::<K, V>(partition, &shelf)?, move |(key, group)| {
                let values = match group.into_whole() {
                    Ok(mut values) => {
                        values.sort_by_cached_key(&functions.0);
                        Records::of(values)
                    }
                    Err(group) => {
                        let functions = functions.clone();
                        let ranked =
                            shelf.read(group).map_records(move |it| (functions.0(&it), it));
                        sort(&task, ranked, Order::Ascending)?.map_records(|(_, it)| it).records()
                    }
                };
                Ok(functions.1(key, values).into_iter())
            }))
        }))
    }
}
