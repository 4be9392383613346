//! Sorts records in memory. Those with equal keys keep their order.
//!
//! Unless the records are small, their keys' prefixes are sorted in their place. Comparing keys
//! takes twice the CPU time for a partition in one lane, and 5% more for the sort of a large table.
//! Small records gain a fifth by going without prefixes.

use std::cmp::Ordering;
use std::mem::needs_drop;

use crate::base::prefetch_bytes;
use crate::batches::{Batch, MAX_BATCH};
use crate::partitioner::{Order, SPARE_BITS, Stretch, leading_texts, prefix};
use crate::{Batches, Data};

/// How many pairs of keys are compared with their prefixes before those are sorted.
const TRIAL_PAIRS: usize = 32;

/// Fewer keys than this with one prefix are compared, rather than told apart by further prefixes.
/// Without those, a sort of URLs takes 20% more CPU time.
const MANY_TIES: usize = 8;
const MOST_PREFIXES: usize = 16;

/// In sorted order, every record is a cache miss, and so is its text. The text is prefetched this
/// many records ahead, and the record that points to it twice as many. Without that, the sort of one
/// large lane takes 27% more CPU time.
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
        // So that its memory is used again.
        drop(Batch::of(batch));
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
        sort_entries(&mut self.entries, &Keys { records: &self.records, order: self.order });
        let entries = self.entries;
        let mut records = Vec::from_iter(self.records.into_iter().map(Some));
        Batches::lazily((0..entries.len()).filter_map(move |at| {
            if let Some(Some((key, value))) = look_ahead(&records, &entries, at, |all| all) {
                prefetch_text(key);
                prefetch_text(value);
            }
            records[position(entries[at])].take()
        }))
    }
}

/// The keys of a run, each known by its entry.
trait Sortable {
    fn compare(&self, a: &u128, b: &u128) -> Ordering;

    /// Gives the entries the prefixes of another stretch, unless the first key ends before it.
    fn refill(&self, entries: &mut [u128], stretch: Stretch) -> bool;

    /// Whether the entries are in the order of their keys, and then of their positions.
    fn are_in_order(&self, entries: &[u128]) -> bool;
}

struct Keys<'a, K, V> {
    records: &'a [(K, V)],
    order: Order,
}

impl<K: Data + Ord, V> Keys<'_, K, V> {
    /// The key of `entries[at]`, for a loop over the entries.
    #[inline(always)]
    fn next_key(&self, entries: &[u128], at: usize) -> &K {
        if let Some((key, _)) = look_ahead(self.records, entries, at, |(key, _)| key) {
            prefetch_text(key);
        }
        &self.records[position(entries[at])].0
    }
}

impl<K: Data + Ord, V> Sortable for Keys<'_, K, V> {
    fn compare(&self, a: &u128, b: &u128) -> Ordering {
        self.order.compare(&self.records[position(*a)].0, &self.records[position(*b)].0)
    }

    fn refill(&self, entries: &mut [u128], stretch: Stretch) -> bool {
        for at in 0..entries.len() {
            match prefix(self.next_key(entries, at), stretch) {
                None if at == 0 => return false,
                own => {
                    let own = self.order.arrange(own.unwrap_or(0));
                    entries[at] = own | position(entries[at]) as u128;
                }
            }
        }
        true
    }

    fn are_in_order(&self, entries: &[u128]) -> bool {
        entries.array_windows().enumerate().all(|(at, [a, b])| {
            let order =
                self.order.compare(&self.records[position(*a)].0, self.next_key(entries, at + 1));
            order.then(position(*a).cmp(&position(*b))).is_le()
        })
    }
}

/// Sorts by prefixes, as far as those turn out to follow the order of the keys.
fn sort_entries(entries: &mut [u128], keys: &dyn Sortable) {
    let sorts = |entries: &mut [u128], next: usize| {
        let misleads = |[a, b]: &[u128; 2]| !is_tie(a, b) && keys.compare(a, b) != a.cmp(b);
        !entries.array_windows().take(TRIAL_PAIRS).any(misleads) && {
            sort_by_prefixes(entries, keys, next);
            keys.are_in_order(entries)
        }
    };
    let reset = |entries: &mut [u128]| entries.iter_mut().zip(0..).for_each(|(it, at)| *it = at);
    if sorts(entries, 1) {
        return;
    }
    reset(entries);
    if keys.refill(entries, Stretch::UpToText) && sorts(entries, MOST_PREFIXES) {
        return;
    }
    reset(entries);
    entries.sort_by(|a, b| keys.compare(a, b));
}

/// Sorts entries by their prefixes, and those with equal ones by the prefixes from `next` on.
fn sort_by_prefixes(entries: &mut [u128], keys: &dyn Sortable, next: usize) {
    entries.sort_unstable();
    for ties in entries.chunk_by_mut(is_tie).filter(|ties| ties.len() > 1) {
        let is_worthwhile = ties.len() >= MANY_TIES && next < MOST_PREFIXES;
        if is_worthwhile && keys.refill(ties, Stretch::After(next)) {
            sort_by_prefixes(ties, keys, next + 1);
        } else {
            ties.sort_by(|a, b| keys.compare(a, b));
        }
    }
}

#[inline(always)]
fn is_tie(a: &u128, b: &u128) -> bool {
    (a ^ b) >> SPARE_BITS == 0
}

#[inline(always)]
fn position(entry: u128) -> usize {
    entry as u32 as usize
}

/// Prefetches a part of a record far ahead of `entries[at]`, and returns one that has arrived by now.
#[inline(always)]
fn look_ahead<'a, R, P>(
    records: &'a [R],
    entries: &[u128],
    at: usize,
    part: impl Fn(&R) -> &P,
) -> Option<&'a R> {
    let part: *const P = part(&records[position(*entries.get(at + 2 * LEAD)?)]);
    prefetch_bytes(std::ptr::slice_from_raw_parts(part.cast(), size_of::<P>()));
    Some(&records[position(entries[at + LEAD])])
}

#[inline(always)]
fn prefetch_text<T: Data>(value: &T) {
    if const { needs_drop::<T>() } {
        leading_texts::<PREFETCHED_TEXTS>(value).for_each(prefetch_bytes);
    }
}
