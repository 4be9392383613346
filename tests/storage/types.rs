//! Dates, timestamps, decimals and UUIDs of other crates, in text formats and in folder names.

use std::fmt::Debug;
use std::str::FromStr;

use bigdecimal::BigDecimal;
use chrono::{DateTime, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, Utc};
use rdd::CsvOptions;
use rdd::prelude::*;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::files::{Files, One, assert_fails};

/// A field of each type that has a column type of its own, and of their relatives.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Typed {
    date: NaiveDate,
    local: NaiveDateTime,
    utc: Option<DateTime<Utc>>,
    clock: NaiveTime,
    jiff_date: jiff::civil::Date,
    jiff_local: jiff::civil::DateTime,
    jiff_utc: jiff::Timestamp,
    time_date: Option<time::Date>,
    time_local: time::PrimitiveDateTime,
    time_offset: time::OffsetDateTime,
    time_utc: time::UtcDateTime,
    time_clock: time::Time,
    amount: Option<Decimal>,
    big: BigDecimal,
    id: uuid::Uuid,
}

/// Records from before the year 1 to the year 9999.
pub fn typed() -> Vec<Typed> {
    let micros = [-1, 1_709_289_000_123_456, -62_200_000_000_000_000, 253_400_000_000_000_000];
    let record = |micros: i64| {
        let utc = DateTime::from_timestamp_micros(micros).unwrap();
        let jiff_utc = jiff::Timestamp::from_microsecond(micros).unwrap();
        let jiff_local = jiff::tz::Offset::UTC.to_datetime(jiff_utc);
        let time =
            time::OffsetDateTime::from_unix_timestamp_nanos(i128::from(micros) * 1000).unwrap();
        Typed {
            date: utc.date_naive(),
            local: utc.naive_utc(),
            utc: (micros != -1).then_some(utc),
            clock: utc.time(),
            jiff_date: jiff_local.date(),
            jiff_local,
            jiff_utc,
            time_date: (micros != -1).then_some(time.date()),
            time_local: time.date().with_time(time.time()),
            time_offset: time.to_offset(time::UtcOffset::from_hms(-3, -30, 0).unwrap()),
            time_utc: time.to_utc(),
            time_clock: time.time(),
            amount: (micros != -1)
                .then(|| Decimal::from_i128_with_scale(i128::from(micros) * 1_000_000_007, 18)),
            big: BigDecimal::new(micros.into(), 12),
            id: uuid::Uuid::from_u64_pair(micros as u64, 7),
        }
    };
    micros.map(record).to_vec()
}

fn parsed<T: FromStr<Err: Debug>>(text: &str) -> T {
    text.parse().unwrap()
}

/// Reads `text` as a `T` from CSV, from JSON and from a folder's name.
fn read<T: Data>(text: &str) -> [rdd::Result<T>; 3] {
    let files = Files::new();
    let csv = files.write("f.csv", format!("v,w\n\"{text}\",1\n"));
    let json = files.write("f.json", json!({"v": text}).to_string());
    files.write(&format!("t/v={}/f.json", text.replace('/', "%2F").replace(':', "%3A")), "{}");
    let ctx = &files.ctx;
    [ctx.csv_file::<One<T>>(csv), ctx.json_file(json), ctx.json_file(files.path("t"))]
        .map(|records| Ok(records?.collect()?.remove(0).v))
}

#[track_caller]
fn assert_reads<T: Data + Debug + PartialEq>(texts: &[&str], expected: T) {
    for text in texts {
        for value in read::<T>(text) {
            assert_eq!(value.unwrap(), expected, "{text}");
        }
    }
}

#[track_caller]
fn assert_refuses<T: Data + Debug>(text: &str, cause: &str) {
    for value in read::<T>(text) {
        assert_fails(value, &["`v`", text, cause]);
    }
}

