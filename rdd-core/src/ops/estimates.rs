//! Actions that answer from the partitions that finish before a timeout.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::narrow::Keys;
use super::numbers::stats_of;
use crate::algorithms::{Reducer, reduce_in_memory};
use crate::stats::{Estimator, Subtotal};
use crate::{Batches, CallSite, Data, Estimate, Key, Number, Rdd, Result, TaskContext};

impl<T: Send + 'static> Rdd<T> {
    /// As [`count`](Self::count), but it returns by the `timeout`. Tasks that have not finished by
    /// then are cancelled, and the count is estimated from the others, with bounds that hold with
    /// the given `confidence`.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let count = ctx.range(0..1000, 4).count_approx(std::time::Duration::from_secs(600), 0.95)?;
    /// assert!(count.is_exact() && count.mean == 1000.0);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn count_approx(&self, timeout: Duration, confidence: f64) -> Result<Estimate> {
        let count = |_: &TaskContext, records: Batches<T>| records.count_records();
        let (estimator, counts) =
            self.survey(CallSite::here("count_approx"), timeout, confidence, count)?;
        Ok(estimator.count(&Vec::from_iter(counts.into_iter().map(Subtotal::count))))
    }

    /// The sum, by a timeout as in [`count_approx`](Self::count_approx).
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.range(1..5, 2).sum_approx(std::time::Duration::from_secs(600), 0.95)?.mean, 10.0);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn sum_approx(&self, timeout: Duration, confidence: f64) -> Result<Estimate>
    where
        T: Number,
    {
        let (estimator, parts) =
            self.survey(CallSite::here("sum_approx"), timeout, confidence, stats_of)?;
        Ok(estimator.sum(&parts))
    }

    /// The mean, by a timeout as in [`count_approx`](Self::count_approx).
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.range(1..5, 2).mean_approx(std::time::Duration::from_secs(600), 0.95)?.mean, 2.5);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn mean_approx(&self, timeout: Duration, confidence: f64) -> Result<Estimate>
    where
        T: Number,
    {
        let (estimator, parts) =
            self.survey(CallSite::here("mean_approx"), timeout, confidence, stats_of)?;
        Ok(estimator.mean(&parts))
    }

    /// How often each record occurs, by a timeout as in [`count_approx`](Self::count_approx). A
    /// record that no finished partition has is missing.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let timeout = std::time::Duration::from_secs(600);
    /// assert_eq!(ctx.parallelize(['a', 'b', 'a'], 2).count_by_value_approx(timeout, 0.95)?[&'a'].mean, 2.0);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn count_by_value_approx(
        &self,
        timeout: Duration,
        confidence: f64,
    ) -> Result<HashMap<T, Estimate>>
    where
        T: Key,
    {
        self.estimate_counts(CallSite::here("count_by_value_approx"), timeout, confidence)
    }

    fn estimate_counts(
        &self,
        site: CallSite,
        timeout: Duration,
        confidence: f64,
    ) -> Result<HashMap<T, Estimate>>
    where
        T: Key,
    {
        let (estimator, partitions) = self.survey(site, timeout, confidence, |task, records| {
            let ones = records.map_records(|record| (record, 1_u64));
            reduce_in_memory(task, ones, Reducer::new(&|a, b| a + b))
        })?;
        let mut parts = HashMap::<T, Vec<Subtotal>>::new();
        for counts in partitions {
            // A task may report a record more than once.
            let mut totals = HashMap::new();
            counts
                .into_iter()
                .for_each(|(record, count)| *totals.entry(record).or_insert(0) += count);
            for (record, count) in totals {
                parts.entry(record).or_default().push(Subtotal::count(count));
            }
        }
        Ok(parts.into_iter().map(|(record, parts)| (record, estimator.count(&parts))).collect())
    }

    /// The results of the tasks that finish in time.
    fn survey<U: Data>(
        &self,
        site: CallSite,
        timeout: Duration,
        confidence: f64,
        task: impl Fn(&TaskContext, Batches<T>) -> Result<U> + Clone + Send + Sync + 'static,
    ) -> Result<(Estimator, Vec<U>)> {
        let deadline = Instant::now().checked_add(timeout);
        self.driver.job(site, |job| {
            let mut estimator = Estimator::new(self.num_partitions(), confidence)?;
            let results = job.run_until(deadline, self, task.clone())?;
            estimator.finished = results.len();
            Ok((estimator, results))
        })
    }
}

impl<K, V: Send + 'static> Rdd<(K, V)> {
    /// How many pairs each key has, by a timeout as in [`count_approx`](Self::count_approx).
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let timeout = std::time::Duration::from_secs(600);
    /// assert_eq!(ctx.parallelize([('a', 7), ('a', 8)], 2).count_by_key_approx(timeout, 0.95)?[&'a'].mean, 2.0);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn count_by_key_approx(
        &self,
        timeout: Duration,
        confidence: f64,
    ) -> Result<HashMap<K, Estimate>>
    where
        K: Key,
    {
        let site = CallSite::here("count_by_key_approx");
        self.map_at(site.clone(), Keys::Changed, |(key, _)| key)
            .estimate_counts(site, timeout, confidence)
    }
}
