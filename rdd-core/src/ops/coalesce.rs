//! Joins partitions without a shuffle.

use std::collections::{BTreeMap, BTreeSet};

use super::{NodeSpec, even_slice};
use crate::task::routine;
use crate::{Batches, Broadcast, CallSite, Dependency, Rdd};

/// Decides which partitions [`Rdd::coalesce_with`] joins.
pub trait PartitionCoalescer {
    /// The parent's partitions that make up each new one, in order. Each must appear exactly once.
    fn coalesce(&self, input: &CoalesceInput<'_>) -> Vec<Vec<usize>>;
}

/// What a [`PartitionCoalescer`] is asked to do.
pub struct CoalesceInput<'a> {
    partitions: usize,
    wanted: usize,
    locations: &'a dyn Fn(usize) -> Vec<String>,
}

impl CoalesceInput<'_> {
    /// The number of partitions of the parent.
    pub fn parent_partitions(&self) -> usize {
        self.partitions
    }

    /// The number of partitions that was asked for, at least 1.
    pub fn wanted(&self) -> usize {
        self.wanted
    }

    /// The hosts that a parent partition prefers, or the executors that have cached its input.
    pub fn locations(&self, partition: usize) -> Vec<String> {
        (self.locations)(partition)
    }
}

/// Makes groups of nearly equal size, of partitions that are in the same place or else neighbours.
struct Balanced;

impl PartitionCoalescer for Balanced {
    fn coalesce(&self, input: &CoalesceInput<'_>) -> Vec<Vec<usize>> {
        let place = |partition| input.locations(partition).into_iter().next();
        let places = Vec::from_iter((0..input.partitions).map(place));
        let mut order = Vec::from_iter(0..input.partitions);
        // With a single place, as on threads, there is no locality to give up the order for.
        let has_locality = BTreeSet::from_iter(places.iter().flatten()).len() > 1;
        if has_locality && input.wanted < input.partitions {
            let mut first_seen = BTreeMap::new();
            order.sort_by_cached_key(|&at| *first_seen.entry(&places[at]).or_insert(at));
        }
        let groups = input.wanted.min(input.partitions);
        let group = |index| {
            let slice = even_slice(order.len() as u64, groups, index);
            let mut group = Vec::from_iter(slice.map(|at| order[at as usize]));
            // So `coalesce(1)` keeps the order, wherever the partitions are.
            group.sort_unstable();
            group
        };
        (0..groups).map(group).collect()
    }
}

impl<T: Send + 'static> Rdd<T> {
    /// Joins partitions, without a shuffle, until there are at most `partitions`.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.range(0..3, 3).coalesce(2).glom().collect()?, [vec![0], vec![1, 2]]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn coalesce(&self, partitions: usize) -> Self {
        self.coalesce_with(Balanced, partitions)
    }

    /// As [`coalesce`](Self::coalesce), and `coalescer` decides which partitions are joined.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// struct Interleave;
    ///
    /// impl rdd::PartitionCoalescer for Interleave {
    ///     fn coalesce(&self, input: &rdd::CoalesceInput) -> Vec<Vec<usize>> {
    ///         let group = |first| (first..input.parent_partitions()).step_by(input.wanted()).collect();
    ///         (0..input.wanted()).map(group).collect()
    ///     }
    /// }
    ///
    /// let joined = ctx.range(0..4, 4).coalesce_with(Interleave, 2);
    /// assert_eq!(joined.glom().collect()?, [[0, 2], [1, 3]]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn coalesce_with(&self, coalescer: impl PartitionCoalescer, partitions: usize) -> Self {
        let locations = |partition| self.preferred_locations(partition);
        let input = CoalesceInput {
            partitions: self.num_partitions(),
            wanted: partitions,
            locations: &locations,
        };
        let groups = if partitions == 0 { Vec::new() } else { coalescer.coalesce(&input) };
        let mut members = groups.concat();
        members.sort_unstable();
        let is_exact = members.into_iter().eq(0..self.num_partitions());

        let groups = Broadcast::new(groups);
        let compute = routine(groups.clone(), |groups, partition| {
            let (mut group, partition) =
                (groups[partition.index()].clone().into_iter(), partition.clone());
            Ok(Batches::<T>::concat(move || {
                group.next().map(|index| partition.parent(0, index)).transpose()
            }))
        });
        NodeSpec::new("CoalescedRDD", CallSite::here("coalesce"), groups.len(), compute)
            .reading(&[Dependency::narrow(self, move |index| groups[index].clone())])
            .require_partitions()
            .require(is_exact, || {
                "the coalescer must put each partition into exactly one group".into()
            })
            .build(&self.driver)
    }
}
