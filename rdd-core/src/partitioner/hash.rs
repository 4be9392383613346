//! The hash of a key. Its high half places the key in a shuffle, and its low half in a table.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::fast::FixedState;

/// Odd constants with well-mixed bits: the fractions of the golden ratio, of pi and of e.
const MIX: [u64; 3] = [0x9E37_79B9_7F4A_7C15, 0x243F_6A88_85A3_08D3, 0xB7E1_5162_8AED_2A6B];

/// The same in all processes of one executable.
#[inline(always)]
pub(crate) fn hash_key<K: Hash>(key: &K) -> u64 {
    let mut hasher = KeyHasher(MIX[1]);
    key.hash(&mut hasher);
    hasher.finish()
}

/// Maps a hash onto `0..count`. `spread(h, a * b) / b` is `spread(h, a)`, so cutting partitions
/// into lanes moves no key to another partition.
#[inline]
pub(crate) fn spread(hash: u64, count: usize) -> usize {
    ((u128::from(hash) * count as u128) >> 64) as usize
}

/// Small enough to be inlined into a table's loop, and with one path for all strings of 4 to 16
/// bytes. General hashers branch at 8 bytes, which words mispredict about half of the time.
struct KeyHasher(u64);

#[inline(always)]
fn folded_product(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    product as u64 ^ (product >> 64) as u64
}

macro_rules! widen {
    ($($method:ident: $integer:ty),*) => {$(
        #[inline(always)]
        fn $method(&mut self, value: $integer) {
            self.write_u64(value as u64);
        }
    )*};
}

impl Hasher for KeyHasher {
    widen!(write_u8: u8, write_u16: u16, write_u32: u32, write_usize: usize);

    #[inline(always)]
    fn write_u64(&mut self, value: u64) {
        self.0 = folded_product(self.0 ^ value, MIX[0]);
    }

    #[inline(always)]
    fn write(&mut self, bytes: &[u8]) {
        let length = bytes.len();
        if !(4..=16).contains(&length) {
            self.0 = hash_other_length(self.0, bytes);
            return;
        }
        let word = |word: Option<&[u8; 4]>| word.map_or(0, |word| u32::from_le_bytes(*word));
        let pair = |first, last| u64::from(word(first)) << 32 | u64::from(word(last));
        // The two ends, and the words next to them, which below 8 bytes are the ends again.
        let step = length / 8 * 4;
        let ends = pair(bytes.first_chunk(), bytes.last_chunk());
        let middle = pair(bytes[step..].first_chunk(), bytes[..length - step].last_chunk());
        self.0 = folded_product(self.0 ^ ends, MIX[2] ^ middle) ^ length as u64;
    }

    #[inline(always)]
    fn finish(&self) -> u64 {
        folded_product(self.0, MIX[2])
    }
}

#[inline(never)]
fn hash_other_length(seed: u64, bytes: &[u8]) -> u64 {
    let mut hasher = FixedState::with_seed(seed).build_hasher();
    hasher.write(bytes);
    hasher.finish()
}
