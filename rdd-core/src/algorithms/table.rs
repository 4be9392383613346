//! The hash table behind every keyed operator.

use std::hint::{black_box, select_unpredictable};
use std::mem::needs_drop;

use crate::base::prefetch;
use crate::partitioner::{hash_key, leading_texts};
use crate::{Key, Result};

/// A table with more slots than this has outgrown the CPU's nearest caches.
const CACHED_SLOTS: usize = 1 << 14;

/// So few slots are taken that a lookup nearly always ends at the first, as the CPU predicts.
const SLOTS_PER_ENTRY: usize = 4;

/// Beyond this an operator spills, so that a position always fits a slot.
pub(super) const MAX_KEYS: usize = 1 << 29;

/// How many lookups ahead an entry is prefetched. Its key's text follows half as many ahead.
const LEAD: usize = 16;

/// Entries lie in the order of their insertion, which makes an operator's output deterministic
/// and keeps frequent keys close together. Slots are probed linearly.
pub(super) struct KeyTable<K, V> {
    /// 0 if free; else the entry's position plus 1, under the bits of its hash that the slot's own
    /// position does not tell. So a lookup seldom compares the wrong key.
    slots: Vec<u32>,
    hashes: Vec<u32>,
    pub entries: Vec<(K, V)>,
}

/// The free slot at which a lookup ended.
pub(super) struct Vacancy(usize);

impl<K: Key, V> KeyTable<K, V> {
    pub fn new() -> Self {
        Self { slots: Vec::new(), hashes: Vec::new(), entries: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// The table's own memory, without the heap of its entries.
    pub fn bytes(&self) -> u64 {
        let entry = size_of::<(K, V)>() + size_of::<u32>();
        (self.slots.len() * size_of::<u32>() + self.entries.capacity() * entry) as u64
    }

    /// Must come before any lookup, and cover all insertions until the next call.
    pub fn reserve(&mut self, additional: usize) {
        let slots = (SLOTS_PER_ENTRY * (self.len() + additional)).next_power_of_two().max(2);
        if slots > self.slots.len() {
            self.hashes.reserve_exact(slots / SLOTS_PER_ENTRY - self.len());
            self.entries.reserve_exact(slots / SLOTS_PER_ENTRY - self.len());
            self.slots = index(&self.hashes, slots);
        }
    }

    /// Replaces `hashes` with those of the batch's keys, and starts to load their slots.
    pub fn hash_batch<R>(&self, batch: &[(K, R)], hashes: &mut Vec<u32>) {
        let mask = self.slots.len() - 1;
        hashes.clear();
        hashes.extend(batch.iter().map(|(key, _)| {
            let hash = hash_key(key) as u32;
            prefetch(&self.slots[hash as usize & mask]);
            hash
        }));
        if self.is_large() {
            hashes.iter().take(LEAD).for_each(|&hash| self.prefetch_entry(hash));
        }
    }

    #[inline(always)]
    fn is_large(&self) -> bool {
        self.slots.len() > CACHED_SLOTS
    }

    /// Call it before the lookup of `hashes[at]`.
    #[inline(always)]
    pub fn look_ahead(&self, hashes: &[u32], at: usize) {
        if self.is_large()
            && let Some(&hash) = hashes.get(at + LEAD)
        {
            self.prefetch_entry(hash);
            if const { needs_drop::<K>() }
                && let Some((key, _)) = self.entries.get(self.guess(hashes[at + LEAD / 2]))
            {
                leading_texts::<1>(key).for_each(|text| prefetch(text.cast::<u8>()));
            }
        }
    }

    /// Where the entry for a hash most likely is, if there is one.
    #[inline(always)]
    fn guess(&self, hash: u32) -> usize {
        let mask = self.slots.len() - 1;
        let [home, next] = [0, 1].map(|step| self.slots[(hash as usize + step) & mask]);
        let slot = select_unpredictable((home ^ hash) as usize & !mask == 0, home, next);
        (slot as usize & mask).wrapping_sub(1)
    }

    #[inline(always)]
    fn prefetch_entry(&self, hash: u32) {
        let entry = self.entries.as_ptr().wrapping_add(self.guess(hash));
        prefetch(entry);
        if !size_of::<(K, V)>().is_power_of_two() {
            // It may reach into the next cache line.
            prefetch(entry.wrapping_add(1).wrapping_byte_sub(1));
        }
    }

    /// The position of the key's entry, or where to insert it.
    #[inline(always)]
    pub fn find(&self, hash: u32, key: &K) -> Result<usize, Vacancy> {
        let mask = self.slots.len() - 1;
        let mut at = hash as usize & mask;
        loop {
            let slot = self.slots[at];
            if slot == 0 {
                return Err(Vacancy(at));
            }
            if (slot ^ hash) as usize & !mask == 0 {
                let position = (slot as usize & mask) - 1;
                if self.entries[position].0 == *key {
                    return Ok(position);
                }
            }
            at = (at + 1) & mask;
        }
    }

    #[inline(always)]
    pub fn insert(&mut self, vacancy: Vacancy, hash: u32, key: K, value: V) {
        self.slots[vacancy.0] = slot(hash, self.len(), self.slots.len());
        self.hashes.push(hash);
        self.entries.push((key, value));
    }

    /// Removes the entries from `keep` on, and gives their memory back.
    pub fn split_off(&mut self, keep: usize) -> Vec<(K, V)> {
        let removed = self.entries.split_off(keep);
        self.entries.shrink_to_fit();
        self.hashes.truncate(keep);
        self.hashes.shrink_to_fit();
        self.slots = index(&self.hashes, (SLOTS_PER_ENTRY * keep).next_power_of_two().max(2));
        removed
    }
}

#[inline(always)]
fn slot(hash: u32, position: usize, slots: usize) -> u32 {
    (hash & !(slots - 1) as u32) | (position + 1) as u32
}

fn index(hashes: &[u32], size: usize) -> Vec<u32> {
    // Not `vec![0; size]`: a fresh page that is read before it is written faults twice, and the
    // second fault interrupts every other core.
    let mut slots = black_box(Vec::with_capacity(size));
    slots.resize(size, 0);
    for (position, &hash) in hashes.iter().enumerate() {
        let mut at = hash as usize & (size - 1);
        while slots[at] != 0 {
            at = (at + 1) & (size - 1);
        }
        slots[at] = slot(hash, position, size);
    }
    slots
}
