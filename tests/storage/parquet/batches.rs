//! Arrow batches as records.

use std::fs;
use std::sync::Arc;

use rdd::Batch;
use rdd::arrow::array::cast::AsArray;
use rdd::arrow::array::types::{Int64Type, TimestampMicrosecondType};
use rdd::arrow::array::{ArrayRef, Int64Array, RecordBatch};
use rdd::prelude::*;

use super::{context, fixture, read};
use crate::common::assert_fails;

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
fn the_batches_of_a_partition_may_differ_only_in_nulls() {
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
