//! Lets a closure push records straight into a batch.

use super::{Batches, Chunk, MAX_BATCH};
use crate::Result;

/// Takes the records that a closure makes of one input. See
/// [`Rdd::flat_map_into`](crate::Rdd::flat_map_into).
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

    /// The length of the batch so far.
    #[doc(hidden)]
    #[expect(clippy::len_without_is_empty)]
    pub fn len(&self) -> usize {
        self.0.len()
    }
}

impl<T: 'static> Batches<T> {
    /// Records from a function that adds some to a batch, until it has as many as are wanted or a
    /// few more, and that returns `false` in place of adding any at the end.
    #[doc(hidden)]
    pub fn emitted(mut fill: impl FnMut(usize, &mut Emitter<T>) -> Result<bool> + 'static) -> Self {
        let mut surplus = Vec::new().into_iter();
        Self::from_chunks(move |wanted| {
            // With some room for the records by which the last input overshoots.
            let mut out = Emitter(Vec::with_capacity(wanted + MAX_BATCH / 16));
            out.extend(surplus.by_ref().take(wanted));
            if out.len() < wanted && !fill(wanted, &mut out)? && out.len() == 0 {
                return Ok(None);
            }
            if out.len() > wanted {
                surplus = out.0.split_off(wanted).into_iter();
            }
            Ok(Some(Chunk::Owned(out.0)))
        })
    }
}
