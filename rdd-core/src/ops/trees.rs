//! Actions that merge partial results in tasks, level by level, so that few reach the driver.

use serde::{Deserialize, Serialize};

use super::keyed::Keyed;
use super::narrow::Keys;
use crate::shuffle::Lanes;
use crate::task::routine;
use crate::{Batches, Broadcast, CallSite, Data, IntoPartitioner, Partitioner, Rdd, Result};

const DEFAULT_DEPTH: usize = 2;

impl<T: Send + 'static> Rdd<T> {
    /// As [`aggregate`](Self::aggregate), but merges in a tree of two levels, so that the driver
    /// gets only about the square root of the partial results. `zero` must be an identity.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let total = ctx.range(0..100, 25).tree_aggregate(0, |total, n| total + n, |a, b| a + b)?;
    /// assert_eq!((total, ctx.last_job().unwrap().stages_run), (4950, 2));
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn tree_aggregate<U: Data>(
        &self,
        zero: U,
        add: impl Fn(U, T) -> U + Clone + Send + Sync + 'static,
        merge: impl Fn(U, U) -> U + Clone + Send + Sync + 'static,
    ) -> Result<U> {
        self.tree_aggregate_with(DEFAULT_DEPTH, zero, add, merge)
    }

    /// [`tree_aggregate`](Self::tree_aggregate) with a tree of at most `depth` levels.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.range(0..64, 64).tree_aggregate_with(3, 0, |count, _| count + 1, |a, b| a + b)?, 64);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn tree_aggregate_with<U: Data>(
        &self,
        depth: usize,
        zero: U,
        add: impl Fn(U, T) -> U + Clone + Send + Sync + 'static,
        merge: impl Fn(U, U) -> U + Clone + Send + Sync + 'static,
    ) -> Result<U> {
        self.tree_at(CallSite::here("tree_aggregate"), depth, zero, add, merge)
    }

    /// As [`reduce`](Self::reduce), but merges in a tree of two levels.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.range(0..100, 25).tree_reduce(|a, b| a + b)?, Some(4950));
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn tree_reduce(
        &self,
        f: impl Fn(T, T) -> T + Clone + Send + Sync + 'static,
    ) -> Result<Option<T>>
    where
        T: Data,
    {
        self.tree_reduce_with(DEFAULT_DEPTH, f)
    }

    /// [`tree_reduce`](Self::tree_reduce) with a tree of at most `depth` levels.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.range(0..64, 64).tree_reduce_with(3, i64::max)?, Some(63));
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn tree_reduce_with(
        &self,
        depth: usize,
        f: impl Fn(T, T) -> T + Clone + Send + Sync + 'static,
    ) -> Result<Option<T>>
    where
        T: Data,
    {
        let merge = move |a: Option<T>, b: Option<T>| a.into_iter().chain(b).reduce(&f);
        let merge_one = merge.clone();
        let add = move |total, record| merge_one(total, Some(record));
        self.tree_at(CallSite::here("tree_reduce"), depth, None, add, merge)
    }

    /// The tree has Spark's shape, and `zero` enters as often as there. But it merges neighbours,
    /// so that the order of the partitions is kept.
    fn tree_at<U: Data>(
        &self,
        site: CallSite,
        depth: usize,
        zero: U,
        add: impl Fn(U, T) -> U + Clone + Send + Sync + 'static,
        merge: impl Fn(U, U) -> U + Clone + Send + Sync + 'static,
    ) -> Result<U> {
        let start = Broadcast::new(zero.clone());
        let leaves = self.narrow_spec(
            site.clone(),
            Keys::Changed,
            (start.clone(), add),
            |state, _, input| {
                Ok(Batches::from_vec(vec![input.records().fold(U::clone(&state.0), &state.1)]))
            },
        );
        let mut level: Rdd<U> = leaves
            .require(depth > 0, || "the depth is 0, but it must be at least 1".into())
            .build(&self.driver);
        let fan_in =
            ((self.num_partitions() as f64).powf(1.0 / depth.max(1) as f64).ceil() as usize).max(2);
        while level.num_partitions() > fan_in + level.num_partitions().div_ceil(fan_in) {
            let (from, to) = (level.num_partitions(), level.num_partitions() / fan_in);
            let keyed = Keyed::whole(
                &self.driver,
                site.clone(),
                Neighbours { from, to }.into_partitioner().partitioning,
            );
            let keyed = keyed.shuffled(
                &level,
                (start.clone(), merge.clone()),
                |state, partition, totals| {
                    let (state, index) = (state.clone(), partition.index());
                    Ok(totals.map_records(move |total| (index, state.1(U::clone(&state.0), total))))
                },
            );
            level = keyed.build(routine(merge.clone(), |merge, partition| {
                let totals = Lanes::<(usize, U)>::open(partition, 0)?.joined().records();
                Ok(Batches::from_vec(Vec::from_iter(
                    totals.map(|(_, total)| total).reduce(&**merge),
                )))
            }));
        }
        level.aggregate_at(site, zero, merge.clone(), merge)
    }
}

/// Sends the indexes of `from` partitions to `to`, in runs.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Neighbours {
    from: usize,
    to: usize,
}

impl Partitioner<usize> for Neighbours {
    fn num_partitions(&self) -> usize {
        self.to
    }

    fn partition(&self, index: &usize) -> usize {
        index * self.to / self.from
    }
}
