//! Decoders take arbitrary bytes without a panic, a stack overflow or a large allocation.

use std::collections::HashMap;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use rdd_codec::{Compression, decode_block, encode_block, from_slice, from_slice_checked, to_vec};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::heap::peak_allocation;

#[derive(Clone, Serialize, Deserialize)]
enum Tree {
    Leaf(char, Option<i16>, bool),
    Text { text: String, bytes: Vec<u8> },
    List(Vec<Tree>),
    Map(HashMap<u64, Tree>),
    Units(Vec<()>),
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Buffered {
    Any(Value),
}

fn mutate(bytes: &mut Vec<u8>, random: &mut Pcg64) {
    for _ in 0..random.random_range(1..4) {
        let at = random.random_range(0..bytes.len());
        match random.random_range(0..5) {
            0 => bytes[at] = random.random(),
            1 => bytes[at] = random.random_range(0..28),
            2 => bytes.truncate(at + 1),
            3 => drop(bytes.splice(at..at, vec![0xff; random.random_range(1..10)])),
            _ => bytes.extend_from_within(at..),
        }
    }
}

/// Puts the checksum right, and often the length, so that the damage reaches the decoder.
fn reseal(block: &mut [u8], fix_length: bool) {
    if block.len() >= 21 {
        let length = block.len() as u64 - 21;
        if fix_length {
            block[13..21].copy_from_slice(&length.to_le_bytes());
        }
        let checksum = crc32fast::hash(&block[4..]);
        block[..4].copy_from_slice(&checksum.to_le_bytes());
    }
}

fn survives_mutations<T: Serialize + DeserializeOwned>(records: &[T], rounds: usize) {
    let mut random = Pcg64::seed_from_u64(7);
    let block = encode_block(records, Compression::IfItPays).unwrap();
    let value = to_vec(&records[0]).unwrap();
    let mut refused = 0;
    for round in 0..rounds {
        let (mut block, mut value) = (block.to_vec(), value.clone());
        mutate(&mut block, &mut random);
        reseal(&mut block, round % 4 != 0);
        mutate(&mut value, &mut random);
        let peak = peak_allocation(|| {
            refused += usize::from(decode_block::<T>(&block).is_err());
            refused += usize::from(from_slice_checked::<T>(&value).is_err());
        });
        assert!(peak < 1000 * (block.len() + value.len()) + 10_000, "round {round}: {peak}");
    }
    assert!(refused > rounds, "only {refused} were refused");
}

#[test]
fn mutated_blocks_and_values() {
    let leaf = Tree::Leaf('é', Some(-3), true);
    let text = Tree::Text { text: "héllo".into(), bytes: vec![1, 2, 3] };
    let map = Tree::Map(HashMap::from([(1, leaf.clone())]));
    survives_mutations(&[Tree::List(vec![leaf, text, map, Tree::Units(vec![])])], 10_000);
    let value = json!({"a": [1, -2, 0.5, "text", null, {"b": true}]});
    survives_mutations(&[Buffered::Any(value.clone())], 3000);
    survives_mutations(&[value], 3000);
    let at = chrono::DateTime::from_timestamp(1 << 30, 5).unwrap();
    let odd = at.with_timezone(&chrono::FixedOffset::east_opt(1172).unwrap());
    let zoned = jiff::ZonedDateTime::new(jiff::Timestamp::MAX, jiff::tz::TimeZone::UTC);
    let decimals = (rust_decimal::Decimal::MIN, -rust_decimal::Decimal::ZERO);
    survives_mutations(&[(odd, zoned, time::Date::MAX, decimals, vec![0.5_f32; 3])], 5000);
    survives_mutations(&vec![String::from("compressible"); 1500], 1000);
    survives_mutations(&Vec::from_iter((0..70_u64).map(|n| (n, n << 20))), 3000);
}

#[test]
fn endless_nesting() {
    let (some, list, variant) = (&[20][..], &[21][..], &b"\x1a\x04List\x15"[..]);
    for opening in [some, list, variant] {
        let bytes = opening.repeat(100_000);
        assert!(from_slice::<Value>(&bytes).is_err());
        assert!(from_slice::<Buffered>(&bytes).is_err());
        assert!(from_slice::<Tree>(&bytes).is_err());
    }
    // Lists within lists, each of which claims 16,383 elements.
    let mut block = encode_block(&[Tree::List(vec![])], Compression::Never).unwrap().to_vec();
    block.truncate(21);
    block.extend([2, 0xff, 0x7f].repeat(10_000));
    reseal(&mut block, true);
    let peak = peak_allocation(|| assert!(decode_block::<Tree>(&block).is_err()));
    assert!(peak < 100 * block.len(), "{peak}");
}

#[test]
fn the_deepest_value_can_be_dropped_on_an_ordinary_stack() {
    let bytes = [[21; rdd_codec::MAX_DEPTH], [0; rdd_codec::MAX_DEPTH]].concat();
    assert!(from_slice::<Value>(&bytes).unwrap().is_array());
}
