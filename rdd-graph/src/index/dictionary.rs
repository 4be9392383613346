//! Numbers keys in the order in which they first appear.

use std::hash::{BuildHasher, Hash};

use foldhash::fast::RandomState;

const MIN_PLACES: usize = 1 << 10;
const FREE: u32 = u32::MAX;

/// Keys are looked up in groups of this many, so that their cache misses overlap.
const GROUP: usize = 256;

pub(crate) struct Dictionary<K> {
    pub keys: Vec<K>,
    /// A hash table of positions in `keys`, at most half full, with linear probing.
    places: Vec<u32>,
    hasher: RandomState,
}

impl<K: Hash + Eq + Clone> Dictionary<K> {
    pub fn new() -> Self {
        Self { keys: Vec::new(), places: vec![FREE; MIN_PLACES], hasher: RandomState::default() }
    }

    /// Appends the number of each record's key to `numbers`.
    pub fn number<R>(&mut self, records: &[R], key: impl Fn(&R) -> &K, numbers: &mut Vec<u32>) {
        for group in records.chunks(GROUP) {
            if 2 * (self.keys.len() + GROUP) > self.places.len() {
                self.grow();
            }
            let first = numbers.len();
            numbers.resize(first + group.len(), FREE);
            self.find_at_home(group, &key, &mut numbers[first..]);
            for (record, number) in group.iter().zip(&mut numbers[first..]) {
                if *number == FREE {
                    *number = self.find_or_add(key(record));
                }
            }
        }
    }

    /// The number of each key, and one beyond all numbers for a key that it does not have.
    pub fn look_up(&self, keys: &[K]) -> Vec<u32> {
        let mut numbers = vec![FREE; keys.len()];
        for (group, numbers) in keys.chunks(GROUP).zip(numbers.chunks_mut(GROUP)) {
            self.find_at_home(group, |key| key, numbers);
            for (key, number) in group.iter().zip(numbers).filter(|(_, number)| **number == FREE) {
                *number = self.places[self.place(key)];
            }
        }
        numbers
    }

    /// Gives each record its key's number if that is in its home place, and `FREE` if not. No
    /// branch or address of a store depends on a load here, so the CPU waits for many at once.
    /// That takes 8 to 11% off PageRank, components and breadth-first search.
    fn find_at_home<R>(&self, group: &[R], key: impl Fn(&R) -> &K, numbers: &mut [u32]) {
        let Some(last) = self.keys.len().checked_sub(1) else { return };
        for (number, record) in numbers.iter_mut().zip(group) {
            *number = self.places[self.home(key(record))];
        }
        for (number, record) in numbers.iter_mut().zip(group) {
            let is_other = self.keys[(*number as usize).min(last)] != *key(record);
            *number |= FREE * u32::from(is_other);
        }
    }

    #[inline]
    fn home(&self, key: &K) -> usize {
        self.hasher.hash_one(key) as usize & (self.places.len() - 1)
    }

    /// Where the key is, or else belongs.
    #[inline]
    fn place(&self, key: &K) -> usize {
        let mut place = self.home(key);
        while self.keys.get(self.places[place] as usize).is_some_and(|other| other != key) {
            place = (place + 1) & (self.places.len() - 1);
        }
        place
    }

    #[inline]
    fn find_or_add(&mut self, key: &K) -> u32 {
        let place = self.place(key);
        if self.places[place] == FREE {
            self.places[place] = self.keys.len() as u32;
            self.keys.push(key.clone());
        }
        self.places[place]
    }

    fn grow(&mut self) {
        self.places = vec![FREE; 4 * self.places.len()];
        for (number, key) in (0..).zip(&self.keys) {
            let mut place = self.home(key);
            while self.places[place] != FREE {
                place = (place + 1) & (self.places.len() - 1);
            }
            self.places[place] = number;
        }
    }
}
