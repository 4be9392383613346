//! Actions that fold all records into one value. Partial results are merged in partition order.

use std::any::TypeId;
use std::iter::Sum;

use crate::stats::{Summer, Total};
use crate::{Batches, Broadcast, CallSite, Data, Error, Rdd, Result, TaskContext};

impl<T: Send + 'static> Rdd<T> {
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
        self.aggregate_at(CallSite::here("aggregate"), zero, add, merge)
    }

    pub(super) fn aggregate_at<U: Data>(
        &self,
        site: CallSite,
        zero: U,
        add: impl Fn(U, T) -> U + Clone + Send + Sync + 'static,
        merge: impl Fn(U, U) -> U,
    ) -> Result<U> {
        let start = Broadcast::new(zero.clone());
        self.fold_partitions(site, zero, merge, move |_, records| {
            Ok(records.records().fold(U::clone(&start), &add))
        })
    }

    /// No partition is divided, since `zero` would enter more often than the docs say.
    fn fold_partitions<U: Data>(
        &self,
        site: CallSite,
        zero: U,
        merge: impl Fn(U, U) -> U,
        task: impl Fn(&TaskContext, Batches<T>) -> Result<U> + Clone + Send + Sync + 'static,
    ) -> Result<U> {
        self.driver.job(site, |job| {
            Ok(job.run(self, task.clone())?.into_iter().fold(zero.clone(), &merge))
        })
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
        let start = Broadcast::new(zero.clone());
        self.fold_partitions(CallSite::here("aggregate_ref"), zero, merge, move |_, mut records| {
            let mut total = U::clone(&start);
            while let Some(chunk) = records.paced(usize::MAX)? {
                total = chunk.iter().fold(total, &add);
            }
            Ok(total)
        })
    }
}

impl<T> Rdd<T> {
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
        let merge = f.clone();
        self.run_at(
            CallSite::here("reduce"),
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
        self.aggregate_at(CallSite::here("fold"), zero, f.clone(), f)
    }

    /// The sum of all records.
    ///
    /// A sum of primitive numbers that does not fit their type is an error, and floats are summed
    /// with a correction for rounding. Any other type is summed as its own `Sum` does.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.parallelize([0.5, 1.5], 2).sum()?, 2.0);
    /// assert!(ctx.parallelize([i32::MAX, 1], 2).sum().is_err());
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn sum(&self) -> Result<T>
    where
        T: Data + Sum,
    {
        let site = CallSite::here("sum");
        let Some(summer) = Summer::for_type(TypeId::of::<T>()) else {
            return self.run_at(site, |_, records| Ok(records.records().sum::<T>()), Iterator::sum);
        };
        self.driver.job(site, |job| {
            let totals = job.run_in_portions(self, |_, batches| {
                let (summer, mut total) = (Summer::for_type(TypeId::of::<T>()), Total::default());
                for batch in batches {
                    let batch = batch?;
                    summer.inspect(|summer| (summer.add)(&mut total, &batch));
                }
                Ok(total)
            })?;
            let sum = (summer.finish)(&totals.into_iter().fold(Total::default(), Total::merge))?;
            sum.downcast().map(|sum| *sum).map_err(|_| Error::other("a sum has another type"))
        })
    }
}
