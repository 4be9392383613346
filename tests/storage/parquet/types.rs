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
    let (local, utc) = ("Timestamp(µs)", "Timestamp(µs, \"UTC\")");
    let (records, types) = save(typed(), SaveOptions::default().decimal("big", 20, 12)).unwrap();
    assert_eq!(records, typed());
    let expected = [
        &["Date32", local, utc, "Utf8"][..],
        &["Date32", local, utc],
        &["Date32", local, utc, utc, "Utf8"],
        &["Decimal128(38, 18)", "Decimal128(20, 12)", "arrow.uuid"],
    ];
    assert_eq!(types, expected.concat());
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
    let by_default = save(vec![fine.parse::<NaiveDateTime>().unwrap()], SaveOptions::default());
    assert_fails(by_default, &[fine, "truncate it", "`timestamp_unit` to `TimeUnit::Nanos`"]);
    assert_eq!(at(fine, TimeUnit::Nanos).unwrap().0, [fine.parse().unwrap()]);
}

#[test]
fn a_table_may_hold_timestamps_as_text_in_some_files() {
    let files = Files::new();
    let texts = ["2024-03-01T10:00:00.000000001Z", "2024-03-01T10:00:00.500+01:00"];
    let times = texts.map(|text| One { v: text.parse::<DateTime<Utc>>().unwrap() });
    let old = files.ctx.parallelize(texts.map(|text| One { v: text.to_owned() }), 1);
    old.save_as_parquet(files.path("t")).unwrap();
    let new = files.ctx.parallelize([times[1].clone()], 1);
    new.save_as_parquet_with(files.path("t"), SaveOptions::default().append(true)).unwrap();
    let mut found = read::<One<DateTime<Utc>>>(files.path("t")).unwrap();
    found.sort_by_key(|one| one.v);
    assert_eq!(found, [1, 1, 0].map(|at| times[at].clone()));
}

#[test]
fn an_array_is_a_list_and_is_also_read_from_a_tuple() {
    let record = ([0.5_f32, -1.0], Some([One { v: 1 }]), *b"key");
    let (records, types) = save(vec![record.clone()], SaveOptions::default()).unwrap();
    assert_eq!(records, [record]);
    assert!(types[0].starts_with("List(") && types[0].contains("Float32"), "{types:?}");
    assert!(types[1].starts_with("List(") && types[2] == "Binary", "{types:?}");
    assert_eq!(
        convert::<_, One<[f32; 2]>>([One { v: (0.5_f32, 1.0_f32) }]).unwrap()[0].v,
        [0.5, 1.0]
    );
    assert_eq!(convert::<_, [i64; 2]>([vec![1, 2]]).unwrap(), [[1, 2]]);
    assert_fails(convert::<_, One<[i64; 2]>>([One { v: [1, 2, 3] }]), &["`v`", "3 items"]);
}

#[test]
fn a_float_does_not_become_infinite() {
    assert_eq!(convert::<_, f32>([0.5, f64::INFINITY]).unwrap(), [0.5, f32::INFINITY]);
    assert_fails(convert::<_, f32>([1e300]), &["1e300", "range of f32"]);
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
        utc: DateTime<Utc>,
        none: Option<NaiveDate>,
        text: Option<String>,
    }
    let files = Files::new();
    let folder = files.path("t/at=2024-03-01 10%3A30%3A00/day=2024-03-01/rate=0.10");
    let folder = folder.join("utc=2024-05-06 07%3A00%3A00/none=NULL/text=NULL");
    files.ctx.range(0..1, 1).save_as_parquet(folder).unwrap();
    let Row { at, day, rate, utc, none, text } = &read::<Row>(files.path("t")).unwrap()[0];
    assert_eq!(format!("{utc} {none:?} {text:?}"), r#"2024-05-06 07:00:00 UTC None Some("NULL")"#);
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
