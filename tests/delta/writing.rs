//! Saving in each mode, and what a save refuses.

use std::collections::BTreeMap;
use std::fs;
use std::time::{Duration, Instant};

use chrono::{DateTime, NaiveDate, NaiveDateTime, Utc};
use rdd::prelude::*;
use rdd::{ErrorKind, SaveOptions};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::common::{assert_fails, sorted, threads};
use crate::foreign::{column, mapped, metadata, protocol};
use crate::tables::{Sale, Table, append, by_day, overwrite, sale, sales};

#[test]
fn each_mode_is_one_commit() {
    let table = Table::of(&sales(0..40));
    assert_eq!(table.save(&sales(0..1), by_day()).unwrap_err().kind(), ErrorKind::AlreadyExists);
    table.save(&sales(40..45), append()).unwrap();
    assert_eq!(table.sales(), sales(0..45));
    table.save(&sales(10..12), by_day().overwrite_partitions(true)).unwrap();
    assert_eq!(table.sales(), [sales(0..12), sales(20..45)].concat());
    table.save(&sales(20..21), by_day().replace_partitions("day", [2, 3])).unwrap();
    assert_eq!(table.sales(), [sales(0..12), sales(20..21), sales(40..45)].concat());
    table.save(&sales(70..71), overwrite()).unwrap();
    assert_eq!(table.sales(), sales(70..71));
    table.save::<Sale>(&[], overwrite()).unwrap();
    assert_eq!((table.sales(), table.open().version()), (vec![], 5));
    assert_eq!(table.ctx.last_job().unwrap().records_written, 0);
}

#[test]
fn a_write_with_a_key_is_made_once_also_after_a_checkpoint() {
    let table = Table::new();
    for load in (0..12).chain(0..12) {
        table.save(&sales(load..load + 1), append().once(load.to_string())).unwrap();
    }
    (0..=10).for_each(|version| fs::remove_file(table.commit_file(version)).unwrap());
    table.save(&sales(0..1), SaveOptions::default().once("0")).unwrap();
    assert_eq!((table.sales(), table.open().version()), (sales(0..12), 11));
}

#[test]
fn checkpoints_come_as_often_as_the_table_asks() {
    let table = Table::of(&sales(0..1));
    table.set("delta.checkpointInterval", "3");
    (1..7).for_each(|id| table.save(&sales(id..id + 1), append()).unwrap());
    let has_one =
        |version: &u64| table.commit_file(*version).with_extension("checkpoint.parquet").exists();
    assert_eq!(Vec::from_iter((0..9).filter(has_one)), [3, 6]);
}

#[test]
fn a_table_with_checkpoints_of_the_second_kind_gets_those() {
    let table = Table::new();
    let properties = json!({ "delta.checkpointPolicy": "v2", "delta.checkpointInterval": "2" });
    let columns = metadata(&[column("value", "long")], &[], properties);
    table.commit(&[protocol(&["v2Checkpoint"], &[]), columns]);
    (1..4_i64).for_each(|number| table.save(&[number], append()).unwrap());
    (0..=2).for_each(|version| fs::remove_file(table.commit_file(version)).unwrap());
    assert_eq!(table.read::<i64>(), [1, 2, 3]);
}

#[test]
fn a_job_that_fails_leaves_nothing() {
    let table = Table::of(&sales(0..20));
    let before = table.files();
    let rows = table.ctx.parallelize(sales(0..30), 6);
    let outside = rows.save_as_delta_with(&table.path, by_day().replace_partitions("day", [0, 1]));
    assert_fails(outside, &["2 for `day`", "replace_partitions"]);
    // The action does not wait for its other tasks, which take their files back as they stop.
    let deadline = Instant::now() + Duration::from_secs(30);
    while table.files() != before && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(10));
    }
    assert_eq!((table.files(), table.open().version()), (before, 0));
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Everything {
    key: Option<String>,
    flag: bool,
    small: u8,
    large: u64,
    ratio: f64,
    date: NaiveDate,
    at: DateTime<Utc>,
    local: NaiveDateTime,
    amount: Decimal,
    uuid: uuid::Uuid,
    bytes: Vec<u8>,
    list: Vec<Option<(i32, String)>>,
    map: BTreeMap<String, Vec<Decimal>>,
    inner: Option<Sale>,
}

