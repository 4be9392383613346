//! Stages whose tasks all run at once.

use std::fmt;

use super::narrow::Keys;
use crate::{Batches, CallSite, Rdd, Records};

/// An RDD that is about to be read in a barrier stage. See [`Rdd::barrier`].
#[must_use = "call `map_partitions` on it"]
pub struct RddBarrier<T>(Rdd<T>);

impl<T> Rdd<T> {
    /// Makes the stage of the next operator a barrier stage: its tasks start together, can meet at
    /// [`TaskContext::barrier`](crate::TaskContext::barrier), and are all retried if one fails.
    ///
    /// The stage needs a core for each partition, and may not go on with an operator that
    /// regroups partitions without a shuffle, such as `coalesce` or `union`.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let sums = ctx.range(1..5, 2).barrier().map_partitions(|numbers| [numbers.sum::<i64>()]);
    /// assert_eq!(sums.collect()?, [3, 7]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    pub fn barrier(&self) -> RddBarrier<T> {
        RddBarrier(self.clone())
    }
}

impl<T: Send + 'static> RddBarrier<T> {
    /// [`Rdd::map_partitions`] in a barrier stage.
    #[track_caller]
    pub fn map_partitions<I>(
        &self,
        f: impl Fn(Records<T>) -> I + Clone + Send + Sync + 'static,
    ) -> Rdd<I::Item>
    where
        I: IntoIterator<Item: Send> + 'static,
    {
        self.map_partitions_with_index(move |_, records| f(records))
    }

    /// [`Rdd::map_partitions_with_index`] in a barrier stage.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let indexes = ctx.range(0..9, 2).barrier().map_partitions_with_index(|index, _| [index]);
    /// assert_eq!(indexes.collect()?, [0, 1]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn map_partitions_with_index<I>(
        &self,
        f: impl Fn(usize, Records<T>) -> I + Clone + Send + Sync + 'static,
    ) -> Rdd<I::Item>
    where
        I: IntoIterator<Item: Send> + 'static,
    {
        let mut spec = self.0.narrow_spec(
            CallSite::here("barrier"),
            Keys::Changed,
            f,
            |f, partition, input| {
                Ok(Batches::lazily(f(partition.index(), input.records()).into_iter()))
            },
        );
        spec.node.barrier = true;
        spec.build(&self.0.driver)
    }
}

impl<T> fmt::Debug for RddBarrier<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RddBarrier").field(&self.0).finish()
    }
}
