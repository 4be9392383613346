//! Writes hash maps and sets in one order. Equal ones iterate in different orders, and a partition
//! that is computed again would otherwise look changed.

use std::any::type_name;

/// Where the entries of a hash collection start and end. Other collections note nothing.
#[derive(Default)]
pub(crate) struct Bounds(Option<Vec<usize>>);

impl Bounds {
    /// For a collection of type `C` whose entries start at `start`. Only the tables that are known
    /// to keep no order count: sorting a `LinkedHashMap` would change it.
    #[inline]
    pub fn of<C>(start: usize) -> Self {
        let is_in = |module| type_name::<C>().starts_with(module);
        let is_unordered = is_in("&std::collections::hash::") || is_in("&hashbrown::");
        Self(is_unordered.then(|| vec![start]))
    }

    #[inline]
    pub fn entry_ends(&mut self, end: usize) {
        if let Some(bounds) = &mut self.0 {
            bounds.push(end);
        }
    }

    /// The bounds, if there are entries to sort.
    #[inline]
    pub fn finish(self) -> Option<Vec<usize>> {
        self.0.filter(|bounds| bounds.len() > 2)
    }
}

/// Sorts the entries between ascending `bounds` by their bytes.
pub(crate) fn sort_entries(bytes: &mut [u8], bounds: &[usize]) {
    let mut entries = Vec::from_iter(bounds.array_windows().map(|&[from, to]| &bytes[from..to]));
    entries.sort_unstable();
    let sorted = entries.concat();
    bytes[bounds[0]..][..sorted.len()].copy_from_slice(&sorted);
}
