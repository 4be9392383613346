//! What is carried along while a line is read.

use std::cell::RefCell;

use serde::de;
use serde_json::value::RawValue;

use crate::input::FolderColumn;

/// The way to the value at which reading failed, innermost first.
pub(super) type Trail = RefCell<Vec<String>>;

/// Wraps each of serde's parties in turn: deserializers, visitors, seeds and accessors.
pub(super) struct Lenient<'a, X> {
    pub inner: X,
    pub trail: &'a Trail,
    /// What the outermost object gets if it lacks them.
    pub folders: &'a [FolderColumn],
    /// The names that the visitor of a struct takes.
    pub fields: &'static [&'static str],
}

impl<'a, X> Lenient<'a, X> {
    #[inline]
    pub fn new(inner: X, trail: &'a Trail) -> Self {
        Self { inner, trail, folders: &[], fields: &[] }
    }

    /// Passes the wrapping on to `other`.
    #[inline]
    pub fn pass<Y>(self, other: Y) -> (X, Lenient<'a, Y>) {
        let Self { inner, trail, folders, fields } = self;
        (inner, Lenient { inner: other, trail, folders, fields })
    }
}

/// Reads a value that was set aside. Its own positions would mislead, so they are dropped.
pub(super) fn reread<'de, T, E: de::Error>(
    value: &'de RawValue,
    read: impl FnOnce(&'de RawValue) -> serde_json::Result<T>,
) -> Result<T, E> {
    read(value).map_err(|error| {
        let message = error.to_string();
        E::custom(message.rsplit_once(" at line ").map_or(&*message, |(message, _)| message))
    })
}
