//! Other tools read our tables. `scripts/test interop` installs them and runs this.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::AtomicI64;

use chrono::{DateTime, NaiveDate, NaiveDateTime, Utc};
use rdd::prelude::*;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::common::threads;
use crate::files::{Files, One};
use crate::minio::Bucket;
use crate::own_store::Vault;
use crate::tables::{FORMATS, by, save};

/// `interop.py` expects these values.
#[derive(Clone, Serialize, Deserialize)]
struct Sale {
    id: i64,
    date: NaiveDate,
    shop: Option<String>,
    due: NaiveDate,
    at: DateTime<Utc>,
    local: NaiveDateTime,
    amount: Decimal,
}

fn sale(id: i64, day: u32, shop: Option<&str>) -> Sale {
    Sale {
        id,
        date: NaiveDate::from_ymd_opt(2024, 3, day).unwrap(),
        shop: shop.map(str::to_owned),
        due: "2024-12-31".parse().unwrap(),
        at: "2024-03-01T10:30:00.000250Z".parse().unwrap(),
        local: "2024-03-01T11:30:00".parse().unwrap(),
        amount: "99999999999999.99".parse().unwrap(),
    }
}

fn write(
    ctx: &Context,
    format: &str,
    table: &str,
    sales: &[Sale],
    append: bool,
) -> rdd::Result<()> {
    let options = by(&["date", "shop"]).append(append).overwrite_partitions(!append);
    let options = options.decimal("amount", 16, 2);
    save(&ctx.parallelize(sales.to_vec(), 2), format, table, options)
}

/// `interop_values.py` expects these values.
fn write_every_type(files: &Files) {
    #[derive(Clone, Serialize, Deserialize)]
    struct Every {
        truth: bool,
        signed: (i8, i16, i32, i64),
        unsigned: (u8, u16, u32, u64),
        huge: i128,
        narrow: f32,
        wide: f64,
        text: String,
        missing: Option<f64>,
        bytes: Vec<u8>,
        date: NaiveDate,
        local: NaiveDateTime,
        at: DateTime<Utc>,
        clock: chrono::NaiveTime,
        amount: Decimal,
        embedding: [f32; 2],
        list: Vec<Option<One<f64>>>,
        map: BTreeMap<String, i64>,
    }
    let Sale { due, at, local, amount, .. } = sale(0, 1, None);
    let every = Every {
        truth: true,
        signed: (i8::MIN, i16::MIN, i32::MIN, i64::MIN),
        unsigned: (u8::MAX, u16::MAX, u32::MAX, u64::MAX),
        huge: 10_i128.pow(37),
        narrow: 0.5,
        wide: -0.1,
        text: "é".into(),
        missing: None,
        bytes: vec![0, 255],
        date: due,
        local,
        at,
        clock: local.time(),
        amount,
        embedding: [0.25, -1.0],
        list: vec![Some(One { v: 1.5 }), None],
        map: [("k".into(), 1)].into(),
    };
    let Files { ctx, .. } = files;
    ctx.parallelize([every], 1).save_as_parquet(files.path("every")).unwrap();
    let id = One { v: uuid::Uuid::from_u128(7) };
    ctx.parallelize([id], 1).save_as_parquet(files.path("uuid")).unwrap();

    // The first file has nothing but NaN for its statistics.
    let floats = [f64::NAN, f64::NAN, f64::NEG_INFINITY, -0.0, 0.0, f64::INFINITY];
    let floats = ctx.parallelize(floats.map(|v| One { v }), 3);
    let texts = ["a \"b\", c", "two\nlines", "back\\slash"];
    let texts = ctx.parallelize(texts.map(|v| One { v: v.to_owned() }), 1);
    for format in FORMATS {
        let folder = |name| files.path(name).join(format).display().to_string();
        save(&floats, format, &folder("floats"), Default::default()).unwrap();
        save(&texts, format, &folder("texts"), Default::default()).unwrap();
    }
}

#[test]
#[ignore = "needs Spark, DuckDB, Polars and pyarrow"]
fn other_tools_read_our_tables() {
    let (files, bucket) = (Files::new(), Bucket::new());
    let ctx = threads().storage("s3://", bucket.storage()).build().unwrap();
    let odd = Some("a/b: é 100%=");
    let first = [sale(1, 1, odd), sale(2, 1, None), sale(0, 2, Some("x"))];
    for folder in [files.path("").display().to_string(), bucket.url("")] {
        for format in FORMATS {
            let table = format!("{folder}{format}");
            write(&ctx, format, &table, &first, false).unwrap();
            write(&ctx, format, &table, &[sale(3, 2, Some("x"))], false).unwrap();
            write(&ctx, format, &table, &[sale(4, 1, odd)], true).unwrap();
        }
    }

    // A job that dies with its files written.
    write(&ctx, "parquet", files.path("killed").to_str().unwrap(), &first[..2], false).unwrap();
    let mut dying = Vault::new(&files);
    (dying.renames, dying.changes_left) = (true, Some(Arc::new(AtomicI64::new(4))));
    write(&dying.context("local[1]"), "parquet", "vault://killed", &first, true).unwrap_err();

    write_every_type(&files);
    for python in std::env::split_paths(&std::env::var("INTEROP_OLD_PYTHONS").unwrap()) {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/storage/interop_values.py");
        assert!(Command::new(python).arg(script).arg(files.path("")).status().unwrap().success());
    }

    let status = Command::new(std::env::var("INTEROP_PYTHON").unwrap())
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/storage/interop.py"))
        .arg(files.path(""))
        .args([&bucket.endpoint, &bucket.name, &bucket.key_id, &bucket.secret_key])
        .status();
    assert!(status.unwrap().success());
}
