//! A record of any shape, saved by any sink and read by its source, is equal or refused.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::path::Path;

use bigdecimal::BigDecimal;
use chrono::{DateTime, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, Utc};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use rdd::SaveOptions;
use rdd::prelude::*;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::common::threads;
use crate::files::Files;

const SINKS: [&str; 8] = [
    "csv",
    "csv by key",
    "json",
    "json by key",
    "parquet",
    "parquet by key",
    "objects",
    "checkpoint",
];
const CASES: usize = 18;

fn through<T: Data>(records: &Rdd<T>, sink: &str, path: &Path) -> rdd::Result<Vec<T>> {
    let (format, key) = sink.split_once(" by ").map_or((sink, None), |(a, b)| (a, Some(b)));
    let (ctx, options) = (records.context(), SaveOptions::default().partition_by(key));
    match format {
        "csv" => records.save_as_csv_with(path, options).and_then(|()| ctx.csv_file(path)),
        "json" => records.save_as_json_with(path, options).and_then(|()| ctx.json_file(path)),
        "parquet" => {
            records.save_as_parquet_with(path, options).and_then(|()| ctx.parquet_file(path))
        }
        "objects" => records.save_as_object_file(path).and_then(|()| ctx.object_file(path)),
        _ => records.checkpoint_as("records"),
    }?
    .collect()
}

/// Every other case has only ordinary values, which no sink but the `unfit` ones may refuse.
fn check<T: Any + Data + Debug + PartialEq>(unfit: &[&str]) {
    let files = Files::quick();
    let ctx = threads().checkpoint_dir(files.path("checkpoints")).build().unwrap();
    let mut source = Source { random: Pcg64::seed_from_u64(25), is_odd: false };
    for case in 0..CASES {
        source.is_odd = case % 2 == 1;
        let records = Vec::from_iter((0..1 + case % 3).map(|_| T::any(&mut source)));
        let rdd = ctx.parallelize(records.clone(), 1);
        for sink in SINKS {
            match through(&rdd, sink, &files.path(&format!("{case} {sink}"))) {
                Ok(found) => assert!(
                    found.len() == records.len() && records.iter().all(|it| found.contains(it)),
                    "{sink}:\n{records:?} came back as\n{found:?}"
                ),
                Err(error) => assert!(
                    unfit.iter().any(|name| sink.contains(name)) || source.is_odd,
                    "{sink}: {records:?} was refused: {error}"
                ),
            }
        }
    }
}

struct Source {
    random: Pcg64,
    is_odd: bool,
}

impl Source {
    /// In a case with odd values, one value in four is among them.
    fn pick<T: Clone>(&mut self, ordinary: impl FnOnce(&mut Pcg64) -> T, odd: &[T]) -> T {
        match self.is_odd && self.random.random_ratio(1, 4) {
            true => odd.choose(&mut self.random).unwrap().clone(),
            false => ordinary(&mut self.random),
        }
    }

    fn several<T: Any, C: FromIterator<T>>(&mut self) -> C {
        (0..self.random.random_range(0..3)).map(|_| T::any(self)).collect()
    }
}

trait Any {
    fn any(source: &mut Source) -> Self;
}

macro_rules! any {
    ($source:ident: $($(for<$($item:ident $(: $bound:ident)?),*>)? [$type:ty] => $value:expr,)*) => {$(
        impl$(<$($item: Any $(+ $bound)?),*>)? Any for $type {
            fn any($source: &mut Source) -> Self {
                $value
            }
        }
    )*};
}

/// Equal if the bits are, or both are NaN.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(transparent)]
struct Float<F>(F);

impl<F: Debug> PartialEq for Float<F> {
    fn eq(&self, other: &Self) -> bool {
        format!("{self:?}") == format!("{other:?}")
    }
}

