//! Damaged files give errors that name them.

use std::fs;

use rand::{RngExt, SeedableRng};
use rdd::ErrorKind;
use rdd::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{context, fixture, read};
use crate::common::assert_fails;

#[test]
fn cut_files_and_other_formats() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("bad.parquet");
    let whole = fs::read(fixture("duckdb/orders.parquet")).unwrap();
    for bytes in
        [&whole[..0], &whole[..5], &whole[..whole.len() - 1], &whole[1_500..], b"id,name\n1,Ann\n"]
    {
        fs::write(&path, bytes).unwrap();
        assert_fails(read::<Value>(&path), &["bad.parquet", "not a Parquet file"]);
    }
}

#[test]
fn a_column_that_is_not_named_is_not_read() {
    #[derive(Clone, Serialize, Deserialize)]
    struct Second {
        _2: i64,
    }
    let folder = tempfile::tempdir().unwrap();
    context().parallelize([(1_i64, 2_i64)], 1).save_as_parquet(folder.path()).unwrap();
    let path = folder.path().join("part-00000.parquet");
    let mut bytes = fs::read(&path).unwrap();
    bytes[4..12].fill(0xff);
    fs::write(&path, bytes).unwrap();
    assert_fails(read::<(i64, i64)>(&path), &["part-00000.parquet", "damaged"]);
    assert_eq!(read::<Second>(&path).unwrap()[0]._2, 2);
}

/// Without checksums a changed value cannot be noticed, but nothing may panic or abort.
#[test]
fn changed_bytes_give_records_or_an_error() {
    let ctx = context();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("bad.parquet");
    let mut random = rand_pcg::Pcg64::seed_from_u64(6);
    let mut errors = 0;
    for name in ["duckdb/orders", "polars/orders", "pyarrow/orders", "pyarrow/int96"] {
        let whole = fs::read(fixture(&format!("{name}.parquet"))).unwrap();
        for _ in 0..150 {
            let mut bytes = whole.clone();
            for _ in 0..random.random_range(1..4) {
                bytes[random.random_range(0..whole.len())] = random.random();
            }
            fs::write(&path, bytes).unwrap();
            let records = ctx.parquet_file::<Value>(&path).and_then(|rdd| rdd.count());
            let batches = ctx.parquet_batches(&path).and_then(|rdd| rdd.count());
            for error in [records.err(), batches.err()].into_iter().flatten() {
                errors += 1;
                assert_eq!(error.kind(), ErrorKind::InvalidData, "{error}");
                assert!(error.to_string().contains("bad.parquet"), "{error}");
            }
        }
    }
    assert!(errors > 100);
}
