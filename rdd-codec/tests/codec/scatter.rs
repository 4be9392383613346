//! Records that are encoded straight into their buckets.

use std::collections::HashMap;
use std::fmt::Debug;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use rdd_codec::{Compression, Scatter, decode_block, encode_block};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Mixed {
    Plain(u32, String),
    Described(Either),
    Tagged(Flattened),
    /// Only reading it back shows that it needs tags.
    Adjacent(Adjacent),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", content = "content")]
enum Adjacent {
    Nothing,
    Number(u32),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Either {
    Number(u32),
    Text(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Flattened {
    #[serde(flatten)]
    rest: HashMap<String, u32>,
}

/// Records with their buckets.
type Routed = Vec<(Mixed, usize)>;

/// Records of each of the first `kinds` kinds, which come in later and later.
fn mixed(kinds: u32) -> Routed {
    let mut random = Pcg64Mcg::seed_from_u64(1);
    let record = |n: u32| {
        let text = "x".repeat(1 << random.random_range(0..16) >> random.random_range(0..16));
        let record = match n % kinds.min(1 + n / 150) {
            0 => Mixed::Plain(n, text),
            1 if n.is_multiple_of(5) => Mixed::Described(Either::Number(n)),
            1 => Mixed::Described(Either::Text(text)),
            2 if n.is_multiple_of(5) => Mixed::Adjacent(Adjacent::Nothing),
            2 => Mixed::Adjacent(Adjacent::Number(n)),
            _ => Mixed::Tagged(Flattened { rest: (0..3).map(|k| (k.to_string(), n)).collect() }),
        };
        (record, random.random_range(0..4))
    };
    (0..600).map(record).collect()
}

/// Checks that each bucket gets its records in order, and gives the fingerprint.
fn scattered<T>(mut scatter: Scatter, records: &[(T, usize)], batch: usize) -> u64
where
    T: Clone + Debug + PartialEq + Serialize + DeserializeOwned,
{
    let (mut expected, mut found) = (vec![Vec::new(); 5], vec![Vec::new(); 5]);
    let mut blocks = Vec::new();
    for (turn, batch) in records.chunks(batch).enumerate() {
        let (batch, buckets): (Vec<_>, Vec<_>) = batch.iter().cloned().unzip();
        scatter.push(&batch, &buckets).unwrap();
        batch.into_iter().zip(buckets).for_each(|(record, at)| expected[at].push(record));
        blocks.extend(if turn % 7 == 6 { scatter.take_all() } else { scatter.take_full() });
    }
    for (bucket, block) in blocks.into_iter().chain(scatter.take_all()) {
        found[bucket].append(&mut decode_block::<T>(&block).unwrap());
    }
    assert!(found == expected);
    assert_eq!(scatter.buffer_bytes(), 0);
    scatter.fingerprint()
}

#[test]
fn a_fingerprint_tells_records_order_and_buckets_but_not_cuts() {
    for kinds in 1..=4 {
        let original = scattered(Scatter::new(5, 300), &mixed(kinds), 20);
        assert_eq!(original, scattered(Scatter::new(5, 1 << 16), &mixed(kinds), 333));
        let changes: [fn(&mut Routed); 3] =
            [|all| all.reverse(), |all| drop(all.pop()), |all| all[599].1 = 4];
        for change in changes {
            let mut records = mixed(kinds);
            change(&mut records);
            assert_ne!(original, scattered(Scatter::new(5, 300), &records, 20));
        }
    }
}

#[test]
fn in_any_order_a_fingerprint_tells_only_the_records() {
    for kinds in 1..=4 {
        let of = |records: &[_]| scattered(Scatter::new(5, 300).in_any_order(), records, 20);
        let mut records = mixed(kinds);
        let original = of(&records);
        records.reverse();
        records[0].1 = 4;
        assert_eq!(original, of(&records));
        records[0].0 = records[1].0.clone();
        assert_ne!(original, of(&records));
    }
}

#[test]
fn a_fingerprint_is_the_same_whether_or_not_a_run_has_one_width() {
    for words in [2, 3] {
        let bytes = |n: usize| vec![n as u8; if n % 50 == 49 { 40 } else { 8 * words - 1 }];
        let records = Vec::from_iter((0..500).map(|n| (bytes(n), n % 4)));
        let of = |batch| scattered(Scatter::new(5, 300), &records, batch);
        assert_eq!(of(7), of(500));
    }
}

/// A path in its name keeps it from the loop for plain numbers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
struct Named<T>(T);

#[test]
fn plain_numbers_are_written_as_any_other_record() {
    fn check<T: Clone + Debug + PartialEq + Serialize + DeserializeOwned>(record: fn(u32) -> T) {
        let plain = Vec::from_iter((0..700).map(record));
        let named = Vec::from_iter(plain.iter().cloned().map(Named));
        let block = encode_block(&plain, Compression::Never).unwrap();
        assert_eq!(block, encode_block(&named, Compression::Never).unwrap());

        let buckets = || (0..).map(|n: usize| n * n % 5);
        let plain = Vec::from_iter(plain.into_iter().zip(buckets()));
        let named = Vec::from_iter(named.into_iter().zip(buckets()));
        let expected = scattered(Scatter::new(5, 300), &named, 1);
        assert_eq!(scattered(Scatter::new(5, 4000), &plain, 333), expected);
    }
    check(|n| (n, !n));
    check(|n| [n, 1, !n]);
    check(|n| (-i64::from(n), u64::MAX));
    check(|n| (u64::from(n), (f64::from(n) / 3.0, 1_usize)));
    check(|n| (u64::from(n), [0.5, f64::from(n), f64::INFINITY]));
    // In memory these have another order, padding, or another width.
    check(|n| (n, u64::from(n) << 20, !n));
    check(|n| (n as u8, u64::from(n), n % 3 == 0));
    check(|n| (char::from_u32(n).unwrap(), n));
}
