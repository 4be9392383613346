//! Tells whether a type reads its fields in the order in which it writes them.

use crate::primitives::hash_name;

/// A digest of which field stands where. Equal values would hide that two fields are swapped.
#[derive(PartialEq)]
pub(crate) struct FieldOrder(Option<u64>);

impl FieldOrder {
    pub const IGNORED: Self = Self(None);
    pub const RECORDING: Self = Self(Some(0));

    #[inline]
    pub fn note_all(&mut self, fields: &[&str]) {
        if let Some(digest) = self.0 {
            self.0 = Self::with_all(digest, fields);
        }
    }

    #[cold]
    fn with_all(digest: u64, fields: &[&str]) -> Option<u64> {
        let mut order = Self(Some(digest));
        fields.iter().enumerate().for_each(|(position, field)| order.note(position, field));
        order.0
    }

    #[inline]
    pub fn note(&mut self, position: usize, field: &str) {
        if let Some(digest) = &mut self.0 {
            *digest = digest.wrapping_add(hash_name(field).wrapping_mul(2 * position as u64 + 1));
        }
    }
}
