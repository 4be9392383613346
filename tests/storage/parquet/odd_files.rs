//! The files of `fixtures/generate_odd_files.py`, which have one peculiarity each.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use chrono::{DateTime, NaiveDateTime, Utc};
use rdd::arrow::array::{
    ArrayRef, RecordBatch, StructArray, Time32SecondArray, TimestampSecondArray,
};
use rdd::prelude::*;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{context, convert, fixture, read};
use crate::common::assert_fails;
use crate::files::{Files, One};

fn odd(name: &str) -> PathBuf {
    fixture(&format!("../odd-parquet/{name}.parquet"))
}

fn values<T: Data>(name: &str) -> rdd::Result<Vec<T>> {
    Ok(read::<One<T>>(odd(name))?.into_iter().map(|one| one.v).collect())
}

/// Reads a file as batches and saves them. Returns the only file written.
fn saved_again(files: &Files, name: &str) -> rdd::Result<PathBuf> {
    files.ctx.parquet_batches(odd(name))?.save_batches_as_parquet(files.path(name))?;
    Ok(files.path(name).join("part-00000.parquet"))
}

#[test]
fn decimals_are_not_rounded() {
    let decimals = values::<Decimal>("decimal18").unwrap();
    assert_eq!(format!("{decimals:?}"), "[99999999999999.99, 10.50]");
    assert_eq!(values::<Value>("decimal18").unwrap(), [json!("99999999999999.99"), json!(10.5)]);
    assert_eq!(values::<f64>("decimal18").unwrap()[1], 10.5);
    assert_eq!(values::<Value>("number38").unwrap(), [json!(9_007_199_254_740_993_i64)]);
    assert_fails(
        values::<Decimal>("decimal38"),
        &["0.12345678901234567890123456789012", "more digits"],
    );
}

#[test]
fn integers_count_one_unit_in_all_files() {
    let files = Files::new();
    let table = |names: &[&str]| {
        let folder = files.path(&names.concat());
        files.ctx.parallelize([(1, 2)], 1).save_as_parquet(folder.join("0-other-columns")).unwrap();
        for name in names {
            fs::copy(odd(name), folder.join(name)).unwrap();
        }
        folder
    };
    let mixed = table(&["ms", "us"]);
    let parts = ["/us: the column `v` counts microseconds", "milliseconds in", "/ms"];
    assert_fails(read::<One<Option<i64>>>(&mixed), &parts);
    let times = read::<One<Option<NaiveDateTime>>>(&mixed).unwrap();
    assert!(times[1].v.is_some() && times[1] == times[2]);
    assert_fails(read::<One<Option<i64>>>(table(&["date64", "ms"])), &["days", "milliseconds"]);
    assert_fails(read::<Value>(table(&["micros", "seconds"])), &["microseconds", "counts seconds"]);
    let micros = read::<One<Option<i64>>>(table(&["int96", "us"])).unwrap();
    assert_eq!([micros[1].v, micros[2].v], [Some(1_709_289_000_000_000); 2]);
}

#[test]
fn an_instant_names_the_type_that_takes_it() {
    assert_fails(values::<NaiveDateTime>("int96"), &["2024-03-01T10:30:00Z", "`DateTime<Utc>`"]);
    assert_fails(values::<DateTime<Utc>>("us"), &["2024-03-01T10:30:00", "`NaiveDateTime`"]);
    assert_eq!(values::<DateTime<Utc>>("int96").unwrap()[0].timestamp(), 1_709_289_000);
    assert_eq!(values::<i64>("far-int96").unwrap(), [9_089_380_393_200_000_000]);
}

#[test]
fn intervals_do_not_lose_their_months() {
    let files = Files::new();
    assert_fails(saved_again(&files, "months"), &["months.parquet", "`v`", "with months"]);
    let days = context().parquet_batches(saved_again(&files, "days").unwrap()).unwrap();
    assert!(format!("{:?}", days.collect().unwrap()).contains("days: 3"));
}

#[test]
fn batches_do_not_shift_sparks_early_dates() {
    let batches = context().parquet_batches(fixture("spark/legacy-calendar.parquet")).unwrap();
    assert_fails(batches.count(), &["legacy-calendar.parquet", "`day`", "legacy calendar"]);
}