#[test]
fn they_come_back_from_csv_and_json() {
    let files = Files::new();
    let records = files.ctx.parallelize(typed(), 2);
    records.save_as_csv(files.path("csv")).unwrap();
    records.save_as_json(files.path("json")).unwrap();
    assert_eq!(files.ctx.csv_file::<Typed>(files.path("csv")).unwrap().collect().unwrap(), typed());
    assert_eq!(
        files.ctx.json_file::<Typed>(files.path("json")).unwrap().collect().unwrap(),
        typed()
    );

    let pairs: Vec<_> = typed().into_iter().map(|record| (record.time_local, 1)).collect();
    files.ctx.parallelize(pairs.clone(), 1).save_as_csv(files.path("pairs")).unwrap();
    let found = files.ctx.csv_file::<(time::PrimitiveDateTime, i32)>(files.path("pairs"));
    assert_eq!(found.unwrap().collect().unwrap(), pairs);
}

#[test]
fn each_spelling_that_has_one_meaning_is_read() {
    let dates = [
        "2024-03-25",
        " 2024-3-25 ",
        "2024/03/25",
        "20240325",
        "25.03.2024",
        "25/3/2024",
        "03/25/2024",
        "25-Mar-2024",
        "25 March 2024",
        "Mar 25, 2024",
        "2024-03-25 00:00:00",
    ];
    assert_reads(&dates, parsed::<NaiveDate>("2024-03-25"));
    assert_reads(&dates[..3], jiff::civil::date(2024, 3, 25));
    assert_reads(&dates[..3], time::Date::from_ordinal_date(2024, 85).unwrap());

    let local =
        ["2024-03-01 22:30:00", "2024-03-01T22:30:00.000", "1.3.2024 22:30", "2024-03-01 10:30 PM"];
    assert_reads(&local, parsed::<NaiveDateTime>("2024-03-01T22:30:00"));

    let instants = [
        "2024-03-01 10:30:00Z",
        "2024-03-01 10:30:00+00",
        "2024-03-01 10:30:00 UTC",
        "2024-03-01 11:30:00.0 +01:00:00",
        "2024-03-01 07:00:00.0 -0330",
    ];
    assert_reads(&instants, parsed::<DateTime<Utc>>("2024-03-01T10:30:00Z"));
    assert_reads(&instants, parsed::<jiff::Timestamp>("2024-03-01T10:30:00Z"));
    assert_reads(&instants, time::UtcDateTime::from_unix_timestamp(1_709_289_000).unwrap());
    for zoned in read::<DateTime<FixedOffset>>(instants[4]) {
        assert_eq!(zoned.unwrap().to_rfc3339(), "2024-03-01T07:00:00-03:30");
    }
    assert_reads(&["2016-12-31T23:59:60"], parsed::<NaiveDateTime>("2016-12-31T23:59:60"));
}

#[test]
fn any_other_spelling_names_its_cause_and_its_cure() {
    assert_refuses::<NaiveDate>("01/02/2024", "day or month may come first; write it as");
    assert_refuses::<NaiveDate>("24-03-01", "a year of four digits");
    assert_refuses::<NaiveDate>("2024-02-30", "like 2024-03-01");
    assert_refuses::<NaiveDate>("45352", "count of days");
    assert_refuses::<NaiveDate>("2024-03-01 10:30:00", "read it as `NaiveDateTime`");
    assert_refuses::<NaiveDateTime>("2024-03-01 10:30:00Z", "read it as `DateTime<Utc>`");
    let [csv, json, folder] = read::<time::OffsetDateTime>("2024-03-01 10:30:00");
    assert_fails(csv, &["`v`", "no time zone", "`PrimitiveDateTime`"]);
    assert_fails(json, &["`v`", "no time zone", "`PrimitiveDateTime`"]);
    assert_eq!(folder.unwrap().unix_timestamp(), 1_709_289_000, "Spark leaves out the zone");
    assert_refuses::<uuid::Uuid>("123", "UUID");
}

#[test]
fn a_visitor_of_the_users_own_gets_the_text_as_it_is() {
    #[derive(Clone, Debug, PartialEq, Serialize)]
    struct American(NaiveDate);
    struct MonthFirst;

    impl serde::de::Visitor<'_> for MonthFirst {
        type Value = NaiveDate;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("a date")
        }

        fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<NaiveDate, E> {
            NaiveDate::parse_from_str(text, "%m.%d.%Y").map_err(E::custom)
        }
    }

    impl<'de> Deserialize<'de> for American {
        fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
            from.deserialize_str(MonthFirst).map(Self)
        }
    }
    assert_reads(&["01.02.2024"], American(parsed("2024-01-02")));
}

