//! The compact encoding: values in order, with no tags and no names.
//!
//! Numbers are little-endian at their full width. Strings, sequences and maps start with a varint
//! length, options with a byte, and variants with their varint index. chrono's dates are numbers.
//!
//! This is exact only if a type reads what it wrote, in the same order, and never asks what comes
//! next. serde does not say whether it does, so the writer finds out. Two records of one type can
//! differ in shape only at a *branch*: a `Some`, a variant, the elements of a collection, or the
//! number of fields in a struct. Each record that takes a branch for the first time in a block is
//! read back and compared, and if one differs the block is left to the tagged encoding.

mod cursor;
mod reader;
mod writer;

use std::ops::Range;

use serde::Serialize;
use serde::de::DeserializeOwned;

use self::cursor::Cursor;
pub(crate) use self::cursor::{Branches, Stop};
pub(crate) use self::reader::Reader;
use crate::field_order::FieldOrder;
use crate::primitives::{push_within, vec_for};
use crate::{Result, tagged};

/// Records of some type.
pub(crate) trait Written: tagged::Written {
    /// [`write_run`] for some of the records.
    fn write_run(&self, records: Range<usize>, out: &mut [u8], branches: &mut Branches) -> Run;

    /// Reads one record of this type, and asks `check` about it.
    fn read_back<'a>(&self, reader: Reader<'a>, check: Check<'_, 'a>) -> bool;
}

pub(crate) type Check<'a, 'de> = &'a dyn Fn(&dyn Written, Reader<'de>) -> bool;

/// Overwrites `out` from `start` on, growing it as needed, and says where the records end.
///
/// Gives `None` if they might not come back as they are.
pub(crate) fn write_records(
    records: &dyn Written,
    count: usize,
    out: &mut Vec<u8>,
    start: usize,
) -> Option<usize> {
    let mut branches = Branches::new();
    let (mut done, mut end) = (0, start);
    while done < count {
        let run = records.write_run(done..count, &mut out[end..], &mut branches);
        branches.sort_collections(out);
        let last = end + run.bytes - run.last_bytes;
        done += run.records;
        end += run.bytes;
        match run.stop {
            Some(Stop::Unfit) => return None,
            Some(Stop::Full) => grow(out, end, done, count),
            None if branches.take_novelty() && !comes_back(records, done - 1, &out[last..end]) => {
                return None;
            }
            None => {}
        }
    }
    Some(end)
}

/// Writes the record at `index` at the start of `out`, and gives its length.
#[inline]
pub(crate) fn write_record(
    records: &dyn Written,
    index: usize,
    out: &mut [u8],
    branches: &mut Branches,
) -> Result<usize, Stop> {
    let run = records.write_run(index..index + 1, out, branches);
    branches.sort_collections(out);
    match run.stop {
        Some(stop) => Err(stop),
        None if branches.take_novelty() && !comes_back(records, index, &out[..run.bytes]) => {
            Err(Stop::Unfit)
        }
        None => Ok(run.bytes),
    }
}

/// Records that were written in one go.
#[derive(Default)]
pub(crate) struct Run {
    records: usize,
    bytes: usize,
    last_bytes: usize,
    /// Why the next record could not be written, if it was tried.
    stop: Option<Stop>,
}

/// Writes records up to and including the first novel one.
///
/// This loop neither allocates nor checks, which lets the cursor stay in registers.
#[inline(never)]
pub(crate) fn write_run<T: Serialize>(
    records: &[T],
    out: &mut [u8],
    branches: &mut Branches,
) -> Run {
    let room = out.len();
    let mut cursor = Cursor::new(out, branches);
    let mut run = Run::default();
    for record in records {
        if let Err(stop) = writer::write(record, &mut cursor) {
            run.stop = Some(stop);
            break;
        }
        run.records += 1;
        run.last_bytes = room - cursor.room.len() - run.bytes;
        run.bytes += run.last_bytes;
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
    out.resize(projected.clamp(out.len() * 3 / 2, out.len() * 8), 0);
}

/// The reader is passed by value, so that it can stay in registers.
#[inline(never)]
pub(crate) fn read_records<T: DeserializeOwned>(
    mut reader: Reader<'_>,
    count: usize,
) -> Result<(Vec<T>, Reader<'_>)> {
    let mut records = vec_for(count, reader.input.0);
    while records.len() < count {
        records.reserve(1);
        push_within(&mut records, reader.read()?);
    }
    Ok((records, reader))
}

/// Whether the record at `index`, which was written as `bytes`, is read back as it is.
#[cold]
fn comes_back(records: &dyn Written, index: usize, bytes: &[u8]) -> bool {
    let mut reader = Reader::new(bytes);
    reader.fields = FieldOrder::RECORDING;
    // A record of no bytes would let a short block claim any count.
    !bytes.is_empty()
        && records.read_back(reader, &|copy, reader| {
            let (mut echo, mut branches) = (vec![0; bytes.len()], Branches::new());
            let run = copy.write_run(0..1, &mut echo, &mut branches);
            branches.sort_collections(&mut echo);
            reader.input.0.is_empty()
                && (run.records, run.bytes) == (1, bytes.len())
                && tagged::field_order(copy, 0).is_some_and(|written| written == reader.fields)
                && (echo == bytes || tagged::alike((records, index), (copy, 0)))
        })
}
