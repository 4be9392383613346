//! Which folders a save takes for its partitions, and which records it takes for a table's.

use chrono::{DateTime, NaiveDate, NaiveDateTime, Utc};
use rdd::prelude::*;
use rdd::{Result, SaveOptions};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::files::{Files, One, assert_fails, names, overwrite, tree};
use crate::tables::{FORMATS, by, read, save, url};

#[derive(Clone, Serialize, Deserialize)]
struct Keyed<K> {
    id: i64,
    k: K,
}

/// The folders that hold data once a record with `key` has replaced its partition among `folders`.
fn after_replacing<K: Data>(folders: &[&str], key: K) -> Result<Vec<String>> {
    let files = Files::quick();
    folders
        .iter()
        .for_each(|folder| _ = files.write(&format!("t/k={folder}/data_0.csv"), "id\n1\n"));
    let before = tree(&files.path("t"));
    let new = files.ctx.parallelize([Keyed { id: 2, k: key }], 1);
    let saved = new.save_as_csv_with(files.path("t"), by(&["k"]).overwrite_partitions(true));
    saved.inspect_err(|_| assert_eq!(tree(&files.path("t")), before))?;
    let parts = tree(&files.path("t")).into_iter().filter(|path| path != "_SUCCESS");
    Ok(parts.map(|path| path["k=".len()..path.find('/').unwrap()].to_owned()).collect())
}

#[test]
fn a_partition_is_its_value_however_it_is_spelled() -> Result<()> {
    let price = "7.50".parse::<Decimal>().unwrap();
    assert_eq!(after_replacing(&["7.5", "7.500", "75"], price)?, ["7.5", "75"]);
    assert_eq!(after_replacing(&["1.0E-7", "1"], 1e-7)?, ["1", "1e-7"]);
    assert_eq!(after_replacing(&["01", "02"], 1)?, ["02", "1"]);
    assert_eq!(after_replacing(&["True", "False"], true)?, ["False", "true"]);
    let date = NaiveDate::from_ymd_opt(2024, 3, 1).unwrap();
    let dates = ["20240301", "2024-3-1", "2024-03-01 00%3A00%3A00", "20240302"];
    assert_eq!(after_replacing(&dates, date)?, ["2024-03-01", "20240302"]);
    assert_eq!(
        after_replacing(&dates[..1], time::Date::from_ordinal_date(2024, 61).unwrap())?,
        ["2024-03-01"]
    );

    // As Spark, DuckDB, pyarrow and an earlier release spell it.
    let spellings = [
        " 07%3A00%3A00",
        "%2007%3A00%3A00",
        "%2007%3A00%3A00.000000",
        "T07%3A00%3A00",
        "T09%3A00%3A00+02%3A00",
    ];
    let folders = spellings.map(|time| format!("2024-05-06{time}"));
    let folders = Vec::from_iter(folders.iter().map(String::as_str));
    let local: NaiveDateTime = "2024-05-06T07:00:00".parse().unwrap();
    assert_eq!(after_replacing(&folders, local)?, folders[..1]);
    assert_eq!(after_replacing::<DateTime<Utc>>(&folders, local.and_utc())?, folders[..1]);

    let null = "__HIVE_DEFAULT_PARTITION__";
    assert_eq!(after_replacing(&["1", "NULL"], None::<i64>)?, ["1", null]);
    assert_eq!(after_replacing(&["NULL", "a"], "NULL".to_owned())?, ["NULL", "a"]);
    assert_eq!(after_replacing(&["007", "7"], "7".to_owned())?, ["007", "7"]);
    Ok(())
}

#[test]
fn a_folder_that_may_or_may_not_be_the_partition_is_refused() {
    assert_fails(
        after_replacing(&["007", "7"], 7),
        &["unclear", "`007` and `7`", "nothing was saved"],
    );
    assert_fails(after_replacing(&["007", "bond"], 7), &["unclear", "k=007", "is text"]);
    assert_fails(after_replacing(&["1.1", "1.10"], 1.1), &["unclear"]);
    assert_fails(after_replacing(&["NULL", "a"], None::<String>), &["k=NULL", "DuckDB", "rename"]);
    let date = NaiveDate::from_ymd_opt(2024, 3, 1).unwrap();
    assert_fails(after_replacing(&["01-03-2024"], date), &["unclear", "more than one way"]);

    // The word is known for one where rdd has written it.
    let files = Files::new();
    for key in [Some("NULL".to_owned()), None] {
        let new = files.ctx.parallelize([Keyed { id: 1, k: key }], 1);
        new.save_as_csv_with(files.path("t"), by(&["k"]).overwrite_partitions(true)).unwrap();
    }
    assert_eq!(names(&files.path("t")), ["_SUCCESS", "k=NULL", "k=__HIVE_DEFAULT_PARTITION__"]);
}

