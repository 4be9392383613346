//! The stream that joins one operator to the next.

use std::any::Any;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use super::{Batch, Chunk, MAX_BATCH, Records, Source, Stream, new_batch};
use crate::Result;

/// The records of one partition, computed a batch at a time as they are read.
///
/// There is one virtual call for each batch; the loop over its records is compiled for the
/// operator's own closure. Iterating gives the batches, some of which may be empty.
pub struct Batches<T>(pub(crate) Stream, PhantomData<fn(T) -> T>);

/// These are compiled for each closure, so they match by hand and call no combinators. They are no
/// `dyn FnMut`, which would compile each closure twice.
struct FromFn<F>(F);

impl<T: 'static, F: FnMut(usize) -> Result<Option<Vec<T>>>> Source for FromFn<F> {
    fn next(&mut self, wanted: usize) -> Result<Option<Batch>> {
        match self.0(wanted) {
            Ok(Some(records)) => Ok(Some(Batch::of(records))),
            Ok(None) => Ok(None),
            Err(error) => Err(error),
        }
    }
}

struct Mapped<T, F>(Batches<T>, F);

impl<T: 'static, U: 'static, F: FnMut(Chunk<T>) -> Result<Vec<U>>> Source for Mapped<T, F> {
    fn next(&mut self, wanted: usize) -> Result<Option<Batch>> {
        match self.0.0.pull(wanted) {
            Ok(Some(batch)) => match self.1(Chunk::of(batch)) {
                Ok(records) => Ok(Some(Batch::of(records))),
                Err(error) => Err(error),
            },
            end => end,
        }
    }
}

fn unless_empty<T>(records: Vec<T>) -> Result<Option<Vec<T>>> {
    Ok(if records.is_empty() { None } else { Some(records) })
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
        Self::of(Stream::limited(Box::new(FromFn(next))))
    }

    /// Records from an iterator, which is read lazily. Its first error fails the task.
    pub fn from_records(records: impl Iterator<Item = Result<T>> + 'static) -> Self {
        let mut records = Some(records);
        Self::from_fn(move |wanted| {
            let mut batch = new_batch(wanted);
            while let Some(rest) = &mut records
                && batch.len() < wanted
            {
                match rest.next() {
                    Some(record) => batch.push(record?),
                    None => records = None,
                }
            }
            unless_empty(batch)
        })
    }

    /// Records that have been computed already.
    pub fn from_vec(records: Vec<T>) -> Self {
        Self::of(Stream::of_one(Batch::of(records)))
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

    pub(crate) fn lazily(records: impl Iterator<Item = T> + 'static) -> Self {
        let mut records = records.fuse();
        Self::from_fn(move |wanted| {
            let mut batch = new_batch(wanted);
            batch.extend(records.by_ref().take(wanted));
            unless_empty(batch)
        })
    }

    pub(crate) fn shared(records: Arc<Vec<T>>, range: Range<usize>) -> Self
    where
        T: Clone,
    {
        Self::of(Stream::of_one(Batch::lent(records, range)))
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

    pub(crate) fn map_records<U: 'static>(self, mut f: impl FnMut(T) -> U + 'static) -> Batches<U> {
        self.map_chunks(move |chunk| Ok(chunk.map(&mut f)))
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
        while let Some(batch) = self.0.paced(MAX_BATCH)? {
            f(batch.records())?;
        }
        Ok(())
    }

    /// The records one by one.
    pub fn records(self) -> Records<T> {
        Records::new(self)
    }

    /// The first `limit` records, and no more are computed.
    pub(crate) fn first_records(&mut self, limit: usize) -> Result<Vec<T>> {
        let Some(batch) = self.0.first_records(limit)? else { return Ok(Vec::new()) };
        let mut records = batch.into_vec();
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
        Self::typed(self.0.pull(wanted))
    }

    pub(crate) fn paced(&mut self, limit: usize) -> Result<Option<Chunk<T>>> {
        Self::typed(self.0.paced(limit))
    }

    fn typed(next: Result<Option<Batch>>) -> Result<Option<Chunk<T>>> {
        match next {
            Ok(Some(batch)) => Ok(Some(Chunk::of(batch))),
            Ok(None) => Ok(None),
            Err(error) => Err(error),
        }
    }
}

impl<T: 'static> Iterator for Batches<T> {
    type Item = Result<Vec<T>>;

    fn next(&mut self) -> Option<Self::Item> {
        match self.0.paced(MAX_BATCH) {
            Ok(Some(batch)) => Some(Ok(batch.into_vec())),
            Ok(None) => None,
            Err(error) => Some(Err(error)),
        }
    }
}
