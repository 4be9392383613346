//! Writes hash maps and sets in one order. Equal ones iterate in different orders, and a partition
//! that is computed again would otherwise look changed.

use std::any::type_name;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

/// Whether `C` refers to a table that is known to keep no order: sorting a `LinkedHashMap` would
/// change it.
///
/// A generic type has no id, so this must go by its name. That is compared with what this very
/// compiler calls the standard tables, and with the name of a crate, which no update changes.
#[inline]
pub(crate) fn is_unordered<C: IntoIterator>() -> bool {
    if const { size_of::<C::IntoIter>() <= size_of::<std::slice::Iter<u8>>() } {
        return false;
    }
    let name = type_name::<C>();
    name.starts_with(up_to_parameters(type_name::<&HashMap<(), ()>>()))
        || name.starts_with(up_to_parameters(type_name::<&HashSet<()>>()))
        || name.starts_with("&hashbrown::")
}

/// The first way is one that the optimiser works out as it compiles.
#[inline(always)]
fn up_to_parameters(name: &str) -> &str {
    let quick = name.strip_suffix("(), ()>").or(name.strip_suffix("()>"));
    quick.or_else(|| name.split_inclusive('<').next()).unwrap_or(name)
}

/// Sorts the entries of hash collections by their bytes. It keeps its buffers, as most are small.
#[derive(Default)]
pub(crate) struct Sorter {
    entries: Vec<Range<usize>>,
    copy: Vec<u8>,
}

impl Sorter {
    /// Sorts the entries between ascending `bounds`.
    pub fn sort(&mut self, bytes: &mut [u8], bounds: &[usize]) {
        let [start, _, .., end] = *bounds else { return };
        let (mut bytes, Self { entries, copy }) = (&mut bytes[start..end], self);
        copy.clear();
        copy.extend_from_slice(bytes);
        entries.clear();
        entries.extend(bounds.array_windows().map(|&[from, to]| from - start..to - start));
        entries.sort_unstable_by_key(|entry| &copy[entry.clone()]);
        for entry in entries {
            let target;
            (target, bytes) = bytes.split_at_mut(entry.len());
            target.copy_from_slice(&copy[entry.clone()]);
        }
    }
}

/// The hash collections of packed records that are still to be sorted. A bound is the room that was
/// left in the buffer, since the writer holds only that.
#[derive(Default)]
pub(crate) struct Unsorted {
    /// The bounds so far of the collections that are being written, outer ones first.
    open: Vec<usize>,
    /// For each whole collection, inner ones first: the number of its bounds, and those.
    closed: Vec<usize>,
    sorter: Sorter,
}

impl Unsorted {
    /// Notes the start of a collection, or the end of one of its entries.
    #[inline]
    pub fn bound(&mut self, room: usize) {
        self.open.push(room);
    }

    pub fn close(&mut self, entries: usize) {
        let bounds = self.open.drain(self.open.len() - entries - 1..);
        if entries > 1 {
            self.closed.push(bounds.len());
            self.closed.extend(bounds);
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.open.is_empty() && self.closed.is_empty()
    }

    pub fn clear(&mut self) {
        self.open.clear();
        self.closed.clear();
    }

    /// `out` must end where the writer's room did.
    pub fn sort(&mut self, out: &mut [u8]) {
        let mut rest = &mut self.closed[..];
        while let Some((count, more)) = rest.split_first_mut() {
            let bounds;
            (bounds, rest) = more.split_at_mut(*count);
            bounds.iter_mut().for_each(|room| *room = out.len() - *room);
            self.sorter.sort(out, bounds);
        }
        self.clear();
    }
}
