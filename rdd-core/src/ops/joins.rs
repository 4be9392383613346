//! Operators that match the keys of two RDDs.
//!
//! Each shuffles the sides that do not have the partitioner already, and its result has that
//! partitioner. Records come in no promised order.

use super::default_partitioner;
use super::keyed::Keyed;
use super::narrow::Keys;
use crate::algorithms::{JoinKind, Keeps, join};
use crate::partitioner::Partitioning;
use crate::task::routine;
use crate::{CallSite, Data, IntoPartitioner, Key, Rdd};

// The result types are spelled out, as they are what a reader of the docs looks for.
#[allow(clippy::type_complexity)]
impl<K, V> Rdd<(K, V)> {
    /// Every pair of values that share a key.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let left = ctx.parallelize([('a', 1), ('b', 2)], 2);
    /// let right = ctx.parallelize([('b', 'x'), ('c', 'y')], 2);
    /// let result = left.join(&right).sort_by_key().collect()?;
    /// assert_eq!(result, [('b', (2, 'x'))]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn join<W: Data>(&self, other: &Rdd<(K, W)>) -> Rdd<(K, (V, W))>
    where
        K: Key,
        V: Data,
    {
        self.join_with(default_partitioner(&[&self.node, &other.node]), other)
    }

    /// [`join`](Self::join) with a partitioner.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let (left, right) = (ctx.parallelize([('b', 2)], 1), ctx.parallelize([('b', 'x')], 1));
    /// let result = left.join_with(3, &right);
    /// assert_eq!((result.num_partitions(), result.collect()?), (3, vec![('b', (2, 'x'))]));
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn join_with<W: Data, M>(
        &self,
        partitioner: impl IntoPartitioner<K, M>,
        other: &Rdd<(K, W)>,
    ) -> Rdd<(K, (V, W))>
    where
        K: Key,
        V: Data,
    {
        let partitioning = partitioner.into_partitioner().partitioning;
        self.join_at::<W, Inner>(CallSite::here("join"), partitioning, other)
    }

    /// As [`join`](Self::join), and also the pairs of this RDD that have no partner.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let left = ctx.parallelize([('a', 1), ('b', 2)], 2);
    /// let right = ctx.parallelize([('b', 'x'), ('c', 'y')], 2);
    /// let result = left.left_outer_join(&right).sort_by_key().collect()?;
    /// assert_eq!(result, [('a', (1, None)), ('b', (2, Some('x')))]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn left_outer_join<W: Data>(&self, other: &Rdd<(K, W)>) -> Rdd<(K, (V, Option<W>))>
    where
        K: Key,
        V: Data,
    {
        self.left_outer_join_with(default_partitioner(&[&self.node, &other.node]), other)
    }

    /// [`left_outer_join`](Self::left_outer_join) with a partitioner.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let (left, right) = (ctx.parallelize([('b', 2)], 1), ctx.parallelize([('b', 'x')], 1));
    /// let result = left.left_outer_join_with(3, &right);
    /// assert_eq!((result.num_partitions(), result.collect()?), (3, vec![('b', (2, Some('x')))]));
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn left_outer_join_with<W: Data, M>(
        &self,
        partitioner: impl IntoPartitioner<K, M>,
        other: &Rdd<(K, W)>,
    ) -> Rdd<(K, (V, Option<W>))>
    where
        K: Key,
        V: Data,
    {
        let partitioning = partitioner.into_partitioner().partitioning;
        self.join_at::<W, LeftOuter>(CallSite::here("left_outer_join"), partitioning, other)
    }

    /// As [`join`](Self::join), and also the pairs of `other` that have no partner.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let left = ctx.parallelize([('a', 1), ('b', 2)], 2);
    /// let right = ctx.parallelize([('b', 'x'), ('c', 'y')], 2);
    /// let result = left.right_outer_join(&right).sort_by_key().collect()?;
    /// assert_eq!(result, [('b', (Some(2), 'x')), ('c', (None, 'y'))]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn right_outer_join<W: Data>(&self, other: &Rdd<(K, W)>) -> Rdd<(K, (Option<V>, W))>
    where
        K: Key,
        V: Data,
    {
        self.right_outer_join_with(default_partitioner(&[&self.node, &other.node]), other)
    }

    /// [`right_outer_join`](Self::right_outer_join) with a partitioner.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let (left, right) = (ctx.parallelize([('b', 2)], 1), ctx.parallelize([('b', 'x')], 1));
    /// let result = left.right_outer_join_with(3, &right);
    /// assert_eq!((result.num_partitions(), result.collect()?), (3, vec![('b', (Some(2), 'x'))]));
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn right_outer_join_with<W: Data, M>(
        &self,
        partitioner: impl IntoPartitioner<K, M>,
        other: &Rdd<(K, W)>,
    ) -> Rdd<(K, (Option<V>, W))>
    where
        K: Key,
        V: Data,
    {
        let partitioning = partitioner.into_partitioner().partitioning;
        self.join_at::<W, RightOuter>(CallSite::here("right_outer_join"), partitioning, other)
    }

