//! Actions that run for their effects, which recovery cannot take back.

use std::fmt::Display;

use crate::protocol::Grain;
use crate::{Batches, CallSite, Error, Rdd, Records, Result, TaskContext};

impl<T: Send + 'static> Rdd<T> {
    /// Calls `f` on each record, in the tasks. A task that is retried calls it again.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let sum = ctx.accumulator(0);
    /// let seen = sum.clone();
    /// ctx.range(1..4, 2).for_each(move |n| seen.add(n))?;
    /// assert_eq!(sum.value(), 6);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn for_each(&self, f: impl Fn(T) + Clone + Send + Sync + 'static) -> Result<()> {
        self.for_each_at(CallSite::here("for_each"), Grain::RecordInOrder, move |records| {
            records.for_each(&f);
            Ok(())
        })
    }

    /// Calls `f` on each partition, in the tasks. A task that is retried calls it again.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let sum = ctx.accumulator(0_i64);
    /// let seen = sum.clone();
    /// ctx.range(1..4, 2).for_each_partition(move |numbers| seen.add(numbers.sum()))?;
    /// assert_eq!(sum.value(), 6);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn for_each_partition(
        &self,
        f: impl Fn(Records<T>) + Clone + Send + Sync + 'static,
    ) -> Result<()> {
        self.for_each_at(CallSite::here("for_each_partition"), Grain::Partition, move |records| {
            f(records);
            Ok(())
        })
    }

    /// Calls `f` on each partition, in the tasks. An `Err` fails the task.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let result = ctx.range(0..4, 2).try_for_each_partition(|_| Err("no connection"));
    /// assert!(result.unwrap_err().to_string().contains("no connection"));
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn try_for_each_partition<E: Display>(
        &self,
        f: impl Fn(Records<T>) -> Result<(), E> + Clone + Send + Sync + 'static,
    ) -> Result<()> {
        self.for_each_at(
            CallSite::here("try_for_each_partition"),
            Grain::Partition,
            move |records| f(records).map_err(Error::from_closure),
        )
    }

    fn for_each_at(
        &self,
        site: CallSite,
        grain: Grain,
        task: impl Fn(Records<T>) -> Result<()> + Clone + Send + Sync + 'static,
    ) -> Result<()> {
        let task = move |_: &TaskContext, records: Batches<T>| task(records.records());
        self.driver.job(site, |job| job.run_for_effects(self, grain, task.clone()))
    }
}
