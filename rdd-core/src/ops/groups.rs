//! Operators that gather all the values of a key. They shuffle as those of `by_key` do.

use super::by_key::combine_lanes;
use super::default_partitioner;
use super::keyed::Keyed;
use crate::partitioner::Partitioning;
use crate::task::routine;
use crate::{CallSite, Data, IntoPartitioner, Key, Rdd};

impl<K, V> Rdd<(K, V)> {
    /// The values of each key, in the order of the input. One key's values have to fit in memory.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let groups = ctx.parallelize([('a', 1), ('b', 2), ('a', 3)], 2).group_by_key();
    /// assert_eq!(groups.sort_by_key().collect()?, [('a', vec![1, 3]), ('b', vec![2])]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn group_by_key(&self) -> Rdd<(K, Vec<V>)>
    where
        K: Key,
        V: Data,
    {
        self.group_by_key_with(default_partitioner(&[&self.node]))
    }

    /// [`group_by_key`](Self::group_by_key) with a partitioner.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let groups = ctx.parallelize([('a', 1), ('a', 3)], 2).group_by_key_with(1);
    /// assert_eq!(groups.glom().collect()?, [[('a', vec![1, 3])]]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn group_by_key_with<M>(&self, partitioner: impl IntoPartitioner<K, M>) -> Rdd<(K, Vec<V>)>
    where
        K: Key,
        V: Data,
    {
        self.group_by_key_at(
            CallSite::here("group_by_key"),
            partitioner.into_partitioner().partitioning,
        )
    }

    fn group_by_key_at(&self, site: CallSite, partitioning: Partitioning) -> Rdd<(K, Vec<V>)>
    where
        K: Key,
        V: Data,
    {
        // Grouping on the map side would not make the shuffle any smaller.
        let functions = (|value| vec![value], pushed::<V>);
        let compute = routine(functions, |functions, partition| {
            let groups = combine_lanes::<K, V, Vec<V>, _, _>(functions, partition)?;
            Ok(groups.edited(|(_, values)| trim(values)))
        });
        Keyed::in_lanes(&self.driver, site, partitioning).input(self).build(compute)
    }
}

impl<T> Rdd<T> {
    /// The records that have each key. One key's records have to fit in memory.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let groups = ctx.range(0..5, 2).group_by(|n| n % 2).sort_by_key();
    /// assert_eq!(groups.collect()?, [(0, vec![0, 2, 4]), (1, vec![1, 3])]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn group_by<K: Key>(
        &self,
        key: impl Fn(&T) -> K + Clone + Send + Sync + 'static,
    ) -> Rdd<(K, Vec<T>)>
    where
        T: Data,
    {
        self.group_by_with(self.num_partitions(), key)
    }

    /// [`group_by`](Self::group_by) with a partitioner.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let groups = ctx.range(0..3, 2).group_by_with(1, |_| 'a');
    /// assert_eq!(groups.glom().collect()?, [[('a', vec![0, 1, 2])]]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn group_by_with<K: Key, M>(
        &self,
        partitioner: impl IntoPartitioner<K, M>,
        key: impl Fn(&T) -> K + Clone + Send + Sync + 'static,
    ) -> Rdd<(K, Vec<T>)>
    where
        T: Data,
    {
        let site = CallSite::here("group_by");
        self.key_by_at(site.clone(), key)
            .group_by_key_at(site, partitioner.into_partitioner().partitioning)
    }
}

#[inline]
pub(super) fn pushed<V>(mut values: Vec<V>, value: V) -> Vec<V> {
    values.push(value);
    values
}

/// Frees a group's spare capacity, which a cache would hold but the budget cannot see.
pub(super) fn trim<V>(values: &mut Vec<V>) {
    // The spare pages of a large group were never touched, so they take no memory.
    const LARGE_BYTES: usize = 64 << 10;
    if values.capacity() > values.len() && size_of_val(&values[..]) < LARGE_BYTES {
        // Not `shrink_to_fit`, as an allocator may keep the block that it has.
        let mut exact = Vec::with_capacity(values.len());
        exact.append(values);
        *values = exact;
    }
}