const ODD_TEXTS: [&str; 18] = [
    "",
    " ",
    "\t",
    "\n",
    "\r\n",
    "\"",
    "\"\"",
    ",",
    " a ",
    "\u{feff}",
    "\0",
    "NULL",
    "null",
    "NaN",
    "007",
    "1.5",
    "a/b=%41",
    "__HIVE_DEFAULT_PARTITION__",
];

fn parsed<T: std::str::FromStr<Err: Debug>, const N: usize>(texts: [&str; N]) -> [T; N] {
    texts.map(|text| text.parse().unwrap())
}

any! { s:
    [bool] => s.random.random(),
    [u8] => s.random.random(),
    [i64] => s.pick(|r| r.random(), &[i64::MIN, i64::MAX, 0]),
    [u64] => s.pick(|r| r.random(), &[u64::MAX, 0]),
    [i128] => s.pick(|r| r.random::<i128>() >> 8, &[i128::MIN, i128::MAX]),
    [char] => s.pick(|r| r.random_range('a'..='z'), &[' ', '\n', '"', ',', '\0', '\u{feff}']),
    [String] => s.pick(|r| format!("é{}", r.random::<u16>()), &ODD_TEXTS.map(String::from)),
    [Float<f64>] => Float(s.pick(|r| r.random(), &[f64::NAN, f64::INFINITY, -0.0, f64::MIN, 5e-324])),
    [Float<f32>] => Float(s.pick(|r| r.random(), &[f32::NAN, f32::NEG_INFINITY, -0.0, f32::MAX])),
    [Uuid] => Uuid::from_u128(s.random.random()),
    [Decimal] => s.pick(
        |r| Decimal::new(r.random(), r.random_range(0..=18)),
        &[Decimal::MAX, Decimal::new(1, 28), -Decimal::ZERO, Decimal::new(10_i64.pow(18), 0)],
    ),
    [BigDecimal] => s.pick(
        |r| BigDecimal::new(r.random::<i32>().into(), r.random_range(-3..9)),
        &parsed(["1e60", "1e-60", "0.1", "1234567890123456789012345678901234567890.5"]),
    ),
    [NaiveDateTime] => s.pick(
        |r| DateTime::from_timestamp_micros(r.random::<i64>() >> 10).unwrap().naive_utc(),
        &parsed([
            "2016-12-31T23:59:60", "1969-12-31T23:59:59.999999999", "-0001-01-01T00:00:00",
            "+10000-01-01T00:00:00.5", "0000-01-01T00:00:00",
        ]),
    ),
    [NaiveDate] => NaiveDateTime::any(s).date(),
    [NaiveTime] => NaiveDateTime::any(s).time(),
    [DateTime<Utc>] => NaiveDateTime::any(s).and_utc(),
    [DateTime<FixedOffset>] => {
        let offset = s.pick(|r| r.random_range(-48..56) * 900, &[19 * 60 + 32, -1, 86_399]);
        let at = DateTime::<Utc>::any(s);
        let in_zone = |at: DateTime<Utc>, east| at.with_timezone(&FixedOffset::east_opt(east).unwrap());
        let [leap_second] = parsed(["2016-12-31T23:59:60.5Z"]);
        s.pick(|_| in_zone(at, offset), &[in_zone(leap_second, 19 * 60 + 32)])
    },
    [jiff::Timestamp] => {
        let odd = [jiff::Timestamp::MIN, jiff::Timestamp::MAX];
        s.pick(|r| jiff::Timestamp::from_microsecond(r.random::<i64>() >> 10).unwrap(), &odd)
    },
    [jiff::civil::DateTime] => jiff::tz::Offset::UTC.to_datetime(Any::any(s)),
    [time::OffsetDateTime] => {
        let at = DateTime::from_timestamp_micros(s.random.random::<i64>() >> 10).unwrap();
        let offset = time::UtcOffset::from_whole_seconds(s.pick(|_| 3600, &[-1172, 1])).unwrap();
        time::OffsetDateTime::from(std::time::SystemTime::from(at)).to_offset(offset)
    },
    [time::Date] => s.pick(|_| time::Date::MAX, &[time::Date::MIN]),
    [()] => s.pick(|_| (), &[()]),
    [Size] => if bool::any(s) { Size::Small } else { Size::Large },
    [Change] => match s.random.random_range(0..3) {
        0 => Change::None,
        1 => Change::To(Any::any(s)),
        _ => Change::Between { from: Any::any(s), to: Any::any(s) },
    },
    [Tagged] => match bool::any(s) {
        true => Tagged::Paid { amount: Any::any(s), at: Any::any(s) },
        false => Tagged::Noted { text: Any::any(s), weight: Any::any(s) },
    },
    for<T> [Option<T>] => bool::any(s).then(|| T::any(s)),
    for<T> [Box<T>] => Box::new(T::any(s)),
    for<T> [Vec<T>] => s.several(),
    for<T> [[T; 3]] => std::array::from_fn(|_| T::any(s)),
    for<T: Ord> [BTreeSet<T>] => s.several(),
    for<K: Ord, V> [BTreeMap<K, V>] => s.several::<(K, V), _>(),
    for<A, B> [(A, B)] => (A::any(s), B::any(s)),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Size {
    Small,
    Large,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Change {
    None,
    To(Float<f64>),
    Between { from: Decimal, to: DateTime<FixedOffset> },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind")]
enum Tagged {
    Paid { amount: Decimal, at: DateTime<FixedOffset> },
    Noted { text: Option<String>, weight: Float<f64> },
}

/// Defines a struct, and a test of it with the sinks that cannot take it.
macro_rules! records {
    ($($test:ident, unfit $unfit:expr, $name:ident { $($(#[$serde:meta])* $field:ident: $type:ty),* })*) => {$(
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        struct $name { $($(#[$serde])* $field: $type),* }

        any! { s: [$name] => Self { $($field: Any::any(s)),* }, }

        #[test]
        fn $test() {
            check::<$name>(&$unfit);
        }
    )*};
}

records! {
    texts, unfit [], Texts { key: Option<String>, text: String, maybe: Option<String>, letter: Option<char> }
    numbers, unfit [], Numbers {
        key: Option<i64>, wide: Option<Float<f64>>, narrow: Float<f32>, unsigned: u64, huge: i128,
        truth: bool, size: Option<Size>
    }
    money, unfit [], Money { key: Decimal, amount: Option<Decimal>, big: BigDecimal, id: Uuid }
    times, unfit [], Times {
        key: DateTime<FixedOffset>, zoned: Box<DateTime<FixedOffset>>, day: Option<NaiveDate>,
        clock: NaiveTime, local: NaiveDateTime, utc: DateTime<Utc>
    }
    times_of_other_crates, unfit [], OtherTimes {
        key: jiff::Timestamp, local: jiff::civil::DateTime, zoned: time::OffsetDateTime, day: time::Date
    }
    nested, unfit ["csv"], Nested {
        key: NaiveDate, inner: Option<Texts>, lists: Vec<Vec<Option<String>>>, bytes: Vec<u8>,
        embedding: [Float<f32>; 3], set: BTreeSet<i64>, by_name: BTreeMap<String, Option<Decimal>>,
        by_time: BTreeMap<DateTime<FixedOffset>, (bool, Uuid)>
    }
    enums, unfit ["csv", "parquet"], Enums { key: Size, change: Change, tagged: Vec<Tagged> }
    flattened, unfit ["parquet"], Flattened { n: u8, #[serde(flatten)] texts: Texts }
    nulls_within_options, unfit ["csv", "json", "parquet"], Nulls { key: bool, twice: Option<Option<u8>> }
}

#[test]
fn records_without_names() {
    check::<Option<String>>(&["by key"]);
    check::<(String, (Option<String>, Option<time::Date>))>(&["by key"]);
    check::<Vec<String>>(&["by key", "csv"]);
    check::<(u8, Option<()>)>(&["csv", "json", "parquet"]);
}
