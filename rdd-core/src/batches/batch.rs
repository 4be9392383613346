//! Some records with their type erased. Cutting, joining and dropping them is compiled once, and not
//! again for each type of record in each user's program.
//!
//! Safety: the positions in `live` hold records of the type that `kind` describes, and every typed
//! way in compares that type. A batch with an allocation owns exactly those records, so a position
//! leaves `live` before its record is moved out. A lent batch only reads, from a vector that it keeps
//! alive and that nobody can change.
#![allow(unsafe_code)]

use std::alloc::Layout;
use std::any::{Any, TypeId};
use std::marker::PhantomData;
use std::mem::{needs_drop, replace};
use std::ops::{Deref, Range};
use std::sync::Arc;
use std::{ptr, slice};

use super::spare::{Allocation, new_batch};

pub(crate) struct Batch {
    start: *mut u8,
    live: Range<usize>,
    kind: &'static RecordKind,
    keeper: Keeper,
}

enum Keeper {
    /// Nobody, as there is no room for a record.
    Nobody,
    Itself(Allocation),
    /// Cached records. They are cloned only for an operator that needs to own them.
    Lender(Arc<dyn Lender>),
}

struct RecordKind {
    id: TypeId,
    layout: Layout,
    drop: Option<unsafe fn(*mut u8, usize)>,
}

/// # Safety
///
/// There must be so many `T`s at `start`, which are not used again.
unsafe fn drop_records<T>(start: *mut u8, count: usize) {
    // SAFETY: see above.
    unsafe { ptr::drop_in_place(ptr::slice_from_raw_parts_mut(start.cast::<T>(), count)) }
}

trait Lender {
    fn cloned(&self, records: Range<usize>) -> Batch;

    /// `onto` must be a vector of the same type.
    fn push_clone(&self, at: usize, onto: &mut dyn Any);
}

impl<T: Clone + 'static> Lender for Vec<T> {
    fn cloned(&self, records: Range<usize>) -> Batch {
        let mut clones = new_batch(records.len());
        clones.extend_from_slice(&self[records]);
        Batch::of(clones)
    }

    fn push_clone(&self, at: usize, onto: &mut dyn Any) {
        match onto.downcast_mut::<Self>() {
            Some(records) => records.push(self[at].clone()),
            None => mixed_types(),
        }
    }
}

#[cold]
fn mixed_types() -> ! {
    unreachable!("a stream has one type of record")
}