    /// As [`join`](Self::join), and also the pairs of either side that have no partner.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let left = ctx.parallelize([('a', 1), ('b', 2)], 2);
    /// let right = ctx.parallelize([('b', 'x'), ('c', 'y')], 2);
    /// let result = left.full_outer_join(&right).sort_by_key().collect()?;
    /// assert_eq!(result, [('a', (Some(1), None)), ('b', (Some(2), Some('x'))), ('c', (None, Some('y')))]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn full_outer_join<W: Data>(&self, other: &Rdd<(K, W)>) -> Rdd<(K, (Option<V>, Option<W>))>
    where
        K: Key,
        V: Data,
    {
        self.full_outer_join_with(default_partitioner(&[&self.node, &other.node]), other)
    }

    /// [`full_outer_join`](Self::full_outer_join) with a partitioner.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let (left, right) = (ctx.parallelize([('b', 2)], 1), ctx.parallelize([('b', 'x')], 1));
    /// let result = left.full_outer_join_with(3, &right);
    /// assert_eq!((result.num_partitions(), result.collect()?), (3, vec![('b', (Some(2), Some('x')))]));
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn full_outer_join_with<W: Data, M>(
        &self,
        partitioner: impl IntoPartitioner<K, M>,
        other: &Rdd<(K, W)>,
    ) -> Rdd<(K, (Option<V>, Option<W>))>
    where
        K: Key,
        V: Data,
    {
        let partitioning = partitioner.into_partitioner().partitioning;
        self.join_at::<W, FullOuter>(CallSite::here("full_outer_join"), partitioning, other)
    }

    /// The pairs whose key is not in `other`. Keeps this RDD's partitioner, or else its number of
    /// partitions.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let left = ctx.parallelize([('a', 1), ('b', 2)], 2);
    /// let right = ctx.parallelize([('b', 'x'), ('c', 'y')], 2);
    /// let result = left.subtract_by_key(&right).sort_by_key().collect()?;
    /// assert_eq!(result, [('a', 1)]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn subtract_by_key<W: Data>(&self, other: &Rdd<(K, W)>) -> Rdd<(K, V)>
    where
        K: Key,
        V: Data,
    {
        let partitioning = self
            .partitioning()
            .filter(|partitioning| partitioning.partitions() > 0)
            .unwrap_or_else(|| Partitioning::hash(self.partitions_without(other)));
        let site = CallSite::here("subtract_by_key");
        let keys = other.map_at(site.clone(), Keys::Kept, |(key, _)| (key, ()));
        self.join_at::<(), Anti>(site, partitioning, &keys)
    }

    /// [`subtract_by_key`](Self::subtract_by_key) with a partitioner.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let (left, right) = (ctx.parallelize([('b', 2)], 1), ctx.parallelize([('b', 'x')], 1));
    /// let result = left.subtract_by_key_with(3, &right);
    /// assert_eq!((result.num_partitions(), result.collect()?), (3, vec![]));
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn subtract_by_key_with<W: Data, M>(
        &self,
        partitioner: impl IntoPartitioner<K, M>,
        other: &Rdd<(K, W)>,
    ) -> Rdd<(K, V)>
    where
        K: Key,
        V: Data,
    {
        let partitioning = partitioner.into_partitioner().partitioning;
        self.join_at::<W, Anti>(CallSite::here("subtract_by_key"), partitioning, other)
    }

    pub(super) fn join_at<W: Data, J: JoinKind<K, V, W>>(
        &self,
        site: CallSite,
        partitioning: Partitioning,
        other: &Rdd<(K, W)>,
    ) -> Rdd<(K, J::Out)>
    where
        K: Key,
        V: Data,
    {
        let keyed = Keyed::in_lanes(&self.driver, site, partitioning)
            .cutting(J::KEEPS.cuts())
            .ignoring_order()
            .input(self)
            .input(other);
        keyed.build(routine((), |_, partition| join::<K, V, W, J>(partition)))
    }
}

macro_rules! join_kinds {
    ($($kind:ident keeps $keeps:expr, |$key:pat, $left:pat, $right:pat_param| -> $out:ty $emit:block)*) => {$(
        pub(super) struct $kind;

        impl<K, V: Data, W: Data> JoinKind<K, V, W> for $kind {
            type Out = $out;
            const KEEPS: Keeps = $keeps;

            #[inline]
            fn emit($key: K, $left: Option<V>, $right: Option<W>) -> Option<(K, $out)> $emit
        }
    )*};
}

join_kinds! {
    Inner keeps Keeps { matches: true, unmatched_left: false, unmatched_right: false },
        |key, left, right| -> (V, W) { Some((key, (left?, right?))) }
    LeftOuter keeps Keeps { matches: true, unmatched_left: true, unmatched_right: false },
        |key, left, right| -> (V, Option<W>) { Some((key, (left?, right))) }
    RightOuter keeps Keeps { matches: true, unmatched_left: false, unmatched_right: true },
        |key, left, right| -> (Option<V>, W) { Some((key, (left, right?))) }
    FullOuter keeps Keeps { matches: true, unmatched_left: true, unmatched_right: true },
        |key, left, right| -> (Option<V>, Option<W>) { Some((key, (left, right))) }
    Anti keeps Keeps { matches: false, unmatched_left: true, unmatched_right: false },
        |key, left, _| -> V { Some((key, left?)) }
}
