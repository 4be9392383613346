//! The plainest actions, and the primitive that most others are built on.

use crate::{Batches, CallSite, Data, Rdd, Result, TaskContext};

impl<T: Send + 'static> Rdd<T> {
    /// Runs `task` on every partition, or on the portions of a divided one, and `merge` on the
    /// driver.
    pub(super) fn run_at<U: Data, R>(
        &self,
        site: CallSite,
        task: impl Fn(&TaskContext, Batches<T>) -> Result<U> + Clone + Send + Sync + 'static,
        merge: impl Fn(std::vec::IntoIter<U>) -> R,
    ) -> Result<R> {
        self.driver.job(site, |job| Ok(merge(job.run_in_portions(self, task.clone())?.into_iter())))
    }

    /// The number of records.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.range(0..5, 2).count()?, 5);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn count(&self) -> Result<u64> {
        self.run_at(CallSite::here("count"), |_, records| records.count_records(), Iterator::sum)
    }
}

impl<T> Rdd<T> {
    /// All records, in order, on the driver.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.range(0..3, 2).collect()?, [0, 1, 2]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn collect(&self) -> Result<Vec<T>>
    where
        T: Data,
    {
        self.collect_at(CallSite::here("collect"))
    }

    pub(super) fn collect_at(&self, site: CallSite) -> Result<Vec<T>>
    where
        T: Data,
    {
        self.run_at(site, |_, records| records.into_vec(), concatenated)
    }
}

pub(super) fn concatenated<T>(parts: std::vec::IntoIter<Vec<T>>) -> Vec<T> {
    let mut all = Vec::with_capacity(parts.as_slice().iter().map(Vec::len).sum());
    parts.for_each(|mut part| all.append(&mut part));
    all
}
