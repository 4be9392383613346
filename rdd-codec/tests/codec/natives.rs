//! Dates, decimals, UUIDs and vectors of numbers, which the codec converts by itself.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::fmt::Debug;
use std::str::FromStr;

use bigdecimal::BigDecimal;
use chrono::{DateTime, FixedOffset, Local, NaiveDate, NaiveDateTime, TimeDelta, Timelike, Utc};
use rdd_codec::{Compression, decode_block, encode_block, fields, from_slice_checked, to_vec};
use rust_decimal::Decimal;
use serde::de::{DeserializeOwned, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use uuid::Uuid;

pub trait Record: Serialize + DeserializeOwned + Clone + Debug {}
impl<T: Serialize + DeserializeOwned + Clone + Debug> Record for T {}

/// The bytes that a record takes, on average. `Debug` shows scales and offsets, which `==` ignores.
#[track_caller]
pub fn round_trip<T: Record>(records: impl IntoIterator<Item = T>) -> usize {
    let records = Vec::from_iter(records);
    let block = encode_block(&records, Compression::Never).unwrap();
    assert_eq!(format!("{:?}", decode_block::<T>(&block).unwrap()), format!("{records:?}"));
    (block.len() - encode_block::<T>(&[], Compression::Never).unwrap().len()) / records.len()
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
struct Transparent<T>(T);

/// Each value takes `bytes` as a field, and comes back from wherever else it is put.
#[track_caller]
fn takes<T: Record>(bytes: usize, values: impl IntoIterator<Item = T>) {
    let values = Vec::from_iter(values);
    let all = || values.iter().cloned();
    assert_eq!(round_trip(all()), bytes);
    assert_eq!(round_trip(all().map(Reverse)), bytes);
    assert_eq!(round_trip(all().map(|value| vec![Reverse(value)])), bytes + 1);
    assert_eq!(round_trip(all().map(|value| (Some(value), 1_u8))), bytes + 2);
    assert_eq!(round_trip(all().map(|value| vec![value])), bytes + 1);
    assert_eq!(round_trip(all().map(|value| BTreeMap::from([(1_u8, value)]))), bytes + 2);
}

fn parsed<T: FromStr<Err: Debug>>(text: &str) -> T {
    text.parse().unwrap()
}

fn moments() -> [NaiveDateTime; 5] {
    let leap_second = parsed("2016-12-31T23:59:60.5");
    let (before_our_era, leap_day) = ("-0044-03-15T11:00:00.25", "2024-02-29T00:00:00.001");
    [NaiveDateTime::MIN, parsed(before_our_era), leap_second, parsed(leap_day), NaiveDateTime::MAX]
}

/// Amsterdam's offset until 1937, and its opposite.
fn odd_instants() -> [DateTime<FixedOffset>; 2] {
    let utc: DateTime<Utc> = parsed("1930-06-01T12:00:00.5Z");
    [1172, -1172].map(|seconds| utc.with_timezone(&FixedOffset::east_opt(seconds).unwrap()))
}

#[test]
fn chrono() {
    takes(6, moments().map(|at| at.date()));
    takes(10, moments().map(|at| at.time()));
    takes(14, moments());
    takes(14, moments().map(|at| at.and_utc()));
    takes(18, odd_instants());
    round_trip(odd_instants().map(|at| at.with_timezone(&Local)));
    let second = |at: NaiveDateTime| (at + TimeDelta::seconds(7)).with_nanosecond(1_999_999_999);
    takes(14, second(moments()[3]));
}

#[test]
fn jiff() {
    use jiff::civil::{DateTime, datetime};
    use jiff::tz::{Offset, TimeZone};
    let all = [DateTime::MIN, datetime(1969, 12, 31, 23, 59, 59, 1), DateTime::MAX];
    takes(6, all.map(|at| at.date()));
    takes(10, all.map(|at| at.time()));
    takes(14, all);
    let instants = [jiff::Timestamp::MIN, parsed("1969-12-31T23:59:58.25Z"), jiff::Timestamp::MAX];
    takes(14, instants);
    let odd = TimeZone::fixed(Offset::from_seconds(1172).unwrap());
    takes(19, [jiff::ZonedDateTime::new(instants[1], odd)]);
    takes(22, [jiff::ZonedDateTime::new(instants[1], TimeZone::UTC)]);
    round_trip([jiff::ZonedDateTime::new(instants[1], TimeZone::unknown())]);
}

#[test]
fn time() {
    let all = [time::PrimitiveDateTime::MIN, time::PrimitiveDateTime::MAX];
    let offset = |hours| time::UtcOffset::from_hms(hours, 19, 32).unwrap();
    takes(6, all.map(|at| at.date()));
    takes(10, all.map(|at| at.time()));
    takes(14, all);
    takes(14, all.map(|at| at.as_utc()));
    takes(18, all.map(|at| at.assume_offset(offset(-3))));
    // chrono has no such offset.
    round_trip([0, 25].map(|hours| all[1].assume_offset(offset(hours))));
    round_trip(all.map(|at| (Box::new(at), Transparent(at.date()))));
}

#[test]
fn decimals_and_uuids() {
    takes::<Decimal>(12, ["10.50", "-0.0000000000000000000000000001", "0.00"].map(parsed));
    takes(12, [-Decimal::new(0, 2)]);
    takes(23, [Decimal::MIN, Decimal::MAX]);
    takes::<BigDecimal>(12, ["10.50", "-1e-200", "0.000"].map(parsed));
    takes::<BigDecimal>(23, ["1e5", "-340282366920938463463374607431768211455"].map(parsed));
    takes(53, [BigDecimal::from(-1) / 3]);
    takes(18, [Uuid::nil(), Uuid::from_u128(u128::MAX - 1)]);
    let id = Uuid::from_u128(7);
    round_trip([(Transparent(Decimal::new(150, 2)), Box::new(parsed::<BigDecimal>("1.0")), id)]);
}

#[test]
fn a_zero_with_a_sign_is_never_refused() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(tag = "type")]
    enum Hidden {
        Refund { amount: Decimal },
    }
    let zeros = [-Decimal::ZERO, -Decimal::new(0, 2)];
    let stored: [Decimal; 2] = from_slice_checked(&to_vec(&zeros).unwrap()).unwrap();
    assert_eq!(format!("{stored:?}"), "[-0, -0.00]");
    round_trip(zeros.map(Transparent));
    let hidden = zeros.map(|amount| Hidden::Refund { amount });
    assert_eq!(from_slice_checked::<[Hidden; 2]>(&to_vec(&hidden).unwrap()).unwrap(), hidden);
    let block = encode_block(&hidden, Compression::Never).unwrap();
    assert_eq!(decode_block::<Hidden>(&block).unwrap(), hidden);
}

