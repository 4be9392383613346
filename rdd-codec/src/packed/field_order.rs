//! Tells whether a type reads its fields in the order in which it writes them.

use crate::primitives::hash_name;

/// A digest of which field stands where. Equal values would hide that two fields are swapped.
#[derive(PartialEq)]
pub(super) struct FieldOrder(Option<u64>);

impl FieldOrder {
    pub const IGNORED: Self = Self(None);
    pub const RECORDING: Self = Self(Some(0));

    #[inline]
    pub fn note(&mut self, position: usize, field: &str) {
        if let Some(digest) = &mut self.0 {
            *digest = digest.wrapping_add(hash_name(field).wrapping_mul(2 * position as u64 + 1));
        }
    }
}
