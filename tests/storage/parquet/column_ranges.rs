//! `column_range` gives what a plain filter gives.

use std::fmt::Debug;
use std::ops::{Bound, RangeBounds};
use std::path::{Path, PathBuf};

use chrono::{DateTime, NaiveDate, TimeDelta, Utc};
use rand::{RngExt, SeedableRng};
use rdd::prelude::*;
use rdd::{Result, SaveOptions};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use super::context;
use crate::files::{Files, assert_fails};

#[derive(Clone, Serialize, Deserialize)]
struct Row {
    id: i64,
    #[serde(default)]
    list: Option<Vec<i64>>,
}

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join(format!("tests/storage/fixtures/ranges/{name}.parquet"))
}

fn is_null(id: i64) -> bool {
    id % 10 == 7 || id / 100 == 3
}

fn ids(ctx: &Context, files: rdd::Files) -> Result<Vec<i64>> {
    ctx.parquet_file::<Row>(files)?.map(|row| row.id).collect()
}

/// Tries ranges with ends at the `value` of some rows, and at the `between` of others.
fn check<V: Serialize + PartialOrd + Debug + Clone>(
    column: &str,
    value: impl Fn(i64) -> V,
    between: impl Fn(i64) -> V,
) {
    let (ctx, mut random) = (context(), rand_pcg::Pcg64::seed_from_u64(28));
    for _ in 0..12 {
        // Pages start at multiples of 40.
        let mut ends =
            [(); 2].map(|()| random.random_range(0..16) * 40 + random.random_range(-1..2));
        ends.sort();
        let [start, end] = ends.map(|id| {
            let at = if random.random() { value(id) } else { between(id) };
            match random.random_range(0..5) {
                0 => Bound::Unbounded,
                1 | 2 => Bound::Included(at),
                _ => Bound::Excluded(at),
            }
        });
        let range = (start, end);
        let rows = (0..600).filter(|&id| !is_null(id) && range.contains(&value(id)));
        let expected = Vec::from_iter(rows.map(|id| (id, Some(vec![id; id as usize % 3]))));
        for name in ["indexed", "bare", "duckdb"] {
            let files = rdd::Files::new(fixture(name)).column_range(column, range.clone());
            let rows = ctx.parquet_file::<Row>(files).unwrap().map(|row| (row.id, row.list));
            assert_eq!(rows.collect().unwrap(), expected, "{name}, {column} in {range:?}");
        }
    }
}

#[test]
fn numbers() {
    check("signed", |id| id - 200, |id| (id - 200) * 1000);
    check("Signed", |id| id as f64 - 200.0, |id| id as f64 - 200.5);
    check("unsigned", |id| (1_i128 << 63) - 200 + i128::from(id), |id| i128::from(id - 300) << 57);
    check("single", |id| (id - 200) as f32 / 10.0, |id| (id as f32 - 200.5) / 10.0);
    let double = |id| if id % 50 == 0 { f64::NAN } else { (id - 200) as f64 / 10.0 };
    check("outer.inner", |id| id, |id| id + 5);
    check("spelled", |id| id - 200, |id| id - 205);

    let ctx = context();
    for (start, end) in
        [(-20.0, -15.0), (-0.0, 0.1), (25.0, f64::INFINITY), (f64::NEG_INFINITY, 99.0)]
    {
        let expected = (0..600).filter(|&id| !is_null(id) && (start..=end).contains(&double(id)));
        for name in ["indexed", "bare", "duckdb"] {
            let files = rdd::Files::new(fixture(name)).column_range("double", start..=end);
            assert_eq!(ids(&ctx, files).unwrap(), Vec::from_iter(expected.clone()));
        }
    }
}

#[test]
fn decimals() {
    check("cents", |id| Decimal::new(id - 200, 2), |id| Decimal::new(id * 10 - 2005, 3));
    let wide = |id: i64| Decimal::from(i128::from(id - 200) * 10_i128.pow(20) + 1);
    check("wide", wide, |id| wide(id) + Decimal::new(1, 5));
}

#[test]
fn texts_longer_than_their_statistics() {
    let text =
        |id: i64| format!("{}{}", "p".repeat(70), char::from_u32((0x40 + id) as u32).unwrap());
    check("text", text, |id| "p".repeat(id.unsigned_abs() as usize / 8));
}