impl Batch {
    #[inline]
    pub fn of<T: 'static>(records: Vec<T>) -> Self {
        let (allocation, length) = Allocation::of(records);
        let start = allocation.start();
        Self { start, live: 0..length, kind: Self::kind::<T>(), keeper: Keeper::Itself(allocation) }
    }

    /// Some of `records`, which stay where they are.
    pub fn lent<T: Clone + 'static>(records: Arc<Vec<T>>, live: Range<usize>) -> Self {
        assert!(live.start <= live.end && live.end <= records.len(), "the records exist");
        let start = records.as_ptr().cast_mut().cast();
        Self { start, live, kind: Self::kind::<T>(), keeper: Keeper::Lender(records) }
    }

    #[inline(always)]
    fn kind<T: 'static>() -> &'static RecordKind {
        const {
            let drop = if needs_drop::<T>() { Some(drop_records::<T> as _) } else { None };
            &RecordKind { id: TypeId::of::<T>(), layout: Layout::new::<T>(), drop }
        }
    }

    /// No records, of the same type.
    fn emptied(&self) -> Self {
        let start = ptr::without_provenance_mut(self.kind.layout.align());
        Self { start, live: 0..0, kind: self.kind, keeper: Keeper::Nobody }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.live.end - self.live.start
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The size of one record, without its heap.
    pub fn record_bytes(&self) -> usize {
        self.kind.layout.size()
    }

    fn at(&self, position: usize) -> *mut u8 {
        self.start.wrapping_add(position * self.record_bytes())
    }

    /// The first record, which must be of this `kind`.
    fn first_of(&self, kind: &RecordKind) -> *mut u8 {
        if self.kind.id != kind.id {
            mixed_types();
        }
        self.at(self.live.start)
    }

    #[inline]
    pub fn records<T: 'static>(&self) -> &[T] {
        // SAFETY: see the module.
        unsafe { slice::from_raw_parts(self.first_of(Self::kind::<T>()).cast(), self.len()) }
    }

    /// Clones the records, if they are lent.
    pub fn own(&mut self) {
        if let Keeper::Lender(lender) = &self.keeper {
            *self = lender.cloned(self.live.clone());
        }
    }

    /// Makes room for so many more.
    pub fn reserve(&mut self, more: usize) {
        self.own();
        if self.has_room(more) {
            return;
        }
        if let Keeper::Itself(allocation) = &mut self.keeper
            && allocation.is_large()
        {
            allocation.grow(self.live.end.saturating_add(more));
            self.start = allocation.start();
        } else {
            let allocation = Allocation::new(self.kind.layout, self.len().saturating_add(more));
            let (start, keeper) = (allocation.start(), Keeper::Itself(allocation));
            let mut shorter = replace(self, Self { start, live: 0..0, kind: self.kind, keeper });
            self.append(&mut shorter, usize::MAX);
        }
    }

    fn has_room(&self, more: usize) -> bool {
        matches!(&self.keeper, Keeper::Itself(it) if it.capacity() - self.live.end >= more)
    }

    /// Moves the first records of `from` to its end, but at `most` so many.
    pub fn append(&mut self, from: &mut Self, most: usize) {
        from.own();
        let count = most.min(from.len());
        if !self.has_room(count) {
            self.reserve(count.max(self.len()));
        }
        let (source, bytes) = (from.first_of(self.kind), count * self.record_bytes());
        from.live.start += count;
        // SAFETY: they are of one type, `from` has given the records up, and there is room for them.
        unsafe { ptr::copy_nonoverlapping(source, self.at(self.live.end), bytes) };
        self.live.end += count;
    }

    /// Takes its first records away, but at `most` so many.
    pub fn split_front(&mut self, most: usize) -> Self {
        let count = most.min(self.len());
        match &self.keeper {
            Keeper::Lender(lender) => {
                let live = self.live.start..self.live.start + count;
                self.live.start = live.end;
                Self { live, keeper: Keeper::Lender(lender.clone()), ..*self }
            }
            // The end of a large vector would keep all of its memory.
            Keeper::Itself(allocation)
                if count == self.len()
                    && (!allocation.is_large() || allocation.capacity() / 2 <= count) =>
            {
                replace(self, self.emptied())
            }
            _ => {
                let mut front = self.emptied();
                front.append(self, count);
                front
            }
        }
    }

    pub fn swap(&mut self, a: usize, b: usize) {
        self.own();
        assert!(a != b && a.max(b) < self.len(), "they are two of its records");
        let [a, b] = [a, b].map(|at| self.at(self.live.start + at));
        // SAFETY: it owns both, and they do not overlap.
        unsafe { ptr::swap_nonoverlapping(a, b, self.record_bytes()) };
    }

    /// Its memory, with the records of this `kind` at the start, and their number.
    fn into_parts(mut self, kind: &RecordKind) -> (Allocation, usize) {
        self.reserve(0);
        let (first, length) = (self.first_of(kind), self.len());
        let Keeper::Itself(allocation) = replace(&mut self.keeper, Keeper::Nobody) else {
            unreachable!("room has been made");
        };
        if first != self.start {
            // SAFETY: both ranges lie in the allocation, and only the second counts from now on.
            unsafe { ptr::copy(first, self.start, length * self.record_bytes()) };
        }
        (allocation, length)
    }

    #[inline]
    pub fn into_vec<T: 'static>(self) -> Vec<T> {
        let (allocation, length) = self.into_parts(Self::kind::<T>());
        // SAFETY: the type has been compared, and the batch has given its records up.
        unsafe { allocation.into_vec(length) }
    }

    #[inline]
    pub fn drain<T: 'static>(mut self) -> Drain<T> {
        self.own_as(Self::kind::<T>());
        Drain(self, PhantomData)
    }

    fn own_as(&mut self, kind: &RecordKind) {
        self.own();
        self.first_of(kind);
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        if let Keeper::Itself(allocation) = replace(&mut self.keeper, Keeper::Nobody) {
            if let Some(drop_records) = self.kind.drop {
                // SAFETY: it owns these records.
                unsafe { drop_records(self.at(self.live.start), self.len()) };
            }
            allocation.recycle();
        }
    }
}

/// A batch of `T`s.
pub(crate) struct Chunk<T>(pub Batch, PhantomData<T>);

/// These are compiled for each type of record, so they match by hand and call no combinators.
impl<T: 'static> Chunk<T> {
    #[inline]
    pub fn of(batch: Batch) -> Self {
        Self(batch, PhantomData)
    }

    #[inline]
    pub fn into_vec(self) -> Vec<T> {
        self.0.into_vec()
    }

    #[inline]
    pub fn drain(self) -> Drain<T> {
        self.0.drain()
    }

    #[inline]
    pub fn map<U>(self, f: &mut impl FnMut(T) -> U) -> Vec<U> {
        let mut mapped = new_batch::<U>(self.0.len());
        let (target, mut made) = (mapped.as_mut_ptr(), 0);
        // With `for` or `push`, a record of strings passes through the stack, which stalls the CPU.
        self.drain().for_each(|record| {
            // SAFETY: there is room for each record.
            unsafe {
                target.add(made).write(f(record));
                made += 1;
                mapped.set_len(made);
            }
        });
        mapped
    }

    /// The records that `keep` accepts. Lent ones that it refuses are never cloned.
    pub fn filtered(self, mut keep: impl FnMut(&T) -> bool) -> Vec<T> {
        let Keeper::Lender(lender) = &self.0.keeper else {
            let mut records = self.into_vec();
            records.retain(keep);
            return records;
        };
        let (mut kept, mut at) = (Vec::new(), self.0.live.start);
        for record in &*self {
            if keep(record) {
                lender.push_clone(at, &mut kept);
            }
            at += 1;
        }
        kept
    }
}

impl<T: 'static> Deref for Chunk<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        self.0.records()
    }
}

/// Moves the records out of a batch that owns `T`s.
pub(crate) struct Drain<T>(Batch, PhantomData<T>);

impl<T: 'static> Drain<T> {
    pub fn empty() -> Self {
        Self(Batch::of(Vec::<T>::new()), PhantomData)
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<T> Iterator for Drain<T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        let Batch { start, live, .. } = &mut self.0;
        if live.start >= live.end {
            return None;
        }
        live.start += 1;
        // SAFETY: it owns `T`s, and this one has just left `live`.
        Some(unsafe { start.cast::<T>().add(live.start - 1).read() })
    }
}
