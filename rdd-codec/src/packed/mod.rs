//! The compact encoding: values in order, with no tags and no names.
//!
//! Numbers are little-endian at their full width. Strings, sequences and maps start with a varint
//! length, options with a byte, and variants with their varint index.
//!
//! This is exact only if a type reads what it wrote, in the same order, and never asks what comes
//! next. serde does not say whether it does, so the writer finds out. Two records of one type can
//! differ in shape only at a *branch*: a `Some`, a variant, the elements of a collection, or the
//! number of fields in a struct. Each record that takes a branch for the first time in a block is
//! read back and compared, and if one differs the block is left to the tagged encoding.

mod cursor;
mod field_order;
mod reader;
mod writer;

use serde::Serialize;
use serde::de::DeserializeOwned;

use self::cursor::{Branches, Cursor, Stop};
use self::field_order::FieldOrder;
use self::reader::Reader;
use crate::Result;
use crate::primitives::vec_for;

/// Overwrites `out` from `start` on, growing it as needed, and says where the records end.
///
/// Gives `None` if they might not come back as they are.
pub(crate) fn write_records<T: Serialize + DeserializeOwned>(
    records: &[T],
    out: &mut Vec<u8>,
    start: usize,
) -> Option<usize> {
    out.resize(out.len().max(start + size_of_val(records)), 0);
    let mut branches = Branches::new();
    let (mut done, mut end) = (0, start);
    while done < records.len() {
        let run = write_run(&records[done..], &mut out[end..], &mut branches);
        branches.sort_collections(out);
        let last = end + run.bytes - run.last_bytes;
        done += run.records;
        end += run.bytes;
        match run.stop {
            Some(Stop::Unfit) => return None,
            Some(Stop::Full) => grow(out, end, done, records.len()),
            None if branches.take_novelty() && !comes_back(&records[done - 1], &out[last..end]) => {
                return None;
            }
            None => {}
        }
    }
    Some(end)
}

/// Records that were written in one go.
#[derive(Default)]
struct Run {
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
fn write_run<T: Serialize>(records: &[T], out: &mut [u8], branches: &mut Branches) -> Run {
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

pub(crate) fn read_records<T: DeserializeOwned>(bytes: &[u8], count: usize) -> Result<Vec<T>> {
    let mut reader = Reader::new(bytes);
    let mut records = vec_for(count, bytes);
    for _ in 0..count {
        records.push(reader.read()?);
    }
    reader.input.expect_end()?;
    Ok(records)
}

#[cold]
fn comes_back<T: Serialize + DeserializeOwned>(record: &T, bytes: &[u8]) -> bool {
    let mut reader = Reader::new(bytes);
    reader.fields = FieldOrder::RECORDING;
    let Ok(copy) = reader.read::<T>() else {
        return false;
    };
    let (mut echo, mut branches) = (vec![0; bytes.len()], Branches::new());
    let mut cursor = Cursor::new(&mut echo, &mut branches);
    cursor.fields = FieldOrder::RECORDING;
    // A record of no bytes would let a short block claim any count.
    !bytes.is_empty()
        && reader.input.0.is_empty()
        && writer::write(&copy, &mut cursor).is_ok()
        && cursor.room.is_empty()
        && cursor.fields == reader.fields
        && (echo == bytes || crate::tagged::alike(record, &copy))
}
