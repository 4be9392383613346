//! Actions: each runs one job. Partial results are merged in partition order.

use std::collections::HashMap;
use std::fmt::Display;
use std::iter::Sum;

use super::maps::{Keys, closure_error};
use crate::driver::{Effects, Job};
use crate::engine::Shared;
use crate::{Batches, CallSite, Data, Key, Rdd, Records, Result, TaskContext};

/// `take` scans at most this many times as many partitions in a round as in all rounds before.
const SCAN_GROWTH: usize = 4;

impl<T: Send + 'static> Rdd<T> {
    /// Runs `task` on every partition, and `merge` on the driver.
    pub(crate) fn run_at<U: Data, R>(
        &self,
        site: CallSite,
        task: impl Fn(&TaskContext, Batches<T>) -> Result<U> + Clone + Send + Sync + 'static,
        merge: impl Fn(std::vec::IntoIter<U>) -> R,
    ) -> Result<R> {
        self.driver.job(site, |job| Ok(merge(job.run(self, task.clone())?.into_iter())))
    }

    /// Runs `task` on every partition, for its effects.
    pub(crate) fn for_each_at(
        &self,
        site: CallSite,
        task: impl Fn(Records<T>) -> Result<()> + Clone + Send + Sync + 'static,
    ) -> Result<()> {
        let task = move |_: &TaskContext, records: Batches<T>| task(records.records());
        self.driver.job(site, |job| {
            let all = (0..self.num_partitions()).collect();
            job.run_on(self, all, Effects::Lasting, task.clone()).map(drop)
        })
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

    /// Whether there is no record. It stops at the first one.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert!(ctx.range(0..5, 2).filter(|n| *n > 9).is_empty()?);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn is_empty(&self) -> Result<bool> {
        let site = CallSite::here("is_empty");
        let marks = self.narrow(site.clone(), Keys::Changed, (), |_, _, input| {
            Ok(input.map_chunks(|chunk| Ok(vec![(); chunk.len()])))
        });
        Ok(marks.take_at(site, 1)?.is_empty())
    }

    /// Folds each partition from `zero` with `add`, and then their results from `zero` with `merge`.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let words = ctx.parallelize(["a", "bcd"].map(String::from), 2);
    /// assert_eq!(words.aggregate(0, |total, word| total + word.len(), |a, b| a + b)?, 4);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn aggregate<U: Data>(
        &self,
        zero: U,
        add: impl Fn(U, T) -> U + Clone + Send + Sync + 'static,
        merge: impl Fn(U, U) -> U,
    ) -> Result<U> {
        self.aggregate_at_site(CallSite::here("aggregate"), zero, add, merge)
    }

    pub(super) fn aggregate_at_site<U: Data>(
        &self,
        site: CallSite,
        zero: U,
        add: impl Fn(U, T) -> U + Clone + Send + Sync + 'static,
        merge: impl Fn(U, U) -> U,
    ) -> Result<U> {
        let start = Shared::new(zero.clone());
        self.run_at(
            site,
            move |_, records| Ok(records.records().fold(U::clone(&start), &add)),
            |totals| totals.fold(zero.clone(), &merge),
        )
    }

    /// As [`aggregate`](Self::aggregate), but reads cached records in place, with no clone.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let words = ctx.parallelize(["a", "bcd"].map(String::from), 2).cache();
    /// assert_eq!(words.aggregate_ref(0, |total, word| total + word.len(), |a, b| a + b)?, 4);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn aggregate_ref<U: Data>(
        &self,
        zero: U,
        add: impl Fn(U, &T) -> U + Clone + Send + Sync + 'static,
        merge: impl Fn(U, U) -> U,
    ) -> Result<U> {
        let start = Shared::new(zero.clone());
        self.run_at(
            CallSite::here("aggregate_ref"),
            move |_, mut records| {
                let mut total = U::clone(&start);
                while let Some(chunk) = records.paced(usize::MAX)? {
                    total = chunk.iter().fold(total, &add);
                }
                Ok(total)
            },
            |totals| totals.fold(zero.clone(), &merge),
        )
    }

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
        self.for_each_at(CallSite::here("for_each"), move |records| {
            records.for_each(&f);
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
        self.for_each_at(CallSite::here("try_for_each_partition"), move |records| {
            f(records).map_err(closure_error)
        })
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

    pub(crate) fn collect_at(&self, site: CallSite) -> Result<Vec<T>>
    where
        T: Data,
    {
        self.run_at(site, |_, records| records.into_vec(), concatenated)
    }

    /// The first `n` records. It computes one partition, and more only while they are needed.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.range(0..1_000_000, 100).take(3)?, [0, 1, 2]);
    /// assert_eq!(ctx.last_job().unwrap().tasks_run, 1);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn take(&self, n: usize) -> Result<Vec<T>>
    where
        T: Data,
    {
        self.take_at(CallSite::here("take"), n)
    }

    pub(crate) fn take_at(&self, site: CallSite, n: usize) -> Result<Vec<T>>
    where
        T: Data,
    {
        self.driver.job(site, |job| self.take_in(job, n))
    }

    pub(super) fn take_in(&self, job: &Job, n: usize) -> Result<Vec<T>>
    where
        T: Data,
    {
        crate::graph::Lineage::of(&self.node).check()?;
        let (mut taken, mut scanned) = (Vec::new(), 0);
        while taken.len() < n && scanned < self.num_partitions() {
            let missing = Shared::new(n - taken.len());
            let end = self
                .num_partitions()
                .min(scanned + partitions_to_scan(scanned, taken.len(), *missing));
            let task =
                move |_: &TaskContext, mut records: Batches<T>| records.first_records(*missing);
            let found = job.run_on(self, (scanned..end).collect(), Effects::None, task)?;
            taken.extend(found.into_iter().flatten().take(n - taken.len()));
            scanned = end;
        }
        Ok(taken)
    }

    /// The first record, if there is one.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.range(5..9, 2).first()?, Some(5));
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn first(&self) -> Result<Option<T>>
    where
        T: Data,
    {
        Ok(self.take_at(CallSite::here("first"), 1)?.pop())
    }

    /// Merges all records with `f`, which must be associative; `None` if there are none.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.range(1..5, 2).reduce(|a, b| a * b)?, Some(24));
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn reduce(&self, f: impl Fn(T, T) -> T + Clone + Send + Sync + 'static) -> Result<Option<T>>
    where
        T: Data,
    {
        self.reduce_at_site(CallSite::here("reduce"), f)
    }

    pub(crate) fn reduce_at_site(
        &self,
        site: CallSite,
        f: impl Fn(T, T) -> T + Clone + Send + Sync + 'static,
    ) -> Result<Option<T>>
    where
        T: Data,
    {
        let merge = f.clone();
        self.run_at(
            site,
            move |_, records| Ok(records.records().reduce(&f)),
            |totals| totals.flatten().reduce(&merge),
        )
    }

    /// Folds each partition from `zero`, and then their results from `zero` once more.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.range(1..5, 2).fold(0, |a, b| a + b)?, 10);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn fold(&self, zero: T, f: impl Fn(T, T) -> T + Clone + Send + Sync + 'static) -> Result<T>
    where
        T: Data,
    {
        self.aggregate_at_site(CallSite::here("fold"), zero, f.clone(), f)
    }

    /// The sum of all records.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.parallelize([0.5, 1.5], 2).sum()?, 2.0);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn sum(&self) -> Result<T>
    where
        T: Data + Sum,
    {
        self.run_at(
            CallSite::here("sum"),
            |_, records| Ok(records.records().sum::<T>()),
            Iterator::sum,
        )
    }

    /// How often each record occurs.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.parallelize(['a', 'b', 'a'], 2).count_by_value()?, [('a', 2), ('b', 1)].into());
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn count_by_value(&self) -> Result<HashMap<T, u64>>
    where
        T: Data + Key,
    {
        let site = CallSite::here("count_by_value");
        self.map_at(site.clone(), Keys::Changed, |record| (record, 1)).sum_counts(site)
    }
}

impl<K: Key> Rdd<(K, u64)> {
    fn sum_counts(&self, site: CallSite) -> Result<HashMap<K, u64>> {
        let counts = self.reduce_at(site.clone(), self.default_placement(), |a, b| a + b);
        Ok(counts.collect_at(site)?.into_iter().collect())
    }
}

impl<K, V: Send + 'static> Rdd<(K, V)> {
    /// How many pairs each key has.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.parallelize([('a', 7), ('a', 8)], 2).count_by_key()?, [('a', 2)].into());
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn count_by_key(&self) -> Result<HashMap<K, u64>>
    where
        K: Key,
    {
        let site = CallSite::here("count_by_key");
        self.map_at(site.clone(), Keys::Kept, |(key, _)| (key, 1)).sum_counts(site)
    }
}

impl<K, V> Rdd<(K, V)> {
    /// All pairs as a map, on the driver. Of a key's values, the last one stays.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.parallelize([('a', 1), ('a', 2)], 2).collect_as_map()?, [('a', 2)].into());
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn collect_as_map(&self) -> Result<HashMap<K, V>>
    where
        K: Key,
        V: Data,
    {
        Ok(self.collect_at(CallSite::here("collect_as_map"))?.into_iter().collect())
    }

    /// The values of one key. With a partitioner, only that key's partition is computed.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let pairs = ctx.parallelize([('a', 1), ('b', 2), ('a', 3)], 2);
    /// assert_eq!(pairs.lookup(&'a')?, [1, 3]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn lookup(&self, key: &K) -> Result<Vec<V>>
    where
        K: Key,
        V: Data,
    {
        let wanted = Shared::new(key.clone());
        let task = move |_: &TaskContext, pairs: Batches<(K, V)>| {
            let mut values = Vec::new();
            pairs.try_for_each_slice(|pairs| {
                values.extend(
                    pairs.iter().filter(|(key, _)| *key == *wanted).map(|(_, value)| value.clone()),
                );
                Ok(())
            })?;
            Ok(values)
        };
        self.driver.job(CallSite::here("lookup"), |job| {
            let partitions = match self.placement().filter(|_| self.num_partitions() > 0) {
                None => (0..self.num_partitions()).collect(),
                Some(placement) => {
                    // A range partitioner has no bounds before it has sampled.
                    job.prepare(&self.node)?;
                    vec![placement.router().call(&())?.partition(key, self.num_partitions())?]
                }
            };
            Ok(concatenated(job.run_on(self, partitions, Effects::None, task.clone())?.into_iter()))
        })
    }
}

pub(super) fn concatenated<T>(parts: std::vec::IntoIter<Vec<T>>) -> Vec<T> {
    let mut all = Vec::with_capacity(parts.as_slice().iter().map(Vec::len).sum());
    parts.for_each(|mut part| all.append(&mut part));
    all
}

/// As Spark does: half as many again as the yield so far suggests, within bounds.
fn partitions_to_scan(scanned: usize, found: usize, missing: usize) -> usize {
    let estimate = 1.5 * missing as f64 * scanned as f64 / found as f64;
    let most = scanned * SCAN_GROWTH;
    if found == 0 { most } else { most.min(estimate.ceil() as usize) }.max(1)
}
