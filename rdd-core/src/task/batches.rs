//! The stream that joins one operator to the next.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::scope::{Scope, with_stack};
use super::{Chunk, Records};
use crate::Result;

/// The most records in a batch: enough to hide a virtual call, few enough to stay in the cache.
pub(crate) const MAX_BATCH: usize = 1024;

/// Batches grow while they take less than this, so that slow or large records come in short
/// batches, and a cancelled task stops soon.
const QUICK_BATCH: Duration = Duration::from_millis(2);

/// The records of one partition, computed a batch at a time as they are read.
///
/// There is one virtual call for each batch; the loop over its records is compiled for the
/// operator's own closure. Iterating gives the batches, some of which may be empty.
pub struct Batches<T> {
    /// `None` after the end.
    source: Option<Source<T>>,
    scope: Option<Scope>,
    pace: usize,
}

type Source<T> = Box<dyn FnMut(usize) -> Result<Option<Chunk<T>>>>;

impl<T: 'static> Batches<T> {
    /// No records.
    pub fn empty() -> Self {
        Self { source: None, scope: None, pace: 1 }
    }

    /// Records from a function, which is told how many are wanted and returns `None` at the end.
    ///
    /// It may return fewer, and should when they are large. Any more are kept for later.
    pub fn from_fn(next: impl FnMut(usize) -> Result<Option<Vec<T>>> + 'static) -> Self {
        Self::limited(Box::new(next))
    }

    fn limited(mut next: Box<dyn FnMut(usize) -> Result<Option<Vec<T>>>>) -> Self {
        let mut surplus = Vec::new().into_iter();
        Self::from_chunks(move |wanted| {
            if surplus.len() == 0 {
                match next(wanted)? {
                    Some(batch) if batch.len() > wanted => surplus = batch.into_iter(),
                    batch => return Ok(batch.map(Chunk::Owned)),
                }
            }
            Ok(Some(Chunk::Owned(surplus.by_ref().take(wanted).collect())))
        })
    }

    /// Records from an iterator, which is read lazily. Its first error fails the task.
    pub fn from_records(records: impl Iterator<Item = Result<T>> + 'static) -> Self {
        let mut records = records.fuse();
        Self::from_chunks(move |wanted| {
            let mut batch = Vec::with_capacity(wanted);
            for record in records.by_ref().take(wanted) {
                batch.push(record?);
            }
            Ok((!batch.is_empty()).then_some(Chunk::Owned(batch)))
        })
    }

    /// Records that have been computed already.
    pub fn from_vec(records: Vec<T>) -> Self {
        let mut records = Some(records);
        Self::from_fn(move |_| Ok(records.take()))
    }

    pub(crate) fn lazily(records: impl Iterator<Item = T> + 'static) -> Self {
        let mut records = records.fuse();
        Self::from_chunks(move |wanted| {
            let mut batch = Vec::with_capacity(wanted);
            batch.extend(records.by_ref().take(wanted));
            Ok((!batch.is_empty()).then_some(Chunk::Owned(batch)))
        })
    }

    pub(crate) fn shared(records: Arc<Vec<T>>, mut range: Range<usize>) -> Self
    where
        T: Clone,
    {
        Self::from_chunks(move |wanted| {
            let taken = range.start..range.end.min(range.start + wanted);
            range.start = taken.end;
            Ok((!taken.is_empty()).then(|| Chunk::shared(records.clone(), taken)))
        })
    }

    /// `next` must return no more records than are wanted.
    pub(crate) fn from_chunks(
        next: impl FnMut(usize) -> Result<Option<Chunk<T>>> + 'static,
    ) -> Self {
        Self { source: Some(Box::new(next)), scope: None, pace: 1 }
    }

    /// The streams that `open` gives, one after another. Each is dropped before the next is opened.
    #[doc(hidden)]
    pub fn concat(open: impl FnMut() -> Result<Option<Self>> + 'static) -> Self {
        Self::concat_boxed(Box::new(open))
    }

    fn concat_boxed(mut open: Box<dyn FnMut() -> Result<Option<Self>>>) -> Self {
        let mut current = Self::empty();
        Self::from_chunks(move |wanted| {
            loop {
                if let Some(chunk) = current.pull(wanted)? {
                    return Ok(Some(chunk));
                }
                let Some(next) = open()? else { return Ok(None) };
                current = next;
            }
        })
    }

    pub(crate) fn chain(self, rest: Self) -> Self {
        let mut streams = [self, rest].into_iter();
        Self::concat(move || Ok(streams.next()))
    }

    /// Turns each batch into one that is no longer.
    pub(crate) fn map_chunks<U: 'static>(
        mut self,
        mut f: impl FnMut(Chunk<T>) -> Result<Vec<U>> + 'static,
    ) -> Batches<U> {
        Batches::from_chunks(move |wanted| {
            self.pull(wanted)?.map(|chunk| f(chunk).map(Chunk::Owned)).transpose()
        })
    }

    pub(crate) fn map_records<U: 'static>(self, mut f: impl FnMut(T) -> U + 'static) -> Batches<U> {
        self.map_chunks(move |chunk| Ok(chunk.into_vec().into_iter().map(&mut f).collect()))
    }

    /// Keeps `guard` until the stream ends or is dropped.
    pub(crate) fn holding(mut self, guard: impl Sized + 'static) -> Self {
        Self::from_chunks(move |wanted| {
            let _held = &guard;
            self.pull(wanted)
        })
    }

    /// Makes `scope` answer for what happens while the stream is read.
    pub(super) fn within(mut self, scope: Scope) -> Self {
        if self.scope.is_some() {
            // An operator passed its parent's stream on as it is; that keeps its own scope.
            self = self.holding(());
        }
        self.scope = Some(scope);
        self
    }

    /// Calls `f` on each batch. Cached records are read in place, with no clone.
    pub fn try_for_each_slice(mut self, mut f: impl FnMut(&[T]) -> Result<()>) -> Result<()> {
        while let Some(chunk) = self.paced(MAX_BATCH)? {
            f(&chunk)?;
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
            let Some(chunk) = self.paced(limit - records.len())? else {
                break;
            };
            if records.is_empty() {
                records = chunk.into_vec();
            } else {
                records.append(&mut chunk.into_vec());
            }
        }
        Ok(records)
    }

    pub(crate) fn count_records(self) -> Result<u64> {
        let mut count = 0;
        self.try_for_each_slice(|batch| {
            count += batch.len() as u64;
            Ok(())
        })?;
        Ok(count)
    }

    pub(crate) fn into_vec(mut self) -> Result<Vec<T>> {
        self.first_records(usize::MAX)
    }

    /// The next batch, for an operator that passes on how many records its reader wants.
    pub(crate) fn pull(&mut self, wanted: usize) -> Result<Option<Chunk<T>>> {
        let Some(source) = &mut self.source else {
            return Ok(None);
        };
        let mut chunk = None;
        match &mut self.scope {
            None => chunk = source(wanted)?,
            Some(scope) => scope.next_batch(&mut || {
                chunk = source(wanted)?;
                Ok(chunk.as_ref().map(|chunk| chunk.len()))
            })?,
        }
        if chunk.is_none() {
            self.close();
        }
        Ok(chunk)
    }

    /// The next batch of at most `limit` records, for the reader at the end of a chain.
    pub(crate) fn paced(&mut self, limit: usize) -> Result<Option<Chunk<T>>> {
        let start = Instant::now();
        let chunk = self.pull(limit.min(self.pace));
        self.pace = match start.elapsed() {
            elapsed if elapsed < QUICK_BATCH => (self.pace * 4).min(MAX_BATCH),
            elapsed if elapsed < 8 * QUICK_BATCH => self.pace,
            _ => self.pace.div_ceil(2),
        };
        chunk
    }
}

impl<T> Batches<T> {
    fn close(&mut self) {
        if self.source.is_some() {
            // A source owns its parent's stream, so this recurses along the whole chain.
            with_stack(&mut || self.source = None);
        }
        self.scope = None;
    }
}

impl<T> Drop for Batches<T> {
    fn drop(&mut self) {
        self.close();
    }
}

impl<T: 'static> Iterator for Batches<T> {
    type Item = Result<Vec<T>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.paced(MAX_BATCH).map(|chunk| chunk.map(Chunk::into_vec)).transpose()
    }
}
