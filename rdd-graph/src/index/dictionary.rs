//! Numbers keys in the order in which they first appear.

use std::hash::{BuildHasher, Hash};

use foldhash::fast::RandomState;

const MIN_PLACES: usize = 1 << 10;
const FREE: u32 = u32::MAX;

/// Keys are looked up in groups of this many, so that their cache misses overlap.
const GROUP: usize = 256;

pub(super) struct Dictionary<K> {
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
            // Most keys are at the first place that is tried. These loops find them with no
            // branch that depends on a load.
            let first = numbers.len();
            numbers.extend(group.iter().map(|record| self.places[self.home(key(record))]));
            let numbers = &mut numbers[first..];
            let (mut missed, mut misses) = ([0; GROUP], 0);
            let last = self.keys.len().saturating_sub(1);
            for (at, (record, &number)) in group.iter().zip(&*numbers).enumerate() {
                let found = self.keys.get((number as usize).min(last)) == Some(key(record));
                missed[misses % GROUP] = at;
                misses += usize::from(!found);
            }
            for &at in &missed[..misses] {
                numbers[at] = self.find_or_add(key(&group[at]));
            }
        }
    }

    #[inline]
    fn home(&self, key: &K) -> usize {
        self.hasher.hash_one(key) as usize & (self.places.len() - 1)
    }

    #[inline]
    fn find_or_add(&mut self, key: &K) -> u32 {
        let mut place = self.home(key);
        loop {
            match self.places[place] {
                FREE => {
                    self.places[place] = self.keys.len() as u32;
                    self.keys.push(key.clone());
                    return self.places[place];
                }
                number if self.keys[number as usize] == *key => return number,
                _ => place = (place + 1) & (self.places.len() - 1),
            }
        }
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
