//! Operators that bring the values of each key together.
//!
//! Each shuffles, unless the RDD has the partitioner already, and its result has that partitioner.
//! Keys come in no promised order.

use super::default_partitioner;
use super::keyed::Keyed;
use crate::algorithms::{Reducer, aggregate, reduce, reduce_for_shuffle};
use crate::lineage::Writing;
use crate::partitioner::Partitioning;
use crate::ship::State;
use crate::shuffle::Lanes;
use crate::task::routine;
use crate::{Batches, Broadcast, CallSite, Data, IntoPartitioner, Key, Partition, Rdd, Result};

impl<K, V> Rdd<(K, V)> {
    /// Merges the values of each key with `f`, which must be associative and commutative.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let sums = ctx.parallelize([('a', 1), ('b', 2), ('a', 3)], 2).reduce_by_key(|a, b| a + b);
    /// assert_eq!(sums.sort_by_key().collect()?, [('a', 4), ('b', 2)]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn reduce_by_key(&self, f: impl Fn(V, V) -> V + Clone + Send + Sync + 'static) -> Self
    where
        K: Key,
        V: Data,
    {
        self.reduce_by_key_with(default_partitioner(&[&self.node]), f)
    }

    /// [`reduce_by_key`](Self::reduce_by_key) with a partitioner.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let sums = ctx.parallelize([('a', 1), ('a', 3)], 2).reduce_by_key_with(1, |a, b| a + b);
    /// assert_eq!(sums.glom().collect()?, [[('a', 4)]]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn reduce_by_key_with<M>(
        &self,
        partitioner: impl IntoPartitioner<K, M>,
        f: impl Fn(V, V) -> V + Clone + Send + Sync + 'static,
    ) -> Self
    where
        K: Key,
        V: Data,
    {
        self.reduce_by_key_at(
            CallSite::here("reduce_by_key"),
            partitioner.into_partitioner().partitioning,
            f,
        )
    }

    pub(super) fn reduce_by_key_at(
        &self,
        site: CallSite,
        partitioning: Partitioning,
        f: impl Fn(V, V) -> V + Clone + Send + Sync + 'static,
    ) -> Self
    where
        K: Key,
        V: Data,
    {
        let mut keyed = Keyed::in_lanes(&self.driver, site, partitioning).ignoring_order();
        keyed = match keyed.is_placed(&self.node) {
            true => keyed.input(self),
            false => keyed.shuffled(self, f.clone(), |f, partition, records| {
                reduce_for_shuffle(partition, records, Reducer::new(f.clone()))
            }),
        };
        keyed.build(routine(f, merge_lanes::<K, V, _>))
    }

    /// Folds the values of each key with `f`. `zero` enters once for each key in each input
    /// partition, so it should be an identity.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let sums = ctx.parallelize([('a', 1), ('a', 3)], 2).fold_by_key(0, |a, b| a + b);
    /// assert_eq!(sums.collect()?, [('a', 4)]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn fold_by_key(
        &self,
        zero: V,
        f: impl Fn(V, V) -> V + Clone + Send + Sync + 'static,
    ) -> Self
    where
        K: Key,
        V: Data,
    {
        self.fold_by_key_with(default_partitioner(&[&self.node]), zero, f)
    }

    /// [`fold_by_key`](Self::fold_by_key) with a partitioner.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let sums = ctx.parallelize([('a', 1), ('a', 3)], 2).fold_by_key_with(1, 0, |a, b| a + b);
    /// assert_eq!(sums.glom().collect()?, [[('a', 4)]]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn fold_by_key_with<M>(
        &self,
        partitioner: impl IntoPartitioner<K, M>,
        zero: V,
        f: impl Fn(V, V) -> V + Clone + Send + Sync + 'static,
    ) -> Self
    where
        K: Key,
        V: Data,
    {
        let partitioning = partitioner.into_partitioner().partitioning;
        self.aggregate_by_key_at(CallSite::here("fold_by_key"), partitioning, zero, f.clone(), f)
    }

    /// Folds the values of each key into a `U`: with `add` within an input partition, starting
    /// from `zero`, and with `merge` across them.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let pairs = ctx.parallelize([('a', 1), ('a', 3), ('a', 2)], 2);
    /// let counts = pairs.aggregate_by_key(0_usize, |count, _| count + 1, |a, b| a + b);
    /// assert_eq!(counts.collect()?, [('a', 3)]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn aggregate_by_key<U: Data>(
        &self,
        zero: U,
        add: impl Fn(U, V) -> U + Clone + Send + Sync + 'static,
        merge: impl Fn(U, U) -> U + Clone + Send + Sync + 'static,
    ) -> Rdd<(K, U)>
    where
        K: Key,
        V: Data,
    {
        self.aggregate_by_key_with(default_partitioner(&[&self.node]), zero, add, merge)
    }

    /// [`aggregate_by_key`](Self::aggregate_by_key) with a partitioner.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let pairs = ctx.parallelize([('a', 1), ('a', 3)], 2);
    /// let counts = pairs.aggregate_by_key_with(1, 0_usize, |count, _| count + 1, |a, b| a + b);
    /// assert_eq!(counts.glom().collect()?, [[('a', 2)]]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn aggregate_by_key_with<U: Data, M>(
        &self,
        partitioner: impl IntoPartitioner<K, M>,
        zero: U,
        add: impl Fn(U, V) -> U + Clone + Send + Sync + 'static,
        merge: impl Fn(U, U) -> U + Clone + Send + Sync + 'static,
    ) -> Rdd<(K, U)>
    where
        K: Key,
        V: Data,
    {
        let partitioning = partitioner.into_partitioner().partitioning;
        self.aggregate_by_key_at(CallSite::here("aggregate_by_key"), partitioning, zero, add, merge)
    }

    fn aggregate_by_key_at<U: Data>(
        &self,
        site: CallSite,
        partitioning: Partitioning,
        zero: U,
        add: impl Fn(U, V) -> U + Clone + Send + Sync + 'static,
        merge: impl Fn(U, U) -> U + Clone + Send + Sync + 'static,
    ) -> Rdd<(K, U)>
    where
        K: Key,
        V: Data,
    {
        let (zero, first) = (Broadcast::new(zero), add.clone());
        self.combine_by_key_at(
            site,
            partitioning,
            Writing::Folded,
            move |value| first(U::clone(&zero), value),
            add,
            merge,
        )
    }

    /// The general form: `create` starts a key's combiner in each input partition, `add` adds a
    /// value to it, and `merge` joins the combiners of different partitions.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let pairs = ctx.parallelize([('a', 1), ('a', 3), ('a', 2)], 2);
    /// let ranges = pairs.combine_by_key(
    ///     |n| (n, n),
    ///     |(low, high), n| (n.min(low), n.max(high)),
    ///     |a: (i32, i32), b| (a.0.min(b.0), a.1.max(b.1)),
    /// );
    /// assert_eq!(ranges.collect()?, [('a', (1, 3))]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn combine_by_key<C: Data>(
        &self,
        create: impl Fn(V) -> C + Clone + Send + Sync + 'static,
        add: impl Fn(C, V) -> C + Clone + Send + Sync + 'static,
        merge: impl Fn(C, C) -> C + Clone + Send + Sync + 'static,
    ) -> Rdd<(K, C)>
    where
        K: Key,
        V: Data,
    {
        self.combine_by_key_with(default_partitioner(&[&self.node]), create, add, merge)
    }

    /// [`combine_by_key`](Self::combine_by_key) with a partitioner.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let pairs = ctx.parallelize([('a', 1), ('a', 3)], 2);
    /// let counts = pairs.combine_by_key_with(1, |_| 1, |count, _| count + 1, |a, b| a + b);
    /// assert_eq!(counts.glom().collect()?, [[('a', 2)]]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn combine_by_key_with<C: Data, M>(
        &self,
        partitioner: impl IntoPartitioner<K, M>,
        create: impl Fn(V) -> C + Clone + Send + Sync + 'static,
        add: impl Fn(C, V) -> C + Clone + Send + Sync + 'static,
        merge: impl Fn(C, C) -> C + Clone + Send + Sync + 'static,
    ) -> Rdd<(K, C)>
    where
        K: Key,
        V: Data,
    {
        let partitioning = partitioner.into_partitioner().partitioning;
        self.combine_by_key_at(
            CallSite::here("combine_by_key"),
            partitioning,
            Writing::Records,
            create,
            add,
            merge,
        )
    }

    pub(super) fn combine_by_key_at<C: Data>(
        &self,
        site: CallSite,
        partitioning: Partitioning,
        writing: Writing,
        create: impl Fn(V) -> C + Clone + Send + Sync + 'static,
        add: impl Fn(C, V) -> C + Clone + Send + Sync + 'static,
        merge: impl Fn(C, C) -> C + Clone + Send + Sync + 'static,
    ) -> Rdd<(K, C)>
    where
        K: Key,
        V: Data,
    {
        let keyed = Keyed::in_lanes(&self.driver, site, partitioning);
        if keyed.is_placed(&self.node) {
            return keyed.input(self).build(routine((create, add), combine_lanes::<K, V, C, _, _>));
        }
        let keyed = keyed.merging().writing(writing).shuffled(
            self,
            (create, add),
            |functions, partition, records| Ok(combine(functions, partition, Lanes::one(records))),
        );
        keyed.build(routine(merge, merge_lanes::<K, C, _>))
    }
}

/// Reads combiners and merges those of each key.
fn merge_lanes<K: Key, C: Data, F: Fn(C, C) -> C + 'static>(
    merge: &State<F>,
    partition: &Partition,
) -> Result<Batches<(K, C)>> {
    Ok(reduce(partition, Lanes::by_key(partition, 0)?, Reducer::new(merge.clone())))
}

/// Reads values and combines those of each key.
pub(super) fn combine_lanes<
    K: Key,
    V: Data,
    C: Data,
    F: Fn(V) -> C + 'static,
    G: Fn(C, V) -> C + 'static,
>(
    functions: &State<(F, G)>,
    partition: &Partition,
) -> Result<Batches<(K, C)>> {
    Ok(combine(functions, partition, Lanes::by_key(partition, 0)?))
}

fn combine<K: Key, V: Data, C: Data>(
    functions: &State<(impl Fn(V) -> C + 'static, impl Fn(C, V) -> C + 'static)>,
    partition: &Partition,
    lanes: Lanes<(K, V)>,
) -> Batches<(K, C)> {
    let (first, later) = (functions.clone(), functions.clone());
    let create = move |value| first.0(value);
    let add = move |combiner, value| later.1(combiner, value);
    aggregate(partition, lanes, create, add)
}