#[test]
fn dates_and_timestamps() {
    let day = |id| NaiveDate::from_ymd_opt(1969, 7, 1).unwrap() + TimeDelta::days(id);
    check("day", day, |id| day(id + 5));
    check("day", |id| day(id).to_string(), |id| day(id + 5).to_string());
    let time = |id| "1969-12-20T00:00:00Z".parse::<DateTime<Utc>>().unwrap() + TimeDelta::hours(id);
    let between = |id| time(id) + TimeDelta::nanoseconds(if id % 80 == 0 { 1 } else { -1 });
    check("millis", time, between);
    check("nanos", |id| time(id).naive_utc(), |id| between(id).naive_utc());
    let jiff = |at: DateTime<Utc>| at.to_rfc3339().parse::<jiff::Timestamp>().unwrap();
    check("millis", |id| jiff(time(id)), |id| jiff(between(id)));
    let other =
        |at: DateTime<Utc>| time::OffsetDateTime::from_unix_timestamp(at.timestamp()).unwrap();
    check("millis", |id| other(time(id)), |id| other(time(id + 5)));
}

#[test]
fn batches_and_several_ranges() {
    let files = rdd::Files::new(fixture("indexed"))
        .column_range("id", 150..)
        .column_range("cents", .."0.5");
    let rows =
        context().parquet_batches(&files).unwrap().map(|batch| batch.num_rows()).collect().unwrap();
    assert_eq!(rows, [45, 45]);
}

#[test]
fn folders_and_files_that_lack_the_column() {
    #[derive(Clone, Serialize, Deserialize)]
    struct Sale {
        id: i64,
        month: Option<i64>,
    }
    let files = Files::new();
    let sales = files.ctx.range(0..13, 1).map(|id| Sale { id, month: (id > 0).then_some(id) });
    sales
        .save_as_parquet_with(files.path("sales"), SaveOptions::default().partition_by(["month"]))
        .unwrap();
    files.write("sales/month=1/never-opened.parquet", "damaged");
    let months = |path| rdd::Files::new(files.path(path)).column_range("month", 9..12);
    assert_eq!(ids(&files.ctx, months("sales")).unwrap(), [10, 11, 9]);
    assert_eq!(ids(&files.ctx, months("sales/month=10")).unwrap(), [10]);

    // A file's own column wins over a folder, and a file with neither has only nulls.
    sales.save_as_parquet(files.path("mixed/month=1")).unwrap();
    files
        .ctx
        .parallelize([Row { id: 10, list: None }], 1)
        .save_as_parquet(files.path("old"))
        .unwrap();
    assert_eq!(ids(&files.ctx, months("mixed")).unwrap(), [9, 10, 11]);
    sales.save_as_parquet(files.path("new")).unwrap();
    assert_eq!(ids(&files.ctx, months("old").and(files.path("new"))).unwrap(), [9, 10, 11]);
    assert_fails(ids(&files.ctx, months("old")), &["`month`", "no such column"]);
}

#[test]
fn an_error_names_its_row_in_the_file() {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Narrow {
        id: u8,
    }
    let files = rdd::Files::new(fixture("indexed")).column_range("signed", 57..99);
    assert_fails(context().parquet_file::<Narrow>(files).unwrap().collect(), &["row 259"]);
}

#[test]
fn what_cannot_be_compared_is_refused() {
    let (ctx, all) = (context(), || rdd::Files::new(fixture("indexed")));
    assert_fails(ids(&ctx, all().column_range("millis", 0..9)), &["`millis` holds dates"]);
    assert_fails(ids(&ctx, all().column_range("id", "a".."b")), &["`id` holds numbers"]);
    assert_fails(ids(&ctx, all().column_range("text", 0..9)), &["indexed", "as text"]);
    assert_fails(ids(&ctx, all().column_range("list", 0..9)), &["`list` has several"]);
    assert_fails(ids(&ctx, all().column_range("double", ..f64::NAN)), &["NaN"]);

    let files = all().column_range("id", 0..9);
    let others = [
        ctx.text_file(&files).map(drop),
        ctx.csv_file::<Row>(&files).map(drop),
        ctx.json_file::<Row>(&files).map(drop),
        ctx.binary_files(&files).map(drop),
        ctx.binary_records(&files, 1).map(drop),
        ctx.object_file::<Row>(&files).map(drop),
    ];
    others.into_iter().for_each(|other| assert_fails(other, &["only for Parquet"]));
}
