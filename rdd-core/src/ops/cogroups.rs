//! Operators that gather each key's values in several RDDs. They shuffle as those of `joins` do.
//!
//! Groups of three and four are groups of groups: what has the partitioner already is not shuffled
//! again, so each input is shuffled at most once.

use serde::{Deserialize, Serialize};

use super::default_partitioner;
use super::groups::{pushed, trim};
use super::keyed::Keyed;
use super::narrow::Keys;
use crate::algorithms::aggregate;
use crate::partitioner::Partitioning;
use crate::shuffle::Lanes;
use crate::task::routine;
use crate::{CallSite, Data, IntoPartitioner, Key, Partition, Rdd, Result};

/// The values that two RDDs have for one key.
type Groups<V, W> = (Vec<V>, Vec<W>);

// The result types are spelled out, as they are what a reader of the docs looks for.
#[allow(clippy::type_complexity)]
impl<K, V> Rdd<(K, V)> {
    /// For each key of either RDD, its values in both. One key's values have to fit in memory.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let (left, right) = (ctx.parallelize([('a', 1), ('a', 2)], 2), ctx.parallelize([('b', 'x')], 1));
    /// let groups = left.cogroup(&right).sort_by_key().collect()?;
    /// assert_eq!(groups, [('a', (vec![1, 2], vec![])), ('b', (vec![], vec!['x']))]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn cogroup<W: Data>(&self, other: &Rdd<(K, W)>) -> Rdd<(K, (Vec<V>, Vec<W>))>
    where
        K: Key,
        V: Data,
    {
        self.cogroup_with(default_partitioner(&[&self.node, &other.node]), other)
    }

