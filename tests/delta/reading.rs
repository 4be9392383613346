//! Reading what other writers have stored, and reading less.

use std::collections::BTreeMap;
use std::fs;

use chrono::{DateTime, NaiveDate, NaiveDateTime, Utc};
use rdd::arrow::array::cast::AsArray;
use rdd::arrow::schema::DataType;
use rdd::prelude::*;
use rdd::{ErrorKind, SaveOptions};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::common::{assert_fails, sorted};
use crate::foreign::{column, group, mapped, metadata, protocol};
use crate::tables::{Sale, Table, append, overwrite, sales};

#[test]
fn deleted_rows_are_not_read_and_do_not_come_back() {
    let table = Table::new();
    let add = table.add("a.parquet", &Vec::from_iter(0..20_000_i64), json!({}));
    let columns = metadata(&[column("value", "long")], &[], json!({}));
    table.commit(&[protocol(&["deletionVectors"], &[]), columns, add.clone()]);
    table.commit(&table.delete_rows(&add, &[0, 5, 8191, 8192, 19_999]));
    let mut model = Vec::from_iter(1..19_999_i64);
    model.retain(|n| ![5, 8191, 8192].contains(n));
    assert!(table.read::<i64>() == model);
    assert_eq!(table.open().batches().unwrap().map(|it| it.num_rows()).sum().unwrap(), model.len());
    assert_eq!(
        table.open().at_version(0).unwrap().records::<i64>().unwrap().count().unwrap(),
        20_000
    );
    let few = table.ctx.delta(Files::new(&table.path).column_range("value", 8190..8195)).unwrap();
    assert_eq!(few.records::<i64>().unwrap().collect().unwrap(), [8190, 8193, 8194]);

    assert_eq!(table.open().delete_where(|n: &i64| [5, 6, 8193].contains(n)).unwrap(), 2);
    model.retain(|n| ![6, 8193].contains(n));
    assert!(table.read::<i64>() == model);
}

#[test]
fn mapped_columns_are_read_and_written_under_their_physical_names() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Row {
        id: i64,
        home: Option<Home>,
        kind: String,
    }
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Home {
        city: String,
    }
    let row = |id, city: Option<&str>| Row {
        id,
        home: city.map(|city| Home { city: city.into() }),
        kind: "x".into(),
    };
    for mode in ["name", "id"] {
        let table = Table::new();
        let columns = |id_name| {
            let home = group(&[mapped("city", "string", 3, "_1")]);
            let columns = [
                mapped(id_name, "long", 1, "_1"),
                mapped("home", home, 2, "_2"),
                mapped("kind", "string", 4, "k"),
            ];
            let properties =
                json!({ "delta.columnMapping.mode": mode, "delta.columnMapping.maxColumnId": "4" });
            metadata(&columns, &["kind"], properties)
        };
        let add = table.add(
            "a.parquet",
            &[(1_i64, Some(("Oslo".to_owned(),))), (2, None)],
            json!({ "k": "x" }),
        );
        table.commit(&[protocol(&["columnMapping"], &[]), columns("number"), add]);
        table.commit(&[columns("id")]);
        table.save(&[row(3, Some("Rome"))], append()).unwrap();
        assert_eq!(table.read::<Row>(), [row(1, Some("Oslo")), row(2, None), row(3, Some("Rome"))]);
        let added = table.actions(2, "add").remove(0);
        assert_eq!(added["partitionValues"], json!({ "k": "x" }));
        assert!(
            added["stats"].as_str().unwrap().contains(r#""minValues":{"_1":3,"_2":{"_1":"Rome"}}"#)
        );
        let ids = |files| table.ctx.delta(files)?.records::<Row>()?.map(|row| row.id).collect();
        assert_eq!(ids(Files::new(&table.path).column_range("id", 2..)).unwrap(), [2, 3]);
        assert_eq!(ids(Files::new(&table.path).column_range("home.city", .."P")).unwrap(), [1]);
    }
}

#[test]
fn old_files_get_the_columns_and_types_that_the_table_has_now() {
    let table = Table::new();
    let day: NaiveDate = "2024-03-01".parse().unwrap();
    let add = table.add("a.parquet", &[(7_i16, 0.5_f32, day, 3_i32, true)], json!({}));
    let types = [
        ("_1", "long"),
        ("_2", "double"),
        ("_3", "timestamp_ntz"),
        ("_4", "decimal(20,2)"),
        ("new", "string"),
    ];
    let columns = metadata(&types.map(|(name, kind)| column(name, kind)), &[], json!({}));
    table.commit(&[protocol(&["typeWidening", "timestampNtz"], &[]), columns, add]);
    let rows = table.read::<(i64, f64, NaiveDateTime, Decimal, Option<String>)>();
    assert_eq!(rows, [(7, 0.5, day.into(), 3.into(), None)]);
    let batch = table.open().batches().unwrap().first().unwrap().unwrap();
    assert_eq!(batch.column(0).data_type(), &DataType::Int64);
    assert!(batch.column(4).as_string::<i32>().iter().eq([None]));
    let without = table.ctx.delta(Files::new(&table.path).column_range("new", "a"..)).unwrap();
    assert_eq!(without.batches().unwrap().count().unwrap(), 0);

    let types = [("_1", "decimal(12,1)"), ("_4", "double")];
    table.commit(&[metadata(&types.map(|(name, kind)| column(name, kind)), &[], json!({}))]);
    assert_eq!(table.read::<(Decimal, f64)>(), [(7.into(), 3.0)]);

    table.commit(&[metadata(&[column("_1", "string")], &[], json!({}))]);
    assert_fails(
        table.open().records::<String>().unwrap().count(),
        &["a.parquet", "`_1`", "Int16"],
    );
}

