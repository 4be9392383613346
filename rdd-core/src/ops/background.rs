//! Actions that return at once, with a future.

use super::actions::concatenated;
use crate::protocol::Grain;
use crate::{Batches, CallSite, Data, JobFuture, Rdd, Records, TaskContext};

impl<T: Send + 'static> Rdd<T> {
    /// Starts [`count`](Self::count) in the background.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> rdd::Result<()> {
    /// # let ctx = rdd::Context::local(2)?;
    /// let (few, many) = (ctx.range(0..5, 2).count_async(), ctx.range(0..500, 2).count_async());
    /// assert_eq!((few.await?, many.await?), (5, 500));
    /// # Ok(())
    /// # }
    /// ```
    #[track_caller]
    pub fn count_async(&self) -> JobFuture<u64> {
        let rdd = self.clone();
        self.driver.spawn_job(CallSite::here("count_async"), move |job| {
            Ok(job.run_in_portions(&rdd, |_, records| records.count_records())?.iter().sum())
        })
    }

    /// Starts [`collect`](Self::collect) in the background.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.range(0..3, 2).collect_async().wait()?, [0, 1, 2]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn collect_async(&self) -> JobFuture<Vec<T>>
    where
        T: Data,
    {
        let rdd = self.clone();
        self.driver.spawn_job(CallSite::here("collect_async"), move |job| {
            Ok(concatenated(
                job.run_in_portions(&rdd, |_, records| records.into_vec())?.into_iter(),
            ))
        })
    }

    /// Starts [`take`](Self::take) in the background.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.range(0..100, 2).take_async(2).wait()?, [0, 1]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn take_async(&self, n: usize) -> JobFuture<Vec<T>>
    where
        T: Data,
    {
        let rdd = self.clone();
        self.driver.spawn_job(CallSite::here("take_async"), move |job| rdd.take_in(job, n))
    }

    /// Starts [`for_each`](Self::for_each) in the background.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let sum = ctx.accumulator(0);
    /// let seen = sum.clone();
    /// ctx.range(1..4, 2).for_each_async(move |n| seen.add(n)).wait()?;
    /// assert_eq!(sum.value(), 6);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn for_each_async(&self, f: impl Fn(T) + Clone + Send + Sync + 'static) -> JobFuture<()> {
        self.spawn_for_each(
            CallSite::here("for_each_async"),
            Grain::RecordInOrder,
            move |records| records.for_each(&f),
        )
    }

    /// Starts [`for_each_partition`](Self::for_each_partition) in the background.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let partitions = ctx.accumulator(0);
    /// let seen = partitions.clone();
    /// ctx.range(0..9, 3).for_each_partition_async(move |_| seen.add(1)).wait()?;
    /// assert_eq!(partitions.value(), 3);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn for_each_partition_async(
        &self,
        f: impl Fn(Records<T>) + Clone + Send + Sync + 'static,
    ) -> JobFuture<()> {
        self.spawn_for_each(CallSite::here("for_each_partition_async"), Grain::Partition, f)
    }

    fn spawn_for_each(
        &self,
        site: CallSite,
        grain: Grain,
        f: impl Fn(Records<T>) + Clone + Send + Sync + 'static,
    ) -> JobFuture<()> {
        let task = move |_: &TaskContext, records: Batches<T>| {
            f(records.records());
            Ok(())
        };
        let rdd = self.clone();
        self.driver.spawn_job(site, move |job| job.run_for_effects(&rdd, grain, task.clone()))
    }
}
