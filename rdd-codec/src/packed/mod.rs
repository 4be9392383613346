//! The compact encoding: values in order, with no tags and no names.
//!
//! Numbers are little-endian at their full width. Strings, sequences and maps start with a varint
//! length, options with a byte, and variants with their varint index. Native types are numbers,
//! after a [`mark`].
//!
//! This is exact only if a type reads what it wrote, in the same order, and never asks what comes
//! next. serde does not say whether it does, so the writer finds out. Two records of one type can
//! differ in shape only at a *branch*: a `Some`, a variant, the elements of a collection, or the
//! fields that a struct leaves out. Each record that takes a branch for the first time in a block is
//! read back and compared. If it differs, the writer looks for values in it that must be
//! [`described`]. If that does not help either, the block is left to the tagged encoding.

mod cursor;
mod described;
mod examine;
mod json;
mod mark;
mod natives;
mod numbers;
mod reader;
mod writer;

use std::collections::BTreeMap;
use std::ops::Range;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use self::cursor::{Branches, Path};
use self::cursor::{Cursor, RUN_RECORDS, Stop};
use self::examine::Record;
pub(crate) use self::examine::Verdict;
use self::reader::Notes;
pub(crate) use self::reader::Reader;
use crate::primitives::{push_within, vec_for};
use crate::{Result, tagged};

/// Records of some type.
pub(crate) trait Written: tagged::Written {
    /// [`write_run`] for some of the records.
    fn write_run(&self, records: Range<usize>, out: &mut [u8], branches: &mut Branches) -> Run;

    /// Reads records of this type, and asks `check` about them.
    fn read_back<'a>(&self, reader: Reader<'a>, count: usize, check: Check<'_, 'a>) -> bool;
}

pub(crate) type Check<'a, 'de> = &'a dyn Fn(&dyn Written, Reader<'de>) -> bool;

/// Overwrites `out` from `start` on, growing it as needed. Says where the records end, and which of
/// their values are described.
///
/// Gives `None` if they might not come back as they are.
pub(crate) fn write_records(
    records: &dyn Written,
    count: usize,
    out: &mut Vec<u8>,
    start: usize,
) -> Option<(usize, Vec<Path>)> {
    let mut branches = Branches::describing(&[]);
    let (mut done, mut end) = (0, start);
    while done < count {
        let (written, verdict) =
            write_checked(records, done..count, &mut out[end..], &mut branches);
        (done, end) = (done + written, end + branches.bytes_of(written));
        match verdict {
            Verdict::ComesBack => {}
            Verdict::Full => grow(out, end, done, count),
            Verdict::Describe(paths) => (branches.described.paths, done, end) = (paths, 0, start),
            Verdict::Unfit => return None,
        }
    }
    Some((end, branches.described.paths))
}

/// Writes the first of some records at the start of `out`. Says how many of them will come back as
/// they are, and what keeps the next one from that.
pub(crate) fn write_checked(
    records: &dyn Written,
    range: Range<usize>,
    out: &mut [u8],
    branches: &mut Branches,
) -> (usize, Verdict) {
    let Run { records: written, stop } = records.write_run(range.clone(), out, branches);
    branches.sort_collections(out);
    match stop {
        Some(Stop::Full) => (written, Verdict::Full),
        Some(Stop::Unfit) => (written, Verdict::Unfit),
        None if !branches.take_novelty() => (written, Verdict::ComesBack),
        None => {
            let last = Record { records, index: range.start + written - 1 };
            let bytes = &out[branches.bytes_of(written - 1)..branches.bytes_of(written)];
            match last.examine(bytes, &branches.described.paths) {
                Verdict::ComesBack => (written, Verdict::ComesBack),
                verdict => (written - 1, verdict),
            }
        }
    }
}

/// Which shapes of record have a packed encoding, for a stream in which some have none.
#[derive(Default)]
pub(crate) struct Shapes(BTreeMap<u64, bool>);

impl Shapes {
    const MOST: usize = 4096;

