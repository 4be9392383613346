//! Brings an RDD to the driver one partition at a time.

use std::fmt;
use std::iter::FusedIterator;
use std::ops::Range;

use crate::driver::{Effects, Reach};
use crate::lineage::Lineage;
use crate::{Batches, CallSite, Data, Job, Rdd, Result, TaskContext};

/// The records of an RDD, in order. See [`Rdd::to_local_iterator`]. It ends after an error.
#[must_use = "nothing is computed until it is read"]
pub struct LocalIterator<T> {
    rdd: Rdd<T>,
    /// `None` after the end.
    job: Option<Job>,
    partitions: Range<usize>,
    records: std::vec::IntoIter<T>,
    /// The stamp under which the partitions so far were computed.
    stamp: Option<u64>,
}

impl<T> Rdd<T> {
    /// The records, on the driver, which holds one partition at a time and computes the next when
    /// it is needed. This is one job, which lasts until the iterator ends or is dropped.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let mut sum = 0;
    /// for number in ctx.range(1..5, 2).to_local_iterator()? {
    ///     sum += number?;
    /// }
    /// assert_eq!(sum, 10);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn to_local_iterator(&self) -> Result<LocalIterator<T>>
    where
        T: Data,
    {
        let job = self.driver.open_job(CallSite::here("to_local_iterator"))?;
        if let Err(misuse) = Lineage::of(&self.node).check() {
            return job.close(Err(misuse));
        }
        Ok(LocalIterator {
            rdd: self.clone(),
            job: Some(job),
            partitions: 0..self.num_partitions(),
            records: Vec::new().into_iter(),
            stamp: None,
        })
    }
}

impl<T: Data> LocalIterator<T> {
    fn fetch(&mut self, job: &Job, partition: usize) -> Result<()> {
        let (stamp, records) = job.until_stable(|job| {
            let stamp = job.prepare(&self.rdd.node, None, Reach::Near)?.stamp();
            if self.stamp.is_some_and(|earlier| earlier != stamp) {
                let consequence = "and the records that were delivered cannot be taken back";
                return Err(Job::input_changed(consequence));
            }
            let task = |_: &TaskContext, records: Batches<T>| records.into_vec();
            let mut results = job.run_on(&self.rdd, vec![partition], Effects::None, task)?;
            Ok((stamp, results.pop().unwrap_or_default()))
        })?;
        (self.stamp, self.records) = (Some(stamp), records.into_iter());
        Ok(())
    }
}

impl<T: Data> Iterator for LocalIterator<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        while self.records.len() == 0 {
            // The last partition's memory is freed before the next one arrives.
            self.records = Vec::new().into_iter();
            let job = self.job.take()?;
            match self.partitions.next().map(|partition| self.fetch(&job, partition)) {
                Some(Ok(())) => self.job = Some(job),
                end => return job.close(end.unwrap_or(Ok(()))).err().map(Err),
            }
        }
        self.records.next().map(Ok)
    }
}

impl<T: Data> FusedIterator for LocalIterator<T> {}

impl<T> Drop for LocalIterator<T> {
    fn drop(&mut self) {
        // To stop early is no failure, and there is nobody left to tell of one.
        drop(self.job.take().map(|job| job.close(Ok(()))));
    }
}

impl<T> fmt::Debug for LocalIterator<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("LocalIterator").field(&self.rdd).finish()
    }
}
