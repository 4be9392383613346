//! Lets a closure push records straight into a batch.

use super::{Batches, Chunk, MAX_BATCH};
use crate::Result;

/// A batch ends early once its records took this much input.
const INPUT_BYTES: usize = 1 << 20;

/// Takes the records that a closure makes of one input. See
/// [`Rdd::flat_map_into`](crate::Rdd::flat_map_into).
#[derive(Debug)]
pub struct Emitter<T>(Vec<T>);

impl<T> Emitter<T> {
    /// Adds one record.
    #[inline]
    pub fn push(&mut self, record: T) {
        self.0.push(record);
    }

    /// Adds all of the records.
    #[inline]
    pub fn extend(&mut self, records: impl IntoIterator<Item = T>) {
        self.0.extend(records);
    }

    /// Not for users, as the batch also has the records of earlier inputs.
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.0.len()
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
        let mut failure = None;
        Self::emitted(move |wanted, out| {
            if let Some(error) = failure.take() {
                return Err(error);
            }
            let mut bytes = 0;
            while out.len() < wanted && bytes < INPUT_BYTES {
                match emit(out) {
                    Ok(Some(size)) => bytes += size.max(1),
                    Ok(None) => return Ok(false),
                    Err(error) => {
                        failure = Some(error);
                        break;
                    }
                }
            }
            Ok(true)
        })
    }

    /// Records from a function that adds some to a batch, until it has as many as are wanted or a
    /// few more, and that returns `false` once its input has ended.
    pub(crate) fn emitted(
        mut fill: impl FnMut(usize, &mut Emitter<T>) -> Result<bool> + 'static,
    ) -> Self {
        let (mut surplus, mut has_more) = (Vec::new().into_iter(), true);
        Self::from_chunks(move |wanted| {
            // With some room for the records by which the last input overshoots.
            let mut out = Emitter(Vec::with_capacity(wanted + MAX_BATCH / 16));
            out.extend(surplus.by_ref().take(wanted));
            if out.len() < wanted {
                has_more = has_more && fill(wanted, &mut out)?;
                if !has_more && out.len() == 0 {
                    return Ok(None);
                }
            }
            let Emitter(mut records) = out;
            if records.len() > wanted {
                surplus = records.split_off(wanted).into_iter();
            }
            Ok(Some(Chunk::Owned(records)))
        })
    }
}
