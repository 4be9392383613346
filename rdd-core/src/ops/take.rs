//! Actions that compute only as many partitions as they need.

use super::narrow::Keys;
use crate::display::Table;
use crate::driver::Effects;
use crate::lineage::Lineage;
use crate::{Batches, Broadcast, CallSite, Data, Job, Rdd, Result, TaskContext};

/// `take` scans at most this many times as many partitions in a round as in all rounds before.
const SCAN_GROWTH: usize = 4;

impl<T: Send + 'static> Rdd<T> {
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
}

impl<T> Rdd<T> {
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

    /// Prints the first `n` records as a table: on standard output, or in a notebook as its cell's
    /// output. Each field of a struct or a tuple has a column, up to 100 of them, and a cell is cut
    /// after 100 characters.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// ctx.range(9..i64::MAX, 2).map(|n| (n, format!("{n:x}"))).show(2)?;
    /// assert_eq!(ctx.last_job().unwrap().tasks_run, 1);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    ///
    /// ```text
    /// +----+---+
    /// |  0 | 1 |
    /// +----+---+
    /// |  9 | 9 |
    /// | 10 | a |
    /// +----+---+
    /// ```
    #[track_caller]
    pub fn show(&self, n: usize) -> Result<()>
    where
        T: Data,
    {
        let mut encoded = Vec::new();
        for record in self.take_at(CallSite::here("show"), n)? {
            encoded.push(rdd_codec::to_vec(&record)?);
        }
        Ok(Table::of(&encoded)?.print()?)
    }
}

impl<T: Data> Rdd<T> {
    fn take_at(&self, site: CallSite, n: usize) -> Result<Vec<T>> {
        self.driver.job(site, |job| self.take_in(job, n))
    }

    pub(super) fn take_in(&self, job: &Job, n: usize) -> Result<Vec<T>> {
        let partitions = self.num_partitions();
        if n == 0 || partitions == 0 {
            // No round will run to report misuse.
            Lineage::of(&self.node).check()?;
        }
        let (mut taken, mut scanned) = (Vec::new(), 0);
        while taken.len() < n && scanned < partitions {
            let missing = Broadcast::new(n - taken.len());
            let end = partitions.min(scanned + partitions_to_scan(scanned, taken.len(), *missing));
            let task =
                move |_: &TaskContext, mut records: Batches<T>| records.first_records(*missing);
            let found = job.run_on(self, (scanned..end).collect(), Effects::None, task)?;
            taken.extend(found.into_iter().flatten().take(n - taken.len()));
            scanned = end;
        }
        Ok(taken)
    }
}

/// As Spark does: half as many again as the yield so far suggests, within bounds.
fn partitions_to_scan(scanned: usize, found: usize, missing: usize) -> usize {
    let estimate = 1.5 * missing as f64 * scanned as f64 / found as f64;
    let most = scanned * SCAN_GROWTH;
    if found == 0 { most } else { most.min(estimate.ceil() as usize) }.max(1)
}
