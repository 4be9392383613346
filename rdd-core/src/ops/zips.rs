//! Operators that pair records by their position.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::job::{open_all, result_of};
use super::narrow::Keys;
use super::two_passes::lossless_level;
use super::zip_partitions::zip_spec;
use super::{NodeSpec, count_changed};
use crate::batches::Chunk;
use crate::driver::{Action, Preparation};
use crate::lineage::{Checkpoint, Node};
use crate::ship::Role;
use crate::task::{Routine, routine};
use crate::{Batches, Broadcast, CallSite, Data, Dependency, Error, Job, Rdd, Result};

const NUMBERED: &str = "ZippedWithIndexRDD";

impl<T: Send + 'static> Rdd<T> {
    /// Pairs the records of two RDDs that have equally many in each of equally many partitions.
    /// After a shuffle by key the order of records is not promised, so `join` such RDDs instead.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let zipped = ctx.range(1..3, 2).zip(&ctx.parallelize(['a', 'b'], 2));
    /// assert_eq!(zipped.collect()?, [(1, 'a'), (2, 'b')]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn zip<U: Send + 'static>(&self, other: &Rdd<U>) -> Rdd<(T, U)> {
        let compute = routine((), |_, partition| {
            Ok(zipped::<T, U>(partition.input()?, partition.parent(1, partition.index())?))
        });
        zip_spec(CallSite::here("zip"), &self.node, &[&other.node], compute).build(&self.driver)
    }

    fn numbered(&self, site: CallSite) -> Rdd<(T, u64)> {
        let parent = self.node.clone();
        let count = Preparation::per_input(&self.driver, move |job, node| {
            let stamp = node.stamp.load(Ordering::SeqCst);
            let starts =
                known_starts(&parent, stamp).map_or_else(|| count_starts::<T>(job, &parent), Ok)?;
            let compute = numbering::<T>(starts.to_vec());
            node.update(|state| (state.compute, state.starts) = (compute, Some((stamp, starts))));
            Ok(())
        });
        NodeSpec::new(NUMBERED, site, self.num_partitions(), numbering::<T>(Vec::new()))
            .reading(&[Dependency::one_to_one(self)])
            .by_position()
            .keeping_counts()
            .prepared_by(count)
            .build(&self.driver)
    }

    /// Gives each record a number of its own, with gaps but without counting first: of `n`
    /// partitions, partition `p` uses `p`, `p + n`, `p + 2n` and so on.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let numbered = ctx.parallelize(['a', 'b', 'c'], 2).zip_with_unique_id();
    /// assert_eq!(numbered.collect()?, [('a', 0), ('b', 1), ('c', 3)]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn zip_with_unique_id(&self) -> Rdd<(T, u64)> {
        self.narrow_spec(
            CallSite::here("zip_with_unique_id"),
            Keys::Changed,
            (),
            |_, partition, input| {
                let (mut next, step) = (partition.index() as u64, partition.count() as u64);
                Ok(input.map_records(move |record| {
                    next += step;
                    (record, next - step)
                }))
            },
        )
        .by_position()
        .build(&self.driver)
    }
}

impl<T: Data> Rdd<T> {
    /// Numbers the records from 0, in order. The first action counts the partitions beforehand, and
    /// keeps their records meanwhile, so that they are computed once.
    ///
    /// Records with a type of your own are kept only in memory, since the disk would lose a field
    /// that serde skips. If they may not fit and are dear to compute, [`persist`](Self::persist) them.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let numbered = ctx.parallelize(['a', 'b', 'c'], 2).zip_with_index();
    /// assert_eq!(numbered.collect()?, [('a', 0), ('b', 1), ('c', 2)]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn zip_with_index(&self) -> Rdd<(T, u64)> {
        let site = CallSite::here("zip_with_index");
        if self.num_partitions() < 2 || counted_ancestor(&self.node).is_some() {
            return self.numbered(site);
        }
        self.kept_between_passes(&site, lossless_level::<T>()).numbered(site)
    }
}

