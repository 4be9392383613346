//! Files that `fixtures/generate_parquet.py` had Spark, pyarrow, DuckDB and Polars write.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{fixture, read};
use crate::common::assert_fails;

const WRITERS: [&str; 4] = ["spark", "pyarrow", "duckdb", "polars"];

#[derive(Clone, Serialize, Deserialize)]
struct Order {
    counts: BTreeMap<String, u8>,
    id: i64,
    customer_name: String,
    status: Status,
    price: f64,
    day: String,
    at: String,
    tags: Option<Vec<Option<String>>>,
    grid: Vec<Vec<i16>>,
    address: Option<Zip>,
    stops: Vec<(String, u32)>,
}

#[derive(Clone, Serialize, Deserialize)]
enum Status {
    Open,
    Paid,
}

#[derive(Clone, Serialize, Deserialize)]
struct Zip {
    zip: Option<u16>,
}

/// The column `$name` of a fixture, as `$type`.
macro_rules! column {
    ($file:expr, $name:ident: $type:ty) => {{
        #[derive(Clone, Serialize, Deserialize)]
        struct Row {
            $name: $type,
        }
        read::<Row>(fixture($file))
            .map(|rows| Vec::from_iter(rows.into_iter().map(|row| row.$name)))
    }};
}

#[test]
fn all_writers_give_the_same_records() {
    let expected = json!([
        {"id": 1, "customer_name": "Ann", "status": "Open", "price": 19.99, "day": "2024-02-29",
         "at": "1969-12-31T23:59:59.999999Z", "tags": ["a", null], "grid": [[1, 2], []],
         "address": {"zip": 150}, "stops": [["Bern", 3000]], "counts": {"x": 1, "y": 2}},
        {"id": 2, "customer_name": "Zoë", "status": "Paid", "price": -0.05, "day": "0001-01-01",
         "at": "0001-01-01T00:00:00Z", "tags": [], "grid": [],
         "address": null, "stops": [], "counts": {}},
        {"id": 3, "customer_name": "", "status": "Open", "price": 0.0, "day": "9999-12-31",
         "at": "9999-12-31T23:59:59Z", "tags": null, "grid": [[3]],
         "address": {"zip": null}, "stops": [], "counts": {"z": 3}},
    ]);
    let files = WRITERS.map(|writer| format!("{writer}/orders.parquet"));
    for file in files.iter().map(String::as_str).chain(["spark/legacy-lists.parquet"]) {
        assert_eq!(json!(read::<Order>(fixture(file)).unwrap()), expected, "{file}");
    }
}

#[test]
fn times_as_integers_and_decimals_as_text() {
    #[derive(Clone, Serialize, Deserialize)]
    struct Raw {
        day: i32,
        at: i64,
        price: String,
    }
    let expected = json!([
        {"day": 19_782, "at": -1, "price": "19.99"},
        {"day": -719_162, "at": -62_135_596_800_000_000_i64, "price": "-0.05"},
        {"day": 2_932_896, "at": 253_402_300_799_000_000_i64, "price": "0.00"},
    ]);
    for writer in WRITERS {
        let rows = read::<Raw>(fixture(writer).join("orders.parquet")).unwrap();
        assert_eq!(json!(rows), expected, "{writer}");
    }
}

#[test]
fn folders_give_columns() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Sale {
        shop: Option<String>,
        amount: i32,
        year: u16,
    }
    let sale = |amount, year, shop: &str| Sale { shop: Some(shop.into()), amount, year };
    for writer in WRITERS {
        let mut sales = read::<Sale>(fixture(writer).join("sales")).unwrap();
        sales.sort_by_key(|sale| sale.amount);
        assert_eq!(
            sales[..3],
            [sale(10, 2023, "007"), sale(20, 2024, "a/b c%"), sale(30, 2024, "é")],
            "{writer}"
        );
        if writer == "pyarrow" {
            assert_eq!(sales[3..], [Sale { shop: None, amount: 40, year: 2025 }]);
        }
    }
    assert_eq!(column!("spark/sales", year: i64).unwrap(), [2023, 2024, 2024]);
}

#[test]
fn all_codecs() {
    let expected: Vec<i64> = (0..6).flat_map(|_| 0..100).collect();
    assert_eq!(read::<i64>(fixture("pyarrow/codecs")).unwrap(), expected);
}

#[test]
fn every_arrow_type_that_pyarrow_keeps() {
    #[derive(Clone, Serialize, Deserialize)]
    struct Types {
        large_binary: Vec<u8>,
        fixed_binary: String,
        fixed_list: [f32; 2],
        wide_decimal: String,
        whole_decimal: u8,
        #[serde(flatten)]
        rest: Value,
    }
    let expected = json!([{
        "dictionary": "b", "large_string": "large", "string_view": "more than twelve bytes",
        "large_binary": [0, 255], "fixed_binary": "ab", "large_list": [1, 2],
        "fixed_list": [0.5, 1.5], "half": 1.5, "unsigned": u64::MAX,
        "wide_decimal": format!("{}.5", "1".repeat(40)), "whole_decimal": 42,
        "local_time": "1970-01-01T00:00:01.500", "zoned_time": "1970-01-01T00:00:00.000000001Z",
        "date64": "2000-01-02", "time_of_day": "13:14:15.000016", "duration": 90, "nothing": null,
    }]);
    assert_eq!(json!(read::<Types>(fixture("pyarrow/types.parquet")).unwrap()), expected);
}

#[test]
fn int96_keeps_its_nanoseconds() {
    let times = read::<String>(fixture("pyarrow/int96.parquet")).unwrap();
    assert_eq!(times, ["1970-01-01T00:00:01.000000001", "1969-12-31T23:59:59.999999999"]);
}

#[test]
fn what_cannot_be_read_right_is_an_error() {
    let types = "duckdb/types.parquet";
    assert_eq!(column!(types, id: String).unwrap(), ["123e4567-e89b-12d3-a456-426614174000"]);
    assert_fails(column!(types, never: String), &["`never`", "out of range"]);
    assert_fails(column!(types, span: String), &["`span`", "Interval"]);
    assert_fails(
        read::<String>(fixture("spark/legacy-calendar.parquet")),
        &["row 2", "legacy calendar"],
    );
}