#[test]
fn vectors_of_numbers() {
    takes(1 + 12, [vec![0.5_f32, f32::NAN, -0.0]]);
    takes(2 + 8 * 200, [Vec::from_iter((0..200).map(f64::from))]);
    takes(1, [Vec::<i64>::new()]);
    takes(4 + 1 + 4 + 4 + 8, [(vec![1_u8], vec![u32::MAX], vec![-1_i32], vec![u64::MAX])]);
}

#[test]
fn an_offset_keeps_its_seconds_wherever_it_stands() {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Tagged<T> {
        at: T,
        #[serde(flatten)]
        rest: HashMap<String, u8>,
    }
    fn check<T: Record>(wrap: fn(DateTime<FixedOffset>) -> T) {
        for value in odd_instants().map(wrap) {
            let stored: T = from_slice_checked(&to_vec(&value).unwrap()).unwrap();
            assert_eq!(format!("{stored:?}"), format!("{value:?}"));
            round_trip([value.clone()]);
            round_trip([Tagged { at: value, rest: HashMap::new() }]);
        }
    }
    check(|at| at);
    check(|at| vec![Some(at)]);
    check(|at| BTreeMap::from([(at, at)]));
    check(Box::new);
    check(Transparent);
    let leap = moments()[2].and_utc().with_timezone(odd_instants()[0].offset());
    assert_eq!(from_slice_checked::<DateTime<FixedOffset>>(&to_vec(&leap).unwrap()).unwrap(), leap);
    let shown = fields(&to_vec(&odd_instants()[0]).unwrap()).unwrap();
    assert_eq!(shown[0].text.as_deref(), Some("1930-06-01T12:19:32.500+00:19:32"));
}

#[test]
fn such_an_offset_is_refused_where_serde_hides_its_type() {
    #[derive(Debug, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Hidden {
        At(DateTime<FixedOffset>),
    }
    let block = encode_block(&odd_instants().map(Hidden::At), Compression::Never).unwrap();
    let error = decode_block::<Hidden>(&block).unwrap_err().to_string();
    assert!(error.contains("+00:19:32") && error.contains("convert it to UTC"), "{error}");
}

#[test]
fn a_field_with_a_format_of_its_own_gets_the_text() {
    fn from_text<'de, D: Deserializer<'de>>(text: D) -> Result<NaiveDate, D::Error> {
        String::deserialize(text)?.parse().map_err(serde::de::Error::custom)
    }
    fn to_cents<S: Serializer>(amount: &BigDecimal, cents: S) -> Result<S::Ok, S::Error> {
        (amount * BigDecimal::from(100)).serialize(cents)
    }
    fn from_cents<'de, D: Deserializer<'de>>(cents: D) -> Result<BigDecimal, D::Error> {
        struct Cents;
        impl Visitor<'_> for Cents {
            type Value = BigDecimal;
            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("cents")
            }
            fn visit_str<E>(self, cents: &str) -> Result<BigDecimal, E> {
                Ok((parsed::<i64>(cents) / 100).into())
            }
        }
        cents.deserialize_str(Cents)
    }
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Own(
        #[serde(deserialize_with = "from_text")] NaiveDate,
        #[serde(serialize_with = "to_cents", deserialize_with = "from_cents")] BigDecimal,
    );
    // The first amount is the same in cents.
    round_trip(moments().into_iter().zip(0..).map(|(at, amount)| Own(at.date(), amount.into())));
}
