//! A partition that several tasks compute is saved as a whole one is.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use rdd::arrow::array::{ArrayRef, Int64Array, RecordBatch};
use rdd::prelude::*;
use rdd::{Batch, Compression, Files, Result, SaveOptions};
use serde::{Deserialize, Serialize};

use crate::common::Portions;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Sale {
    id: i64,
    day: i64,
    note: Option<String>,
}

/// Two partitions, of which the first has nearly all records. Its first portions end up empty.
fn sales(ctx: &Context) -> Rdd<Sale> {
    let sorted = ctx.range(0..6000, 3).sort_by_with(1, |n| -n).filter(|&n| n < 5000);
    let sale = |id| Sale { id, day: id % 3, note: (id % 2 == 0).then(|| format!("a,{id}")) };
    sorted.union(&ctx.range(-3..0, 1)).map(sale)
}

fn data_files(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap());
    let files = entries.map(|it| (it.file_name().into_string().unwrap(), it.path()));
    let data = files.filter(|(name, _)| !name.starts_with("_rdd-version"));
    data.map(|(name, path)| (name, fs::read(path).unwrap())).collect()
}

/// Calls `test` with one core and then with many, and compares what it returns.
#[track_caller]
fn assert_same<T: PartialEq + std::fmt::Debug>(test: impl Fn(&Context, &Path) -> Result<T>) {
    let results = [1, 8].map(|cores| {
        let (folder, portions) = (tempfile::tempdir().unwrap(), Arc::new(Portions::default()));
        let builder =
            Context::builder().master(&format!("local[{cores}]")).listener(portions.clone());
        let ctx = builder.checkpoint_dir(folder.path().join("kept")).build().unwrap();
        let result = test(&ctx, &folder.path().join("out")).unwrap();
        assert_eq!(portions.count() > 4, cores > 1);
        result
    });
    assert_eq!(results[0], results[1]);
}

#[test]
fn text_formats_have_the_same_bytes() {
    for compression in [Compression::None, Compression::Gzip] {
        let options = || SaveOptions::default().compression(compression);
        let names_and = |out: &Path, records: Vec<Sale>| {
            let files = data_files(out).into_iter();
            let is_plain = compression == Compression::None;
            (Vec::from_iter(files.map(|(name, bytes)| (name, is_plain.then_some(bytes)))), records)
        };
        assert_same(|ctx, out| {
            sales(ctx).save_as_csv_with(out, options())?;
            let written = ctx.last_job().unwrap().records_written;
            Ok((written, names_and(out, ctx.csv_file(out)?.collect()?)))
        });
        assert_same(|ctx, out| {
            sales(ctx).save_as_json_with(out, options())?;
            Ok(names_and(out, ctx.json_file(out)?.collect()?))
        });
        assert_same(|ctx, out| {
            sales(ctx).map(|sale| sale.id).save_as_text_file_with(out, options())?;
            Ok((names_and(out, Vec::new()), ctx.text_file(out)?.collect()?))
        });
        assert_same(|ctx, out| {
            sales(ctx).save_as_object_file_with(out, options())?;
            Ok((
                Vec::from_iter(data_files(out).into_keys()),
                ctx.object_file::<Sale>(out)?.collect()?,
            ))
        });
    }
}

#[test]
fn a_csv_file_has_the_columns_of_its_partitions_first_record() {
    assert_same(|ctx, out| {
        let cells = |sale: Sale| {
            let day = (sale.id == 4999 || sale.day > 0).then_some(("day", sale.day));
            BTreeMap::from_iter([("id", sale.id)].into_iter().chain(day))
        };
        sales(ctx).filter(|sale| sale.id >= 0).map(cells).save_as_csv(out)?;
        Ok(data_files(out))
    });
}

#[test]
fn parquet_has_one_file_for_each_partition_with_its_statistics() {
    assert_same(|ctx, out| {
        sales(ctx).save_as_parquet(out)?;
        let some = Files::new(out).column_range("id", 100..110);
        let some = ctx.parquet_file::<Sale>(some)?.collect()?;
        Ok((
            Vec::from_iter(data_files(out).into_keys()),
            ctx.parquet_file::<Sale>(out)?.collect()?,
            some,
        ))
    });
}

#[test]
fn batches_get_the_columns_that_their_partition_had_before() {
    assert_same(|ctx, out| {
        let batch = |id: i64| {
            let column: ArrayRef = Arc::new(Int64Array::from(vec![id]));
            let names = if id < 500 { &["id", "day"][..] } else { &["id"] };
            let columns = names.iter().map(|name| (name, column.clone()));
            Batch::from(RecordBatch::try_from_iter(columns).unwrap())
        };
        ctx.range(0..6000, 12).repartition(1).map(batch).save_batches_as_parquet(out)?;
        let rows = ctx.parquet_file::<serde_json::Value>(out)?.collect()?;
        Ok((Vec::from_iter(data_files(out).into_keys()), rows))
    });
}

#[test]
fn a_table_keeps_the_order_within_each_folder() {
    let by_day = SaveOptions::default().partition_by(["day"]);
    for options in [
        by_day.clone(),
        by_day.max_records_per_file(70),
        SaveOptions::default().max_records_per_file(70),
    ] {
        assert_same(|ctx, out| {
            sales(ctx).save_as_parquet_with(out, options.clone())?;
            ctx.parquet_file::<Sale>(out)?.collect()
        });
    }
}

#[test]
fn a_checkpoint_keeps_its_partitions() {
    assert_same(|ctx, _| {
        let stored = sales(ctx).checkpoint()?;
        Ok((stored.glom().collect()?, ctx.last_job().unwrap().records_written))
    });
}
