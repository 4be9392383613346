//! Records that other encodings change arrive exactly as they left, by every way that they travel.

use std::collections::BTreeMap;
use std::net::IpAddr;

use chrono::{DateTime, Utc};
use rdd::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::common::{assert_fails, everywhere, sorted};
use crate::support::bounded::{Bounded, TINY};

const RECORDS: i64 = 600;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
enum Cell {
    Real(f64),
    Address(IpAddr),
    Text(String),
    /// Cannot travel: `Real` accepts it first.
    Whole(i64),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind")]
enum Event {
    Start,
    Stop { code: Option<Option<u8>> },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Awkward {
    wide: u128,
    not_a_number: f32,
    nested: Option<Option<()>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    bytes: Vec<u8>,
    cell: Cell,
    event: Event,
    keyed: BTreeMap<(char, i8), ()>,
    #[serde(flatten)]
    rest: BTreeMap<String, Value>,
}

fn awkward(n: i64) -> Awkward {
    let pick = n as usize % 3;
    let cells = [Cell::Real(-0.0), Cell::Address([10, 0, 0, 1].into()), Cell::Text("é".into())];
    Awkward {
        wide: u128::MAX - n as u128,
        not_a_number: f32::from_bits(0x7fc0_0000 | n as u32),
        nested: [None, Some(None), Some(Some(()))][pick],
        bytes: vec![7; n as usize % 2],
        cell: cells[pick].clone(),
        event: if pick == 0 { Event::Start } else { Event::Stop { code: Some(None) } },
        keyed: BTreeMap::from([(('k', -1), ())]),
        rest: BTreeMap::from([("extra".into(), json!([n, 1.0, null, {"a": []}]))]),
    }
}

/// All of a record, since NaN equals nothing and prints without its payload.
fn described(record: &Awkward) -> String {
    format!("{record:?} {}", record.not_a_number.to_bits())
}

fn ways_to_travel(pairs: &Rdd<(i64, Awkward)>) -> [Rdd<(i64, Awkward)>; 5] {
    let copy = || pairs.map(|pair| pair);
    [
        pairs.partition_by(3),
        pairs.sort_by_key(),
        pairs.group_by_key().flat_map_values(|values| values),
        copy().persist(StorageLevel::DiskOnly),
        copy().persist(StorageLevel::MemoryOnlySer),
    ]
}

#[test]
fn survive_shuffles_spills_and_caches() {
    let expected: Vec<_> = (0..RECORDS).map(|n| (n, described(&awkward(n)))).collect();
    for ctx in Bounded::with_each_shuffle(TINY) {
        for travelled in ways_to_travel(&ctx.range(0..RECORDS, 2).map(|n| (n, awkward(n)))) {
            let mut found = travelled.map_values(|record| described(&record)).collect().unwrap();
            found.sort();
            assert!(found == expected);
        }
    }
}

#[test]
fn one_that_would_change_fails_the_job() {
    let ctx = Bounded::new(TINY);
    let pairs = ctx.range(0..RECORDS, 2).map(|n| match n {
        0 => (n, Awkward { cell: Cell::Whole(i64::MAX), ..awkward(n) }),
        _ => (n, awkward(n)),
    });
    for travelled in ways_to_travel(&pairs) {
        assert_fails(travelled.collect(), &["Awkward", "untagged"]);
    }
}

#[test]
fn a_shuffle_keeps_the_order_of_records_of_which_only_later_ones_need_tags() {
    let record = |n: i64| (n % 3, (n.to_string(), (n % 1000 == 999).then(|| json!({"n": n}))));
    everywhere(|ctx| {
        let groups = ctx.range(0..3000, 2).map(record).group_by_key();
        for (key, values) in groups.collect()? {
            assert!(values.into_iter().eq((key..3000).step_by(3).map(|n| record(n).1)));
        }
        Ok(())
    });
}

#[test]
fn dates_are_sorted_as_they_compare() {
    let at = |n: i64| {
        DateTime::<Utc>::from_timestamp_millis(n * n * 7919 % 5003 * 987_654_321 - (1 << 41))
    };
    let key = move |n: i64| (at(n).map(|at| at.date_naive()), at(n), n.to_string());
    everywhere(|ctx| {
        let found = ctx.range(0..3000, 2).map(key).sort_by(|key| key.clone()).collect()?;
        assert!(found == sorted((0..3000).map(key).collect()));
        let instants = ctx.range(0..3000, 2).filter_map(at).sort_by_desc(|at| *at).collect()?;
        assert!(instants.into_iter().rev().eq(sorted((0..3000).filter_map(at).collect())));
        Ok(())
    });
}
