//! Lets a closure push records straight into a batch.

use std::fmt;

use super::pausable::{Own, Pausable, Pause, pause};
use super::{Batch, Batches, Chunk, MAX_BATCH, Stream};
use crate::Result;

/// A batch ends early once its records took this much input.
const INPUT_BYTES: usize = 1 << 20;

/// A closure that has pushed this many records is paused until they have been taken.
const LONGEST_RUN: usize = 4 * MAX_BATCH;

/// Takes the records that a closure makes of one input. See
/// [`Rdd::flat_map_into`](crate::Rdd::flat_map_into).
pub struct Emitter<T> {
    records: Vec<T>,
    wanted: usize,
    erase: fn(Vec<T>) -> Batch,
}

impl<T> Emitter<T> {
    fn new(wanted: usize, erase: fn(Vec<T>) -> Batch) -> Self {
        // With some room for the records by which the last input overshoots.
        Self { records: Vec::with_capacity(wanted + wanted / 16), wanted, erase }
    }

    /// Adds one record.
    #[inline]
    pub fn push(&mut self, record: T) {
        if self.records.len() == self.records.capacity() {
            self.make_room();
        }
        self.records.push(record);
    }

    /// Adds all of the records.
    #[inline]
    pub fn extend(&mut self, records: impl IntoIterator<Item = T>) {
        let (records, room) = (records.into_iter(), self.records.capacity() - self.records.len());
        match records.size_hint().1 {
            Some(most) if most <= room => self.records.extend(records),
            _ => records.for_each(|record| self.push(record)),
        }
    }

    #[cold]
    #[inline(never)]
    fn make_room(&mut self) {
        if self.records.len() >= LONGEST_RUN {
            self.pass_on();
        }
    }

    /// Gives the records so far to the next operator, if it is waiting for them.
    fn pass_on(&mut self) {
        let owner = (&raw const *self).addr();
        let mut output = || Pause::Output((self.erase)(std::mem::take(&mut self.records)));
        if let Some((wanted, _)) = pause(owner, &mut output) {
            *self = Self::new(wanted, self.erase);
        }
    }
}

impl<T: fmt::Debug> fmt::Debug for Emitter<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Emitter").field(&self.records).finish()
    }
}

impl<T: 'static> Batches<T> {
    /// Records from a function that is called again and again. Each call pushes the records of one
    /// piece of input, such as a line, and returns that piece's size in bytes, or `None` at the end.
    /// An error is passed on after the records that came before it.
    ///
    /// ```
    /// let mut lines = ["to be", "or"].into_iter();
    /// let words = rdd::Batches::from_emitter(move |words| {
    ///     Ok(lines.next().inspect(|line| words.extend(line.split(' '))).map(str::len))
    /// });
    /// assert_eq!(Vec::from_iter(words.records()), ["to", "be", "or"]);
    /// ```
    pub fn from_emitter(
        mut emit: impl FnMut(&mut Emitter<T>) -> Result<Option<usize>> + 'static,
    ) -> Self {
        let mut end = None;
        Self::from_fn(move |wanted| {
            let (mut out, mut bytes) = (Emitter::new(wanted, Chunk::batch_of), 0);
            while end.is_none() && out.records.len() < wanted && bytes < INPUT_BYTES {
                match emit(&mut out) {
                    Ok(Some(size)) => bytes += size.max(1),
                    Ok(None) => end = Some(Ok(())),
                    Err(error) => end = Some(Err(error)),
                }
            }
            match &end {
                Some(end) if out.records.is_empty() => end.clone().map(|()| None),
                _ => Ok(Some(out.records)),
            }
        })
    }

    /// The records that `f` pushes for each of these.
    pub(crate) fn flat_map_into<U: 'static>(
        self,
        f: impl Fn(&T, &mut Emitter<U>) + 'static,
    ) -> Result<Batches<U>> {
        let body = move |own: Own| {
            let mut out = Emitter::new(0, Chunk::batch_of);
            let owner = (&raw const out).addr();
            own(owner);
            while let Some((wanted, Some(input))) = pause(owner, &mut || Pause::NeedsInput) {
                out = Emitter::new(wanted, out.erase);
                for record in &*Chunk::<T>::of(input) {
                    if out.records.len() >= out.wanted {
                        out.pass_on();
                    }
                    f(record, &mut out);
                }
                out.pass_on();
            }
        };
        let mut pushed = Batches::<U>::of(pushed(self.0, Pausable::new(Box::new(body))?));
        Ok(Batches::from_fn(move |wanted| Ok(pushed.pull(wanted)?.map(Chunk::into_vec))))
    }
}

/// What a paused closure makes of `input`, in batches that may be longer than is wanted. The input
/// is read here, on the task's own stack.
fn pushed(mut input: Stream, mut closure: Pausable) -> Stream {
    Stream::new(Box::new(move |wanted| {
        let mut next = None;
        loop {
            match closure.resume((wanted, next.take())) {
                Some(Pause::Output(batch)) => return Ok(Some(batch)),
                Some(Pause::NeedsInput) => next = input.pull(wanted)?,
                None => return Ok(None),
            }
        }
    }))
}
