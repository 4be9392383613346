//! The memory of batches, which is kept for the next ones.
//!
//! When glibc is asked for a large block, it first merges all the small ones that were freed, and
//! has to cut them apart again for the next records. So a new vector for each batch makes every
//! string of that batch dearer. Without this, a word count takes 19% more CPU time with glibc, and
//! a join 6%; with mimalloc it gains nothing.
//!
//! Safety: an [`Allocation`] is the memory of an empty `Vec`, and follows its rules. It is from the
//! global allocator, with the layout of `capacity` records, unless that has no bytes.
#![allow(unsafe_code)]

use std::alloc::{Layout, alloc, dealloc, handle_alloc_error, realloc};
use std::cell::RefCell;
use std::ops::RangeInclusive;

/// What one thread keeps at most.
const MOST_SPARES: usize = 16;
const MOST_BYTES: usize = 1 << 20;

/// Smaller blocks do no harm, and larger ones are not worth their memory.
const SIZES: RangeInclusive<usize> = 1 << 10..=256 << 10;

thread_local! {
    static SPARES: RefCell<Vec<Allocation>> = const { RefCell::new(Vec::new()) };
}

pub(super) struct Allocation {
    start: *mut u8,
    record: Layout,
    capacity: usize,
}

impl Allocation {
    /// Room for at least so many records, which is often that of an earlier batch.
    pub fn new(record: Layout, room: usize) -> Self {
        let capacity = if SIZES.contains(&room.saturating_mul(record.size())) {
            if let Some(spare) = take(record, room) {
                return spare;
            }
            // The next batch may well be a little longer.
            room.next_multiple_of(room.next_power_of_two().div_ceil(4))
        } else {
            room
        };
        let layout = layout_of(record, capacity);
        let start = match layout.size() {
            0 => std::ptr::without_provenance_mut(layout.align()),
            // SAFETY: it has bytes.
            _ => unsafe { alloc(layout) },
        };
        if start.is_null() {
            handle_alloc_error(layout);
        }
        Self { start, record, capacity }
    }

    /// The memory of a vector, and the number of its records, which are the caller's to drop.
    #[inline]
    pub fn of<T>(records: Vec<T>) -> (Self, usize) {
        let (start, length, capacity) = records.into_raw_parts();
        (Self { start: start.cast(), record: const { Layout::new::<T>() }, capacity }, length)
    }

    /// # Safety
    ///
    /// It must have been made for `T`s, and start with `length` of them that nobody else owns.
    #[inline]
    pub unsafe fn into_vec<T>(self, length: usize) -> Vec<T> {
        let (start, capacity) = (self.start, self.capacity);
        std::mem::forget(self);
        // SAFETY: see above, and the module.
        unsafe { Vec::from_raw_parts(start.cast(), length, capacity) }
    }

    #[inline]
    pub fn start(&self) -> *mut u8 {
        self.start
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    pub fn bytes(&self) -> usize {
        self.capacity * self.record.size()
    }

    /// Whether it is too large to be a spare.
    pub fn is_large(&self) -> bool {
        self.bytes() > *SIZES.end()
    }

    /// Keeps its contents. A large block often need not be copied for that.
    pub fn grow(&mut self, capacity: usize) {
        assert!(self.bytes() > 0 && capacity >= self.capacity, "it has memory, and gets more");
        let [old, new] = [self.capacity, capacity].map(|count| layout_of(self.record, count));
        // SAFETY: see the module; both layouts have bytes.
        let start = unsafe { realloc(self.start, old, new.size()) };
        if start.is_null() {
            handle_alloc_error(new);
        }
        (self.start, self.capacity) = (start, capacity);
    }

    pub fn recycle(self) {
        if !SIZES.contains(&self.bytes()) {
            return;
        }
        // This fails only while the thread is ending.
        let _ = SPARES.try_with(|spares| {
            let mut spares = spares.borrow_mut();
            spares.push(self);
            while spares.len() > MOST_SPARES
                || spares.iter().map(Self::bytes).sum::<usize>() > MOST_BYTES
            {
                spares.remove(0);
            }
        });
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if self.bytes() > 0 {
            // SAFETY: see the module.
            unsafe { dealloc(self.start, layout_of(self.record, self.capacity)) };
        }
    }
}

fn layout_of(record: Layout, count: usize) -> Layout {
    Layout::from_size_align(record.size().saturating_mul(count), record.align())
        .expect("a batch fits the address space")
}

fn take(record: Layout, room: usize) -> Option<Allocation> {
    // The budget counts a batch by its length.
    let fits =
        |spare: &Allocation| spare.record == record && (room..=4 * room).contains(&spare.capacity);
    let take = |spares: &RefCell<Vec<Allocation>>| {
        let mut spares = spares.borrow_mut();
        spares.iter().rposition(fits).map(|at| spares.remove(at))
    };
    SPARES.try_with(take).ok().flatten()
}

/// An empty vector with room for at least so many records. It is often that of an earlier batch,
/// which is quicker than a new one.
#[inline]
pub fn new_batch<T>(room: usize) -> Vec<T> {
    // SAFETY: it is made for `T`s, and need hold none.
    unsafe { Allocation::new(const { Layout::new::<T>() }, room).into_vec(0) }
}
