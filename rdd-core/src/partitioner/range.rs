//! Partitions keys by range.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use super::prefix::{SPARE_BITS, Stretch, prefix};

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Order {
    Ascending,
    Descending,
}

impl Order {
    #[inline]
    pub fn compare<K: Ord>(self, a: &K, b: &K) -> Ordering {
        match self {
            Self::Ascending => a.cmp(b),
            Self::Descending => b.cmp(a),
        }
    }

    /// A number that very likely rises with the key's place in this order.
    #[inline(always)]
    pub fn prefix<K: Serialize>(self, key: &K) -> u128 {
        self.arrange(prefix(key, Stretch::After(0)).unwrap_or(0))
    }

    /// Makes a prefix rise in this order.
    #[inline(always)]
    pub fn arrange(self, prefix: u128) -> u128 {
        match self {
            Self::Ascending => prefix,
            Self::Descending => !prefix >> SPARE_BITS << SPARE_BITS,
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct RangeBounds<K> {
    /// The last key of each bucket but the last, in sort order. There may be repeats, or none.
    pub bounds: Vec<K>,
    pub lanes: usize,
    pub order: Order,
}

impl<K: Ord + Serialize> RangeBounds<K> {
    pub fn partition(&self, key: &K) -> usize {
        self.search(key, &self.bounds) / self.lanes
    }

    #[inline]
    fn search(&self, key: &K, bounds: &[K]) -> usize {
        bounds.partition_point(|bound| self.order.compare(bound, key).is_lt())
    }

    /// Gives each record of a batch its bucket: by its prefix if two comparisons confirm that.
    /// Searching by the keys costs a sort 6 to 16% more CPU time.
    pub fn router<V>(&self) -> impl FnMut(&[(K, V)], &mut Vec<usize>) {
        // A search among `u128` branches, so it takes only the 64 bits after those that all share.
        let [low, high] = [self.bounds.first(), self.bounds.last()]
            .map(|key| key.map_or(0, |key| self.order.prefix(key)));
        let dropped = u64::BITS.saturating_sub((low ^ high).leading_zeros());
        let short_prefix = move |key: &K| (self.order.prefix(key) >> dropped) as u64;
        let prefixes = Vec::from_iter(self.bounds.iter().map(short_prefix));
        let is_telling = prefixes.is_sorted() && prefixes.first() != prefixes.last();
        move |batch, buckets| {
            let keys = batch.iter().map(|(key, _)| key);
            if !is_telling {
                return buckets.extend(keys.map(|key| self.search(key, &self.bounds)));
            }
            // A loop of its own has no branches, so its searches overlap.
            let first = buckets.len();
            buckets.extend(keys.clone().map(|key| {
                let own = short_prefix(key);
                prefixes.partition_point(|&bound| bound < own)
            }));
            for (key, guess) in keys.zip(&mut buckets[first..]) {
                let is_after = |bound| self.order.compare(bound, key).is_lt();
                let (before, after) = self.bounds.split_at(*guess);
                if !before.last().is_none_or(is_after) || after.first().is_some_and(is_after) {
                    *guess = self.search(key, &self.bounds);
                }
            }
        }
    }
}
