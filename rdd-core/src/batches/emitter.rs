//! Lets a closure push records straight into a batch.

use std::fmt;

use super::{Batch, Batches};
use crate::Result;

/// A batch ends early once its records took this much input.
const INPUT_BYTES: usize = 1 << 20;

/// Takes the records that a closure makes of one input. See
/// [`Rdd::flat_map_into`](crate::Rdd::flat_map_into).
pub struct Emitter<T> {
    records: Vec<T>,
}

impl<T> Emitter<T> {
    fn new(wanted: usize) -> Self {
        // With some room for the records by which the last input overshoots.
        Self { records: Vec::with_capacity(wanted + wanted / 16) }
    }

    /// Adds one record.
    #[inline]
    pub fn push(&mut self, record: T) {
        self.records.push(record);
    }

    /// Adds all of the records.
    #[inline]
    pub fn extend(&mut self, records: impl IntoIterator<Item = T>) {
        self.records.extend(records);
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
            let (mut out, mut bytes) = (Emitter::new(wanted), 0);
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
        mut self,
        f: impl Fn(&T, &mut Emitter<U>) + 'static,
    ) -> Batches<U> {
        let (mut input, mut taken) = (Batch::of(Vec::<T>::new()), 0);
        Batches::from_fn(move |wanted| {
            if taken == input.len() {
                let Some(next) = self.0.pull(wanted)? else { return Ok(None) };
                (input, taken) = (next, 0);
            }
            let mut out = Emitter::new(wanted);
            for record in &input.records()[taken..] {
                taken += 1;
                f(record, &mut out);
                if out.records.len() >= wanted {
                    break;
                }
            }
            Ok(Some(out.records))
        })
    }
}
