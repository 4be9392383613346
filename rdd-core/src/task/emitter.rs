//! Lets a closure push records straight into a batch.

use std::ops::{Deref, DerefMut};

use super::{Batches, Chunk, MAX_BATCH};
use crate::Result;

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
}

/// The engine's view of an [`Emitter`]. Only it may know the length of the batch, which also has
/// the records of earlier inputs.
pub struct OpenBatch<T>(Emitter<T>);

impl<T> OpenBatch<T> {
    #[inline]
    pub fn len(&self) -> usize {
        self.0.0.len()
    }
}

impl<T> Deref for OpenBatch<T> {
    type Target = Emitter<T>;

    fn deref(&self) -> &Emitter<T> {
        &self.0
    }
}

impl<T> DerefMut for OpenBatch<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Emitter<T> {
        &mut self.0
    }
}

impl<T: 'static> Batches<T> {
    /// Records from a function that adds some to a batch, until it has as many as are wanted or a
    /// few more, and that returns `false` once its input has ended.
    #[doc(hidden)]
    pub fn emitted(
        mut fill: impl FnMut(usize, &mut OpenBatch<T>) -> Result<bool> + 'static,
    ) -> Self {
        let mut surplus = Vec::new().into_iter();
        Self::from_chunks(move |wanted| {
            // With some room for the records by which the last input overshoots.
            let mut out = OpenBatch(Emitter(Vec::with_capacity(wanted + MAX_BATCH / 16)));
            out.extend(surplus.by_ref().take(wanted));
            if out.len() < wanted && !fill(wanted, &mut out)? && out.len() == 0 {
                return Ok(None);
            }
            let OpenBatch(Emitter(mut records)) = out;
            if records.len() > wanted {
                surplus = records.split_off(wanted).into_iter();
            }
            Ok(Some(Chunk::Owned(records)))
        })
    }
}
