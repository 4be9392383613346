//! The stream that joins one operator to the next.

use std::any::Any;
use std::collections::VecDeque;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;
use std::vec::Drain;

use super::{Batch, Chunk, MAX_BATCH, Records, Source, Stream, new_batch, recycle};
use crate::Result;

/// The records of one partition, computed a batch at a time as they are read.
///
/// There is one virtual call for each batch; the loop over its records is compiled for the
/// operator's own closure. Iterating gives the batches, some of which may be empty.
pub struct Batches<T>(pub(crate) Stream, PhantomData<fn(T) -> T>);

struct FromChunks<F>(F);

impl<T: 'static, F: FnMut(usize) -> Result<Option<Chunk<T>>>> Source for FromChunks<F> {
    fn next(&mut self, wanted: usize) -> Result<Option<Batch>> {
        Chunk::erase(self.0(wanted))
    }
}

struct Mapped<T, F>(Batches<T>, F);

impl<T: 'static, U: 'static, F: FnMut(Chunk<T>) -> Result<Vec<U>>> Source for Mapped<T, F> {
    fn next(&mut self, wanted: usize) -> Result<Option<Batch>> {
        match self.0.0.pull(wanted) {
            Ok(Some(batch)) => Chunk::erase_owned(self.1(Chunk::of(batch))),
            end => end,
        }
    }
}

/// Cuts the batches of a function that may give more records than are wanted.
struct Limited<T> {
    next: Option<Box<dyn Supply<T>>>,
    surplus: VecDeque<T>,
}

/// As `dyn FnMut`, which would compile each closure twice.
trait Supply<T> {
    fn next(&mut self, wanted: usize) -> Result<Option<Vec<T>>>;
}

impl<T, F: FnMut(usize) -> Result<Option<Vec<T>>>> Supply<T> for F {
    fn next(&mut self, wanted: usize) -> Result<Option<Vec<T>>> {
        self(wanted)
    }
}

impl<T: 'static> Source for Limited<T> {
    fn next(&mut self, wanted: usize) -> Result<Option<Batch>> {
        if self.surplus.is_empty() {
            let Some(supply) = &mut self.next else { return Ok(None) };
            let Some(mut batch) = supply.next(wanted)? else { return Ok(None) };
            if batch.len() / 2 < wanted {
                self.surplus = batch.split_off(wanted.min(batch.len())).into();
                return Chunk::erase_owned(Ok(batch));
            }
            self.surplus = batch.into();
        }
        if self.surplus.len() <= wanted && self.surplus.capacity() <= 2 * MAX_BATCH {
            return Chunk::erase_owned(Ok(std::mem::take(&mut self.surplus).into()));
        }
        let length = wanted.min(self.surplus.len());
        let mut batch = new_batch(length);
        batch.extend(self.surplus.drain(..length));
        if self.surplus.is_empty() {
            self.surplus = VecDeque::new();
        }
        Chunk::erase_owned(Ok(batch))
    }
}

