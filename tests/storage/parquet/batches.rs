//! Arrow batches as records.

use std::fs;
use std::sync::Arc;

use rdd::Batch;
use rdd::arrow::array::cast::AsArray;
use rdd::arrow::array::types::{Int64Type, TimestampMicrosecondType};
use rdd::arrow::array::{ArrayRef, Int64Array, NullArray, RecordBatch, StringArray};
use rdd::prelude::*;
use serde_json::{Value, json};

use super::{context, fixture, read};
use crate::common::assert_fails;
use crate::files::{Files, names};

fn batches(path: impl AsRef<std::path::Path>) -> Vec<Batch> {
    context().parquet_batches(path).unwrap().collect().unwrap()
}

fn numbers(name: &str, values: &[Option<i64>]) -> Batch {
    let column: ArrayRef = Arc::new(Int64Array::from(values.to_vec()));
    RecordBatch::try_from_iter([(name, column)]).unwrap().into()
}

#[test]
fn batches_keep_their_types_through_a_checkpoint_and_a_sink() {
    let (checkpoints, output) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let ctx =
        Context::builder().master("local[2]").checkpoint_dir(checkpoints.path()).build().unwrap();
    let original = batches(fixture("pyarrow/types.parquet"));
    assert_eq!(original[0].num_columns(), 17);
    let stored = ctx.parallelize(original.clone(), 3).checkpoint_as("types").unwrap();
    assert_eq!(stored.collect().unwrap(), original);
    stored.save_batches_as_parquet(output.path()).unwrap();
    assert_eq!(batches(output.path()), original);
    // Other tools fail on a file without columns, so the empty partitions leave none.
    assert_eq!(fs::read_dir(output.path()).unwrap().count(), 2);
}

#[test]
fn sparks_timestamps_do_not_overflow() {
    let orders = &batches(fixture("spark/orders.parquet"))[0];
    let times = orders["at"].as_primitive::<TimestampMicrosecondType>();
    assert_eq!(times.values()[..], [-1, -62_135_596_800_000_000, 253_402_300_799_000_000]);
}

#[test]
fn folders_give_integer_or_text_columns() {
    let sales = batches(fixture("pyarrow/sales"));
    let years = sales.iter().map(|batch| batch["year"].as_primitive::<Int64Type>().value(0));
    assert_eq!(Vec::from_iter(years), [2023, 2024, 2024, 2025]);
    let shops = sales.iter().flat_map(|batch| batch["shop"].as_string::<i32>());
    assert_eq!(Vec::from_iter(shops), [Some("007"), Some("é"), Some("a/b c%"), None]);
}

#[test]
fn the_batches_of_a_partition_may_differ_in_nulls_but_not_wholly() {
    let save = |batches: [Batch; 2]| {
        let folder = tempfile::tempdir()?;
        context().parallelize(batches, 1).save_batches_as_parquet(folder.path())?;
        read::<Option<i64>>(folder.path())
    };
    assert_eq!(save([numbers("n", &[Some(1)]), numbers("n", &[None])]).unwrap(), [Some(1), None]);
    assert_fails(
        save([numbers("n", &[Some(1)]), numbers("m", &[Some(2)])]),
        &["(n: Int64) and (m: Int64)"],
    );
}

#[test]
fn columns_may_come_in_any_order_or_be_missing() {
    let batch = |columns: &[(&str, &ArrayRef)]| {
        let columns = columns.iter().map(|(name, column)| (name, Arc::clone(column)));
        Batch::from(RecordBatch::try_from_iter(columns).unwrap())
    };
    let id = |id: i64| Arc::new(Int64Array::from(vec![id])) as ArrayRef;
    let text: ArrayRef = Arc::new(StringArray::from(vec!["x"]));
    let null: ArrayRef = Arc::new(NullArray::new(1));
    let all = [
        batch(&[("id", &id(0))]),
        batch(&[("v", &null), ("id", &id(1))]),
        batch(&[("v", &text), ("id", &id(2))]),
        batch(&[("id", &id(3)), ("v", &text)]),
        batch(&[("id", &id(4))]),
        batch(&[("id", &id(5)), ("v", &null)]),
    ];
    let files = Files::new();
    let save = |batches: &[Batch], name| {
        files.ctx.parallelize(batches.to_vec(), 1).save_batches_as_parquet(files.path(name))
    };
    save(&all, "all").unwrap();
    let rows = read::<Value>(files.path("all")).unwrap();
    let rows = Vec::from_iter(rows.iter().map(|row| [&row["id"], &row["v"]]));
    assert_eq!(
        json!(rows),
        json!([[0, null], [1, null], [2, "x"], [3, "x"], [4, null], [5, null]])
    );

    assert_fails(save(&[all[0].clone(), batch(&[("id", &text)])], "two"), &["(id: Utf8)"]);
    save(&[all[2].slice(0, 0).into()], "none").unwrap();
    assert_eq!(names(&files.path("none")), ["_SUCCESS", "part-00000.parquet"]);
}
