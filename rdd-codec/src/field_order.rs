//! Tells whether a type reads its fields in the order in which it writes them. Equal values would
//! hide that two fields are swapped.

use std::cell::Cell;
use std::collections::BTreeSet;

use crate::primitives::hash_name;

/// A part of a digest of which field stands where.
fn digest(position: usize, field: &str) -> u64 {
    hash_name(field).wrapping_mul(2 * position as u64 + 1)
}

#[derive(Default)]
pub(crate) struct WrittenFields {
    names: BTreeSet<&'static str>,
    digest: u64,
}

impl WrittenFields {
    pub fn note(&mut self, position: usize, field: &'static str) {
        self.names.insert(field);
        self.digest = self.digest.wrapping_add(digest(position, field));
    }
}

#[derive(Default)]
pub(crate) struct ReadFields {
    written: WrittenFields,
    digest: Cell<u64>,
}

impl ReadFields {
    pub fn new(written: WrittenFields) -> Self {
        Self { written, digest: Cell::new(0) }
    }

    /// serde lists a struct's aliases among its fields. Those are never written.
    #[cold]
    pub fn note_all(&self, fields: &[&str]) {
        let fields = fields.iter().filter(|field| self.written.names.contains(**field));
        for (position, field) in fields.enumerate() {
            self.digest.update(|sum| sum.wrapping_add(digest(position, field)));
        }
    }

    pub fn are_in_order(&self) -> bool {
        self.digest.get() == self.written.digest
    }
}