#[test]
fn times_keep_their_meaning_in_a_copy_as_batches() {
    let files = Files::new();
    let column = |path| {
        let batch = context().parquet_batches(without_arrows_note(&files, path)).unwrap().first();
        batch.unwrap().unwrap().schema().field(0).clone()
    };
    let zoned = column(saved_again(&files, "timetz").unwrap());
    assert!(zoned.metadata().contains_key("adjusted_to_utc"), "{zoned}");
    assert_fails(saved_again(&files, "fine-int96"), &["`v`", "finer than a microsecond"]);

    let seconds: ArrayRef = Arc::new(TimestampSecondArray::from(vec![Some(1), None]));
    let clock: ArrayRef = Arc::new(Time32SecondArray::from(vec![61, 0]));
    let nested: ArrayRef = Arc::new(StructArray::try_from(vec![("clock", clock)]).unwrap());
    let batch = RecordBatch::try_from_iter([("at", seconds), ("v", nested)]).unwrap();
    let batches = files.ctx.parallelize([rdd::Batch::from(batch)], 1);
    batches.save_batches_as_parquet(files.path("s")).unwrap();
    let rows = read::<Value>(without_arrows_note(&files, files.path("s/part-00000.parquet")));
    assert_eq!(rows.unwrap()[0], json!({"at": "1970-01-01T00:00:01", "v": {"clock": "00:01:01"}}));
}

/// Other tools do not go by Arrow's note in the footer.
fn without_arrows_note(files: &Files, path: PathBuf) -> PathBuf {
    let mut bytes = fs::read(path).unwrap();
    if let Some(note) = bytes.windows(12).position(|key| key == b"ARROW:schema") {
        bytes[note] = b'x';
    }
    files.write("f", bytes)
}

#[test]
fn batches_keep_the_types_that_other_tools_see() {
    let files = Files::new();
    for (name, extension) in [("uuid", "arrow.uuid"), ("json", "arrow.json")] {
        let file = without_arrows_note(&files, saved_again(&files, name).unwrap());
        let batch = context().parquet_batches(file).unwrap().first().unwrap();
        assert_eq!(batch.unwrap().schema().field(0).extension_type_name(), Some(extension));
    }
    assert_eq!(values::<i64>("date64").unwrap(), [19_783]);
    assert_eq!(read::<i64>(saved_again(&files, "date64").unwrap()).unwrap(), [19_783]);
    let names = context().parquet_batches(saved_again(&files, "enum").unwrap()).unwrap();
    assert_eq!(names.first().unwrap().unwrap()["v"].data_type().to_string(), "Utf8");
}

#[test]
fn an_enum_column_and_a_dictionary_offset_of_zero() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    enum Status {
        Open,
        Paid,
    }
    assert_eq!(values::<Status>("enum").unwrap(), [Status::Open, Status::Paid]);
    assert_eq!(values::<i64>("dictionary-at-zero").unwrap(), [7, 8]);
}

#[test]
fn whole_floats_are_integers() {
    assert_eq!(convert::<_, Option<u8>>([Some(8.0), None]).unwrap(), [Some(8), None]);
    assert_eq!(convert::<_, i64>([-8.0_f32]).unwrap(), [-8]);
    assert_fails(convert::<_, i64>([1e17]), &["expected i64"]);
}

#[test]
fn any_value_takes_binary_text_and_integer_keys() {
    let records = || [(b"text".to_vec(), BTreeMap::from([(1, 2)]))];
    assert_eq!(convert::<_, Value>(records()).unwrap(), [json!({"_1": "text", "_2": {"1": 2}})]);
    assert_eq!(convert::<_, (String, BTreeMap<String, u8>)>(records()).unwrap()[0].1["1"], 2);
}

#[test]
fn a_footer_may_have_dremios_list_where_a_number_belongs() {
    // A plain page with the numbers 7 and 9.
    let page = b"\x15\0\x15\x10\x15\x10\x2c\x15\x04\x15\0\x15\x06\x15\x06\0\0\x07\0\0\0\x09\0\0\0";
    let footer = [
        &b"\x15\x02\x19\x2c\x48\x01r\x15\x02\0\x15\x02\x25\0\x18\x01v\0\x16\x04"[..],
        b"\x19\x1c\x19\x1c\x26\x08\x1c\x15\x02\x19\x15\0\x19\x18\x01v\x15\0\x16\x04\x16\x32\x16\x32\x26\x08",
        // The field 15, as a list of one struct.
        b"\x69\x1c\x16\x2c\0",
        b"\0\0\x16\x32\x16\x04\0\0",
    ]
    .concat();
    let length = (footer.len() as u32).to_le_bytes();
    let files = crate::files::Files::new();
    let path = files.write("a", [&b"PAR1"[..], page, &footer, &length, b"PAR1"].concat());
    assert_eq!(super::read::<i32>(path).unwrap(), [7, 9]);
}
