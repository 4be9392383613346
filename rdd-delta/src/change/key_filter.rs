//! Rules out most of a table's keys before they are shuffled, as a Bloom filter does.

use std::hash::{BuildHasher, Hash};

use foldhash::quality::FixedState;
use serde::{Deserialize, Serialize};

/// With more keys than this, the driver would hold too much and the filter rule out too little.
pub(super) const MOST_KEYS: usize = 2 << 20;
const KEYS_IN_A_WORD: usize = 2;

/// Each key sets two bits of one word.
#[derive(Serialize, Deserialize)]
pub(super) struct KeyFilter(Vec<u64>);

impl KeyFilter {
    /// The same on every executor, since they run one executable.
    pub fn hash(key: &impl Hash) -> u64 {
        FixedState::default().hash_one(key)
    }

    /// `None` stands for all keys.
    pub fn new(hashes: Option<Vec<u64>>) -> Self {
        let Some(hashes) = hashes else { return Self(vec![u64::MAX]) };
        let mut filter = Self(vec![0; (hashes.len() / KEYS_IN_A_WORD).next_power_of_two()]);
        for hash in hashes {
            let (word, bits) = filter.bits(hash);
            filter.0[word] |= bits;
        }
        filter
    }

    #[inline]
    pub fn may_hold(&self, key: &impl Hash) -> bool {
        let (word, bits) = self.bits(Self::hash(key));
        self.0[word] & bits == bits
    }

    #[inline]
    fn bits(&self, hash: u64) -> (usize, u64) {
        (hash as usize & (self.0.len() - 1), 1 << (hash >> 58) | 1 << (hash >> 52 & 63))
    }
}