fn everything(key: Option<&str>, n: u8) -> Everything {
    Everything {
        key: key.map(str::to_owned),
        flag: n.is_multiple_of(2),
        small: 255 - n,
        large: i64::MAX as u64 - u64::from(n),
        ratio: f64::from(n) / 3.0,
        date: NaiveDate::from_ymd_opt(1 + i32::from(n), 2, 3).unwrap(),
        at: DateTime::from_timestamp_micros(1_700_000_000_000_250 + i64::from(n)).unwrap(),
        local: "2024-03-01T11:30:00.5".parse().unwrap(),
        amount: Decimal::new(1999 + i64::from(n), 2),
        uuid: uuid::Uuid::from_u128(u128::MAX - u128::from(n)),
        bytes: vec![0, 200, n],
        list: vec![None, Some((n.into(), "é".into()))],
        map: [("a".into(), vec![Decimal::new(-5, 1)])].into(),
        inner: (n % 2 == 1).then(|| sale(n.into(), 0)),
    }
}

#[test]
fn all_types_come_back_as_columns_and_as_partitions_and_outlive_a_rewrite() {
    let long = "é".repeat(300);
    let keys = [None, Some("a/b: é 100%=?#+"), Some(".."), Some("null"), Some(&long)];
    let rows = Vec::from_iter((0..).zip(keys).map(|(n, key)| everything(key, n)));
    let all_keys = ["key", "flag", "small", "ratio", "date", "at", "local", "amount", "uuid"];
    for keys in [&[][..], &all_keys] {
        let table = Table::new();
        let read = || {
            let mut read = table.read::<Everything>();
            read.sort_by_key(|row| row.date);
            read
        };
        table
            .save(&rows, SaveOptions::default().partition_by(keys).decimal("amount", 9, 2))
            .unwrap();
        assert_eq!(read(), rows);
        table
            .open()
            .upsert(&table.ctx.parallelize(rows[1..3].to_vec(), 1), |row| row.date)
            .unwrap();
        assert_eq!(read(), rows);
    }
}

#[test]
fn values_that_the_table_cannot_hold_fail_the_job() {
    let table = Table::new();
    let options = append().partition_by(["key"]).decimal("amount", 9, 2);
    let row = everything(Some("a"), 0);
    table.save(std::slice::from_ref(&row), options).unwrap();
    for (row, words) in [
        (Everything { large: u64::MAX, ..row.clone() }, "`large`"),
        (Everything { amount: Decimal::new(1, 3), ..row.clone() }, "DECIMAL(9, 2)"),
        (Everything { key: Some(String::new()), ..row.clone() }, "`key` is empty"),
    ] {
        assert_fails(table.save(&[row], append()), &[words]);
    }
    let table = Table::new();
    table.save(&[1_i32], append()).unwrap();
    assert_fails(table.save(&[Some(2_i32), None], append()), &["`value`", "NOT NULL"]);
}

