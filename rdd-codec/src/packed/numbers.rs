//! Writes and reads records that are nothing but numbers, at the speed of a copy.
//!
//! The bytes are those of any packed record. But each record has a slot whose width the compiler
//! knows, so it drops every check. Without this and the scatter's `add_even`, a `reduce_by_key` of
//! numbers takes 5% more CPU time.

use std::any::type_name;
use std::mem::needs_drop;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::cursor::{Branches, Cursor, RUN_RECORDS, Room};
use super::{Reader, writer};
use crate::nesting::Depth;
use crate::primitives::push_within;

/// Larger types are spared the time that it takes to compile a second loop.
const MOST_BYTES: usize = 32;

pub(super) const fn may_be_numbers<T>() -> bool {
    !needs_drop::<T>() && size_of::<T>() > 0 && size_of::<T>() <= MOST_BYTES
}

/// Writes as many records as fill their slots exactly, and says how many those are. There are none
/// if `T` has padding, or is not built into the language: only then can it have no branches.
#[inline(never)]
pub(super) fn write_run<T: Serialize>(
    records: &[T],
    out: &mut [u8],
    branches: &mut Branches,
) -> usize {
    if branches.is_novel() || !is_built_in(type_name::<T>()) {
        return 0;
    }
    let slots = out.chunks_exact_mut(size_of::<T>()).take(RUN_RECORDS);
    let mut written = 0;
    for (record, slot) in records.iter().zip(slots) {
        let mut cursor = Cursor { room: Room(slot), branches, depth: Depth::SHALLOW, watched: 0 };
        if writer::write(record, &mut cursor).is_err() || cursor.room.len() > 0 {
            break;
        }
        written += 1;
    }
    for (index, end) in branches.ends[..written].iter_mut().enumerate() {
        *end = (index + 1) * size_of::<T>();
    }
    written
}

/// Reads `count` records, if each fills its slot of `bytes` exactly.
#[inline(never)]
pub(super) fn read_all<T: DeserializeOwned>(bytes: &[u8], count: usize) -> Option<Vec<T>> {
    if bytes.len() != count.checked_mul(size_of::<T>())? || !is_built_in(type_name::<T>()) {
        return None;
    }
    let mut records = Vec::with_capacity(count);
    for slot in bytes.chunks_exact(size_of::<T>()) {
        let mut reader = Reader::new(slot);
        push_within(&mut records, reader.read().ok().filter(|_| reader.input.0.is_empty())?);
    }
    Some(records)
}

/// The name of any type but a primitive, a tuple or an array has a path.
#[inline]
fn is_built_in(name: &str) -> bool {
    name.bytes().all(|byte| byte != b':')
}
