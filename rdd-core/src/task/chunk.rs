//! One batch, which is either owned or borrowed from records that stay where they are.

use std::ops::{Deref, Range};
use std::sync::Arc;

pub(crate) enum Chunk<T> {
    Owned(Vec<T>),
    /// Cached or shuffled records. They are cloned only for an operator that needs to own them.
    Shared {
        records: Arc<Vec<T>>,
        range: Range<usize>,
        cloner: Cloner<T>,
    },
}

/// Proof that `T` is `Clone`, for operators that do not ask for it.
pub(crate) struct Cloner<T> {
    one: fn(&T) -> T,
    many: fn(&[T]) -> Vec<T>,
}

impl<T: Clone> Chunk<T> {
    pub fn shared(records: Arc<Vec<T>>, range: Range<usize>) -> Self {
        Self::Shared { records, range, cloner: Cloner { one: T::clone, many: <[T]>::to_vec } }
    }
}

impl<T> Chunk<T> {
    pub fn into_vec(self) -> Vec<T> {
        match self {
            Self::Owned(records) => records,
            Self::Shared { records, range, cloner } => (cloner.many)(&records[range]),
        }
    }

    /// The records that `keep` accepts. Shared ones that it refuses are never cloned.
    pub fn filtered(self, mut keep: impl FnMut(&T) -> bool) -> Vec<T> {
        match self {
            Self::Owned(mut records) => {
                records.retain(keep);
                records
            }
            Self::Shared { records, range, cloner } => {
                records[range].iter().filter(|record| keep(record)).map(cloner.one).collect()
            }
        }
    }
}

impl<T> Deref for Chunk<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match self {
            Self::Owned(records) => records,
            Self::Shared { records, range, .. } => &records[range.clone()],
        }
    }
}
