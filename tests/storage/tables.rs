//! Partitioned writes: what they leave in the folder, and what reads back.

use std::collections::BTreeMap;
use std::fs;

use rdd::prelude::*;
use rdd::{Compression, Result, SaveOptions};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::common::{sorted, threads};
use crate::files::{Files, assert_fails, names, overwrite, tree};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Sale {
    pub day: u32,
    pub id: i64,
    pub shop: Option<String>,
}

pub fn sale(day: u32, id: i64, shop: &str) -> Sale {
    Sale { day, id, shop: Some(shop.to_owned()) }
}

pub fn by(keys: &[&str]) -> SaveOptions {
    SaveOptions::default().partition_by(keys)
}

pub const FORMATS: &[&str] = &[
    "csv",
    "json",
    #[cfg(feature = "parquet")]
    "parquet",
];

pub fn save<T: Data>(rdd: &Rdd<T>, format: &str, url: &str, options: SaveOptions) -> Result<()> {
    match format {
        "csv" => rdd.save_as_csv_with(url, options),
        #[cfg(feature = "parquet")]
        "parquet" => rdd.save_as_parquet_with(url, options),
        _ => rdd.save_as_json_with(url, options),
    }
}

pub fn read<T: Data>(ctx: &Context, format: &str, url: &str) -> Vec<T> {
    let rdd = match format {
        "csv" => ctx.csv_file(url),
        #[cfg(feature = "parquet")]
        "parquet" => ctx.parquet_file(url),
        _ => ctx.json_file(url),
    };
    rdd.unwrap().collect().unwrap()
}

pub fn url(files: &Files, name: &str) -> String {
    files.path(name).display().to_string()
}

/// Takes a table of each format below a folder of any store through each kind of write.
pub fn assert_tables_work(ctx: &Context, folder: &str) {
    let shops = ["a/b", "..", "é 100%", "x=y\n\"z\""];
    let sales = |days: std::ops::Range<u32>, first: i64| {
        let shop = |id: i64| shops.get(id as usize % 5).map(|shop| shop.to_string());
        let day = |day| (first..first + 10).map(move |id| Sale { day, id, shop: shop(id) });
        Vec::from_iter(days.flat_map(day))
    };
    for format in FORMATS {
        let url = format!("{folder}/{format}");
        let write = |sales: Vec<Sale>, options: SaveOptions| {
            let options = options.partition_by(["day", "shop"]);
            save(&ctx.parallelize(sales, 2), format, &url, options).unwrap();
            sorted(read::<Sale>(ctx, format, &url))
        };
        assert_eq!(write(sales(0..2, 0), by(&[])), sales(0..2, 0));
        let expected = [sales(0..1, 0), sales(1..3, 10)].concat();
        assert_eq!(write(sales(1..3, 10), by(&[]).overwrite_partitions(true)), expected);
        let expected = [expected, sales(2..3, 20)].concat();
        assert_eq!(write(sales(2..3, 20), by(&[]).append(true)), expected);
        assert_eq!(write(Vec::new(), by(&[]).overwrite_partitions(true)), expected);
        let gzip = overwrite().compression(Compression::Gzip);
        assert_eq!(write(sales(2..4, 30), gzip), sales(2..4, 30));
    }
}

#[test]
fn every_kind_of_write_works_in_every_format() {
    let files = Files::new();
    assert_tables_work(&files.ctx, &url(&files, "all"));
    assert_eq!(names(&files.path("all/csv")), ["_SUCCESS", "day=2", "day=3"]);
}

#[test]
fn folders_are_named_as_hive_names_them_and_their_fields_leave_the_files() {
    let files = Files::new();
    let odd = sale(1, 7, "\t\"#%'*/:=?[\\]^{}\u{7f} é+..");
    let rdd = files.ctx.parallelize([odd, Sale { day: 1, id: 8, shop: None }], 1);
    for &format in FORMATS {
        save(&rdd, format, &url(&files, format), by(&["shop", "day"])).unwrap();
        let expected = [
            "_SUCCESS",
            "shop=%09%22%23%25%27%2A%2F%3A%3D%3F%5B%5C%5D%5E%7B}%7F é+..",
            "shop=__HIVE_DEFAULT_PARTITION__",
        ];
        assert_eq!(names(&files.path(format)), expected);
        let part = url(&files, &format!("{format}/{}", tree(&files.path(format))[1]));
        assert_eq!(read::<Value>(&files.ctx, format, &part), [json!({"id": 7})]);
    }
}

