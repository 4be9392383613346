//! Dates, decimals and the like in the stable encoding, which object files and binary checkpoints
//! hold. Release 5328ff2 wrote the fixtures from `records()`.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Debug;
use std::str::FromStr;

use bigdecimal::BigDecimal;
use chrono::{DateTime, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, Utc};
use rdd::prelude::*;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::files::Files;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/storage/fixtures/encoded-v1");

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Record {
    chrono: (NaiveDate, NaiveTime, NaiveDateTime, DateTime<Utc>, DateTime<FixedOffset>),
    jiff: (jiff::civil::Date, jiff::civil::Time, jiff::civil::DateTime, jiff::Timestamp),
    time: (time::Date, time::Time, time::PrimitiveDateTime, time::OffsetDateTime),
    amounts: Vec<Decimal>,
    large: Option<BigDecimal>,
    ids: HashSet<Uuid>,
    state: State,
    either: Either,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    note: Option<String>,
    #[serde(flatten)]
    rest: BTreeMap<String, Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state")]
enum State {
    Open,
    Paid { amount: Decimal, at: DateTime<Utc> },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Either {
    Count(u32),
    Due(NaiveDate),
}

fn parsed<T: FromStr<Err: Debug>>(text: &str) -> T {
    text.parse().unwrap()
}

fn records() -> Vec<Record> {
    let (date, time) = ("2024-02-29", "23:59:58.000000001");
    let (local, instant) = (&format!("{date}T{time}"), &format!("{date}T{time}-03:30"));
    let at = time::OffsetDateTime::from_unix_timestamp_nanos(1_709_251_198_000_000_001).unwrap();
    let at = at.replace_offset(time::UtcOffset::from_hms(0, 19, 32).unwrap());
    let first = Record {
        chrono: (parsed(date), parsed(time), parsed(local), parsed(instant), parsed(instant)),
        jiff: (parsed(date), parsed(time), parsed(local), parsed(instant)),
        time: (at.date(), at.time(), at.date().with_time(at.time()), at),
        amounts: vec![parsed("10.50"), parsed("-0.0000000000000000000000000001"), Decimal::MAX],
        large: Some(parsed("-123456789012345678901234567890123456789012345.6700")),
        ids: HashSet::from([Uuid::from_u128(7)]),
        state: State::Paid { amount: parsed("1.10"), at: parsed(instant) },
        either: Either::Due(parsed("-0044-03-15")),
        note: Some("größer".into()),
        rest: BTreeMap::from([("more".into(), json!({"a": [1, -2, 0.5, null, "b"]}))]),
    };
    let (state, either) = (State::Open, Either::Count(3));
    vec![first.clone(), Record { large: None, state, either, note: None, ..first }]
}

/// `Debug` shows scales and offsets, which `==` ignores.
#[track_caller]
fn assert_same<T: Data + Debug>(found: Rdd<T>, expected: &[T]) {
    assert_eq!(format!("{:?}", found.collect().unwrap()), format!("{expected:?}"));
}

#[test]
fn a_released_object_file_opens() {
    let files = Files::new();
    assert_same(files.ctx.object_file(format!("{FIXTURES}/objects")).unwrap(), &records());
}

#[cfg(feature = "parquet")]
#[test]
fn a_released_binary_checkpoint_opens() {
    // Loading writes a lease, so it gets a copy.
    let files = Files::new();
    for name in
        ["_manifest.jsonl", "generation-81d67c49cfafc4d8/part-00000-2ab7124a40d2a1ef.parquet"]
    {
        let bytes = std::fs::read(format!("{FIXTURES}/checkpoint/{name}")).unwrap();
        files.write(&format!("stored/{name}"), bytes);
    }
    let ctx = crate::common::threads().checkpoint_dir(files.path("")).build().unwrap();
    assert_same(ctx.load_checkpoint("stored").unwrap().unwrap(), &records());
}
