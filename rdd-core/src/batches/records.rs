//! A partition as a plain iterator.

use std::fmt;
use std::iter::FusedIterator;
use std::panic::resume_unwind;

use super::Batches;
use crate::Error;

/// The records of one partition, computed as they are read.
///
/// A failure upstream never passes for the end of the partition: it unwinds through the closure
/// that is reading, and fails the task.
pub struct Records<T> {
    batch: std::vec::IntoIter<T>,
    rest: Batches<T>,
}

impl<T: 'static> Records<T> {
    pub(super) fn new(batches: Batches<T>) -> Self {
        Self { batch: Vec::new().into_iter(), rest: batches }
    }

    pub(crate) fn of(records: Vec<T>) -> Self {
        Self { batch: records.into_iter(), rest: Batches::empty() }
    }

    fn next_batch(&mut self) -> Option<Vec<T>> {
        match self.rest.next()? {
            Ok(batch) => Some(batch),
            Err(error) => unwind(error),
        }
    }
}

#[cold]
fn unwind(error: Error) -> ! {
    if cfg!(panic = "abort") {
        eprintln!("rdd: aborting, as this build cannot unwind out of a closure: {error}");
    }
    resume_unwind(Box::new(error))
}

impl<T: 'static> Iterator for Records<T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        loop {
            if let Some(record) = self.batch.next() {
                return Some(record);
            }
            self.batch = self.next_batch()?.into_iter();
        }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.batch.len(), None)
    }
}

impl<T: 'static> FusedIterator for Records<T> {}

impl<T> fmt::Debug for Records<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Records").finish_non_exhaustive()
    }
}
