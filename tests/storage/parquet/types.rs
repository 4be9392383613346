//! Dates, timestamps, decimals and UUIDs as columns of their own types.

use std::collections::BTreeMap;

use chrono::{DateTime, NaiveDate, NaiveDateTime, Utc};
use rdd::prelude::*;
use rdd::{SaveOptions, TimeUnit};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use super::{context, convert, read};
use crate::common::{assert_fails, threads};
use crate::files::{Files, One};
use crate::types::{Typed, typed};

/// Saves the records, and returns what comes back and the type of each column.
fn save<T: Data>(records: Vec<T>, options: SaveOptions) -> rdd::Result<(Vec<T>, Vec<String>)> {
    let folder = tempfile::tempdir()?;
    context().parallelize(records, 1).save_as_parquet_with(folder.path(), options)?;
    let schema = context().parquet_batches(folder.path())?.first()?.unwrap().schema();
    let types = schema.fields().iter().map(|field| {
        field.extension_type_name().map_or_else(|| field.data_type().to_string(), String::from)
    });
    Ok((read(folder.path())?, types.collect()))
}

fn in_unit(unit: TimeUnit) -> SaveOptions {
    SaveOptions::default().timestamp_unit(unit)
}

#[test]
fn each_has_its_column_type_and_comes_back() {
    let cases = [
        (in_unit(TimeUnit::Micros), "Timestamp(µs)", "Timestamp(µs, \"UTC\")"),
        (SaveOptions::default(), "Utf8", "Utf8"),
    ];
    for (options, local, utc) in cases {
        let (records, types) = save(typed(), options.decimal("big", 20, 12)).unwrap();
        assert_eq!(records, typed());
        let expected = [
            &["Date32", local, utc, "Utf8"][..],
            &["Date32", local, utc],
            &["Date32", local, utc, utc, "Utf8"],
            &["Decimal128(38, 18)", "Decimal128(20, 12)", "arrow.uuid"],
        ];
        assert_eq!(types, expected.concat());
    }
}

#[test]
fn they_are_found_at_any_depth() {
    type Nested = (Vec<One<Decimal>>, BTreeMap<NaiveDate, Option<time::Date>>, Vec<DateTime<Utc>>);
    let nested: Nested = (
        vec![One { v: Decimal::new(1050, 2) }],
        [(NaiveDate::MAX, Some(time::Date::MIN)), (NaiveDate::MIN, None)].into(),
        vec![DateTime::UNIX_EPOCH],
    );
    let options = in_unit(TimeUnit::Millis).decimal("_1.v", 4, 2);
    let (records, types) = save(vec![nested.clone()], options).unwrap();
    assert_eq!((records[0].0[0].v.to_string(), &records[0]), ("10.50".to_owned(), &nested));
    assert!(
        types[1].matches("Date32").count() == 2 && types[2].contains("Timestamp(ms"),
        "{types:?}"
    );
    assert_eq!(
        save(vec![Decimal::ONE], SaveOptions::default().decimal("value", 1, 0)).unwrap().1,
        ["Decimal128(1, 0)"]
    );
}

#[test]
fn a_decimal_is_read_as_the_nearest_float() {
    // The last has too many digits for one division, and takes its batch with it.
    let texts = ["0.07", "-1234.56", "90071992547409.91", "9007199254740993.11"];
    for texts in [&texts[..3], &texts] {
        let decimals = texts.iter().map(|text| text.parse::<Decimal>().ok()).chain([None]);
        let (folder, options) = (tempfile::tempdir().unwrap(), SaveOptions::default());
        let decimals = context().parallelize(decimals, 1);
        decimals.save_as_parquet_with(folder.path(), options.decimal("value", 18, 2)).unwrap();
        let floats = texts.iter().map(|text| text.parse().ok()).chain([None]);
        assert_eq!(read::<Option<f64>>(folder.path()).unwrap(), Vec::from_iter(floats));
    }
}