#[test]
fn decimals_keep_every_digit_or_fail() {
    let files = Files::new();
    for text in ["99999999999999.99", "10.50", "1234567890.123456789012345678", "-0.05"] {
        let bare =
            files.ctx.json_file::<One<Decimal>>(files.write("f", format!("{{\"v\":{text}}}")));
        for decimal in read::<Decimal>(text)
            .into_iter()
            .chain([bare.unwrap().first().map(|one| one.unwrap().v)])
        {
            assert_eq!(decimal.unwrap().to_string(), text);
        }
    }
    assert_reads(&["1.5e3", "1500.000000000000000000000000000000"], Decimal::from(1500));
    let long = "0.12345678901234567890123456789012";
    assert_refuses::<Decimal>(long, "more digits");
    assert_reads(&[long], parsed::<BigDecimal>(long));
    assert_reads(&["0.1"], parsed::<BigDecimal>("0.1"));
    assert_reads(&["99999999999999.99"], Value::from("99999999999999.99"));

    let german = CsvOptions::default().decimal_comma(true);
    let amounts =
        files.ctx.csv_file_with::<One<Decimal>>(files.write("f", "v;w\n10,50;1\n"), german);
    assert_eq!(amounts.unwrap().first().unwrap().unwrap().v.to_string(), "10.50");
}

#[test]
fn decimals_keep_every_digit_where_serde_hides_their_type() {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Flat<T> {
        #[serde(flatten)]
        rest: T,
    }
    #[derive(Clone, Debug, Serialize, Deserialize)]
    #[serde(tag = "kind")]
    enum Event {
        Paid { amounts: Vec<Decimal>, rate: f64, big: BigDecimal, more: Value },
    }
    let files = Files::new();
    let long = "12345678901234567.89";
    let json = files.write("f.json", format!("{{\"v\":{long}}}"));
    let csv = files.write("f.csv", format!("v\n{long}\n"));
    for flat in [files.ctx.json_file::<Flat<One<Decimal>>>(json), files.ctx.csv_file(csv)] {
        assert_eq!(flat.unwrap().collect().unwrap()[0].rest.v.to_string(), long);
    }

    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Priced<T> {
        amount: Decimal,
        big: Option<BigDecimal>,
        rate: T,
    }
    let csv = files.write("g.csv", "amount,big,rate\n10.50,,0.5\n10.50,0.10,0.5\n");
    let mut sources = vec![files.ctx.csv_file::<Flat<Priced<f64>>>(&csv)];
    #[cfg(feature = "parquet")]
    {
        let options = rdd::SaveOptions::default().decimal("amount", 4, 2).decimal("big", 4, 2);
        let decimals = files.ctx.csv_file::<Priced<Decimal>>(&csv).unwrap();
        decimals.save_as_parquet_with(files.path("t"), options).unwrap();
        sources.push(files.ctx.parquet_file(files.path("t")));
    }
    for source in sources {
        let last = json!(source.unwrap().collect().unwrap()[1]);
        assert_eq!(last, json!({"amount": "10.50", "big": "0.10", "rate": 0.5}));
    }

    let line = format!(
        r#"{{"amounts":[0.1,{long}],"rate":0.10000000000000001,"big":0.1,"kind":"Paid","more":["\":1.5",{long}]}}"#
    );
    let events = files.ctx.json_file::<Event>(files.write("g.json", format!("{line}\n{line}")));
    let expected = json!({"kind": "Paid", "amounts": ["0.1", long], "rate": 0.1, "big": "0.1",
                          "more": ["\":1.5", parsed::<f64>(long)]});
    assert_eq!(json!(events.unwrap().collect().unwrap()), json!([expected, expected]));
}

#[test]
fn empty_text_in_json_is_not_taken_for_a_missing_option() {
    let [csv, json, _] = read::<Option<Decimal>>("");
    assert_eq!(csv.unwrap(), None);
    let message = json.unwrap_err().to_string();
    assert!(message.contains("write a null") && !message.contains("`Option`"), "{message}");
}