    /// [`cogroup`](Self::cogroup) with a partitioner.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let (left, right) = (ctx.parallelize([('a', 1)], 2), ctx.parallelize([('a', 'x')], 2));
    /// assert_eq!(left.cogroup_with(1, &right).glom().collect()?, [[('a', (vec![1], vec!['x']))]]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn cogroup_with<W: Data, M>(
        &self,
        partitioner: impl IntoPartitioner<K, M>,
        other: &Rdd<(K, W)>,
    ) -> Rdd<(K, (Vec<V>, Vec<W>))>
    where
        K: Key,
        V: Data,
    {
        self.cogroup_at(
            CallSite::here("cogroup"),
            partitioner.into_partitioner().partitioning,
            other,
        )
    }

    fn cogroup_at<W: Data>(
        &self,
        site: CallSite,
        partitioning: Partitioning,
        other: &Rdd<(K, W)>,
    ) -> Rdd<(K, Groups<V, W>)>
    where
        K: Key,
        V: Data,
    {
        let keyed = Keyed::in_lanes(&self.driver, site, partitioning).input(self).input(other);
        keyed.build(routine((), |_, partition| {
            let add = |(vs, ws), side| match side {
                Side::Left(v) => (pushed(vs, v), ws),
                Side::Right(w) => (vs, pushed(ws, w)),
            };
            let lanes = both_sides::<K, V, W>(partition)?;
            let groups = aggregate(partition, lanes, move |side| add(Groups::default(), side), add);
            Ok(groups.edited(|(_, (vs, ws))| {
                trim(vs);
                trim(ws);
            }))
        }))
    }

    /// The same as [`cogroup`](Self::cogroup).
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let (left, right) = (ctx.parallelize([('a', 1)], 1), ctx.parallelize([('a', 'x')], 1));
    /// assert_eq!(left.group_with(&right).collect()?, [('a', (vec![1], vec!['x']))]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn group_with<W: Data>(&self, other: &Rdd<(K, W)>) -> Rdd<(K, (Vec<V>, Vec<W>))>
    where
        K: Key,
        V: Data,
    {
        self.cogroup(other)
    }

    /// [`cogroup`](Self::cogroup) of three RDDs.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let [a, b, c] = [('a', 1), ('a', 2), ('b', 3)].map(|pair| ctx.parallelize([pair], 2));
    /// let groups = a.cogroup3(&b, &c).sort_by_key().collect()?;
    /// assert_eq!(groups, [('a', (vec![1], vec![2], vec![])), ('b', (vec![], vec![], vec![3]))]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn cogroup3<W: Data, X: Data>(
        &self,
        second: &Rdd<(K, W)>,
        third: &Rdd<(K, X)>,
    ) -> Rdd<(K, (Vec<V>, Vec<W>, Vec<X>))>
    where
        K: Key,
        V: Data,
    {
        let partitioner = default_partitioner(&[&self.node, &second.node, &third.node]);
        self.cogroup3_with(partitioner, second, third)
    }

    /// [`cogroup3`](Self::cogroup3) with a partitioner.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let [a, b, c] = [1, 2, 3].map(|n| ctx.parallelize([('a', n)], 2));
    /// assert_eq!(a.cogroup3_with(1, &b, &c).glom().collect()?, [[('a', (vec![1], vec![2], vec![3]))]]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn cogroup3_with<W: Data, X: Data, M>(
        &self,
        partitioner: impl IntoPartitioner<K, M>,
        second: &Rdd<(K, W)>,
        third: &Rdd<(K, X)>,
    ) -> Rdd<(K, (Vec<V>, Vec<W>, Vec<X>))>
    where
        K: Key,
        V: Data,
    {
        let (site, partitioning) =
            (CallSite::here("cogroup3"), partitioner.into_partitioner().partitioning);
        self.cogroup_at(site.clone(), partitioning.clone(), second)
            .cogroup_at(site.clone(), partitioning, third)
            .map_at(site, Keys::Kept, |(key, (mut front, xs))| {
                let (vs, ws) = front.pop().unwrap_or_default();
                (key, (vs, ws, xs))
            })
    }

    /// [`cogroup`](Self::cogroup) of four RDDs.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let [a, b, c, d] = [1, 2, 3, 4].map(|n| ctx.parallelize([('a', n)], 2));
    /// assert_eq!(a.cogroup4(&b, &c, &d).collect()?, [('a', (vec![1], vec![2], vec![3], vec![4]))]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn cogroup4<W: Data, X: Data, Y: Data>(
        &self,
        second: &Rdd<(K, W)>,
        third: &Rdd<(K, X)>,
        fourth: &Rdd<(K, Y)>,
    ) -> Rdd<(K, (Vec<V>, Vec<W>, Vec<X>, Vec<Y>))>
    where
        K: Key,
        V: Data,
    {
        let parents = [&self.node, &second.node, &third.node, &fourth.node];
        self.cogroup4_with(default_partitioner(&parents), second, third, fourth)
    }

    /// [`cogroup4`](Self::cogroup4) with a partitioner.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let pairs = ctx.parallelize([('a', 1)], 2);
    /// assert_eq!(pairs.cogroup4_with(5, &pairs, &pairs, &pairs).num_partitions(), 5);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn cogroup4_with<W: Data, X: Data, Y: Data, M>(
        &self,
        partitioner: impl IntoPartitioner<K, M>,
        second: &Rdd<(K, W)>,
        third: &Rdd<(K, X)>,
        fourth: &Rdd<(K, Y)>,
    ) -> Rdd<(K, (Vec<V>, Vec<W>, Vec<X>, Vec<Y>))>
    where
        K: Key,
        V: Data,
    {
        let (site, partitioning) =
            (CallSite::here("cogroup4"), partitioner.into_partitioner().partitioning);
        let front = self.cogroup_at(site.clone(), partitioning.clone(), second);
        let back = third.cogroup_at(site.clone(), partitioning.clone(), fourth);
        front.cogroup_at(site.clone(), partitioning, &back).map_at(
            site,
            Keys::Kept,
            |(key, (mut front, mut back))| {
                let ((vs, ws), (xs, ys)) =
                    (front.pop().unwrap_or_default(), back.pop().unwrap_or_default());
                (key, (vs, ws, xs, ys))
            },
        )
    }
}

/// A value of one of two parents.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Side<V, W> {
    Left(V),
    Right(W),
}

/// The lanes of two parents, each with the first parent's records before the second's.
pub(super) fn both_sides<K: Key, V: Data, W: Data>(
    partition: &Partition,
) -> Result<Lanes<(K, Side<V, W>)>> {
    Ok(Lanes::of_both(
        (Lanes::by_key(partition, 0)?, |(key, v)| (key, Side::Left(v))),
        (Lanes::by_key(partition, 1)?, |(key, w)| (key, Side::Right(w))),
    ))
}
