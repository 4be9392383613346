//! Keeps the vectors of finished batches for the next ones.
//!
//! When glibc is asked for a large block, it first merges all the small ones that were freed, and
//! has to cut them apart again for the next records. So a new vector for each batch makes every
//! string of that batch dearer. Without this, a word count takes 19% more CPU time with glibc, and
//! a join 6%; with mimalloc it gains nothing.

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::ops::RangeInclusive;

/// What one thread keeps at most.
const MOST_SPARES: usize = 16;
const MOST_BYTES: usize = 1 << 20;

/// Smaller blocks do no harm, and larger ones are not worth their memory.
const SIZES: RangeInclusive<usize> = 1 << 10..=256 << 10;

/// An empty vector, with the size of its allocation.
type Spare = (Box<dyn Any>, usize);

thread_local! {
    static SPARES: RefCell<Vec<Spare>> = const { RefCell::new(Vec::new()) };
}

/// An empty vector with room for at least so many records.
#[inline(never)]
pub(crate) fn new_batch<T: 'static>(room: usize) -> Vec<T> {
    let bytes = room.saturating_mul(size_of::<T>());
    if !SIZES.contains(&bytes) {
        return Vec::with_capacity(room);
    }
    if let Some(spare) = take(TypeId::of::<Vec<T>>(), bytes)
        && let Ok(records) = spare.downcast()
    {
        return *records;
    }
    // The next batch may well be a little longer.
    Vec::with_capacity(room.next_multiple_of(room.next_power_of_two().div_ceil(4)))
}

/// Drops what is left of a batch.
#[inline(never)]
pub(crate) fn recycle<T: 'static>(mut records: Vec<T>) {
    records.clear();
    let bytes = records.capacity() * size_of::<T>();
    if SIZES.contains(&bytes) {
        keep((Box::new(records), bytes));
    }
}

fn take(kind: TypeId, least: usize) -> Option<Box<dyn Any>> {
    let fits = |(vector, bytes): &Spare| *bytes >= least && (**vector).type_id() == kind;
    let take = |spares: &RefCell<Vec<Spare>>| {
        let mut spares = spares.borrow_mut();
        spares.iter().rposition(fits).map(|at| spares.remove(at).0)
    };
    SPARES.try_with(take).ok().flatten()
}

fn keep(spare: Spare) {
    // This fails only while the thread is ending.
    let _ = SPARES.try_with(|spares| {
        let mut spares = spares.borrow_mut();
        spares.push(spare);
        while spares.len() > MOST_SPARES || spares.iter().map(|it| it.1).sum::<usize>() > MOST_BYTES
        {
            spares.remove(0);
        }
    });
}
