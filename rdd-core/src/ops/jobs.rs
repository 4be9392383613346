//! Actions that hand whole partitions to a function.

use crate::driver::Effects;
use crate::{
    Batches, CallSite, Data, Driver, Error, Job, JobFuture, Rdd, Records, Result, TaskContext,
};

impl Driver {
    /// Calls `f` on each partition, in the tasks, and returns the results in partition order.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.run_job(&ctx.range(1..5, 2), |numbers| numbers.sum::<i64>())?, [3, 7]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn run_job<T: Send + 'static, U: Data>(
        &self,
        rdd: &Rdd<T>,
        f: impl Fn(Records<T>) -> U + Clone + Send + Sync + 'static,
    ) -> Result<Vec<U>> {
        self.run_job_with(rdd, 0..rdd.num_partitions(), f)
    }

    /// [`run_job`](Self::run_job) on the given partitions only, with the results in their order.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.run_job_with(&ctx.range(0..8, 4), [3, 0], Vec::from_iter)?, [[6, 7], [0, 1]]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn run_job_with<T: Send + 'static, U: Data>(
        &self,
        rdd: &Rdd<T>,
        partitions: impl IntoIterator<Item = usize>,
        f: impl Fn(Records<T>) -> U + Clone + Send + Sync + 'static,
    ) -> Result<Vec<U>> {
        let partitions = Vec::from_iter(partitions);
        self.job(CallSite::here("run_job"), |job| rdd.run_in(job, &partitions, f.clone()))
    }

    /// Starts [`run_job`](Self::run_job) in the background.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.submit_job(&ctx.range(0..5, 2), Iterator::count).wait()?, [2, 3]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn submit_job<T: Send + 'static, U: Data>(
        &self,
        rdd: &Rdd<T>,
        f: impl Fn(Records<T>) -> U + Clone + Send + Sync + 'static,
    ) -> JobFuture<Vec<U>> {
        self.submit_job_with(rdd, 0..rdd.num_partitions(), f)
    }

    /// Starts [`run_job_with`](Self::run_job_with) in the background.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.submit_job_with(&ctx.range(0..5, 2), [1], Iterator::count).wait()?, [3]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn submit_job_with<T: Send + 'static, U: Data>(
        &self,
        rdd: &Rdd<T>,
        partitions: impl IntoIterator<Item = usize>,
        f: impl Fn(Records<T>) -> U + Clone + Send + Sync + 'static,
    ) -> JobFuture<Vec<U>> {
        let (rdd, partitions) = (rdd.clone(), Vec::from_iter(partitions));
        self.spawn_job(CallSite::here("submit_job"), move |job| {
            rdd.run_in(job, &partitions, f.clone())
        })
    }
}

impl<T: Send + 'static> Rdd<T> {
    /// Runs a user's function, which may have effects, on partitions in any order and with repeats.
    fn run_in<U: Data>(
        &self,
        job: &Job,
        partitions: &[usize],
        f: impl Fn(Records<T>) -> U + Clone + Send + Sync + 'static,
    ) -> Result<Vec<U>> {
        let distinct = distinct_partitions(partitions, self.num_partitions())?;
        let task = move |_: &TaskContext, records: Batches<T>| Ok(f(records.records()));
        let results = job.run_on(self, distinct.clone(), Effects::Lasting, task)?;
        if distinct == partitions {
            return Ok(results);
        }
        let result_of =
            |partition| results[distinct.partition_point(|other| other < partition)].clone();
        Ok(partitions.iter().map(result_of).collect())
    }
}

fn distinct_partitions(partitions: &[usize], count: usize) -> Result<Vec<usize>> {
    let mut distinct = partitions.to_vec();
    distinct.sort_unstable();
    distinct.dedup();
    match distinct.last().filter(|&&last| last >= count) {
        None => Ok(distinct),
        Some(last) => Err(Error::invalid_input(format!(
            "there is no partition {last}: the RDD has {count}, numbered from 0"
        ))),
    }
}