#[test]
fn records_that_do_not_fit_are_refused_before_any_task() {
    fn refusal<T: Data>(table: &Table, options: SaveOptions, words: &[&str]) {
        let rows = table.ctx.range(0..1, 1).map(|_| -> T { panic!("a task ran") });
        assert_fails(rows.save_as_delta_with(&table.path, options), words);
    }
    macro_rules! record {
        ($name:ident { $($field:ident: $kind:ty),* }) => {
            #[derive(Clone, Serialize, Deserialize)]
            struct $name { $($field: $kind),* }
        };
    }
    record!(Lacking { id: i64, day: i32 });
    record!(Extra { id: i64, day: i32, user: String, shop: Option<String> });
    record!(Text { id: String, day: i32, user: String });
    record!(Wide { id: i64, day: i64, user: String });
    record!(Fitting { user: String, day: u8, id: i32 });
    let table = Table::of(&sales(0..1));
    for options in [append(), overwrite()] {
        refusal::<Lacking>(&table, options.clone(), &["lack its column `user`"]);
        refusal::<Extra>(&table, options.clone(), &["`shop` is none of its columns"]);
        refusal::<Text>(&table, options.clone(), &["`id` is string", "column is long"]);
        refusal::<Wide>(&table, options.clone(), &["`day` is long", "column is integer"]);
        refusal::<Sale>(&table, options.partition_by(["user"]), &["partitioned by [\"day\"]"]);
    }
    refusal::<Sale>(&Table::new(), append().partition_by(["shop"]), &["`shop`"]);
    table.save(&[Fitting { user: "user 1".into(), day: 0, id: 1 }], append()).unwrap();
    assert_eq!(table.sales(), sales(0..2));
}

#[test]
fn a_table_whose_rules_we_cannot_keep_is_refused() {
    let positive = json!({ "delta.constraints.positive": "value > 0" });
    let cases = [
        ("checkConstraints", positive, false),
        ("generatedColumns", json!({ "delta.generationExpression": "1" }), false),
        ("identityColumns", json!({ "delta.identity.start": 1 }), false),
        ("timeMachine", json!({}), false),
        ("appendOnly", json!({ "delta.appendOnly": "true" }), true),
        ("changeDataFeed", json!({ "delta.enableChangeDataFeed": "true" }), true),
    ];
    for (feature, properties, takes_appends) in cases {
        let older = (feature != "timeMachine").then(|| versions(1, 6));
        for protocol in [protocol(&[], &[feature])].into_iter().chain(older) {
            let (table, mut value) = (Table::new(), column("value", "long"));
            let mut properties = properties.clone();
            if feature.ends_with("Columns") {
                value["metadata"] = std::mem::replace(&mut properties, json!({}));
            }
            let columns = metadata(&[value], &[], properties);
            table.commit(&[protocol, columns, table.add("a.parquet", &[1_i64], json!({}))]);
            assert_fails(table.save(&[2_i64], overwrite()), &[feature]);
            assert_fails(table.open().delete_where(|_: &i64| true), &[feature]);
            assert_eq!((table.read::<i64>(), table.files().len()), (vec![1], 1));
            assert_eq!(table.save(&[2_i64], append()).is_ok(), takes_appends, "{feature}");
        }
    }
}

fn versions(reader: i32, writer: i32) -> Value {
    json!({ "protocol": { "minReaderVersion": reader, "minWriterVersion": writer } })
}

#[test]
fn a_table_that_only_could_have_such_rules_is_written_and_keeps_its_protocol() {
    let unused = protocol(&["columnMapping"], &["checkConstraints", "identityColumns"]);
    for protocol in [versions(1, 3), versions(1, 4), versions(2, 5), versions(2, 6), unused] {
        let (table, mut value) = (Table::new(), column("value", "long"));
        let mut properties = json!({ "delta.checkpointInterval": "4" });
        if protocol["protocol"]["minReaderVersion"] != 1 {
            value = mapped("value", "long", 1, "col-1");
            properties["delta.columnMapping.mode"] = "name".into();
        }
        table.commit(&[protocol.clone(), metadata(&[value], &[], properties)]);
        table.save(&[1_i64, 2], overwrite()).unwrap();
        table.save(&[3_i64], append()).unwrap();
        assert_eq!(table.open().delete_where(|value: &i64| *value == 2).unwrap(), 1);
        table.open().compact().unwrap();
        assert_eq!(sorted(table.read::<i64>()), [1, 3]);

        assert!((1..=4).all(|version| table.actions(version, "protocol").is_empty()));
        let checkpoint = table.log().join(format!("{:020}.checkpoint.parquet", 4));
        let rows = table.ctx.parquet_file::<BTreeMap<String, Value>>(checkpoint).unwrap();
        let rows = rows.filter(|row| !row["protocol"].is_null()).collect().unwrap();
        for (key, value) in protocol["protocol"].as_object().unwrap() {
            assert_eq!(&rows[0]["protocol"][key], value);
        }
    }
}