#[test]
fn partition_values_have_their_types_however_they_are_spelled() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Row {
        value: i64,
        at: Option<DateTime<Utc>>,
        price: Option<Decimal>,
    }
    let table = Table::new();
    let columns =
        [column("at", "timestamp"), column("value", "long"), column("price", "decimal(5,2)")];
    table.commit(&[
        protocol(&[], &[]),
        metadata(&columns, &["at", "price"], json!({})),
        table.add("a.parquet", &[1_i64], json!({ "at": "2024-03-01 10:00:00", "price": "7.50" })),
        table.add(
            "b.parquet",
            &[2_i64],
            json!({ "at": "2024-03-01T10:00:00.000Z", "price": "7.5" }),
        ),
        table.add("c.parquet", &[3_i64], json!({ "at": null, "price": "" })),
    ]);
    let row =
        |value| Row { value, at: "2024-03-01T10:00:00Z".parse().ok(), price: "7.5".parse().ok() };
    let nulls = Row { value: 3, at: None, price: None };
    assert_eq!(table.read::<Row>(), [row(1), row(2), nulls.clone()]);

    table.save(&[row(4)], SaveOptions::default().overwrite_partitions(true)).unwrap();
    assert_eq!(table.read::<Row>(), [nulls.clone(), row(4)]);
    table.save(&[row(5)], SaveOptions::default().replace_partitions("at", [row(0).at])).unwrap();
    assert_eq!(table.read::<Row>(), [nulls, row(5)]);
    table
        .save(&[row(6)], SaveOptions::default().replace_partitions("price", [row(0).price, None]))
        .unwrap();
    assert_eq!(table.read::<Row>(), [row(6)]);
}

#[test]
fn a_record_may_name_any_of_the_columns() {
    #[derive(Clone, Serialize, Deserialize)]
    struct Day {
        day: u8,
    }
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Wrong {
        shop: String,
    }
    let table = Table::of(&sales(0..25));
    assert_eq!(table.read::<Day>().iter().map(|it| it.day).sum::<u8>(), 20);
    assert_eq!(
        table.read::<Value>()[1],
        json!({ "id": 1, "day": 0, "user": "user 1", "note": null })
    );
    assert_eq!(table.read::<BTreeMap<String, Value>>()[24]["day"], 2);
    assert_fails(
        table.open().records::<Wrong>().and_then(|it| it.collect()),
        &["shop", "`user`", "row 1"],
    );
    assert_fails(table.open().records::<(i64, i64)>(), &["4 columns"]);
}

#[test]
fn each_version_stays_readable_until_its_log_is_gone() {
    let table = Table::of(&sales(0..10));
    for version in 1..=12 {
        table.save(&sales(version * 10..version * 10 + 10), append()).unwrap();
    }
    let opened = table.open();
    table.save(&sales(500..501), overwrite()).unwrap();
    let rows = |version| opened.at_version(version)?.records::<Sale>()?.collect();
    assert_eq!((opened.version(), opened.records::<Sale>().unwrap().count().unwrap()), (12, 130));
    assert_eq!((rows(3).unwrap(), rows(13).unwrap()), (sales(0..40), sales(500..501)));
    assert_fails(rows(14), &["no version 14", "latest is 13"]);

    (0..=10).for_each(|version| fs::remove_file(table.commit_file(version)).unwrap());
    assert_eq!(rows(11).unwrap(), sales(0..120));
    assert_fails(rows(3), &["no version 3"]);
}

#[test]
fn filters_leave_files_unopened() {
    let table = Table::of(&sales(0..50));
    table.save(&sales(30..32), SaveOptions::default().overwrite_partitions(true)).unwrap();
    for file in table.files().iter().filter(|file| !file.to_str().unwrap().contains("day=3")) {
        fs::remove_file(file).unwrap();
    }
    let all = || Files::new(&table.path);
    let wanted = "3".to_owned();
    for files in [
        all().partition_filter("day", |day| day == Some(&wanted)),
        all().column_range("day", 3..4),
        all().column_range("id", 30..=39),
        all()
            .column_range("id", 5..)
            .column_range("ID", ..45)
            .partition_filter("DAY", |day| day == Some("3")),
    ] {
        let opened = table.ctx.delta(files).unwrap();
        assert_eq!(opened.records::<Sale>().unwrap().collect().unwrap(), sales(30..32));
        let earlier = opened.at_version(0).unwrap();
        assert_eq!(earlier.records::<Sale>().unwrap().collect().unwrap(), sales(30..40));
    }
    assert_fails(table.open().batches().unwrap().count(), &["day=", "vacuum"]);
    assert_fails(table.ctx.delta(all().partition_filter("id", |_| true)), &["`id`", "day"]);
    assert_fails(table.ctx.delta(all().column_range("size", 1..)), &["`size`", "user"]);
    assert_fails(table.ctx.delta(all().filter(|_| true)), &["partition_filter"]);
}