    /// The packed bytes of a record, if it has any. Earlier records have no say in that.
    pub fn pack<'a>(
        &mut self,
        records: &dyn Written,
        index: usize,
        out: &'a mut Vec<u8>,
        branches: &mut Branches,
    ) -> Option<&'a [u8]> {
        if self.0.len() > Self::MOST {
            self.0.clear();
        }
        loop {
            branches.forget();
            let stop = records.write_run(index..index + 1, out, branches).stop;
            branches.sort_collections(out);
            match stop {
                Some(Stop::Unfit) => return None,
                Some(Stop::Full) => grow(out, 0, 0, 1),
                None => {
                    let (len, shape) = (branches.bytes_of(1), branches.digest());
                    if let Some(&fits) = self.0.get(&shape) {
                        return fits.then(|| &out[..len]);
                    }
                    match (Record { records, index })
                        .examine(&out[..len], &branches.described.paths)
                    {
                        Verdict::Describe(paths) => branches.described.paths = paths,
                        verdict => _ = self.0.insert(shape, matches!(verdict, Verdict::ComesBack)),
                    }
                }
            }
        }
    }
}

/// Whether the `count` records that were read from `bytes` write their described values as those
/// were written. serde takes the first `untagged` variant that fits, and converts numbers to make
/// one fit, so no record can vouch for another.
pub(crate) fn are_unchanged(
    records: &dyn Written,
    count: usize,
    bytes: &[u8],
    described: &[Path],
) -> bool {
    let (mut echo, mut branches) = (vec![0; bytes.len()], Branches::describing(described));
    let (mut done, mut end) = (0, 0);
    while done < count {
        let run = records.write_run(done..count, &mut echo[end..], &mut branches);
        if run.stop.is_some() {
            return false;
        }
        branches.sort_collections(&mut echo);
        branches.take_novelty();
        (done, end) = (done + run.records, end + branches.bytes_of(run.records));
    }
    echo.truncate(end);
    // A set that the writer does not know may have come back in another order.
    let digest = |bytes| {
        let notes = Notes::default();
        let is_whole = records.read_back(Reader::noting(bytes, &notes), count, &|_, _| true);
        is_whole.then(|| notes.described.get())
    };
    echo == bytes || digest(&echo).is_some_and(|echo| Some(echo) == digest(bytes))
}

/// Records that were written in one go.
#[derive(Default)]
pub(crate) struct Run {
    records: usize,
    /// Why the next record could not be written, if it was tried.
    stop: Option<Stop>,
}

/// Writes records up to and including the first novel one, and notes in `branches` where they end.
///
/// This loop neither allocates nor checks, which lets the cursor stay in registers.
#[inline(never)]
pub(crate) fn write_run<T: Serialize>(
    records: &[T],
    out: &mut [u8],
    branches: &mut Branches,
) -> Run {
    if const { numbers::may_be_numbers::<T>() }
        && let records @ 1.. = numbers::write_run(records, out, branches)
    {
        return Run { records, stop: None };
    }
    let room = out.len();
    let mut cursor = Cursor::new(out, branches);
    let mut run = Run::default();
    for record in records.iter().take(RUN_RECORDS) {
        if let Err(stop) = writer::write(record, &mut cursor) {
            run.stop = Some(stop);
            break;
        }
        cursor.branches.ends[run.records % RUN_RECORDS] = room - cursor.room.len();
        run.records += 1;
        if cursor.branches.is_novel() {
            break;
        }
    }
    run
}

/// Makes room for the remaining records, judging by the `done` that took `used` bytes.
fn grow(out: &mut Vec<u8>, used: usize, done: usize, total: usize) {
    let projected = (used / done.max(1)).saturating_mul(total + total / 16);
    // One large record at the start says little about the rest.
    out.resize(projected.clamp(out.len() * 3 / 2 + 32, out.len() * 8 + 32), 0);
}

/// The reader is passed by value, so that it can stay in registers.
#[inline(never)]
pub(crate) fn read_records<T: DeserializeOwned>(
    mut reader: Reader<'_>,
    count: usize,
) -> Result<(Vec<T>, Reader<'_>)> {
    if const { numbers::may_be_numbers::<T>() }
        && let Some(records) = numbers::read_all(reader.input.0, count)
    {
        return Ok((records, Reader::new(&[])));
    }
    let mut records = vec_for(count, reader.input.0);
    while records.len() < count {
        records.reserve(1);
        push_within(&mut records, reader.read()?);
    }
    Ok((records, reader))
}
