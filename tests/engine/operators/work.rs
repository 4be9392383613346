//! Operators do no more work than they must. It is counted, and not timed.

use std::cmp::{Ordering, Reverse};
use std::hash::{Hash, Hasher};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use chrono::{DateTime, Utc};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use rdd::{Key, SortKey};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::common::threads;

/// One for each test, since those run side by side.
static COUNTS: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];

/// A key that counts how often it is ordered and, in test 1, hashed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Counted<K, const TEST: usize>(K);

impl<K: Ord, const TEST: usize> Ord for Counted<K, TEST> {
    fn cmp(&self, other: &Self) -> Ordering {
        COUNTS[TEST].fetch_add(1, Relaxed);
        self.0.cmp(&other.0)
    }
}

impl<K: Ord, const TEST: usize> PartialOrd for Counted<K, TEST> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<K: Hash, const TEST: usize> Hash for Counted<K, TEST> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        COUNTS[TEST].fetch_add(TEST, Relaxed);
        self.0.hash(hasher);
    }
}

/// Checks the order both ways, and gives the comparisons that a record took on average.
fn comparisons<K: SortKey + Key>(key: impl Fn(u32) -> K) -> usize {
    const RECORDS: usize = 5000;
    let ctx = threads().memory(1 << 30).build().unwrap();
    let mut random = Pcg64::seed_from_u64(1);
    let mut records =
        Vec::from_iter((0..RECORDS).map(|at| (Counted::<_, 0>(key(random.random())), at)));
    let input = ctx.parallelize(records.clone(), 2);
    // This one has no sample to sort.
    COUNTS[0].store(0, Relaxed);
    let within = input.repartition_and_sort_within_partitions(1).values().collect().unwrap();
    let comparisons = COUNTS[0].load(Relaxed) / RECORDS;
    records.sort_by(|a, b| a.0.cmp(&b.0));
    for sorted in [within, input.sort_by_key().values().collect().unwrap()] {
        assert!(records.iter().map(|record| record.1).eq(sorted));
    }
    records.sort_by(|a, b| b.0.cmp(&a.0));
    let descending = input.sort_by_key_desc().values().collect().unwrap();
    assert!(records.iter().map(|record| record.1).eq(descending));
    comparisons
}

#[test]
fn a_sort_seldom_compares_whole_keys() {
    /// Ordered by its name alone.
    #[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
    struct Named(String, u32);
    impl Ord for Named {
        fn cmp(&self, other: &Self) -> Ordering {
            self.0.cmp(&other.0)
        }
    }
    impl PartialOrd for Named {
        fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
            Some(self.cmp(other))
        }
    }
    let name =
        |n: u32| ["", "a", "kind-1", "kind-12", "a name of many bytes"][n as usize % 5].to_owned();
    let time = |n: u32| DateTime::<Utc>::from_timestamp_millis(i64::from(n as i32) * 99).unwrap();
    let amount = |n: u32| Decimal::new(i64::from(n as i32 >> 20), n % 3);
    // A plain sort of so many records takes twelve.
    assert!(comparisons(|n| (name(n), time(n))) <= 3);
    assert!(comparisons(|n| (name(n), Reverse(name(n / 5)), Some(n))) <= 3);
    assert!(comparisons(|n| (amount(n), time(n).date_naive())) <= 3);
    assert!(comparisons(|n| (Reverse(amount(n)), Reverse(time(n)))) <= 3);
    assert!(comparisons(|n| format!("https://example.com/products/{n}")) <= 3);
    assert!(comparisons(|n| Named(name(n), n)) <= 4);
    comparisons(|n| (["a", "a\0", "a\0\u{1}"][n as usize % 3].to_owned(), n));
}

#[test]
fn subtracting_a_key_that_is_hot_on_both_sides_is_not_quadratic() {
    const RECORDS: i64 = 100_000;
    let ctx = threads().memory(1 << 20).build().unwrap();
    // Two keys are hot, and one record in a hundred has a key of its own.
    let key = |n: i64| Counted::<_, 1>(if n % 100 == 0 { n } else { -(n % 2) - 1 });
    let left = ctx.range(0..RECORDS, 2).map(move |n| (key(n), n));
    let rest = left.subtract_by_key(&left.filter(|(_, n)| n % 200 != 0));
    assert_eq!(rest.count().unwrap(), 500);
    let hashes = COUNTS[1].load(Relaxed) as i64 / (2 * RECORDS);
    assert!(hashes < 8, "{hashes} for each record");
}

#[test]
fn a_map_task_merges_keys_that_are_slow_to_return() {
    const KEYS: i64 = 50_000;
    let shuffled_bytes = |keys: i64| {
        let ctx = threads().memory(1 << 30).build().unwrap();
        let pairs = ctx.range(0..8 * KEYS, 1).map(rdd::capture!([keys] | n | (n % keys, 1_i64)));
        let counts = pairs.reduce_by_key(|a, b| a + b).values();
        assert_eq!(
            counts.filter(rdd::capture!([keys] | n | *n == 8 * KEYS / keys)).count().unwrap(),
            keys as u64
        );
        ctx.last_job().unwrap().shuffle_bytes_written
    };
    assert!(shuffled_bytes(KEYS) * 3 < shuffled_bytes(8 * KEYS));
}

#[test]
fn a_map_task_builds_no_large_table_of_large_records() {
    const RECORDS: i64 = 200_000;
    /// It takes 2 KB in memory.
    type Large = Option<[[u64; 32]; 8]>;
    let shuffled_bytes = |keys: i64| {
        let ctx = threads().memory(1 << 30).build().unwrap();
        let pairs =
            ctx.range(0..RECORDS, 1).map(rdd::capture!([keys] | n | (n % keys, Large::None)));
        assert_eq!(pairs.reduce_by_key(Large::or).count().unwrap(), keys as u64);
        ctx.last_job().unwrap().shuffle_bytes_written
    };
    let unmerged = shuffled_bytes(RECORDS);
    assert!(shuffled_bytes(5_000) * 10 < unmerged);
    assert!(shuffled_bytes(70_000) * 10 > unmerged * 9);
}
