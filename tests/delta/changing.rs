//! Deleting, upserting, compacting and vacuuming.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;
use std::time::{Duration, SystemTime};

use rand::{RngExt, SeedableRng};
use rdd::prelude::*;
use rdd::{Result, SaveOptions};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::common::{assert_fails, sorted, threads};
use crate::foreign::{column, metadata, protocol};
use crate::tables::{Sale, Table, append, by_day, overwrite, sale, sales};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone, Serialize, Deserialize)]
struct Owner {
    id: i64,
    user: String,
}

#[test]
fn a_delete_rewrites_only_the_files_with_its_rows() {
    let table = Table::of(&sales(0..50));
    let deleted = table.open().delete_where(|it: &Owner| (10..22).contains(&it.id));
    assert_eq!(deleted.unwrap(), 12);
    assert_eq!(table.sales(), [sales(0..10), sales(22..50)].concat());
    assert_eq!((table.actions(1, "remove").len(), table.actions(1, "add").len()), (2, 1));

    assert_eq!(table.open().delete_where(|it: &Owner| it.user == "nobody").unwrap(), 0);
    assert_eq!(table.open().version(), 1);
}

#[test]
fn a_delete_keeps_to_the_filters_of_its_table() {
    let table = Table::of(&sales(0..40));
    let files = Files::new(&table.path).partition_filter("day", |day| day != Some("2"));
    let some = table.ctx.delta(files.column_range("id", 15..35)).unwrap();
    assert_eq!(some.delete_where(|_: &Owner| true).unwrap(), 10);
    assert_eq!(table.sales(), [sales(0..15), sales(20..30), sales(35..40)].concat());
}

#[test]
fn an_upsert_finds_its_keys_in_any_partition() {
    let table = Table::of(&sales(0..40));
    let one_day = Files::new(&table.path).partition_filter("day", |day| day == Some("0"));
    let changes = [sale(11, 3), Sale { note: None, ..sale(12, 1) }, sale(40, 9)];
    let records = table.ctx.parallelize(changes.clone(), 2);
    table.ctx.delta(one_day).unwrap().upsert(&records, |sale| sale.id).unwrap();
    assert_eq!(table.sales(), sorted([&sales(0..11), &changes[..], &sales(13..40)].concat()));
    assert_eq!(table.actions(1, "remove").len(), 1);

    let twice = table.ctx.parallelize([sale(77, 1), sale(5, 0), sale(77, 2)], 3);
    assert_fails(table.open().upsert(&twice, |sale| sale.id), &["two records", "key 77"]);
    table.open().upsert(&table.ctx.empty_rdd::<Sale>(), |sale| sale.id).unwrap();
    assert_eq!(table.open().version(), 1);
}

#[test]
fn an_upsert_keeps_the_columns_that_its_records_do_not_name() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Order<S> {
        number: i32,
        sale: S,
    }
    let table = Table::new();
    table.save(&[1, 2, 2].map(|number| Order { number, sale: sale(3, number) }), append()).unwrap();
    let order = Order { number: 2, sale: Owner { id: 9, user: "new".into() } };
    table.open().upsert(&table.ctx.parallelize([order], 1), |order| order.number).unwrap();
    let changed = Order { number: 2, sale: Sale { id: 9, user: "new".into(), ..sale(3, 2) } };
    let expected = [Order { number: 1, sale: sale(3, 1) }, changed.clone(), changed];
    assert_eq!(table.read::<Order<Sale>>(), expected);

    let table = Table::of(&sales(0..4));
    let upsert = |id| {
        let owner = table.ctx.parallelize([Owner { id, user: "new".into() }], 1);
        table.open().upsert(&owner, |owner| owner.id)
    };
    upsert(3).unwrap();
    assert_eq!(table.sales()[3], Sale { user: "new".into(), ..sale(3, 0) });
    assert_fails(upsert(4), &["a key that no row has", "`day`"]);
}

/// Random changes of a table with several files, row groups and batches, against a map.
fn assert_changes_follow_a_model(ctx: &Context, path: &Path, rows: i64) -> Result<()> {
    let mut random = rand_pcg::Pcg64::seed_from_u64(rows as u64);
    let first = ctx.range(0..rows, 3).map(|id| sale(id, (id / 20_000) as i32));
    first.save_as_delta_with(path, by_day())?;
    let mut model = BTreeMap::from_iter(first.collect()?.into_iter().map(|sale| (sale.id, sale)));
    for (round, step) in [997, 2, 4001].into_iter().enumerate() {
        let mut changes = Vec::new();
        for id in (random.random_range(0..step)..rows + 3000).step_by(step as usize) {
            changes.push(Sale {
                user: format!("round {round}"),
                ..sale(id, random.random_range(0..3))
            });
        }
        ctx.delta(path)?.upsert(&ctx.parallelize(changes.clone(), 3), |sale| sale.id)?;
        model.extend(changes.into_iter().map(|sale| (sale.id, sale)));

        let (before, rest) = (model.len() as u64, random.random_range(0..step + 1));
        let is_deleted = rdd::capture!([step, rest] move |it: &Owner| it.id % (step + 1) == rest);
        let deleted = ctx.delta(path)?.delete_where(is_deleted)?;
        model.retain(|id, _| id % (step + 1) != rest);
        assert_eq!(deleted, before - model.len() as u64);
        if round == 1 {
            ctx.delta(path)?.compact()?;
        }
    }
    assert!(sorted(ctx.delta(path)?.records::<Sale>()?.collect()?).iter().eq(model.values()));
    Ok(())
}

