//! The digests that the yardstick compares.

use std::fmt;
use std::iter::Sum;

use serde::{Deserialize, Serialize};

const PRIME: i64 = 1_000_000_007;

#[inline]
pub(crate) fn mix(a: i64, b: i64) -> i64 {
    (a % PRIME) * (b % PRIME) % PRIME
}

/// The fields of a digest, as one line.
pub fn spaced(fields: impl IntoIterator<Item = impl ToString>) -> String {
    Vec::from_iter(fields.into_iter().map(|field| field.to_string())).join(" ")
}

/// The digest of a set of `(key, value)` results.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Summary {
    count: i64,
    total: i64,
    checksum: i64,
}

impl Summary {
    /// The digest of one result.
    #[inline]
    pub fn of(key: i64, value: i64) -> Self {
        Self { count: 1, total: value, checksum: mix(key, value) }
    }

    /// The digest of one word's count.
    #[inline]
    pub fn of_word(word: &str, count: i64) -> Self {
        Self::of(count * word.len() as i64, count)
    }
}

impl Sum for Summary {
    fn sum<I: Iterator<Item = Self>>(summaries: I) -> Self {
        summaries.fold(Self::default(), |a, b| Self {
            count: a.count + b.count,
            total: a.total + b.total,
            checksum: a.checksum + b.checksum,
        })
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.count, self.total, self.checksum)
    }
}
