//! Sizes, checksums and compression of blocks.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use rdd_codec::Compression::{IfItPays, Never};
use rdd_codec::{block_checksum, compress_block, decode_block, encode_block, verify_block};
use serde::{Deserialize, Serialize};

#[test]
fn plain_records_take_no_more_than_their_values() {
    #[derive(Clone, Serialize, Deserialize)]
    struct Visit {
        user: u32,
        page: Option<String>,
    }
    let header = encode_block::<u8>(&[], Never).unwrap().len();
    let pairs = encode_block(&[(1_i64, 2_i64); 100], Never).unwrap();
    assert_eq!(pairs.len() - header, 100 * 16);
    let visits = [None, Some("home".into())].map(|page| Visit { user: 1, page });
    assert_eq!(encode_block(&visits, Never).unwrap().len() - header, 5 + 10);
}

#[test]
fn records_of_very_different_sizes() {
    let mut random = Pcg64::seed_from_u64(1);
    for _ in 0..20 {
        let mut text = |_| "x".repeat(random.random_range(0..3) << random.random_range(0..21));
        let records: Vec<_> = (0..30).map(&mut text).collect();
        let block = encode_block(&records, IfItPays).unwrap();
        assert!(decode_block::<String>(&block).unwrap() == records);
    }
}

#[test]
fn compresses_only_where_it_pays() {
    let mut random = Pcg64::seed_from_u64(1);
    let noise: Vec<u64> = (0..10_000).map(|_| random.random()).collect();
    assert_eq!(encode_block(&noise, IfItPays).unwrap(), encode_block(&noise, Never).unwrap());

    let padded: Vec<String> = (0..30_000).map(|n| format!("{n:>100}")).collect();
    let plain = encode_block(&padded, Never).unwrap();
    let small = encode_block(&padded, IfItPays).unwrap();
    assert!(small.len() * 4 < plain.len());
    assert_eq!(block_checksum(&small), block_checksum(&plain));
    assert!(compress_block(plain) == small && compress_block(small.clone()) == small);
    assert!(decode_block::<String>(&small).unwrap() == padded);
}

#[test]
fn every_flip_cut_and_addition_is_noticed() {
    for block in [encode_block(&[1_u64, 2], Never), encode_block(&[7_u32; 8000], IfItPays)] {
        let block = block.unwrap();
        verify_block(&block).unwrap();
        let flips = (0..block.len() * 8).map(|bit| {
            let mut flipped = block.to_vec();
            flipped[bit / 8] ^= 1 << (bit % 8);
            flipped
        });
        let cuts = (0..block.len()).map(|len| block[..len].to_vec());
        for damaged in flips.chain(cuts).chain([block.repeat(2)]) {
            assert!(verify_block(&damaged).is_err() && decode_block::<u64>(&damaged).is_err());
        }
    }
}

fn fingerprint<T: serde::Serialize + serde::de::DeserializeOwned>(
    records: &[T],
    cut: usize,
) -> u64 {
    let mut fingerprint = rdd_codec::Fingerprint::default();
    for records in records.chunks(cut) {
        fingerprint.add(&encode_block(records, Never).unwrap()).unwrap();
    }
    fingerprint.value()
}

#[test]
fn a_fingerprint_ignores_cuts_and_the_order_in_hash_collections_and_nothing_else() {
    use std::collections::{HashMap, HashSet};

    type Sets = HashMap<String, HashSet<u32>>;
    #[derive(Debug, PartialEq, serde::Serialize, serde::Deserialize)]
    struct Flattened {
        list: Vec<u32>,
        #[serde(flatten)]
        sets: Sets,
    }
    fn check<T>(make: fn(Vec<u32>, Sets) -> T)
    where
        T: serde::Serialize + serde::de::DeserializeOwned + PartialEq + std::fmt::Debug,
    {
        let sets = |n| (0..n).map(|key| (key.to_string(), (0..key).collect())).collect();
        let records =
            |list: [u32; 2], most| Vec::from_iter((0..most).map(|n| make(list.into(), sets(n))));
        let original = records([1, 2], 40);
        let block = encode_block(&original, Never).unwrap();
        assert_eq!(decode_block::<T>(&block).unwrap(), original);
        let original = fingerprint(&original, 40);
        assert_eq!(original, fingerprint(&records([1, 2], 40), 7));
        assert_ne!(original, fingerprint(&records([2, 1], 40), 40));
        assert_ne!(original, fingerprint(&records([1, 2], 39), 40));
        assert_ne!(
            original,
            fingerprint(&Vec::from_iter(records([1, 2], 40).into_iter().rev()), 40)
        );
    }
    check(|list, sets| (list, sets));
    check(|list, sets| Flattened { list, sets });
}
