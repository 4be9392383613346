//! Other tools read our tables. `scripts/test interop` installs them and runs this.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::AtomicI64;

use chrono::{DateTime, NaiveDate, NaiveDateTime, Utc};
use rdd::TimeUnit;
use rdd::prelude::*;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::common::threads;
use crate::files::Files;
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
    let options = options.timestamp_unit(TimeUnit::Micros).decimal("amount", 16, 2);
    save(&ctx.parallelize(sales.to_vec(), 2), format, table, options)
}

#[test]
#[ignore = "needs Spark, DuckDB, Polars and pyarrow"]
fn other_tools_read_our_tables() {
    let (files, bucket) = (Files::new(), Bucket::new().expect("this needs MinIO"));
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

    let status = Command::new(std::env::var("INTEROP_PYTHON").unwrap())
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/storage/interop.py"))
        .arg(files.path(""))
        .args([&bucket.endpoint, &bucket.name, &bucket.key_id, &bucket.secret_key])
        .status();
    assert!(status.unwrap().success());
}