#[test]
#[cfg(feature = "parquet")]
fn batches_that_are_saved_over_themselves_leave_a_key_that_looks_alike() {
    let files = Files::new();
    let rows = ["7", "007"].map(|key| Keyed { id: 1, k: key.to_owned() });
    files.ctx.parallelize(rows, 1).save_as_parquet_with(files.path("t"), by(&["k"])).unwrap();
    let seven = rdd::Files::new(files.path("t")).partition_filter("k", |key| key == Some("7"));
    let batches = files.ctx.parquet_batches(seven).unwrap();
    let _ = batches
        .save_batches_as_parquet_with(files.path("t"), by(&["k"]).overwrite_partitions(true));
    let rows = read::<Keyed<String>>(&files.ctx, "parquet", &url(&files, "t"));
    assert_eq!(Vec::from_iter(rows.into_iter().map(|row| row.k)), ["007", "7"]);
}

fn append<T: Data>(files: &Files, format: &str, record: T) -> Result<()> {
    save(
        &files.ctx.parallelize([record], 1),
        format,
        &url(files, "t"),
        SaveOptions::default().append(true),
    )
}

#[test]
fn files_of_another_format_are_refused() {
    let write = |files: &Files, format, options: SaveOptions| match format {
        "text" => files.ctx.range(0..1, 1).save_as_text_file_with(files.path("t"), options),
        "objects" => files.ctx.range(0..1, 1).save_as_object_file_with(files.path("t"), options),
        _ => save(&files.ctx.parallelize([One { v: 1 }], 1), format, &url(files, "t"), options),
    };
    let formats = || FORMATS.iter().copied().chain(["objects"]);
    let files = Files::quick();
    for old in formats() {
        write(&files, old, overwrite().compression(rdd::Compression::Gzip)).unwrap();
        let before = tree(&files.path("t"));
        for new in formats().chain(["text"]).filter(|&new| new != old) {
            assert_fails(write(&files, new, by(&[]).append(true)), &["is not", "table's format"]);
        }
        assert_eq!(tree(&files.path("t")), before);
        write(&files, old, by(&[]).append(true)).unwrap();
    }
}

#[test]
fn columns_have_to_fit_but_an_optional_one_may_be_new() {
    #[derive(Clone, Serialize, Deserialize)]
    struct Two<V, W> {
        w: W,
        v: V,
    }
    for &format in FORMATS {
        let files = Files::quick();
        append(&files, format, One { v: 1_i64 }).unwrap();
        assert_fails(
            append(&files, format, Two { v: 1, w: 2 }),
            &["do not fit", "`w`", "no `Option`"],
        );
        assert_fails(append(&files, format, Keyed { id: 1, k: Some(1) }), &["do not fit"]);
        append(&files, format, Two { v: 2_i32, w: Some(5) }).unwrap();
        append(&files, format, One { v: 3_i64 }).unwrap();
        if format != "csv" {
            let text = || "x".to_owned();
            assert_fails(append(&files, format, One { v: text() }), &["`v` holds text"]);
            assert_fails(
                append(&files, format, Two { v: 1, w: Some(text()) }),
                &["`w` holds text"],
            );
        }
        let rows = read::<Two<i64, Option<i64>>>(&files.ctx, format, &url(&files, "t"));
        let rows = crate::common::sorted(Vec::from_iter(rows.iter().map(|row| (row.v, row.w))));
        assert_eq!(rows, [(1, None), (2, Some(5)), (3, None)]);

        let files = Files::quick();
        append(&files, format, Two { v: 1, w: 2 }).unwrap();
        assert_fails(append(&files, format, One { v: 1 }), &["lack the table's column `w`"]);
    }
}

#[test]
#[cfg(feature = "parquet")]
fn nested_fields_and_decimals_have_to_fit_too() {
    let files = Files::new();
    let price = |options: SaveOptions| {
        let rows = files.ctx.parallelize([One { v: vec![One { v: 1 }] }], 1);
        let rows = rows.map(|one| Keyed { id: 1, k: (one, Decimal::ONE) });
        rows.save_as_parquet_with(files.path("t"), options.append(true))
    };
    price(by(&[]).decimal("k._2", 10, 2)).unwrap();
    price(by(&[]).decimal("k._2", 9, 2)).unwrap();
    assert_fails(price(by(&[])), &["`k._2` holds decimal(38, 18)", "decimal(10, 2)"]);
    let other = Keyed { id: 1, k: (One { v: vec![One { v: true }] }, Decimal::ONE) };
    assert_fails(append(&files, "parquet", other), &["`k._1.v.v` holds truth values"]);
}
