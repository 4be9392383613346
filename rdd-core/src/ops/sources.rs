//! RDDs and shared variables that start from the driver's own values.

use std::any::Any;
use std::ops::{AddAssign, Range};
use std::sync::Arc;

use rdd_codec::{Compression, decode_block, encode_block};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{NodeSpec, even_slice};
use crate::accumulator::add_without_wrapping;
use crate::batches::footprint;
use crate::ship::{Handle, ValueOps, downcast};
use crate::task::{Routine, routine};
use crate::{Accumulator, Batches, Broadcast, CallSite, Data, Driver, Rdd, Result};

impl Driver {
    /// Cuts the records into `slices` partitions of nearly equal length, in order.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let numbers = ctx.parallelize([1, 2, 3, 4, 5], 2);
    /// assert_eq!(numbers.glom().collect()?, [vec![1, 2], vec![3, 4, 5]]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn parallelize<T: Data>(
        &self,
        records: impl IntoIterator<Item = T>,
        slices: usize,
    ) -> Rdd<T> {
        let compute = Slices { records: Arc::new(Vec::from_iter(records)), slices }.routine();
        let site = CallSite::here("parallelize");
        NodeSpec::new("ParallelCollectionRDD", site, slices, compute)
            .require_partitions()
            .build(self)
    }

    /// The integers of a range, in `slices` partitions. They are never all in memory.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.range(1..5, 2).glom().collect()?, [[1, 2], [3, 4]]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn range(&self, range: Range<i64>, slices: usize) -> Rdd<i64> {
        let compute = routine(Broadcast::new(range), |range, partition| {
            let length = if range.is_empty() { 0 } else { range.end.abs_diff(range.start) };
            let offsets = even_slice(length, partition.count(), partition.index());
            let at = |offset| range.start.wrapping_add_unsigned(offset);
            Ok(Batches::lazily(at(offsets.start)..at(offsets.end)))
        });
        let site = CallSite::here("range");
        NodeSpec::new("RangeRDD", site, slices, compute).require_partitions().build(self)
    }

    /// The integers from `start` towards `end`, which is left out, `step` apart.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.range_step(10, 0, -3, 2).glom().collect()?, [[10, 7], [4, 1]]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn range_step(&self, start: i64, end: i64, step: i64, slices: usize) -> Rdd<i64> {
        let length = match step != 0 && (end > start) == (step > 0) {
            true => end.abs_diff(start).div_ceil(step.unsigned_abs()),
            false => 0,
        };
        let compute = routine(Broadcast::new((start, step, length)), |range, partition| {
            let (start, step, length) = ***range;
            let offsets = even_slice(length, partition.count(), partition.index());
            // Only the product can overflow, and the sum wraps back into the range.
            Ok(Batches::lazily(
                offsets
                    .map(move |offset| start.wrapping_add(step.wrapping_mul(offset.cast_signed()))),
            ))
        });
        NodeSpec::new("RangeRDD", CallSite::here("range_step"), slices, compute)
            .require_partitions()
            .require(step != 0, || "the step is 0, so the range would never end".into())
            .build(self)
    }

    /// An RDD with no partitions.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let nothing = ctx.empty_rdd::<String>();
    /// assert_eq!((nothing.num_partitions(), nothing.count()?), (0, 0));
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn empty_rdd<T: Send + 'static>(&self) -> Rdd<T> {
        let compute = routine((), |_, _| Ok(Batches::<T>::empty()));
        NodeSpec::new("EmptyRDD", CallSite::here("empty_rdd"), 0, compute).build(self)
    }

    /// Wraps a value so that closures can capture it, also when they run in other processes.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let names = ctx.broadcast(vec!["zero".to_owned(), "one".to_owned()]);
    /// let spelled = ctx.parallelize([1, 0], 2).map(move |n: usize| names[n].clone());
    /// assert_eq!(spelled.collect()?, ["one", "zero"]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    pub fn broadcast<T>(&self, value: T) -> Broadcast<T>
    where
        T: Serialize + DeserializeOwned + Send + Sync + 'static,
    {
        let held = self.hold(footprint(&value));
        Broadcast::keeping(Broadcast::new(value), held)
    }

    /// On threads, counts so many bytes against the budget until the result is dropped.
    fn hold(&self, bytes: u64) -> Box<dyn Any + Send + Sync> {
        let mut held = self.services().and_then(|it| Some(it.own_budget.get()?.hold()));
        held.iter_mut().for_each(|held| held.resize(bytes));
        Box::new(held)
    }

    /// A value that closures add to with `+=`. Adding `zero` must change nothing.
    ///
    /// An integer that overflows fails the action, in a release build too.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let odd = ctx.accumulator(0_u64);
    /// let counter = odd.clone();
    /// ctx.range(0..10, 3).for_each(move |n| counter.add(n as u64 % 2))?;
    /// assert_eq!(odd.value(), 5);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn accumulator<T: Data + AddAssign>(&self, zero: T) -> Accumulator<T> {
        Accumulator::new(CallSite::here("accumulator"), zero, add_without_wrapping::<T>)
    }

    /// A value that closures add to with `merge`. Merging `zero` must change nothing.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let highest = ctx.accumulator_with(i64::MIN, |highest, n| *highest = n.max(*highest));
    /// let seen = highest.clone();
    /// ctx.range(0..10, 3).for_each(move |n| seen.add(n))?;
    /// assert_eq!(highest.value(), 9);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn accumulator_with<T: Data>(
        &self,
        zero: T,
        merge: impl Fn(&mut T, T) + Clone + Send + Sync + 'static,
    ) -> Accumulator<T> {
        Accumulator::new(CallSite::here("accumulator_with"), zero, merge)
    }
}

/// The records of `parallelize`. An executor fetches only the slices that it computes.
struct Slices<T> {
    records: Arc<Vec<T>>,
    slices: usize,
}

impl<T: Data> Slices<T> {
    fn routine(self) -> Routine {
        let handle = Handle::new(Box::new(self), ValueOps::Parts(Self::encode));
        routine(handle, |handle, partition| {
            let Some(this) = handle.value() else {
                return Ok(Batches::from_vec(decode_block(&handle.fetch(partition.index())?)?));
            };
            let this = downcast::<Self>(this)?;
            Ok(Batches::shared(this.records.clone(), this.range(partition.index())))
        })
    }

    fn encode(this: &dyn Any, slice: usize) -> Result<Vec<u8>> {
        let this = downcast::<Self>(this)?;
        Ok(encode_block(&this.records[this.range(slice)], Compression::IfItPays)?.into())
    }

    fn range(&self, slice: usize) -> Range<usize> {
        let range = even_slice(self.records.len() as u64, self.slices, slice);
        range.start as usize..range.end as usize
    }
}
