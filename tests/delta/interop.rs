//! delta-rs and Polars take turns with us on the same tables. `scripts/test interop` installs them
//! and runs this.

use std::process::Command;
use std::time::Duration;

use chrono::{DateTime, NaiveDate, NaiveDateTime, Utc};
use rdd::prelude::*;
use rdd::{Result, SaveOptions};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::common::{assert_fails, threads};
use crate::minio::Bucket;
use crate::tables::append;

/// `interop.py` makes the same rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Sale {
    id: i64,
    date: NaiveDate,
    shop: Option<String>,
    at: DateTime<Utc>,
    local: NaiveDateTime,
    amount: Decimal,
    ratio: f64,
    tags: Vec<String>,
    buyer: Option<Buyer>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Buyer {
    name: String,
}

fn sale(id: i64) -> Sale {
    Sale {
        id,
        date: NaiveDate::from_ymd_opt(2024, 3, 1 + id as u32 / 10).unwrap(),
        shop: [None, Some("x"), Some("a/b: é 100%=")][id as usize % 3].map(str::to_owned),
        at: DateTime::from_timestamp_micros(1_700_000_000_000_250 + id * 1_000_000).unwrap(),
        local: "2024-03-01T11:30:00".parse().unwrap(),
        amount: Decimal::new(9_999_999_999_999_999 - id, 2),
        ratio: if id == 7 { f64::INFINITY } else { id as f64 / 4.0 },
        tags: vec![format!("tag {id}"); id as usize % 3],
        buyer: (id % 2 == 0).then(|| Buyer { name: format!("{id:x>100}") }),
    }
}

fn assert_has(table: &rdd::DeltaTable, ids: &[i64]) {
    let rows = table.records::<Sale>().unwrap().sort_by(|sale| sale.id).collect().unwrap();
    assert_eq!(rows, Vec::from_iter(ids.iter().copied().map(sale)));
}

fn take_turns(ctx: &Context, folder: &str, python: &dyn Fn(&str, &str, &[i64])) -> Result<()> {
    let (ours, theirs) = (format!("{folder}ours"), format!("{folder}theirs"));
    let rows = |ids: std::ops::Range<i64>| ctx.parallelize(ids.map(sale), 2);
    let options = SaveOptions::default().partition_by(["date", "shop"]).decimal("amount", 16, 2);
    rows(0..30).save_as_delta_with(&ours, options)?;
    python("create", &theirs, &Vec::from_iter(0..30));
    for table in [&ours, &theirs] {
        let mut ids = Vec::from_iter(0..30);
        assert_has(&ctx.delta(table)?, &ids);
        for id in 30..40 {
            rows(id..id + 1).save_as_delta_with(table, append().once(format!("load {id}")))?;
        }
        let day = SaveOptions::default().replace_partitions("date", [sale(10).date]);
        rows(10..12).save_as_delta_with(table, day)?;
        ctx.delta(table)?.delete_where(|sale: &Sale| sale.id == 3)?;
        ctx.delta(table)?.upsert(&rows(38..42), |sale| sale.id)?;
        ctx.delta(table)?.compact()?;
        ids.extend(30..42);
        ids.retain(|id| *id != 3 && !(12..20).contains(id));
        python("change", table, &ids);

        ids.retain(|id| *id != 4);
        ids.extend(42..46);
        assert_has(&ctx.delta(table)?, &ids);
        assert_has(&ctx.delta(table)?.at_version(0)?, &Vec::from_iter(0..30));
        let late = Files::new(table).column_range("at", sale(44).at..);
        assert_has(&ctx.delta(late)?, &[44, 45]);
        let dear = Files::new(table).column_range("amount", sale(1).amount..);
        assert_has(&ctx.delta(dear)?, &[0, 1]);
        rows(30..31).save_as_delta_with(table, append().once("load 30"))?;
        assert!(ctx.delta(table)?.vacuum(Duration::ZERO)? > 0);
        python("constrain", table, &ids);
        assert_fails(rows(50..51).save_as_delta_with(table, append()), &["checkConstraints"]);
        assert_has(&ctx.delta(table)?, &ids);
    }
    Ok(())
}

#[test]
#[ignore = "needs delta-rs and Polars"]
fn other_tools_take_turns_with_us() {
    let (folder, bucket) = (tempfile::tempdir().unwrap(), Bucket::new());
    let ctx = threads().storage("s3://", bucket.storage()).build().unwrap();
    let python = |step: &str, table: &str, ids: &[i64]| {
        let status = Command::new(std::env::var("INTEROP_PYTHON").unwrap())
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/delta/interop.py"))
            .args([step, table, &bucket.endpoint, &bucket.key_id, &bucket.secret_key])
            .args(ids.iter().map(i64::to_string))
            .status();
        assert!(status.unwrap().success(), "{step} {table}");
    };
    for folder in [format!("{}/", folder.path().display()), bucket.url("")] {
        take_turns(&ctx, &folder, &python).unwrap();
    }
}
