//! Actions that give up exactness: for memory, by counting distinct records in a sketch, or for
//! time, by answering from the partitions that finish before a timeout.

use std::collections::HashMap;
use std::hash::Hash;
use std::time::{Duration, Instant};

use super::maps::Keys;
use super::numbers::stats_of;
use crate::algorithms::reduce_for_shuffle;
use crate::engine::Shared;
use crate::partitioner::{Placement, hash_key};
use crate::stats::{Part, Precision, Sketch, Survey};
use crate::{
    AnyPartitioner, Batches, CallSite, Data, Error, Estimate, IntoPartitioner, Key, Number, Rdd,
    Result, TaskContext,
};

impl<T: Send + 'static> Rdd<T> {
    /// About how many different records there are, in one pass and with no shuffle. `relative_sd`
    /// is the typical error; at 0.05 a task needs 512 bytes, and at 0.01 it needs 16 KiB. Records
    /// with equal hashes count as one.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let count = ctx.range(0..100_000, 4).map(|n| n % 10_000).count_approx_distinct(0.01)?;
    /// assert!((9_600..10_400).contains(&count));
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn count_approx_distinct(&self, relative_sd: f64) -> Result<u64>
    where
        T: Hash,
    {
        self.driver.job(CallSite::here("count_approx_distinct"), |job| {
            let precision =
                Shared::new(Precision::for_accuracy(relative_sd).map_err(Error::invalid_input)?);
            let sketches = job.run(self, move |_, mut records| {
                let mut sketch = Sketch::new(*precision);
                while let Some(batch) = records.paced(usize::MAX)? {
                    sketch = batch.iter().map(hash_key).fold(sketch, Sketch::with);
                }
                Ok(sketch)
            })?;
            Ok(sketches.into_iter().reduce(Sketch::merge).map_or(0, |sketch| sketch.count()))
        })
    }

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
        let (survey, counts) =
            self.survey(CallSite::here("count_approx"), timeout, confidence, count)?;
        Ok(survey.count(&Vec::from_iter(counts.into_iter().map(Part::count))))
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
        let (survey, parts) =
            self.survey(CallSite::here("sum_approx"), timeout, confidence, stats_of)?;
        Ok(survey.sum(&parts))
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
        let (survey, parts) =
            self.survey(CallSite::here("mean_approx"), timeout, confidence, stats_of)?;
        Ok(survey.mean(&parts))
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
        let (survey, partitions) = self.survey(site, timeout, confidence, |task, records| {
            let ones = records.map_records(|record| (record, 1_u64));
            reduce_for_shuffle(task, ones, |a, b| a + b).into_vec()
        })?;
        let mut parts = HashMap::<T, Vec<Part>>::new();
        for counts in partitions {
            // A task may report a record more than once.
            let mut totals = HashMap::new();
            counts
                .into_iter()
                .for_each(|(record, count)| *totals.entry(record).or_insert(0) += count);
            for (record, count) in totals {
                parts.entry(record).or_default().push(Part::count(count));
            }
        }
        Ok(parts.into_iter().map(|(record, parts)| (record, survey.count(&parts))).collect())
    }

    /// The results of the tasks that finish in time.
    fn survey<U: Data>(
        &self,
        site: CallSite,
        timeout: Duration,
        confidence: f64,
        task: impl Fn(&TaskContext, Batches<T>) -> Result<U> + Clone + Send + Sync + 'static,
    ) -> Result<(Survey, Vec<U>)> {
        let deadline = Instant::now().checked_add(timeout);
        self.driver.job(site, |job| {
            let mut survey = Survey::new(self.num_partitions(), confidence)?;
            let results = job.run_until(deadline, self, task.clone())?;
            survey.finished = results.len();
            Ok((survey, results))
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

    /// About how many different values each key has, as in
    /// [`count_approx_distinct`](Self::count_approx_distinct).
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let visits = ctx.parallelize([('a', 1), ('a', 2), ('a', 1)], 2);
    /// assert_eq!(visits.count_approx_distinct_by_key(0.05).collect()?, [('a', 2)]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn count_approx_distinct_by_key(&self, relative_sd: f64) -> Rdd<(K, u64)>
    where
        K: Key,
        V: Hash,
    {
        self.count_approx_distinct_by_key_with(
            AnyPartitioner::new(Placement::default_for(&[&self.node])),
            relative_sd,
        )
    }

    /// [`count_approx_distinct_by_key`](Self::count_approx_distinct_by_key) with a partitioner.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let visits = ctx.parallelize([('a', 1), ('a', 2)], 2);
    /// assert_eq!(visits.count_approx_distinct_by_key_with(1, 0.05).glom().collect()?, [[('a', 2)]]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn count_approx_distinct_by_key_with<M>(
        &self,
        partitioner: impl IntoPartitioner<K, M>,
        relative_sd: f64,
    ) -> Rdd<(K, u64)>
    where
        K: Key,
        V: Hash,
    {
        let site = CallSite::here("count_approx_distinct_by_key");
        let precision = Precision::for_accuracy(relative_sd);
        let hashes = self.narrow_spec(site.clone(), Keys::Kept, (), |_, _, pairs| {
            Ok(pairs.map_records(|(key, value)| (key, hash_key(&value))))
        });
        let hashes: Rdd<(K, u64)> = hashes
            .require(precision.is_ok(), || precision.clone().err().unwrap_or_default())
            .build(&self.driver);
        let precision = Shared::new(precision.unwrap_or_default());
        let create = move |hash| Sketch::new(*precision).with(hash);
        let placement = partitioner.into_partitioner().placement;
        let sketches =
            hashes.combine_at(site.clone(), placement, create, Sketch::with, Sketch::merge);
        sketches.map_at(site, Keys::Kept, |(key, sketch)| (key, sketch.count()))
    }
}
