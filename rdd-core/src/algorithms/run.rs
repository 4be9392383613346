//! Sorts records in memory. Those with equal keys keep their order.
//!
//! Unless the records are small, their keys' prefixes are sorted in their place.

use std::cmp::Ordering;
use std::mem::needs_drop;

use crate::base::prefetch_bytes;
use crate::batches::{MAX_BATCH, recycle};
use crate::partitioner::{Order, SPARE_BITS, leading_texts};
use crate::{Batches, Data};

/// How many pairs of keys are compared with their prefixes before those are sorted.
const TRIAL_PAIRS: usize = 32;

/// In sorted order, every record is a cache miss, and so is its text. The text is prefetched this
/// many records ahead, and the record that points to it twice as many.
const LEAD: usize = 12;

const PREFETCHED_TEXTS: usize = 6;

pub(super) struct RunBuilder<K, V> {
    records: Vec<(K, V)>,
    /// Each key's prefix, with its record's position in the spare bits.
    entries: Vec<u128>,
    order: Order,
}

impl<K: Data + Ord, V: Data> RunBuilder<K, V> {
    const IS_SMALL: bool = size_of::<(K, V)>() <= size_of::<u128>() && !needs_drop::<K>();

    pub fn new(order: Order) -> Self {
        Self { records: Vec::new(), entries: Vec::new(), order }
    }

    pub fn add(&mut self, mut batch: Vec<(K, V)>) {
        if !Self::IS_SMALL {
            // Now, while the keys are in the CPU's cache.
            let (order, first) = (self.order, self.records.len());
            let entry = |(at, (key, _)): (usize, &(K, V))| order.prefix(key) | (first + at) as u128;
            self.entries.extend(batch.iter().enumerate().map(entry));
        }
        self.records.append(&mut batch);
        recycle(batch);
    }

    /// Whether another batch could have positions that do not fit into an entry.
    pub fn is_full(&self) -> bool {
        (self.records.len() + MAX_BATCH) as u64 >> SPARE_BITS != 0
    }

    pub fn sorted(mut self) -> Batches<(K, V)> {
        if Self::IS_SMALL {
            let Self { mut records, order, .. } = self;
            records.sort_by(|(a, _), (b, _)| order.compare(a, b));
            return Batches::from_vec(records);
        }
        if !self.sort_entries() {
            let Self { records, entries, order } = &mut self;
            entries.iter_mut().zip(0..).for_each(|(entry, position)| *entry = position);
            sort_prefixes(entries, &|a, b| {
                order.compare(&records[position(*a)].0, &records[position(*b)].0)
            });
        }
        let entries = self.entries;
        let mut records = Vec::from_iter(self.records.into_iter().map(Some));
        Batches::lazily((0..entries.len()).filter_map(move |at| {
            if let Some(Some((key, value))) = look_ahead(&records, &entries, at) {
                prefetch_text(key);
                prefetch_text(value);
            }
            records[position(entries[at])].take()
        }))
    }

    /// Returns `false` if the prefixes turn out not to follow the order of the keys.
    fn sort_entries(&mut self) -> bool {
        let Self { records, entries, order } = self;
        let compare =
            |a: &u128, b: &u128| order.compare(&records[position(*a)].0, &records[position(*b)].0);
        let misleads = |[a, b]: &[u128; 2]| !is_tie(a, b) && compare(a, b) != a.cmp(b);
        if entries.array_windows().take(TRIAL_PAIRS).any(misleads) {
            return false;
        }
        sort_prefixes(entries, &compare);
        entries.array_windows().enumerate().all(|(at, [a, b])| {
            if let Some((key, _)) = look_ahead(records, entries, at) {
                prefetch_text(key);
            }
            compare(a, b).then(position(*a).cmp(&position(*b))).is_le()
        })
    }
}

#[inline(always)]
fn is_tie(a: &u128, b: &u128) -> bool {
    (a ^ b) >> SPARE_BITS == 0
}

/// Sorts entries by their prefixes, and those with equal ones by `compare`.
fn sort_prefixes(entries: &mut [u128], compare: &dyn Fn(&u128, &u128) -> Ordering) {
    entries.sort_unstable();
    let ties = entries.chunk_by_mut(is_tie).filter(|ties| ties.len() > 1);
    ties.for_each(|ties| ties.sort_by(compare));
}

#[inline(always)]
fn position(entry: u128) -> usize {
    entry as u32 as usize
}

/// Prefetches a record far ahead of `entries[at]`, and returns one that has arrived by now.
#[inline(always)]
fn look_ahead<'a, R>(records: &'a [R], entries: &[u128], at: usize) -> Option<&'a R> {
    let record: *const R = &records[position(*entries.get(at + 2 * LEAD)?)];
    prefetch_bytes(std::ptr::slice_from_raw_parts(record.cast(), size_of::<R>()));
    Some(&records[position(entries[at + LEAD])])
}

#[inline(always)]
fn prefetch_text<T: Data>(value: &T) {
    if const { needs_drop::<T>() } {
        leading_texts::<PREFETCHED_TEXTS>(value).for_each(prefetch_bytes);
    }
}