#[test]
fn only_top_level_fields_leave_a_json_object() {
    let files = Files::new();
    let record = json!({"a": 1.5, "k\"": true, "m": {"k\"": [1, "},"]}, "z": "x"});
    let rdd = files.ctx.parallelize([record.clone()], 1);
    rdd.save_as_json_with(files.path("t"), by(&["z", "k\"", "a"])).unwrap();
    assert_eq!(files.lines("t/z=x/k%22=true/a=1.5").unwrap(), [r#"{"m":{"k\"":[1,"},"]}}"#]);
    assert_eq!(read::<Value>(&files.ctx, "json", &url(&files, "t")), [record]);
}

#[test]
fn what_cannot_be_done_is_refused_and_changes_nothing() {
    let files = Files::new();
    let one = |shop: &str| files.ctx.parallelize([sale(1, 1, "a"), sale(1, 2, shop)], 1);
    let replace = |keys| by(keys).overwrite_partitions(true);
    for &format in FORMATS {
        let url = url(&files, format);
        save(&one("b"), format, &url, by(&["shop"])).unwrap();
        let before = tree(&files.path(format));
        let cases = [
            ("", replace(&["shop"]), "take it for a null"),
            ("__HIVE_DEFAULT_PARTITION__", replace(&["shop"]), "take it for a null"),
            (&"/".repeat(90), replace(&["shop"]), "at most 255 bytes"),
            ("b", by(&["shop"]), "holds data"),
            ("b", by(&["store"]).overwrite(true), "`store`, but a record has no such field"),
            ("b", by(&["day", "day"]).overwrite(true), "twice"),
            ("b", replace(&["day"]), "partitioned by [\"shop\"]"),
            ("b", replace(&["shop", "day"]), "partitioned by [\"shop\"]"),
            ("b", by(&[]).append(true), "partitioned by [\"shop\"]"),
            ("b", replace(&[]), "needs `partition_by`"),
            ("b", replace(&["shop"]).append(true), "only one of"),
            ("b", replace(&["shop"]).overwrite(true), "only one of"),
            ("b", overwrite().append(true), "only one of"),
            ("b", overwrite().max_records_per_file(0), "at least 1"),
        ];
        for (shop, options, message) in cases {
            assert_fails(save(&one(shop), format, &url, options), &[message]);
        }
        assert_eq!(tree(&files.path(format)), before);
    }
    let out = files.path("out");
    assert_fails(one("b").save_as_csv_with(&out, by(&["day", "id", "shop"])), &["every field"]);
    assert_fails(one("b").save_as_object_file_with(&out, by(&["day"])), &["Parquet, CSV or JSON"]);
    assert_fails(files.ctx.range(0..1, 1).save_as_csv_with(&out, by(&["a"])), &["named fields"]);
    let pair = files.ctx.parallelize([(json!({"a": 1}), json!({"b": 2}))], 1);
    assert_fails(pair.save_as_json_with(&out, by(&["a"])), &["named fields"]);
    let list = files.ctx.parallelize([json!({"a": [1], "b": 2})], 1);
    assert_fails(list.save_as_json_with(&out, by(&["a"])), &["`a` cannot name a folder"]);
}

#[test]
fn a_file_holds_at_most_so_many_records_in_their_order() {
    let files = Files::new();
    let sales = Vec::from_iter((0..5_000).map(|id| sale(id as u32 % 2, id, "a")));
    let rdd = files.ctx.parallelize(sales.clone(), 1);
    for &format in FORMATS {
        for (keys, sizes) in
            [(&[][..], &[2_000, 2_000, 1_000][..]), (&["day"], &[2_000, 500, 2_000, 500])]
        {
            let options = by(keys).overwrite(true).max_records_per_file(2_000);
            save(&rdd, format, &url(&files, format), options).unwrap();
            let parts = tree(&files.path(format)).split_off(1).into_iter();
            let parts = parts.map(|part| url(&files, &format!("{format}/{part}")));
            let parts = Vec::from_iter(parts.map(|part| read::<Sale>(&files.ctx, format, &part)));
            assert_eq!(Vec::from_iter(parts.iter().map(Vec::len)), sizes);
            assert!(
                parts.concat()
                    == if keys.is_empty() { sales.clone() } else { sorted(sales.clone()) }
            );
        }
    }
    let two = by(&[]).append(true).max_records_per_file(2);
    for _ in 0..2 {
        files.ctx.range(0..3, 1).save_as_text_file_with(files.path("text"), two.clone()).unwrap();
    }
    assert_eq!(names(&files.path("text")).len(), 5);
    assert_eq!(files.lines("text").unwrap(), ["0", "1", "2", "0", "1", "2"]);
}

#[test]
fn a_partition_is_replaced_however_another_tool_spelled_it_and_no_other_is_touched() {
    let files = Files::new();
    files.write("t/day=01/shop=%C3%A9%20x/0.csv", "id\n1\n");
    files.write("t/day=01/shop=%C3%A9%20x/.0.csv.crc", "stale");
    files.write("t/day=01/shop=007/0.csv", "id\n2\n");
    files.write("elsewhere/precious", "id\n3\n");
    #[cfg(unix)]
    std::os::unix::fs::symlink(
        files.path("elsewhere"),
        files.path("t/day=01/shop=%C3%A9%20x/link"),
    )
    .unwrap();
    let untouched =
        || fs::metadata(files.path("t/day=01/shop=007/0.csv")).unwrap().modified().unwrap();
    let before = untouched();

    let new = files.ctx.parallelize([sale(1, 4, "é x"), sale(1, 5, "7")], 1);
    new.save_as_csv_with(files.path("t"), by(&["day", "shop"]).overwrite_partitions(true)).unwrap();
    let expected = [sale(1, 2, "007"), sale(1, 4, "é x"), sale(1, 5, "7")];
    assert_eq!(sorted(read::<Sale>(&files.ctx, "csv", &url(&files, "t"))), expected);
    assert_eq!((untouched(), tree(&files.path("t")).len()), (before, 4));
    assert_eq!(names(&files.path("elsewhere")), ["precious"]);
}

#[test]
#[cfg(unix)]
fn overwriting_a_table_does_not_reach_through_a_linked_partition() {
    let files = Files::new();
    files.write("elsewhere/precious", "id,shop\n1,a\n");
    fs::create_dir(files.path("t")).unwrap();
    std::os::unix::fs::symlink(files.path("elsewhere"), files.path("t/day=1")).unwrap();
    let new = files.ctx.parallelize([sale(1, 2, "b")], 1);
    new.save_as_csv_with(files.path("t"), by(&["day"]).overwrite(true)).unwrap();
    assert_eq!(read::<Sale>(&files.ctx, "csv", &url(&files, "t")), [sale(1, 2, "b")]);
    assert_eq!(names(&files.path("elsewhere")), ["precious"]);
}

#[test]
#[cfg(feature = "parquet")]
fn batches_are_partitioned_by_their_columns() {
    let files = Files::new();
    let sales =
        Vec::from_iter((0..9).map(|id| sale(id as u32 % 2, id, ["a", "b", "c"][id as usize % 3])));
    files.ctx.parallelize(sales.clone(), 2).save_as_parquet(files.path("flat")).unwrap();
    let batches = files.ctx.parquet_batches(files.path("flat")).unwrap().coalesce(1);
    for (keys, count) in [(&["shop", "day"][..], 9), (&[], 9)] {
        let options = by(keys).overwrite(true).max_records_per_file(1);
        batches.save_batches_as_parquet_with(files.path("t"), options).unwrap();
        assert_eq!(tree(&files.path("t")).len(), count + 1);
        assert_eq!(
            sorted(read::<Sale>(&files.ctx, "parquet", &url(&files, "t"))),
            sorted(sales.clone())
        );
    }
}

/// Runs itself again under the limit.
#[test]
#[cfg(unix)]
fn ten_thousand_values_need_few_open_files_and_little_memory() {
    if std::env::var("CHILD_HAS_FEW_FILES").is_err() {
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", "ulimit -n 256 && exec \"$0\" tables::ten_thousand_values"]);
        shell.arg(std::env::current_exe().unwrap()).env("CHILD_HAS_FEW_FILES", "1");
        return assert!(crate::common::example::stdout(&mut shell).contains("1 passed"));
    }
    let files = Files::quick();
    let ctx = threads().memory(4 << 20).build().unwrap();
    let sales = ctx.range(0..20_000, 1).map(|id| sale(id as u32 % 10_000, id, &"x".repeat(100)));
    for &format in FORMATS.iter().skip(1) {
        let table = files.path(format);
        save(&sales, format, table.to_str().unwrap(), by(&["day"])).unwrap();
        assert!(ctx.last_job().unwrap().spilled_bytes > 0);
        assert_eq!(tree(&table).len(), 10_001);
        let mut ids = BTreeMap::<u32, Vec<i64>>::new();
        for sale in read::<Sale>(&ctx, format, table.to_str().unwrap()) {
            ids.entry(sale.day).or_default().push(sale.id);
        }
        assert!(ids.into_values().eq((0..10_000).map(|day| [day, day + 10_000])));
    }
}