#[test]
fn a_job_counts_the_rows_and_bytes_of_a_table() {
    let (table, rows) = (Table::new(), sales(0..40));
    let figures = || {
        let job = table.ctx.last_job().unwrap();
        (job.records_read, job.records_written, job.bytes_read)
    };
    table.save(&rows, by_day()).unwrap();
    assert_eq!(figures(), (40, 40, 0));
    let bytes = table.files().iter().map(|file| fs::metadata(file).unwrap().len()).sum();
    assert_eq!(table.sales(), rows);
    assert_eq!(figures(), (40, 0, bytes));
    assert_eq!(table.open().batches().unwrap().count().unwrap(), 4);
    assert_eq!(figures(), (40, 0, bytes));
}

#[test]
fn a_folder_with_other_data_does_not_become_a_table() {
    let table = Table::new();
    table.ctx.range(0..3, 1).save_as_parquet(&table.path).unwrap();
    assert_fails(table.save(&[1_i64], overwrite()), &["no Delta table", "part-"]);

    // As a job leaves it that is killed just before its commit.
    let table = Table::of(&sales(0..20));
    fs::remove_dir_all(table.log()).unwrap();
    table.save(&sales(0..5), by_day()).unwrap();
    assert_eq!(table.sales(), sales(0..5));
}

#[test]
fn each_file_has_statistics_that_bound_its_values() {
    let table = Table::new();
    let at = |micros| DateTime::<Utc>::from_timestamp_micros(micros).unwrap();
    let rows = [(5, None, f64::NAN, at(1_500), (1.5,)), (-3, Some('b'), 1.0, at(2_500), (-0.5,))];
    table.save(&rows, append()).unwrap();
    let statistics: Value =
        serde_json::from_str(table.actions(0, "add")[0]["stats"].as_str().unwrap()).unwrap();
    let expected = json!({
        "numRecords": 2,
        "tightBounds": true,
        "nullCount": { "_1": 0, "_2": 1, "_3": 0, "_4": 0, "_5": { "_1": 0 } },
        "minValues": { "_1": -3, "_2": "b", "_4": "1970-01-01T00:00:00.001Z", "_5": { "_1": -0.5 } },
        "maxValues": { "_1": 5, "_2": "b", "_4": "1970-01-01T00:00:00.003Z", "_5": { "_1": 1.5 } },
    });
    assert_eq!(statistics, expected);
}

#[test]
fn files_end_at_their_limits() {
    let table = Table::new();
    table.save(&sales(0..25), by_day().max_records_per_file(4)).unwrap();
    assert_eq!((table.files().len(), table.sales()), (8, sales(0..25)));

    let (table, limit) = (Table::new(), 100_000);
    let noise = table.ctx.range(0..100_000, 1).map(|n| n.wrapping_mul(0x1234_5678_9abc_def1));
    noise.save_as_delta_with(&table.path, append().max_file_bytes(limit)).unwrap();
    let sizes = Vec::from_iter(table.files().iter().map(|file| file.metadata().unwrap().len()));
    let (_, full) = sizes.split_last().unwrap();
    assert!(
        full.len() > 4 && full.iter().all(|size| size.abs_diff(limit) < limit / 4),
        "{sizes:?}"
    );
}

#[test]
fn a_task_writes_one_file_for_each_partition_in_little_memory() {
    let table = Table::on(threads().memory(1 << 20).build().unwrap());
    let rows = table.ctx.range(0..60_000, 2).map(|id| sale(id, (id % 50) as i32));
    rows.save_as_delta_with(&table.path, by_day()).unwrap();
    assert_eq!((table.files().len(), table.ctx.last_job().unwrap().records_written), (100, 60_000));
    assert!(table.sales() == sorted(rows.collect().unwrap()));
}