#[test]
fn a_range_gives_exactly_its_rows_although_statistics_are_coarse() {
    let table = Table::new();
    let at = |micros| DateTime::<Utc>::from_timestamp_micros(micros).unwrap();
    let mut add = table.add("a.parquet", &[(at(1_000), 0.1_f32), (at(1_999), 0.1)], json!({}));
    let bound = json!({ "_1": "1970-01-01T00:00:00.001Z", "_2": 0.1 });
    add["add"]["stats"] =
        json!({ "numRecords": 2, "minValues": bound, "maxValues": bound }).to_string().into();
    let columns = metadata(&[column("_1", "timestamp"), column("_2", "float")], &[], json!({}));
    table.commit(&[protocol(&[], &[]), columns, add]);
    let count = |files| table.ctx.delta(files)?.records::<(DateTime<Utc>, f32)>()?.count();
    assert_eq!(count(Files::new(&table.path).column_range("_1", at(1_500)..)).unwrap(), 1);
    assert_eq!(count(Files::new(&table.path).column_range("_2", 0.1_f32..=0.1)).unwrap(), 2);

    let table = Table::of(&sales(0..30));
    let noted = table.ctx.delta(Files::new(&table.path).column_range("note", "a".."b")).unwrap();
    let ids = noted.records::<Sale>().unwrap().map(|sale| sale.id).collect().unwrap();
    assert_eq!(sorted(ids), Vec::from_iter((0..30).step_by(3)));
}

#[test]
fn what_cannot_be_read_is_refused_by_name() {
    for feature in ["timeMachine", "variantShredding", "catalogManaged"] {
        let table = Table::new();
        let features = protocol(&[feature, "variantType"], &["inCommitTimestamp"]);
        table.commit(&[features, metadata(&[column("id", "long")], &[], json!({}))]);
        let message = table.ctx.delta(&table.path).unwrap_err().to_string().to_lowercase();
        assert!(message.replace('-', "").contains(&feature.to_lowercase()), "{message}");
    }
    let table = Table::new();
    assert_eq!(table.ctx.delta(&table.path).unwrap_err().kind(), ErrorKind::NotFound);
    (0..3).for_each(|_| table.save(&sales(0..1), append()).unwrap());
    assert_fails(table.ctx.parquet_file::<Sale>(&table.path), &["Delta Lake", "ctx.delta"]);

    let commit = fs::read(table.commit_file(1)).unwrap();
    fs::write(table.commit_file(1), &commit[..commit.len() - 20]).unwrap();
    assert_fails(table.ctx.delta(&table.path), &["00000000000000000001.json"]);
    fs::remove_file(table.commit_file(1)).unwrap();
    assert_fails(table.ctx.delta(&table.path), &["a table, 100% #1", "version 1"]);
}

#[test]
fn a_rerun_on_other_cores_resumes_unless_the_table_has_changed() {
    let (table, stored) = (Table::new(), tempfile::tempdir().unwrap());
    let uncompressed = SaveOptions::default().compression(rdd::Compression::None);
    let rows = Vec::from_iter((0..4_000).map(|n| format!("{n:0999}")));
    // Its notes, which the kernel keeps in a hash map, must not differ between runs either.
    let mut value = column("value", "string");
    value["metadata"] = json!({ "a": 1, "b": 2, "c": 3, "d": 4, "e": 5 });
    table.commit(&[protocol(&[], &[]), metadata(&[value], &[], json!({}))]);
    let input = table.ctx.parallelize(rows.clone(), 12);
    input.save_as_delta_with(&table.path, uncompressed.append(true)).unwrap();
    let records = |cores: usize| {
        let builder = Context::builder().master(&format!("local[{cores}]"));
        let ctx = builder.checkpoint_dir(stored.path()).build().unwrap();
        (ctx.delta(&table.path).unwrap().records::<String>().unwrap(), ctx)
    };
    assert_eq!([3, 2].map(|cores| records(cores).0.num_partitions()), [3, 2]);
    for cores in [3, 2] {
        let (records, _ctx) = records(cores);
        assert_eq!(records.num_partitions(), 3);
        assert!(records.resumable("job").unwrap().collect().unwrap() == rows);
    }
    table.save(&["late".to_owned()], append()).unwrap();
    let (records, _ctx) = records(3);
    assert_fails(records.resumable("job"), &[".delta.parquet"]);
}
