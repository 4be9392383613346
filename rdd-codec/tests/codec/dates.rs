//! chrono's types in blocks.

use std::fmt::Debug;

use chrono::{DateTime, NaiveDate, NaiveDateTime, Timelike, Utc};
use rdd_codec::{Chrono, Compression, decode_block, encode_block};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};

/// Ascending.
fn moments() -> Vec<NaiveDateTime> {
    let at = |text: &str| text.parse::<NaiveDateTime>().unwrap();
    let leap_second = at("2016-12-31T23:59:59").with_nanosecond(1_500_000_000).unwrap();
    let (before_our_era, leap_day) = (at("-0044-03-15T11:00:00"), at("2024-02-29T00:00:00.001"));
    vec![NaiveDateTime::MIN, before_our_era, leap_second, leap_day, NaiveDateTime::MAX]
}

/// The bytes that a record takes, on average.
fn round_trip<T: Serialize + DeserializeOwned + PartialEq + Debug>(records: Vec<T>) -> usize {
    let size = |records: &[T]| encode_block(records, Compression::Never).unwrap().len();
    let block = encode_block(&records, Compression::Never).unwrap();
    assert_eq!(decode_block::<T>(&block).unwrap(), records);
    (size(&records) - size(&[])) / records.len()
}

#[test]
fn dates_come_back_exactly_and_take_less_than_their_text() {
    let all = || moments().into_iter();
    assert_eq!(round_trip(all().map(|at| at.date()).collect()), 7);
    assert_eq!(round_trip(all().map(Some).collect()), 16);
    assert_eq!(round_trip(all().map(|at| (at.and_utc(), 1_u8)).collect()), 16);
    round_trip(vec![Vec::from_iter(all().map(|at| at.date()))]);
}

#[test]
fn a_field_that_parses_its_date_itself_gets_the_text() {
    fn parsed<'de, D: Deserializer<'de>, T: std::str::FromStr>(text: D) -> Result<T, D::Error> {
        String::deserialize(text)?.parse().map_err(|_| serde::de::Error::custom("no date"))
    }

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Own(
        #[serde(deserialize_with = "parsed")] NaiveDate,
        #[serde(deserialize_with = "parsed")] NaiveDateTime,
        #[serde(deserialize_with = "parsed")] DateTime<Utc>,
    );
    let records = moments().into_iter().map(|at| Own(at.date(), at, at.and_utc()));
    assert_eq!(round_trip(records.collect()), 37);
}

#[test]
fn ranks_order_as_the_dates_do() {
    let ranks = Vec::from_iter(moments().iter().map(|at| Chrono::of(at).unwrap().ranks()));
    assert!(ranks.is_sorted_by(|a, b| a.0 < b.0));
}
