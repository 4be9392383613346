//! Operators that compare whole records. Their results come in no promised order.

use super::cogroups::{Side, both_sides};
use super::joins::Anti;
use super::keyed::Keyed;
use super::narrow::Keys;
use crate::algorithms::aggregate;
use crate::partitioner::Partitioning;
use crate::shuffle::Lanes;
use crate::task::routine;
use crate::{CallSite, IntoPartitioner, Key, Rdd};

impl<T> Rdd<T> {
    fn as_keys(&self, site: &CallSite) -> Rdd<(T, ())>
    where
        T: Key,
    {
        self.map_at(site.clone(), Keys::Changed, |record| (record, ()))
    }

    /// Each record once. Shuffles, unless the RDD has a partitioner.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let unique = ctx.parallelize([2, 1, 2, 1], 2).distinct();
    /// assert_eq!(unique.sort_by(|n| *n).collect()?, [1, 2]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn distinct(&self) -> Self
    where
        T: Key,
    {
        self.distinct_with(self.num_partitions())
    }

    /// [`distinct`](Self::distinct) into the given number of partitions.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.parallelize([7, 7], 2).distinct_with(1).glom().collect()?, [[7]]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn distinct_with(&self, partitions: usize) -> Self
    where
        T: Key,
    {
        let site = CallSite::here("distinct");
        if self.partitioning().is_none() || partitions != self.num_partitions() {
            let unique = self.as_keys(&site).reduce_by_key_at(
                site.clone(),
                Partitioning::hash(partitions),
                |(), ()| (),
            );
            return unique.map_at(site, Keys::Changed, |(record, ())| record);
        }
        // Equal pairs have equal keys, so they are in one partition already.
        self.narrow(site, Keys::Kept, (), |_, partition, input| {
            let input = Lanes::one(input.map_records(|record| (record, ())));
            let unique = aggregate(partition, input, |()| (), |(), ()| ());
            Ok(unique.map_records(|(record, ())| record))
        })
    }

    /// The records that are in both RDDs, each once. Shuffles both.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let both = ctx.parallelize([1, 2, 2], 2).intersection(&ctx.parallelize([2, 3], 1));
    /// assert_eq!(both.collect()?, [2]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn intersection(&self, other: &Self) -> Self
    where
        T: Key,
    {
        self.intersection_with(self.num_partitions().max(other.num_partitions()), other)
    }

    /// [`intersection`](Self::intersection) with a partitioner for the records.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let both = ctx.range(0..3, 2).intersection_with(1, &ctx.range(2..5, 2));
    /// assert_eq!(both.glom().collect()?, [[2]]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn intersection_with<M>(
        &self,
        partitioner: impl IntoPartitioner<T, M>,
        other: &Self,
    ) -> Self
    where
        T: Key,
    {
        let site = CallSite::here("intersection");
        let (left, right) = (self.as_keys(&site), other.as_keys(&site));
        let keyed = Keyed::in_lanes(
            &self.driver,
            site.clone(),
            partitioner.into_partitioner().partitioning,
        );
        let compute = routine((), |_, partition| {
            let add = |(left, right), side| match side {
                Side::Left(()) => (true, right),
                Side::Right(()) => (left, true),
            };
            let lanes = both_sides::<T, (), ()>(partition)?;
            Ok(aggregate(partition, lanes, move |side| add((false, false), side), add))
        });
        let sides: Rdd<(T, (bool, bool))> =
            keyed.ignoring_order().input(&left).input(&right).build(compute);
        sides.flat_map_at(site, Keys::Changed, |(record, (left, right))| {
            (left && right).then_some(record)
        })
    }

    /// The partitions of a difference follow the left side. If that has none, the records of
    /// `other` still need one to go to.
    pub(super) fn partitions_without<U>(&self, other: &Rdd<U>) -> usize {
        self.num_partitions().max(other.num_partitions().min(1))
    }

    /// The records that are not in `other`, with their repeats. Shuffles both.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let rest = ctx.parallelize([1, 1, 2], 2).subtract(&ctx.parallelize([2, 3], 1));
    /// assert_eq!(rest.collect()?, [1, 1]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn subtract(&self, other: &Self) -> Self
    where
        T: Key,
    {
        self.subtract_with(self.partitions_without(other), other)
    }

    /// [`subtract`](Self::subtract) with a partitioner for the records.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let rest = ctx.range(0..3, 2).subtract_with(1, &ctx.range(1..5, 2));
    /// assert_eq!(rest.glom().collect()?, [[0]]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn subtract_with<M>(&self, partitioner: impl IntoPartitioner<T, M>, other: &Self) -> Self
    where
        T: Key,
    {
        let (site, partitioning) =
            (CallSite::here("subtract"), partitioner.into_partitioner().partitioning);
        let rest = self.as_keys(&site).join_at::<(), Anti>(
            site.clone(),
            partitioning,
            &other.as_keys(&site),
        );
        rest.map_at(site, Keys::Changed, |(record, ())| record)
    }
}