#[test]
fn dates_timestamps_and_other_values_come_back_from_the_names_of_folders() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Typed {
        id: i64,
        chrono: chrono::DateTime<chrono::Utc>,
        time: Option<time::Date>,
        uuid: uuid::Uuid,
        price: rust_decimal::Decimal,
        ratio: f64,
        flag: bool,
        blank: Option<String>,
    }
    let (files, record) = (
        Files::new(),
        Typed {
            id: 1,
            chrono: "2024-03-01T10:30:00.5Z".parse().unwrap(),
            time: time::Date::from_ordinal_date(2024, 61).ok(),
            uuid: uuid::Uuid::from_u128(7),
            price: "10.50".parse().unwrap(),
            ratio: -1e-7,
            flag: true,
            blank: Some(" ".to_owned()),
        },
    );
    let options = by(&["time", "chrono", "uuid", "price", "ratio", "flag", "blank"]);
    for &format in FORMATS {
        let rdd = files.ctx.parallelize([record.clone()], 1);
        save(&rdd, format, &url(&files, format), options.clone()).unwrap();
        assert_eq!(names(&files.path(format)), ["_SUCCESS", "time=2024-03-01"]);
        assert_eq!(
            read::<Typed>(&files.ctx, format, &url(&files, format)),
            std::slice::from_ref(&record)
        );
    }
}

