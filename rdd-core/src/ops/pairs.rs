//! Operators on pairs that leave every record in its partition.

use super::narrow::Keys;
use crate::{CallSite, Rdd, Records};

impl<K: Send + 'static, V: Send + 'static> Rdd<(K, V)> {
    /// The key of each pair.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.parallelize([(1, 'a'), (2, 'b')], 1).keys().collect()?, [1, 2]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn keys(&self) -> Rdd<K> {
        self.map_at(CallSite::here("keys"), Keys::Changed, |(key, _)| key)
    }

    /// The value of each pair.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.parallelize([(1, 'a'), (2, 'b')], 1).values().collect()?, ['a', 'b']);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn values(&self) -> Rdd<V> {
        self.map_at(CallSite::here("values"), Keys::Changed, |(_, value)| value)
    }

    /// Applies `f` to each value. Keeps the partitioner.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.parallelize([('a', 1)], 1).map_values(|n| n + 1).collect()?, [('a', 2)]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn map_values<U: Send + 'static>(
        &self,
        f: impl Fn(V) -> U + Clone + Send + Sync + 'static,
    ) -> Rdd<(K, U)> {
        self.map_at(CallSite::here("map_values"), Keys::Kept, move |(key, value)| (key, f(value)))
    }

    /// Replaces each value with those that `f` gives for it. Keeps the partitioner.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let counted = ctx.parallelize([('a', 2)], 1).flat_map_values(|n| 0..n);
    /// assert_eq!(counted.collect()?, [('a', 0), ('a', 1)]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn flat_map_values<I>(
        &self,
        f: impl Fn(V) -> I + Clone + Send + Sync + 'static,
    ) -> Rdd<(K, I::Item)>
    where
        K: Clone,
        I: IntoIterator<Item: Send> + 'static,
    {
        self.flat_map_at(
            CallSite::here("flat_map_values"),
            Keys::Kept,
            move |(key, value): (K, V)| f(value).into_iter().map(move |value| (key.clone(), value)),
        )
    }

    /// As [`map_partitions_with_index`](Self::map_partitions_with_index), but keeps the
    /// partitioner. So `f` must give only keys that belong to its partition.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let placed = ctx.parallelize([('a', 1)], 1).partition_by(2);
    /// let doubled = placed.map_partitions_preserving(|_, pairs| pairs.map(|(k, n)| (k, 2 * n)));
    /// assert_eq!(doubled.partitioner(), placed.partitioner());
    /// assert_eq!(doubled.collect()?, [('a', 2)]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn map_partitions_preserving<U: Send + 'static, I>(
        &self,
        f: impl Fn(usize, Records<(K, V)>) -> I + Clone + Send + Sync + 'static,
    ) -> Rdd<(K, U)>
    where
        I: IntoIterator<Item = (K, U)> + 'static,
    {
        self.map_partitions_at(CallSite::here("map_partitions_preserving"), Keys::Kept, f)
    }
}
