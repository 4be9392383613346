//! The hash table behind every keyed operator.

use std::hint::{black_box, select_unpredictable};
use std::mem::needs_drop;

use crate::base::prefetch;
use crate::partitioner::{hash_key, leading_texts};
use crate::{Key, Result};

/// A table with more slots than this has outgrown the CPU's nearest caches.
const CACHED_SLOTS: usize = 1 << 14;

/// Beyond this an operator spills, so that a position always fits a slot.
pub(super) const MAX_KEYS: usize = 1 << 29;

/// For how many lookups the memory is loaded at once.
const STRETCH: usize = 256;

/// Entries lie in the order of their insertion, which makes an operator's output deterministic
/// and keeps frequent keys close together. Slots are probed linearly.
pub(super) struct KeyTable<K, V> {
    /// 0 if free; else the entry's position plus 1, under the bits of its hash that the slot's own
    /// position does not tell. So a lookup seldom compares the wrong key.
    slots: Vec<u32>,
    hashes: Vec<u32>,
    pub entries: Vec<(K, V)>,
}

/// A key's hash, and the slot at which its lookup starts.
#[derive(Clone, Copy)]
pub(super) struct Lookup {
    hash: u32,
    start: u32,
}

impl Lookup {
    #[inline(always)]
    pub fn of<K: Key>(key: &K) -> Self {
        let hash = hash_key(key) as u32;
        Self { hash, start: hash }
    }

    /// Replaces `lookups` with those for the batch's keys.
    pub fn of_batch<K: Key, R>(batch: &[(K, R)], lookups: &mut Vec<Self>) {
        lookups.clear();
        lookups.extend(batch.iter().map(|(key, _)| Self::of(key)));
    }
}

/// The free slot at which a lookup ended.
pub(super) struct Vacancy {
    slot: usize,
    hash: u32,
}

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
        let room = (self.len() + additional).next_power_of_two();
        if self.len() + additional > self.hashes.capacity() {
            self.hashes.reserve_exact(room - self.len());
            self.entries.reserve_exact(room - self.len());
        }
        let slots = slots_for(room);
        if slots > self.slots.len() {
            self.slots = index(&self.hashes, slots);
        }
    }

    /// Gives `lookups[at]`, and now and then prepares the next ones. Call it for each in turn.
    #[inline(always)]
    pub fn prepared(&self, lookups: &mut [Lookup], at: usize) -> Lookup {
        if at.is_multiple_of(STRETCH) && self.slots.len() > CACHED_SLOTS {
            self.prepare(&mut lookups[at..]);
        }
        lookups[at]
    }

    /// Loads what the lookups will read. Each step is a tight loop, so that many misses overlap.
    /// Without this, a word count takes 38% more CPU time; without the keys' texts, 5%.
    #[inline(never)]
    fn prepare(&self, lookups: &mut [Lookup]) {
        let mut positions = [0; STRETCH];
        let positions = &mut positions[..lookups.len().min(STRETCH)];
        guess(&self.slots, &mut lookups[..positions.len()], positions);
        for &position in &*positions {
            let entry = self.entries.as_ptr().wrapping_add(position as usize);
            prefetch(entry);
            if !size_of::<(K, V)>().is_power_of_two() {
                // It may reach into the next cache line.
                prefetch(entry.wrapping_add(1).wrapping_byte_sub(1));
            }
        }
        if const { needs_drop::<K>() } {
            for &position in &*positions {
                if let Some((key, _)) = self.entries.get(position as usize) {
                    leading_texts::<1>(key).for_each(|text| prefetch(text.cast::<u8>()));
                }
            }
        }
    }

    /// The position of the key's entry, or where to insert it.
    #[inline(always)]
    pub fn find(&self, Lookup { hash, start }: Lookup, key: &K) -> Result<usize, Vacancy> {
        let mask = self.slots.len() - 1;
        let mut at = start as usize & mask;
        loop {
            let slot = self.slots[at];
            if slot == 0 {
                return Err(Vacancy { slot: at, hash });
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
    pub fn insert(&mut self, Vacancy { slot: at, hash }: Vacancy, key: K, value: V) {
        self.slots[at] = slot(hash, self.len(), self.slots.len());
        self.hashes.push(hash);
        self.entries.push((key, value));
    }

    /// Removes the entries from `keep` on, and gives their memory back.
    pub fn split_off(&mut self, keep: usize) -> Vec<(K, V)> {
        let removed = self.entries.split_off(keep);
        self.entries.shrink_to_fit();
        self.hashes.truncate(keep);
        self.hashes.shrink_to_fit();
        self.slots = index(&self.hashes, slots_for(keep));
        removed
    }
}

/// So few slots are taken that a lookup nearly always ends at the first, as the CPU predicts. In a
/// large table, misses of the cache cost more than that saves.
fn slots_for(keys: usize) -> usize {
    let room = keys.next_power_of_two();
    if room < 1 << 16 { 4 * room } else { 2 * room }
}

/// Finds where each key's entry most likely is, and else says 0. A lookup whose first slot has
/// another key gets to start at the second, which spares it a branch that is hard to predict.
fn guess(slots: &[u32], lookups: &mut [Lookup], positions: &mut [u32]) {
    let mask = slots.len() - 1;
    lookups.iter().for_each(|it| prefetch(slots.as_ptr().wrapping_add(it.hash as usize & mask)));
    for (Lookup { hash, start }, position) in lookups.iter_mut().zip(positions) {
        let is_own = |slot: u32| (slot ^ *hash) as usize & !mask == 0;
        let home = slots[*hash as usize & mask];
        *start = hash.wrapping_add(u32::from((home != 0) & !is_own(home)));
        let slot = slots[*start as usize & mask];
        *position = (select_unpredictable(is_own(slot), slot, 0) & mask as u32).saturating_sub(1);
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