#[test]
fn replace_partitions_replaces_exactly_those_that_it_names() {
    let files = Files::new();
    let sales = [sale(1, 1, "a"), sale(2, 2, "a"), sale(2, 3, "b"), sale(3, 4, "b")];
    for &format in FORMATS {
        let url = url(&files, format);
        let write = |sales: &[Sale], options: SaveOptions| {
            let options = options.partition_by(["day", "shop"]);
            save(&files.ctx.parallelize(sales.to_vec(), 2), format, &url, options)
        };
        let ids = || {
            sorted(Vec::from_iter(read::<Sale>(&files.ctx, format, &url).iter().map(|it| it.id)))
        };
        let replacing = |key: &str, values: &[&str]| by(&[]).replace_partitions(key, values);
        write(&sales, by(&[])).unwrap();
        let before = tree(&files.path(format));
        assert_fails(write(&sales, replacing("day", &["1", "2"])), &["`day=3`", "does not name"]);
        assert_fails(write(&[], replacing("id", &["1"])), &["`id`", "not in `partition_by`"]);
        assert_fails(write(&[], replacing("day", &["1"]).append(true)), &["only one of"]);
        assert_fails(
            write(&[], by(&[]).replace_partitions("day", [[1]])),
            &["cannot name a folder"],
        );
        write(&[], replacing("day", &[])).unwrap();
        assert_eq!(tree(&files.path(format)), before);

        write(&[sale(2, 5, "c")], by(&[]).replace_partitions("day", [1, 2, 7])).unwrap();
        assert_eq!(ids(), [4, 5]);
        assert_eq!(names(&files.path(format)), ["_SUCCESS", "day=2", "day=3"]);
        write(&[sale(1, 6, "b")], replacing("shop", &["b"])).unwrap();
        assert_eq!(ids(), [5, 6]);
        write(&[], replacing("shop", &["b", "c"])).unwrap();
        assert_eq!(ids(), [0; 0]);
    }
}

