//! Checkpoints of format version 1, which every later release must load.

use std::path::{Path, PathBuf};

use bigdecimal::BigDecimal;
use chrono::{DateTime, FixedOffset, NaiveDate, NaiveDateTime, Utc};
use rdd::prelude::*;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::records::{Point, Tree, point};
use super::{context_in, copy_folder, fresh, load};

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/storage/fixtures/checkpoints-v1")
}

fn trees() -> Vec<Tree> {
    vec![Tree::Empty, Tree::Fork(vec![Tree::Leaf { weight: u128::MAX }])]
}

fn store(ctx: &Context) {
    let _ = ctx.parallelize((0..3).map(point), 2).checkpoint_as("columns").unwrap();
    let _ = ctx.parallelize(trees(), 1).checkpoint_as("binary").unwrap();
    let _ = ctx.parallelize([(1_i64, 2_i64)], 1).partition_by(2).checkpoint_as("hashed").unwrap();
}

/// Loading writes a lease, so it gets a copy.
fn copy_of_fixtures() -> (tempfile::TempDir, Context) {
    let (folder, ctx) = fresh();
    copy_folder(fixtures(), folder.path());
    (folder, ctx)
}

/// Their types go by what serde shows of them, whatever columns `save_as_parquet` would choose.
#[test]
fn version_1_loads_dates_and_decimals() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Dated {
        date: NaiveDate,
        local: NaiveDateTime,
        utc: DateTime<Utc>,
        id: Uuid,
    }
    let (_folder, ctx) = copy_of_fixtures();
    let utc = DateTime::from_timestamp(1_709_289_000, 1).unwrap();
    let (date, local) = (utc.date_naive(), utc.naive_utc());
    let dated = Dated { date, local, utc, id: Uuid::from_u128(7) };
    assert_eq!(load::<Dated>(&ctx, "dated").unwrap(), [dated]);
    let priced = load::<(Decimal, NaiveDate)>(&ctx, "priced").unwrap();
    assert_eq!(format!("{priced:?}"), "[(10.50, 2024-03-01)]");
}

/// Has columns: serde shows each of its fields as text.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Timed {
    utc: Option<DateTime<Utc>>,
    zoned: DateTime<FixedOffset>,
    dates: Vec<NaiveDate>,
    jiff: (jiff::civil::Date, jiff::civil::DateTime, jiff::Timestamp),
    embedding: [f32; 2],
}

/// Has no columns, so each is stored as bytes.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Billed {
    timed: Timed,
    amounts: Vec<Option<Decimal>>,
    big: BigDecimal,
    time: (time::Date, time::PrimitiveDateTime, time::OffsetDateTime),
    local: NaiveDateTime,
    id: Uuid,
}

fn timed() -> Vec<Timed> {
    let at = |text: &str| {
        let zoned: DateTime<FixedOffset> = text.parse().unwrap();
        let instant = jiff::Timestamp::new(zoned.timestamp(), 999_999_999).unwrap();
        let local = jiff::tz::Offset::UTC.to_datetime(instant);
        Timed {
            utc: Some(zoned.to_utc()).filter(|utc| utc.timestamp() != 0),
            zoned,
            dates: vec![zoned.date_naive(), NaiveDate::MIN, NaiveDate::MAX],
            jiff: (local.date(), local, instant),
            embedding: [0.1, f32::NEG_INFINITY],
        }
    };
    ["2016-12-31T23:59:60.000000001+05:45", "-0001-01-01T00:00:00.5-01:00", "1970-01-01T00:00:00Z"]
        .map(at)
        .to_vec()
}

fn billed() -> Vec<Billed> {
    let bill = |timed: Timed| {
        let at = time::OffsetDateTime::from_unix_timestamp_nanos(timed.jiff.2.as_nanosecond());
        let at = at.unwrap().to_offset(time::UtcOffset::from_hms(0, 19, 32).unwrap());
        Billed {
            amounts: vec![
                Some(Decimal::new(-1050, 2)),
                None,
                Some(Decimal::MAX),
                Some(Decimal::new(1, 28)),
            ],
            big: "123456789012345678901234567890123456789012.500".parse().unwrap(),
            time: (at.date(), at.date().with_time(at.time()), at),
            local: timed.zoned.naive_local(),
            id: Uuid::from_u128(u128::MAX - 7),
            timed,
        }
    };
    timed().into_iter().map(bill).collect()
}

#[test]
fn version_1_keeps_offsets_scales_and_nanoseconds() {
    let (_folder, ctx) = copy_of_fixtures();
    let found = (load::<Timed>(&ctx, "timed").unwrap(), load::<Billed>(&ctx, "billed").unwrap());
    assert_eq!(format!("{found:?}"), format!("{:?}", (timed(), billed())));
}

#[test]
fn version_1_loads() {
    let (_folder, ctx) = copy_of_fixtures();
    assert_eq!(load::<Point>(&ctx, "columns").unwrap(), Vec::from_iter((0..3).map(point)));
    assert_eq!(load::<Tree>(&ctx, "binary").unwrap(), trees());
    let hashed = ctx.load_checkpoint::<(i64, i64)>("hashed").unwrap().unwrap();
    assert_eq!(hashed.collect().unwrap(), [(1, 2)]);
    assert!(hashed.partitioner().is_none(), "another executable placed its keys");
}

#[test]
#[ignore = "writes the fixtures, once for each format version"]
fn write_fixtures() {
    assert!(!fixtures().exists(), "the fixtures of a released version never change");
    store(&context_in(fixtures()));
}
