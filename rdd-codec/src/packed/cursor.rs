//! Where the packed writer stands: in its buffer, and among the shapes of record that it has seen.

use std::collections::BTreeSet;
use std::{fmt, mem};

use super::described::Described;
use crate::nesting::Depth;
use crate::unordered::Unsorted;

/// The most records that are written in one go.
pub(super) const RUN_RECORDS: usize = 128;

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
pub(crate) struct Path(pub u64);

impl Path {
    const NONE: Self = Self(0);
    pub const ROOT: Self = Self(1);

    #[inline]
    pub fn then(self, step: usize) -> Self {
        let mixed = self.0.rotate_left(29).wrapping_add(step as u64);
        Self(mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15))
    }

    /// Its place in a filter of 64 bits.
    #[inline]
    pub fn bit(self) -> u64 {
        1 << (self.0 >> 58)
    }
}

/// The branches that the records of a block have taken.
pub(crate) struct Branches {
    /// The latest path with each first byte: a quick answer for nearly all.
    latest: [Path; 256],
    displaced: BTreeSet<u64>,
    /// Whether the latest record is the first, or has taken a new branch.
    novel: bool,
    /// For each struct that leaves out fields, those that it has left out, and those that it has not.
    sparse: Vec<(Path, [u64; 2])>,
    pub described: Described,
    pub unsorted: Unsorted,
    /// Where each record of the latest run ends.
    pub ends: [usize; RUN_RECORDS],
}

impl Branches {
    pub fn describing(paths: &[Path]) -> Self {
        let (displaced, sparse, unsorted) = Default::default();
        let mut described = Described::default();
        described.paths = paths.to_vec();
        let (latest, ends) = ([Path::NONE; 256], [0; RUN_RECORDS]);
        Self { latest, displaced, novel: true, sparse, described, unsorted, ends }
    }

    /// The bytes of the first records of the latest run.
    pub fn bytes_of(&self, records: usize) -> usize {
        self.ends[..records].last().map_or(0, |end| *end)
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

    /// Takes a branch for each field of a struct: `skipped` has a bit for those that it left out.
    pub(super) fn take_sparse(&mut self, path: Path, skipped: u64) {
        let known = self.sparse.iter().position(|(other, _)| *other == path);
        let index = known.unwrap_or_else(|| {
            self.sparse.push((path, [0; 2]));
            self.sparse.len() - 1
        });
        let seen = &mut self.sparse[index].1;
        let now = [seen[0] | skipped, seen[1] | !skipped];
        self.novel |= mem::replace(seen, now) != now;
    }

    pub(super) fn forget(&mut self) {
        self.latest.fill(Path::NONE);
        self.displaced.clear();
        self.sparse.clear();
    }

    /// A digest of the branches that have been taken.
    pub(super) fn digest(&self) -> u64 {
        let sparse = self
            .sparse
            .iter()
            .map(|(path, seen)| path.then(seen[0] as usize).then(seen[1] as usize).0);
        let plain = self.latest.iter().map(|path| path.0).chain(self.displaced.iter().copied());
        plain.chain(sparse).fold(0, u64::wrapping_add)
    }

    pub(super) fn has_skipped(&self) -> bool {
        !self.sparse.is_empty()
    }

    #[inline]
    pub fn is_novel(&self) -> bool {
        self.novel
    }

    /// Sorts the hash collections that have been written to `out`.
    #[inline]
    pub fn sort_collections(&mut self, out: &mut [u8]) {
        if !self.unsorted.is_empty() {
            self.unsorted.sort(out);
        }
    }

    #[inline]
    pub fn take_novelty(&mut self) -> bool {
        mem::take(&mut self.novel)
    }
}

pub(super) struct Cursor<'out> {
    pub room: Room<'out>,
    pub branches: &'out mut Branches,
    pub depth: Depth,
    /// A copy of [`Described::watched`], which can stay in a register.
    pub watched: u64,
}

impl<'out> Cursor<'out> {
    #[inline]
    pub fn new(room: &'out mut [u8], branches: &'out mut Branches) -> Self {
        let watched = branches.described.watched();
        Self { room: Room(room), branches, depth: Depth::SHALLOW, watched }
    }
}

/// What is left of a buffer. Functions that are not inlined take it by value and give back the rest,
/// so that a cursor can stay in registers.
#[derive(Default)]
pub(super) struct Room<'out>(pub &'out mut [u8]);

impl<'out> Room<'out> {
    #[inline]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub fn take(&mut self, len: usize) -> Result<&'out mut [u8], Stop> {
        self.0.split_off_mut(..len).ok_or(Stop::Full)
    }

    #[inline]
    pub fn put(&mut self, bytes: &[u8]) -> Result<(), Stop> {
        self.take(bytes.len())?.copy_from_slice(bytes);
        Ok(())
    }

    #[inline]
    pub fn put_sized(&mut self, bytes: &[u8]) -> Result<(), Stop> {
        self.put_varint(bytes.len() as u64)?;
        self.put(bytes)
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