#[test]
fn changes_work_on_a_table_larger_than_memory() {
    let table = Table::on(threads().memory(256 << 10).check_captures(true).build().unwrap());
    assert_changes_follow_a_model(&table.ctx, &table.path, 70_000).unwrap();
}

#[test]
#[cfg(feature = "cluster")]
fn changes_work_across_processes() {
    let table = Table::on(crate::common::processes().build().unwrap());
    assert_changes_follow_a_model(&table.ctx, &table.path, 5000).unwrap();
    let some = table.ctx.delta(Files::new(&table.path).column_range("id", ..0)).unwrap();
    assert_eq!(some.batches().unwrap().count().unwrap(), 0);
}

#[test]
#[cfg(feature = "storage-s3")]
#[ignore = "needs MinIO"]
fn changes_work_on_s3() {
    let bucket = crate::minio::Bucket::new();
    let ctx = threads().storage("s3://", bucket.storage()).build().unwrap();
    let path = bucket.url("a table, 100%");
    assert_changes_follow_a_model(&ctx, path.as_ref(), 5000).unwrap();
    for id in 0..4 {
        ctx.parallelize([sale(id, 0)], 1).save_as_delta_with(&path, overwrite()).unwrap();
    }
    let table = ctx.delta(&path).unwrap();
    assert_eq!((table.version(), table.vacuum(7 * DAY).unwrap()), (11, 0));
    assert_eq!(table.records::<Sale>().unwrap().collect().unwrap(), [sale(3, 0)]);
}

#[test]
fn compaction_merges_the_small_files_of_each_partition() {
    let table = Table::of(&sales(0..30));
    table.save(&sales(0..20), append().max_records_per_file(3)).unwrap();
    let rows = table.sales();
    table.open().compact().unwrap();
    let (removed, added) = (table.actions(2, "remove"), table.actions(2, "add"));
    assert_eq!((removed.len(), added.len(), table.sales()), (10, 2, rows));
    assert!(removed.iter().chain(&added).all(|action| action["dataChange"] == false));
    table.open().compact().unwrap();
    assert_eq!(table.open().version(), 2);

    let table = Table::new();
    table.save(&sales(0..12), SaveOptions::default().max_records_per_file(1)).unwrap();
    let largest = table.files().iter().map(|file| file.metadata().unwrap().len()).max().unwrap();
    table.set("delta.targetFileSize", &(3 * largest).to_string());
    table.open().compact().unwrap();
    assert_eq!((table.actions(2, "add").len(), table.read::<Sale>()), (4, sales(0..12)));
}

fn age(file: &Path, days: u32) {
    File::options()
        .write(true)
        .open(file)
        .unwrap()
        .set_modified(SystemTime::now() - days * DAY)
        .unwrap();
}

#[test]
fn a_vacuum_deletes_what_was_removed_before_the_retention() {
    let table = Table::of(&sales(0..30));
    table.files().iter().for_each(|file| age(file, 100));
    let first = table.open();
    first.delete_where(|it: &Owner| it.id == 5).unwrap();
    assert_fails(first.vacuum(6 * DAY), &["retention", "deletedFileRetentionDuration"]);
    assert_eq!(first.vacuum(7 * DAY).unwrap(), 0);

    // The checkpoints from here on forget the removal.
    table.set("delta.deletedFileRetentionDuration", "interval 0 seconds");
    (30..40).for_each(|id| table.save(&sales(id..id + 1), append()).unwrap());
    assert_eq!(first.vacuum(DAY).unwrap(), 0);
    assert_eq!(first.records::<Sale>().unwrap().count().unwrap(), 30);
    assert_eq!(first.vacuum(Duration::ZERO).unwrap(), 1);
    assert_eq!(table.sales(), [sales(0..5), sales(6..40)].concat());
}

#[test]
fn a_vacuum_leaves_what_is_not_the_tables_and_what_a_job_may_yet_commit() {
    let table = Table::of(&sales(0..10));
    table.set("delta.deletedFileRetentionDuration", "interval 0 seconds");
    let kept =
        ["notes.txt", "_checkpoints/a.parquet", "inner/_delta_log/0.json", "inner/a.parquet"];
    for name in kept.into_iter().chain(["day=0/left.parquet", "day=0/running.parquet"]) {
        let file = table.path.join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, "x").unwrap();
        age(&file, if name.contains("running") { 0 } else { 2 });
    }
    assert_eq!(table.open().vacuum(Duration::ZERO).unwrap(), 1);
    assert!(!table.path.join("day=0/left.parquet").exists());
}

#[test]
fn a_deletion_vector_stays_until_compaction_has_dropped_its_rows() {
    let table = Table::new();
    let add = table.add("a.parquet", &[0_i64, 1, 2], json!({}));
    let properties = json!({ "delta.deletedFileRetentionDuration": "interval 0 seconds" });
    let columns = metadata(&[column("value", "long")], &[], properties);
    table.commit(&[protocol(&["deletionVectors"], &[]), columns, add.clone()]);
    table.commit(&table.delete_rows(&add, &[1]));
    let files = fs::read_dir(&table.path).unwrap().map(|entry| entry.unwrap().path());
    files.filter(|file| file.is_file()).for_each(|file| age(&file, 100));
    assert_eq!(table.open().vacuum(Duration::ZERO).unwrap(), 0);
    table.open().compact().unwrap();
    assert_eq!(
        (table.open().vacuum(Duration::ZERO).unwrap(), table.read::<i64>()),
        (2, vec![0, 2])
    );
}