impl<T: 'static> Batches<T> {
    /// No records.
    pub fn empty() -> Self {
        Self::of(Stream::empty())
    }

    /// Records from a function, which is told how many are wanted and returns `None` at the end.
    ///
    /// It may return fewer, and should when they are large. Any more are kept for later.
    pub fn from_fn(next: impl FnMut(usize) -> Result<Option<Vec<T>>> + 'static) -> Self {
        Self::limited(Vec::new(), Some(Box::new(next)))
    }

    /// An empty vector with room for so many records, to fill in [`from_fn`](Self::from_fn). It is
    /// often that of an earlier batch, which is quicker than a new one.
    ///
    /// ```
    /// assert!(rdd::Batches::<String>::new_batch(100).capacity() >= 100);
    /// ```
    pub fn new_batch(room: usize) -> Vec<T> {
        new_batch(room)
    }

    /// Records from an iterator, which is read lazily. Its first error fails the task.
    pub fn from_records(records: impl Iterator<Item = Result<T>> + 'static) -> Self {
        let mut records = Some(records);
        Self::from_chunks(move |wanted| {
            let mut batch = new_batch(wanted);
            while let Some(rest) = &mut records
                && batch.len() < wanted
            {
                match rest.next() {
                    Some(record) => batch.push(record?),
                    None => records = None,
                }
            }
            Ok(Chunk::unless_empty(batch))
        })
    }

    /// Records that have been computed already.
    pub fn from_vec(records: Vec<T>) -> Self {
        Self::limited(records, None)
    }

    /// The streams that `open` gives, one after another, until it gives `None`. Each is dropped
    /// before the next is opened.
    ///
    /// ```
    /// # use rdd::Batches;
    /// let mut pages = 0..2;
    /// let rows = Batches::concat(move || Ok(pages.next().map(|n| Batches::from_vec(vec![n; 2]))));
    /// assert_eq!(Vec::from_iter(rows.records()), [0, 0, 1, 1]);
    /// ```
    pub fn concat(mut open: impl FnMut() -> Result<Option<Self>> + 'static) -> Self {
        Self::of(Stream::concat(Box::new(move || Self::erase(open()))))
    }

    fn erase(batches: Result<Option<Self>>) -> Result<Option<Stream>> {
        match batches {
            Ok(Some(batches)) => Ok(Some(batches.0)),
            Ok(None) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// `stream` must have records of type `T`.
    pub(crate) fn of(stream: Stream) -> Self {
        Self(stream, PhantomData)
    }

    fn limited(first: Vec<T>, next: Option<Box<dyn Supply<T>>>) -> Self {
        Self::of(Stream::new(Box::new(Limited { next, surplus: first.into() })))
    }

    pub(crate) fn lazily(records: impl Iterator<Item = T> + 'static) -> Self {
        let mut records = records.fuse();
        Self::from_chunks(move |wanted| {
            let mut batch = new_batch(wanted);
            batch.extend(records.by_ref().take(wanted));
            Ok(Chunk::unless_empty(batch))
        })
    }

    pub(crate) fn shared(records: Arc<Vec<T>>, mut range: Range<usize>) -> Self
    where
        T: Clone,
    {
        Self::from_chunks(move |wanted| {
            let taken = range.start..range.end.min(range.start + wanted);
            range.start = taken.end;
            Ok(if taken.is_empty() { None } else { Some(Chunk::shared(records.clone(), taken)) })
        })
    }

    /// `next` must return no more records than are wanted.
    pub(crate) fn from_chunks(
        next: impl FnMut(usize) -> Result<Option<Chunk<T>>> + 'static,
    ) -> Self {
        Self::of(Stream::new(Box::new(FromChunks(next))))
    }

    pub(crate) fn chain(self, rest: Self) -> Self {
        Self::of(self.0.chain(rest.0))
    }

    /// Turns each batch into one that is no longer.
    pub(crate) fn map_chunks<U: 'static>(
        self,
        f: impl FnMut(Chunk<T>) -> Result<Vec<U>> + 'static,
    ) -> Batches<U> {
        Batches::of(Stream::new(Box::new(Mapped(self, f))))
    }

    /// Has `f` move each batch's records into a new batch, and make at most one of each.
    pub(crate) fn map_drained<U: 'static>(
        self,
        mut f: impl FnMut(Drain<T>, &mut Vec<U>) -> Result<()> + 'static,
    ) -> Batches<U> {
        self.map_chunks(move |chunk| {
            let mut records = chunk.into_vec();
            let mut mapped = new_batch(records.len());
            f(records.drain(..), &mut mapped)?;
            recycle(records);
            Ok(mapped)
        })
    }

    pub(crate) fn map_records<U: 'static>(self, mut f: impl FnMut(T) -> U + 'static) -> Batches<U> {
        self.map_drained(move |records, mapped| {
            // As `&mut f`, a large closure would not be inlined.
            #[allow(clippy::redundant_closure)]
            mapped.extend(records.map(|record| f(record)));
            Ok(())
        })
    }

    /// Changes each record in place.
    pub(crate) fn edited(self, mut edit: impl FnMut(&mut T) + 'static) -> Self {
        self.map_chunks(move |chunk| {
            let mut records = chunk.into_vec();
            records.iter_mut().for_each(&mut edit);
            Ok(records)
        })
    }

    /// Keeps `guard` until the stream ends or is dropped.
    pub(crate) fn holding(self, guard: impl Any) -> Self {
        Self::of(self.0.holding(Box::new(guard)))
    }

    /// Calls `f` on each batch. Cached records are read in place, with no clone.
    pub fn try_for_each_slice(mut self, mut f: impl FnMut(&[T]) -> Result<()>) -> Result<()> {
        while let Some(chunk) = self.paced(MAX_BATCH)? {
            f(&chunk)?;
            if let Chunk::Owned(records) = chunk {
                recycle(records);
            }
        }
        Ok(())
    }

    /// The records one by one.
    pub fn records(self) -> Records<T> {
        Records::new(self)
    }

    /// The first `limit` records, and no more are computed.
    pub(crate) fn first_records(&mut self, limit: usize) -> Result<Vec<T>> {
        let mut records = Vec::new();
        while records.len() < limit {
            let Some(batch) = self.0.paced(limit - records.len())? else {
                break;
            };
            let mut batch = Chunk::of(batch).into_vec();
            if records.is_empty() {
                std::mem::swap(&mut records, &mut batch);
            } else {
                records.append(&mut batch);
            }
        }
        if records.capacity() / 2 > records.len() {
            records.shrink_to_fit();
        }
        Ok(records)
    }

    pub(crate) fn count_records(self) -> Result<u64> {
        self.0.count()
    }

    pub(crate) fn into_vec(mut self) -> Result<Vec<T>> {
        self.first_records(usize::MAX)
    }

    pub(crate) fn pull(&mut self, wanted: usize) -> Result<Option<Chunk<T>>> {
        Chunk::of_next(self.0.pull(wanted))
    }

    pub(crate) fn paced(&mut self, limit: usize) -> Result<Option<Chunk<T>>> {
        Chunk::of_next(self.0.paced(limit))
    }
}

impl<T: 'static> Iterator for Batches<T> {
    type Item = Result<Vec<T>>;

    fn next(&mut self) -> Option<Self::Item> {
        match self.0.paced(MAX_BATCH) {
            Ok(Some(batch)) => Some(Ok(Chunk::of(batch).into_vec())),
            Ok(None) => None,
            Err(error) => Some(Err(error)),
        }
    }
}
