//! A stream of batches with their type erased. Whatever need not touch single records works on
//! this, and so is compiled once and not again in each user's program.

use std::any::Any;
use std::time::{Duration, Instant};

use super::Batch;
use crate::{Error, Result};

/// The most records in a batch: enough to hide a virtual call, few enough to stay in the cache.
pub(crate) const MAX_BATCH: usize = 1024;

/// The most records in a batch for a task with this share of the budget, if they own memory.
///
/// Nothing tells a record's size before it is made, and sizes can jump from one to the next. So a
/// batch is as long as the share could hold if each record took a megabyte.
pub(crate) fn longest_batch(owns_memory: bool, share: u64) -> usize {
    if owns_memory { (share >> 20).clamp(16, MAX_BATCH as u64) as usize } else { MAX_BATCH }
}

/// Batches grow while they take less than this, so that slow or large records come in short
/// batches, and a cancelled task stops soon.
const QUICK_BATCH: Duration = Duration::from_millis(2);

/// The stack that any closure can count on, however long the chain that it is part of.
const STACK_RESERVE: usize = 1 << 20;
const STACK_SEGMENT: usize = 16 << 20;

/// Gives at most as many records as are wanted, and `None` at the end.
pub(crate) trait Source {
    fn next(&mut self, wanted: usize) -> Result<Option<Batch>>;
}

impl<F: FnMut(usize) -> Result<Option<Batch>>> Source for F {
    fn next(&mut self, wanted: usize) -> Result<Option<Batch>> {
        self(wanted)
    }
}

/// [`Batches`](crate::Batches) with the type of their records erased.
pub struct Stream {
    /// `None` after the end.
    source: Option<Box<dyn Source>>,
    pace: usize,
    /// A batch that takes less than this may grow.
    quick: Duration,
}

impl Stream {
    pub(crate) fn new(source: Box<dyn Source>) -> Self {
        Self { source: Some(source), pace: 1, quick: QUICK_BATCH }
    }

    /// No records.
    pub fn empty() -> Self {
        Self { source: None, pace: 1, quick: QUICK_BATCH }
    }

    /// Records that have been computed already.
    pub(crate) fn of(batches: Vec<Batch>) -> Self {
        let mut batches = batches.into_iter().filter(|batch| !batch.is_empty());
        Self::limited(Box::new(move |_| Ok(batches.next())))
    }

    pub(crate) fn of_one(batch: Batch) -> Self {
        Self::of(vec![batch])
    }

    /// Cuts the batches of a source that may give more records than are wanted.
    pub(crate) fn limited(mut source: Box<dyn Source>) -> Self {
        let mut surplus = None;
        Self::new(Box::new(move |wanted| {
            let next = surplus.take().map_or_else(|| source.next(wanted), |it| Ok(Some(it)))?;
            Ok(next.map(|mut batch| {
                let front = batch.split_front(wanted);
                surplus = Some(batch).filter(|rest| !rest.is_empty());
                front
            }))
        }))
    }

    /// Allows for the time that even an empty batch takes to pass through so many operators.
    pub(crate) fn after_operators(mut self, count: usize) -> Self {
        self.quick += Duration::from_micros(2 * count as u64);
        self
    }

    /// The streams that `open` gives. Each is dropped before the next is opened.
    pub fn concat(mut open: Box<dyn FnMut() -> Result<Option<Self>>>) -> Self {
        let mut current = Self::empty();
        Self::new(Box::new(move |wanted| {
            loop {
                if let Some(batch) = current.pull(wanted)? {
                    return Ok(Some(batch));
                }
                let Some(next) = open()? else { return Ok(None) };
                current = next;
            }
        }))
    }

    pub(crate) fn chain(self, rest: Self) -> Self {
        Self::all_of(vec![self, rest])
    }

    pub(crate) fn all_of(streams: Vec<Self>) -> Self {
        let mut streams = streams.into_iter();
        Self::concat(Box::new(move || Ok(streams.next())))
    }

    /// Keeps `guard` until the stream ends or is dropped.
    pub(crate) fn holding(mut self, guard: Box<dyn Any>) -> Self {
        Self::new(Box::new(move |wanted| {
            let _held = &guard;
            self.pull(wanted)
        }))
    }

    /// Ends at the first error, unless `judge` passes that on.
    pub fn until_error(mut self, judge: Box<dyn Fn(Error) -> Result<()>>) -> Self {
        Self::new(Box::new(move |wanted| {
            self.pull(wanted).or_else(|error| judge(error).map(|()| None))
        }))
    }

    /// Tells `count` the number of records in each batch as it is read.
    pub fn counting(mut self, mut count: Box<dyn FnMut(u64)>) -> Self {
        Self::new(Box::new(move |wanted| {
            Ok(self.pull(wanted)?.inspect(|batch| count(batch.len() as u64)))
        }))
    }

    /// The next batch, for an operator that passes on how many records its reader wants.
    pub(crate) fn pull(&mut self, wanted: usize) -> Result<Option<Batch>> {
        let Some(source) = &mut self.source else {
            return Ok(None);
        };
        let batch = source.next(wanted)?;
        if batch.is_none() {
            self.close();
        }
        Ok(batch)
    }

    /// The next batch of at most `limit` records, for the reader at the end of a chain.
    pub(crate) fn paced(&mut self, limit: usize) -> Result<Option<Batch>> {
        let start = Instant::now();
        let batch = self.pull(limit.min(self.pace));
        self.pace = match start.elapsed() {
            elapsed if elapsed < self.quick => (self.pace * 4).min(MAX_BATCH),
            elapsed if elapsed < 8 * self.quick => self.pace,
            _ => self.pace.div_ceil(2),
        };
        batch
    }

    /// The first `limit` records, if there are any, and no more are computed.
    pub(crate) fn first_records(&mut self, limit: usize) -> Result<Option<Batch>> {
        let (mut all, mut missing) = (None::<Batch>, limit);
        while missing > 0
            && let Some(mut batch) = self.paced(missing)?
        {
            missing -= batch.len();
            match &mut all {
                Some(all) => all.append(&mut batch, usize::MAX),
                None => all = Some(batch),
            }
        }
        Ok(all)
    }

    pub(crate) fn count(mut self) -> Result<u64> {
        let mut count = 0;
        while let Some(batch) = self.paced(MAX_BATCH)? {
            count += batch.len() as u64;
        }
        Ok(count)
    }

    fn close(&mut self) {
        if self.source.is_some() {
            // A source owns its parent's stream, so this recurses along the whole chain.
            with_stack(|| self.source = None);
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.close();
    }
}

pub(crate) fn with_stack<R>(f: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(STACK_RESERVE, STACK_SEGMENT, f)
}
