//! Where the packed writer stands: in its buffer, and among the shapes of record that it has seen.

use std::collections::BTreeSet;
use std::{fmt, mem};

use crate::Chrono;
use crate::nesting::Depth;
use crate::unordered::sort_entries;

/// Why a record was not packed.
#[derive(Debug)]
pub(crate) enum Stop {
    /// The buffer is too small.
    Full,
    /// It needs the tagged encoding. If it cannot be written at all, that one will say why.
    Unfit,
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl std::error::Error for Stop {}

impl serde::ser::Error for Stop {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self::Unfit
    }
}

/// A hash of the way from a record's root to a value in it. For most types the compiler works
/// it out, so it costs nothing.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Path(u64);

impl Path {
    const NONE: Self = Self(0);
    pub const ROOT: Self = Self(1);

    #[inline]
    pub fn then(self, step: usize) -> Self {
        let mixed = self.0.rotate_left(29).wrapping_add(step as u64);
        Self(mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15))
    }
}

/// The branches that the records of a block have taken.
pub(crate) struct Branches {
    /// The latest path with each first byte: a quick answer for nearly all.
    latest: [Path; 256],
    displaced: BTreeSet<u64>,
    /// Whether the latest record is the first, or has taken a new branch.
    novel: bool,
    /// The entries of the hash collections that are still to be sorted, inner ones first. Each
    /// bound is the room that was left.
    pub unsorted: Vec<Vec<usize>>,
}

impl Branches {
    pub fn new() -> Self {
        let (displaced, unsorted) = Default::default();
        Self { latest: [Path::NONE; 256], displaced, novel: true, unsorted }
    }

    #[inline]
    pub(super) fn take(&mut self, path: Path) {
        let slot = (path.0 >> 56) as usize;
        if self.latest[slot] != path {
            self.displace(slot, path);
        }
    }

    #[cold]
    fn displace(&mut self, slot: usize, path: Path) {
        self.novel |= !self.displaced.contains(&path.0);
        let earlier = mem::replace(&mut self.latest[slot], path);
        if earlier != Path::NONE {
            self.displaced.insert(earlier.0);
        }
    }

    #[inline]
    pub fn is_novel(&self) -> bool {
        self.novel
    }

    /// Sorts the hash collections that have been written to `out`.
    #[inline]
    pub fn sort_collections(&mut self, out: &mut [u8]) {
        if !self.unsorted.is_empty() {
            self.sort_unsorted(out);
        }
    }

    fn sort_unsorted(&mut self, out: &mut [u8]) {
        for mut bounds in self.unsorted.drain(..) {
            bounds.iter_mut().for_each(|room| *room = out.len() - *room);
            sort_entries(out, &bounds);
        }
    }

    pub fn take_novelty(&mut self) -> bool {
        mem::take(&mut self.novel)
    }
}

pub(super) struct Cursor<'out> {
    /// What is left of the buffer.
    pub room: &'out mut [u8],
    pub branches: &'out mut Branches,
    pub depth: Depth,
}

impl<'out> Cursor<'out> {
    #[inline]
    pub fn new(room: &'out mut [u8], branches: &'out mut Branches) -> Self {
        Self { room, branches, depth: Depth::SHALLOW }
    }

    #[inline]
    pub fn put(&mut self, bytes: &[u8]) -> Result<(), Stop> {
        let target = self.room.split_off_mut(..bytes.len()).ok_or(Stop::Full)?;
        target.copy_from_slice(bytes);
        Ok(())
    }

    #[inline]
    pub fn put_date(&mut self, date: Chrono) -> Result<(), Stop> {
        let (bytes, len) = date.packed();
        self.put(&bytes[..len])
    }

    #[inline]
    pub fn put_varint(&mut self, mut number: u64) -> Result<(), Stop> {
        while number >= 0x80 {
            self.put(&[number as u8 | 0x80])?;
            number >>= 7;
        }
        self.put(&[number as u8])
    }
}
