//! Actions that find the smallest or largest records. Of equal ones, the earlier comes first.

use std::cmp::Ordering;

use crate::{Broadcast, CallSite, Data, Rdd, Result};

impl<T> Rdd<T> {
    /// The `n` records that come first under `order`, in that order.
    fn first_by(
        &self,
        site: CallSite,
        n: usize,
        order: impl Fn(&T, &T) -> Ordering + Clone + Send + Sync + 'static,
    ) -> Result<Vec<T>>
    where
        T: Data,
    {
        let (count, task_order) = (Broadcast::new(n), order.clone());
        self.run_at(
            site,
            move |_, records| {
                let mut best = Best::new(*count, &task_order);
                records.try_for_each_slice(|batch| {
                    batch.iter().for_each(|record| best.offer(record));
                    Ok(())
                })?;
                Ok(best.finish())
            },
            |partials| {
                let mut best = Best::new(n, &order);
                partials.flatten().for_each(|record| best.offer(&record));
                best.finish()
            },
        )
    }

    /// The `n` largest records under `compare`, largest first.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.parallelize([0.5, 2.5, 1.5], 2).top_by(2, f64::total_cmp)?, [2.5, 1.5]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn top_by(
        &self,
        n: usize,
        compare: impl Fn(&T, &T) -> Ordering + Clone + Send + Sync + 'static,
    ) -> Result<Vec<T>>
    where
        T: Data,
    {
        self.first_by(CallSite::here("top_by"), n, move |a, b| compare(b, a))
    }

    /// The `n` records with the largest `key`, largest first.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let counts = ctx.parallelize([('a', 1), ('b', 7), ('c', 3)], 2);
    /// assert_eq!(counts.top_by_key(2, |(_, count)| *count)?, [('b', 7), ('c', 3)]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn top_by_key<K: Ord>(
        &self,
        n: usize,
        key: impl Fn(&T) -> K + Clone + Send + Sync + 'static,
    ) -> Result<Vec<T>>
    where
        T: Data,
    {
        self.first_by(CallSite::here("top_by_key"), n, move |a, b| key(b).cmp(&key(a)))
    }

    /// The smallest record under `compare`.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.parallelize([2.5, 0.5], 2).min_by(f64::total_cmp)?, Some(0.5));
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn min_by(
        &self,
        compare: impl Fn(&T, &T) -> Ordering + Clone + Send + Sync + 'static,
    ) -> Result<Option<T>>
    where
        T: Data,
    {
        Ok(self.first_by(CallSite::here("min_by"), 1, compare)?.pop())
    }

    /// The largest record under `compare`.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.parallelize([2.5, 0.5], 2).max_by(f64::total_cmp)?, Some(2.5));
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn max_by(
        &self,
        compare: impl Fn(&T, &T) -> Ordering + Clone + Send + Sync + 'static,
    ) -> Result<Option<T>>
    where
        T: Data,
    {
        Ok(self.first_by(CallSite::here("max_by"), 1, move |a, b| compare(b, a))?.pop())
    }
}

impl<T> Rdd<T> {
    /// The `n` largest records, largest first.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.range(0..10, 3).top(2)?, [9, 8]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn top(&self, n: usize) -> Result<Vec<T>>
    where
        T: Data + Ord,
    {
        self.first_by(CallSite::here("top"), n, descending)
    }

    /// The `n` smallest records, smallest first.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.parallelize([3, 1, 2], 2).take_ordered(2)?, [1, 2]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn take_ordered(&self, n: usize) -> Result<Vec<T>>
    where
        T: Data + Ord,
    {
        self.first_by(CallSite::here("take_ordered"), n, T::cmp)
    }

    /// The smallest record.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.parallelize([3, 1, 2], 2).min()?, Some(1));
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn min(&self) -> Result<Option<T>>
    where
        T: Data + Ord,
    {
        Ok(self.first_by(CallSite::here("min"), 1, T::cmp)?.pop())
    }

    /// The largest record.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.parallelize([3, 1, 2], 2).max()?, Some(3));
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn max(&self) -> Result<Option<T>>
    where
        T: Data + Ord,
    {
        Ok(self.first_by(CallSite::here("max"), 1, descending)?.pop())
    }
}

fn descending<T: Ord>(a: &T, b: &T) -> Ordering {
    b.cmp(a)
}

/// Keeps the first `n` records under an order, and clones few others on the way.
struct Best<'a, T, F> {
    n: usize,
    order: &'a F,
    records: Vec<T>,
    /// Whether `records` starts with `n` sorted ones, so that a worse one need not be kept.
    is_full: bool,
}

impl<'a, T: Clone, F: Fn(&T, &T) -> Ordering> Best<'a, T, F> {
    fn new(n: usize, order: &'a F) -> Self {
        Self { n, order, records: Vec::new(), is_full: false }
    }

    fn offer(&mut self, record: &T) {
        if self.n == 0 || self.is_full && (self.order)(record, &self.records[self.n - 1]).is_ge() {
            return;
        }
        self.records.push(record.clone());
        if self.records.len() / 2 >= self.n {
            self.trim();
            self.is_full = true;
        }
    }

    fn trim(&mut self) {
        // By position, so that one sort serves for all types and orders.
        let (records, mut best) =
            (&self.records, Vec::with_capacity(self.n.min(self.records.len())));
        for at in
            first_positions(records.len(), self.n, &|a, b| (self.order)(&records[a], &records[b]))
        {
            best.push(records[at].clone());
        }
        self.records = best;
    }

    fn finish(mut self) -> Vec<T> {
        self.trim();
        self.records
    }
}

fn first_positions(all: usize, n: usize, order: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut positions = Vec::from_iter(0..all);
    positions.sort_by(|&a, &b| order(a, b));
    positions.truncate(n);
    positions
}
