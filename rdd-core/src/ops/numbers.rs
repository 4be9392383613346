//! Statistics and histograms of numbers.

use crate::{
    Batches, Broadcast, CallSite, Error, Job, Number, Rdd, Result, StatCounter, TaskContext,
};

/// Each task sends the driver a count for every bucket.
const MAX_BUCKETS: usize = 1 << 24;

impl<T> Rdd<T> {
    /// Count, sum, mean, variance, least and greatest, in one pass.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let stats = ctx.range(1..5, 2).stats()?;
    /// assert_eq!((stats.count(), stats.mean(), stats.variance(), stats.max()), (4, 2.5, 1.25, 4.0));
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn stats(&self) -> Result<StatCounter>
    where
        T: Number,
    {
        self.stats_at(CallSite::here("stats"))
    }

    /// The mean; 0 if there are no records.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.parallelize([1.0, 2.0], 2).mean()?, 1.5);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn mean(&self) -> Result<f64>
    where
        T: Number,
    {
        Ok(self.stats_at(CallSite::here("mean"))?.mean())
    }

    /// The population variance, which divides by the count; NaN if there are no records.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.parallelize([1.0, 5.0], 2).variance()?, 4.0);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn variance(&self) -> Result<f64>
    where
        T: Number,
    {
        Ok(self.stats_at(CallSite::here("variance"))?.variance())
    }

    /// The same as [`variance`](Self::variance).
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.parallelize([1.0, 5.0], 2).pop_variance()?, 4.0);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn pop_variance(&self) -> Result<f64>
    where
        T: Number,
    {
        Ok(self.stats_at(CallSite::here("pop_variance"))?.variance())
    }

    /// The sample variance, which divides by the count less one; NaN for fewer than two records.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.parallelize([1.0, 5.0], 2).sample_variance()?, 8.0);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn sample_variance(&self) -> Result<f64>
    where
        T: Number,
    {
        Ok(self.stats_at(CallSite::here("sample_variance"))?.sample_variance())
    }

    /// The square root of the [`variance`](Self::variance).
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.parallelize([1.0, 5.0], 2).stdev()?, 2.0);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn stdev(&self) -> Result<f64>
    where
        T: Number,
    {
        Ok(self.stats_at(CallSite::here("stdev"))?.stdev())
    }

    /// The same as [`stdev`](Self::stdev).
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.parallelize([1.0, 5.0], 2).pop_stdev()?, 2.0);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn pop_stdev(&self) -> Result<f64>
    where
        T: Number,
    {
        Ok(self.stats_at(CallSite::here("pop_stdev"))?.stdev())
    }

    /// The square root of the [`sample_variance`](Self::sample_variance).
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.parallelize([1.0, 3.0, 5.0], 2).sample_stdev()?, 2.0);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn sample_stdev(&self) -> Result<f64>
    where
        T: Number,
    {
        Ok(self.stats_at(CallSite::here("sample_stdev"))?.sample_stdev())
    }

    /// The bounds and counts of equally wide buckets from the least record to the greatest; of one
    /// bucket if those are equal. It reads the input twice, and fails if that is empty or has a NaN
    /// or an infinity.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.range(1..5, 2).histogram(2)?, (vec![1.0, 2.5, 4.0], vec![2, 2]));
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn histogram(&self, buckets: usize) -> Result<(Vec<f64>, Vec<u64>)>
    where
        T: Number,
    {
        self.driver.job(CallSite::here("histogram"), |job| {
            check_bucket_count(buckets)?;
            let bounds = even_bounds(&self.stats_in(job)?, buckets)?;
            let counts = self.count_buckets(job, &bounds)?;
            Ok((bounds, counts))
        })
    }

    /// The counts of the buckets between ascending `bounds`. A bucket includes its lower bound, and
    /// the last one its upper bound too. NaN and records outside the bounds are not counted.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.range(0..20, 2).histogram_with([1.0, 5.0, 10.0])?, [4, 6]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn histogram_with(&self, bounds: impl AsRef<[f64]>) -> Result<Vec<u64>>
    where
        T: Number,
    {
        self.driver.job(CallSite::here("histogram"), |job| self.count_buckets(job, bounds.as_ref()))
    }
}

impl<T: Number> Rdd<T> {
    fn stats_at(&self, site: CallSite) -> Result<StatCounter> {
        self.driver.job(site, |job| self.stats_in(job))
    }

    fn stats_in(&self, job: &Job) -> Result<StatCounter> {
        Ok(job
            .run_in_portions(self, stats_of)?
            .into_iter()
            .fold(StatCounter::default(), StatCounter::merge))
    }

    fn count_buckets(&self, job: &Job, bounds: &[f64]) -> Result<Vec<u64>> {
        let buckets = bounds.len().saturating_sub(1);
        check_bucket_count(buckets)?;
        if !bounds.is_sorted() {
            return Err(Error::invalid_input("the bounds must ascend, and none may be NaN"));
        }
        let bounds = Broadcast::new(bounds.to_vec());
        let parts = job.run_in_portions(self, move |_, numbers| {
            let (bounds, mut counts) = (&bounds[..], vec![0_u64; bounds.len() - 1]);
            let (all, inner) = (bounds[0]..=bounds[counts.len()], &bounds[1..counts.len()]);
            numbers.try_for_each_slice(|numbers| {
                for number in numbers.iter().map(T::as_f64).filter(|number| all.contains(number)) {
                    counts[inner.partition_point(|&bound| bound <= number)] += 1;
                }
                Ok(())
            })?;
            Ok(counts)
        })?;
        Ok((0..buckets).map(|bucket| parts.iter().map(|counts| counts[bucket]).sum()).collect())
    }
}

pub(super) fn stats_of<T: Number>(_: &TaskContext, numbers: Batches<T>) -> Result<StatCounter> {
    let mut stats = StatCounter::default();
    numbers.try_for_each_slice(|numbers| {
        numbers.iter().for_each(|number| stats.add(number.as_f64()));
        Ok(())
    })?;
    Ok(stats)
}

fn check_bucket_count(buckets: usize) -> Result<()> {
    if (1..=MAX_BUCKETS).contains(&buckets) {
        return Ok(());
    }
    Err(Error::invalid_input(format!(
        "there are {buckets} buckets, but there must be from 1 to {MAX_BUCKETS}"
    )))
}

fn even_bounds(stats: &StatCounter, buckets: usize) -> Result<Vec<f64>> {
    let (min, max) = (stats.min(), stats.max());
    if !min.is_finite() || !max.is_finite() {
        return Err(Error::invalid_input("the RDD is empty, or has a NaN or an infinity")
            .advice("filter those out, or give the bounds to `histogram_with`"));
    }
    let buckets = if min == max { 1 } else { buckets };
    let bound = |step: usize| {
        let (step, steps) = (step as f64, buckets as f64);
        let exact = min + step * (max - min) / steps;
        // The span of very large numbers overflows.
        let scaled = || min / steps * (steps - step) + max / steps * step;
        if exact.is_finite() { exact } else { scaled() }.clamp(min, max)
    };
    Ok([min].into_iter().chain((1..buckets).map(bound)).chain([max]).collect())
}