/// [`Rdd::zip_with_index`] for records that are not [`Data`]. Their size is unknown, so they cannot
/// be kept, and are computed twice.
///
/// ```
/// # use rdd::prelude::*;
/// # let ctx = Context::local(2)?;
/// struct Opaque;
///
/// assert_eq!(ctx.range(0..3, 2).map(|_| Opaque).zip_with_index().values().collect()?, [0, 1, 2]);
/// # Ok::<(), rdd::Error>(())
/// ```
pub trait ZipWithIndex<T> {
    /// Numbers the records from 0, in order.
    fn zip_with_index(&self) -> Rdd<(T, u64)>;
}

impl<T: Send + 'static> ZipWithIndex<T> for Rdd<T> {
    #[track_caller]
    fn zip_with_index(&self) -> Rdd<(T, u64)> {
        self.numbered(CallSite::here("zip_with_index"))
    }
}

/// The index of the first record of each partition.
fn count_starts<T: 'static>(job: &Job, node: &Arc<Node>) -> Result<Arc<[u64]>> {
    let all_but_last = (0..node.partitions.saturating_sub(1)).collect();
    let count = routine((), |_, partition| {
        result_of(partition.task(), partition.first_pass::<T>()?.count_records()?)
    });
    open_all(job.results(node, all_but_last, Action::whole(count))).map(starts_of)
}

fn starts_of(counts: Vec<u64>) -> Arc<[u64]> {
    let ends = counts.into_iter().scan(0, |end, count| {
        *end += count;
        Some(*end)
    });
    std::iter::once(0).chain(ends).collect()
}

/// What an earlier `zip_with_index` has counted, if no record has been added or dropped since.
fn known_starts(node: &Arc<Node>, stamp: u64) -> Option<Arc<[u64]>> {
    let (counted_under, starts) = counted_ancestor(node)?.read(|state| state.starts.clone())?;
    (counted_under == stamp).then_some(starts)
}

/// The nearest `zip_with_index` whose partitions have as many records as those of `node`.
fn counted_ancestor(node: &Arc<Node>) -> Option<Arc<Node>> {
    let mut node = node.clone();
    while node.kind != NUMBERED {
        let state = node.state();
        let is_passed = node.keeps_counts && state.checkpoint == Checkpoint::No;
        node = state.dependencies.first().filter(|_| is_passed)?.parent.clone();
    }
    Some(node)
}

fn zipped<T: 'static, U: 'static>(mut left: Batches<T>, mut right: Batches<U>) -> Batches<(T, U)> {
    Batches::from_fn(move |wanted| {
        let firsts = left.pull(wanted)?.map(Chunk::into_vec);
        // At the end of the left side, the right one is asked for a record that it must not have.
        let seconds = right.first_records(firsts.as_ref().map_or(1, Vec::len))?;
        if seconds.len() != firsts.as_ref().map_or(0, Vec::len) {
            return Err(Error::invalid_input(
                "the RDDs have unequal numbers of records in this partition",
            )
            .advice("use `zip_partitions`, or join them on `zip_with_index`"));
        }
        Ok(firsts.map(|firsts| firsts.into_iter().zip(seconds).collect()))
    })
}

/// `starts` has the first index of each partition.
fn numbering<T: 'static>(starts: Vec<u64>) -> Routine {
    routine(Broadcast::in_role(Broadcast::new(starts), Role::Derived), |starts, partition| {
        let (mut next, end) =
            (starts[partition.index()], starts.get(partition.index() + 1).copied());
        let mut input = partition.input::<T>()?;
        Ok(Batches::from_fn(move |wanted| {
            let batch = input.pull(wanted)?.map(Chunk::into_vec);
            let first = next;
            next += batch.as_ref().map_or(0, Vec::len) as u64;
            if end.is_some_and(|end| next > end || batch.is_none() && next < end) {
                return Err(count_changed());
            }
            Ok(batch.map(|batch| Vec::from_iter(batch.into_iter().zip(first..))))
        }))
    })
}
