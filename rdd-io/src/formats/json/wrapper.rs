//! What is carried along while a line is read.

use std::cell::RefCell;
use std::fmt;

use serde::de;
use serde_json::value::RawValue;

use super::keys::{Keys, Names};
use crate::rows::matching::FolderColumn;

/// What the lines of a split share.
#[derive(Default)]
pub(super) struct Notes {
    pub keys: RefCell<Keys>,
    /// The way to the value at which reading failed, innermost first.
    trail: RefCell<Vec<String>>,
}

impl Notes {
    #[inline]
    pub fn start_line(&mut self) {
        self.keys.get_mut().start_line();
        self.trail.get_mut().clear();
    }

    #[cold]
    pub fn failed_in(&self, step: fmt::Arguments<'_>) {
        self.trail.borrow_mut().push(step.to_string());
    }

    pub fn faulty_field(&mut self) -> Option<String> {
        let path: String = self.trail.get_mut().drain(..).rev().collect();
        (!path.is_empty()).then(|| path.strip_prefix('.').unwrap_or(&path).to_owned())
    }
}

/// Wraps each of serde's parties in turn: deserializers, visitors, seeds and accessors.
pub(super) struct Lenient<'a, X> {
    pub inner: X,
    pub notes: &'a Notes,
    /// What the outermost object gets if it lacks them.
    pub folders: &'a [FolderColumn],
    /// The names that the visitor of a struct takes.
    pub fields: Names,
}

impl<'a, X> Lenient<'a, X> {
    #[inline]
    pub fn new(inner: X, notes: &'a Notes) -> Self {
        Self { inner, notes, folders: &[], fields: &[] }
    }

    /// Passes the wrapping on to `other`.
    #[inline]
    pub fn pass<Y>(self, other: Y) -> (X, Lenient<'a, Y>) {
        let Self { inner, notes, folders, fields } = self;
        (inner, Lenient { inner: other, notes, folders, fields })
    }
}

/// Reads a value that was set aside. Its own positions would mislead, so they are dropped.
#[inline(never)]
pub(super) fn reread<'de, T, E: de::Error>(
    value: &'de RawValue,
    read: impl FnOnce(&'de RawValue) -> serde_json::Result<T>,
) -> Result<T, E> {
    read(value).map_err(|error| {
        let message = error.to_string();
        E::custom(message.rsplit_once(" at line ").map_or(&*message, |(message, _)| message))
    })
}