#[test]
fn a_save_with_a_key_takes_effect_once_in_every_mode() {
    let files = Files::new();
    let modes = [by(&[]), overwrite(), by(&[]).append(true), by(&[]).overwrite_partitions(true)];
    for (key, mode) in ["", "../a/b", "é", &"x".repeat(5_000)].into_iter().zip(modes) {
        let options = mode.partition_by(["day"]).once(key);
        let rows = files.ctx.parallelize([sale(1, 1, "a")], 1);
        rows.save_as_csv_with(files.path("t"), options.clone()).unwrap();
        let before = tree(&files.path("t"));
        let never = rows.try_map(|_| Err::<Sale, _>("it ran"));
        never.save_as_csv_with(files.path("t"), options).unwrap();
        never.save_as_csv_with(files.path("t"), by(&["day"]).append(true).once("")).unwrap();
        assert_eq!(tree(&files.path("t")), before);
        assert_eq!(files.ctx.last_job().unwrap().records_written, 0);
    }
    let warnings = files.watch_warnings();
    assert_eq!(read::<Sale>(&files.ctx, "csv", &url(&files, "t")), [sale(1, 1, "a")]);
    assert_eq!(warnings(), [""; 0]);
}

#[test]
fn a_file_ends_within_a_quarter_of_the_size_that_is_asked_for() {
    const LIMIT: u64 = 256 << 10;
    let files = Files::quick();
    let shop = |id: i64| {
        format!("{:032x}", (id as u128).wrapping_mul(0x9e3779b97f4a7c15_f39cc0605cedc835))
    };
    let sales = Vec::from_iter((0..36_000).map(|id| sale(1, id, &shop(id))));
    let rdd = files.ctx.parallelize(sales.clone(), 1);
    let cases =
        [(&[][..], Compression::None), (&[], Compression::Zstd), (&["day"], Compression::Gzip)];
    for (&format, (keys, compression)) in FORMATS.iter().flat_map(|it| cases.map(|case| (it, case)))
    {
        let options = by(keys).overwrite(true).compression(compression).max_file_bytes(LIMIT);
        save(&rdd, format, &url(&files, "t"), options).unwrap();
        let parts = tree(&files.path("t")).split_off(1).into_iter();
        let mut sizes =
            Vec::from_iter(parts.map(|it| fs::metadata(files.path("t").join(it)).unwrap().len()));
        let last = sizes.pop().unwrap();
        let fit =
            sizes.iter().all(|size| size.abs_diff(LIMIT) <= LIMIT / 4) && last <= LIMIT / 4 * 5;
        assert!(fit && !sizes.is_empty(), "{format}, {compression:?}: {sizes:?}, {last}");
        assert!(read::<Sale>(&files.ctx, format, &url(&files, "t")) == sales);
    }
}

/// Has eight tasks save a little to each of ten days, and the fourth much to the first day.
pub fn assert_small_files_are_gathered(ctx: &Context, folder: &str) {
    let sale = |id: i64| match id {
        3_000..3_900 => sale(0, id, &"x".repeat(10_000)),
        _ => sale(id as u32 % 10, id, "a"),
    };
    for &format in FORMATS {
        let url = format!("{folder}/{format}");
        save(&ctx.range(0..8_000, 8).map(sale), format, &url, by(&["day"])).unwrap();
        assert_eq!(ctx.last_job().unwrap().records_written, 8_000);
        let stored = ctx.stores().get(&url).unwrap().list(&url, &|_| true).unwrap().unwrap();
        assert_eq!(stored.len(), 9 + 3 + 1, "{stored:?}");
        assert!(read::<Sale>(ctx, format, &url) == sorted((0..8_000).map(sale).collect()));
    }
}

#[test]
fn many_tasks_leave_a_folder_few_files_with_its_records_in_order() {
    let files = Files::quick();
    assert_small_files_are_gathered(&files.ctx, &url(&files, "all"));

    // Files are shared only by records of the same columns.
    let records =
        (0..4).map(|id| if id < 3 { json!({"k": 1, "a": id}) } else { json!({"k": 1, "b": id}) });
    files
        .ctx
        .parallelize(Vec::from_iter(records), 4)
        .save_as_csv_with(files.path("t"), by(&["k"]))
        .unwrap();
    assert_eq!(files.lines("t").unwrap(), ["a", "0", "1", "2", "b", "3"]);
}
