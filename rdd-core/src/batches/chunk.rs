//! One batch, which is either owned or borrowed from records that stay where they are.

use std::ops::{Deref, Range};
use std::sync::Arc;

use super::{Batch, new_batch};
use crate::Result;

pub(crate) enum Chunk<T> {
    Owned(Vec<T>),
    /// Cached records. They are cloned only for an operator that needs to own them.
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

impl<T: Clone + 'static> Chunk<T> {
    pub fn shared(records: Arc<Vec<T>>, range: Range<usize>) -> Self {
        let many = |records: &[T]| {
            let mut clones = new_batch(records.len());
            clones.extend_from_slice(records);
            clones
        };
        Self::Shared { records, range, cloner: Cloner { one: T::clone, many } }
    }
}

/// These are compiled for each type of record, so they match by hand and call no combinators.
impl<T: 'static> Chunk<T> {
    pub fn of(batch: Batch) -> Self {
        match batch.records.downcast() {
            Ok(chunk) => *chunk,
            Err(_) => unreachable!("a stream has one type of record"),
        }
    }

    pub fn of_next(next: Result<Option<Batch>>) -> Result<Option<Self>> {
        match next {
            Ok(Some(batch)) => Ok(Some(Self::of(batch))),
            Ok(None) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub fn erase(next: Result<Option<Self>>) -> Result<Option<Batch>> {
        match next {
            Ok(Some(chunk)) => Ok(Some(Batch { len: chunk.len(), records: Box::new(chunk) })),
            Ok(None) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub fn erase_owned(records: Result<Vec<T>>) -> Result<Option<Batch>> {
        match records {
            Ok(records) => {
                Ok(Some(Batch { len: records.len(), records: Box::new(Self::Owned(records)) }))
            }
            Err(error) => Err(error),
        }
    }

    pub fn unless_empty(records: Vec<T>) -> Option<Self> {
        if records.is_empty() { None } else { Some(Self::Owned(records)) }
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
                let mut kept = Vec::new();
                for record in &records[range] {
                    if keep(record) {
                        kept.push((cloner.one)(record));
                    }
                }
                kept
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