#[test]
fn a_value_that_does_not_fit_is_an_error_with_the_value() {
    let decimal =
        |text: &str, options| save(vec![One { v: text.parse::<Decimal>().unwrap() }], options);
    let cents = || SaveOptions::default().decimal("v", 4, 2);
    assert_eq!(decimal("-99.9900", cents()).unwrap().0[0].v.to_string(), "-99.99");
    assert_fails(decimal("1.005", cents()), &["`v`", "1.005", "DECIMAL(4, 2)", "`decimal`"]);
    assert_fails(decimal("100", cents()), &["100 does not fit"]);
    assert_fails(decimal(&Decimal::MAX.to_string(), SaveOptions::default()), &["DECIMAL(38, 18)"]);
    assert_fails(decimal("1", cents().decimal("w", 4, 2)), &["`w`", "no decimal field"]);
    assert_fails(decimal("1", cents().decimal("v", 39, 2)), &["precision 39"]);

    let at = |text: &str, unit| save(vec![text.parse::<NaiveDateTime>().unwrap()], in_unit(unit));
    assert_fails(at("2024-03-01T10:30:00.000001", TimeUnit::Millis), &["10:30:00.000001", "finer"]);
    assert_fails(at("2300-01-01T00:00:00", TimeUnit::Nanos), &["2300-01-01", "range"]);
    assert_fails(at("2016-12-31T23:59:60", TimeUnit::Micros), &["23:59:60", "leap second"]);
    let fine = "1969-12-31T23:59:59.999999999";
    assert_eq!(at(fine, TimeUnit::Nanos).unwrap().0, [fine.parse().unwrap()]);
}

#[test]
fn one_warning_names_the_timestamps_that_stay_text() {
    let files = Files::new();
    let (warnings, records) = (files.watch_warnings(), files.ctx.parallelize(typed(), 3));
    records.save_as_parquet_with(files.path("a"), in_unit(TimeUnit::Micros)).unwrap();
    records.save_as_parquet(files.path("b")).unwrap();
    let [warning] = &warnings()[..] else { panic!("not one warning") };
    assert!(
        warning.contains("`local`, `utc`") && warning.contains("`timestamp_unit`"),
        "{warning}"
    );
}

#[test]
fn dates_that_were_saved_as_text_or_as_tuples_are_read() {
    let date = NaiveDate::from_ymd_opt(2024, 3, 1).unwrap();
    assert_eq!(convert::<_, NaiveDate>([date.to_string()]).unwrap(), [date]);
    let date = time::Date::from_ordinal_date(2024, 61).unwrap();
    assert_eq!(convert::<_, time::Date>([(2024, 61_u16)]).unwrap(), [date]);
    assert_eq!(convert::<_, One<time::Date>>([One { v: (2024, 61_u16) }]).unwrap()[0].v, date);
}

#[test]
fn folder_names_give_them() {
    #[derive(Clone, Serialize, Deserialize)]
    struct Row {
        at: NaiveDateTime,
        day: time::Date,
        rate: Decimal,
    }
    let files = Files::new();
    let folder = files.path("t/at=2024-03-01 10%3A30%3A00/day=2024-03-01/rate=0.10");
    files.ctx.range(0..1, 1).save_as_parquet(folder).unwrap();
    let Row { at, day, rate } = &read::<Row>(files.path("t")).unwrap()[0];
    assert_eq!(format!("{at} {day} {rate}"), "2024-03-01 10:30:00 2024-03-01 0.10");
}

#[test]
fn checkpoints_keep_what_a_column_would_lose() {
    let folder = tempfile::tempdir().unwrap();
    let ctx = threads().checkpoint_dir(folder.path()).build().unwrap();
    let stored = ctx.parallelize(typed(), 2).checkpoint_as("typed").unwrap();
    let text = |records: Vec<Typed>| format!("{records:?}");
    assert_eq!(text(stored.collect().unwrap()), text(typed()));

    let odd = ["2016-12-31T23:59:60.000000001+05:45", "-0001-01-01T00:00:00-01:00"];
    let odd = odd.map(|text| text.parse::<DateTime<chrono::FixedOffset>>().unwrap());
    let stored = ctx.parallelize(odd, 1).checkpoint_as("odd").unwrap();
    assert_eq!(format!("{:?}", stored.collect().unwrap()), format!("{odd:?}"));
}

#[test]
fn they_name_partitions_in_every_format() {
    let files = Files::new();
    let records = files.ctx.parallelize(typed(), 1);
    let keys = ["date", "utc", "jiff_local", "time_date", "time_offset", "amount", "id"];
    let options = || in_unit(TimeUnit::Micros).partition_by(keys);
    records.save_as_parquet_with(files.path("parquet"), options()).unwrap();
    records.save_as_csv_with(files.path("csv"), options()).unwrap();
    records.save_as_json_with(files.path("json"), options()).unwrap();
    let tables = [
        files.ctx.parquet_file::<Typed>(files.path("parquet")),
        files.ctx.csv_file(files.path("csv")),
        files.ctx.json_file(files.path("json")),
    ];
    for table in tables {
        let found = table.unwrap().collect().unwrap();
        assert!(
            found.len() == 4 && typed().iter().all(|record| found.contains(record)),
            "{found:?}"
        );
    }
}
