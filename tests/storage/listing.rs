//! Which files a path stands for, and how they are dealt out.

use std::fs;

use rdd::ErrorKind;
use rdd::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::files::{Files, assert_fails, gzip, overwrite};

#[test]
fn globs_match_as_in_spark() {
    let files = Files::new();
    for (name, line) in [("a1.log", "1"), ("a2.log", "2"), ("b1.log", "3"), ("a1.txt", "4")] {
        files.write(name, line);
    }
    let cases: [(&str, &[&str]); 5] = [
        ("*.log", &["1", "2", "3"]),
        ("a?.log", &["1", "2"]),
        ("[ab]1.*", &["1", "4", "3"]),
        ("[^a]*", &["3"]),
        ("{a2,b1}.log", &["2", "3"]),
    ];
    for (glob, lines) in cases {
        assert_eq!(files.lines(glob).unwrap(), lines, "{glob}");
    }
    assert_fails(files.lines("*.none"), &["*.none matches no files"]);
    assert_fails(files.lines("a1.log,a2.log"), &["a1.log,a2.log does not exist"]);
    assert_fails(files.lines("a[1"), &["no valid glob"]);
}

#[test]
fn folders_are_read_recursively_in_name_order_without_hidden_names() {
    let files = Files::new();
    for name in ["d/_SUCCESS", "d/.hidden", "d/_temporary/f", "d/b/.git/f"] {
        files.write(name, "hidden");
    }
    files.write("d/a", "1");
    files.write("d/b/c/d.gz", gzip("2"));
    files.write("d/b/e.txt", "3");
    files.write("d/b.txt", "4");
    for path in ["d", "d/", "d/*", "d/**", "./d/../d"] {
        assert_eq!(files.lines(path).unwrap(), ["1", "2", "3", "4"], "{path}");
    }
    assert_eq!(files.lines("d/*.txt").unwrap(), ["4"]);
    assert_eq!(files.lines("d/**/*.txt").unwrap(), ["3", "4"]);
    assert_eq!(files.lines("*/{b/c,a}").unwrap(), ["1", "2"]);
    assert_fails(files.lines("d/_SUCCESS"), &["holds no data"]);
    assert_eq!(files.lines("d/.hidden").unwrap(), ["hidden"]);
}

#[test]
fn a_missing_path_fails_at_once_and_an_empty_folder_is_empty() {
    let files = Files::new();
    let error = files.ctx.text_file(files.path("missing")).err().unwrap();
    assert_eq!(error.kind(), ErrorKind::NotFound);
    assert_fails(files.ctx.text_file(""), &["cannot use the path"]);
    assert_fails(files.ctx.text_file("hdfs://host/f"), &["hdfs://host/f"]);
    fs::create_dir(files.path("empty")).unwrap();
    assert_eq!(files.lines("empty").unwrap(), [""; 0]);
}

#[test]
fn names_are_taken_literally_where_they_exist() {
    let files = Files::new();
    let path = files.write("run[1]/a, 100% {é}.txt", "1");
    for path in [path.display().to_string(), format!("file://{}", path.display())] {
        assert_eq!(files.ctx.text_file(path).unwrap().collect().unwrap(), ["1"]);
    }
    assert_eq!(files.lines("run[1]/*.txt").unwrap(), ["1"]);
    assert!(files.ctx.text_file("Cargo.toml").unwrap().count().unwrap() > 10);
}

#[test]
#[cfg(unix)]
fn links_are_followed_but_not_in_circles() {
    use std::os::unix::fs::symlink;
    let files = Files::new();
    files.write("d/a", "1");
    files.write("elsewhere/b", "2");
    symlink(files.path("elsewhere"), files.path("d/link")).unwrap();
    symlink(files.path("d"), files.path("d/loop")).unwrap();
    assert_eq!(files.lines("d").unwrap(), ["1", "2"]);
    symlink(files.path("gone"), files.path("d/broken")).unwrap();
    assert_fails(files.lines("d"), &["d/broken"]);
    assert_eq!(files.lines("d/a*").unwrap(), ["1"]);
}

#[test]
fn small_files_share_partitions_and_large_ones_are_split() {
    let files = Files::new();
    let expected: Vec<_> = (100..400).map(|number| number.to_string()).collect();
    for name in &expected {
        files.write(&format!("small/{name}"), name);
    }
    let small = files.ctx.text_file(files.path("small")).unwrap();
    assert_eq!((small.num_partitions(), small.collect().unwrap()), (2, expected));

    fs::File::create(files.path("large")).unwrap().set_len(300 << 20).unwrap();
    assert_eq!(files.ctx.text_file(files.path("large")).unwrap().num_partitions(), 6);
}

#[test]
fn a_partition_whose_key_starts_with_an_underscore_is_data() {
    let files = Files::new();
    files.write("t/src=a/_day=1/a.csv", "id\n1\n2\n");
    files.write("t/src=a/_day=2/a.csv", "id\n3\n");
    files.write("t/src=a/_note=1", "no folder");
    files.write("t/src=b/a.csv", "id\n9\n");
    let rows = files.ctx.csv_file::<Value>(files.path("t")).unwrap();
    assert_eq!(rows.first().unwrap().unwrap(), json!({"id": 1, "src": "a", "_day": 1}));

    assert_fails(rows.save_as_json(files.path("t/src=a")), &["holds data"]);
    rows.save_as_json_with(files.path("t"), overwrite()).unwrap();
    assert_eq!(files.lines("t").unwrap().len(), 4);
}

#[test]
fn a_pattern_matches_the_hidden_names_that_it_spells_out_and_others_get_a_warning() {
    let files = Files::new();
    for name in ["__init__.py", "a.py", "b/__init__.py", "b/_c/d.py", "b/.e.py", "b/_f.txt"] {
        files.write(&format!("src/{name}"), name);
    }
    for marker in ["_SUCCESS", ".a.py.crc", "_temporary/0/g.py", "b_$folder$"] {
        files.write(&format!("src/{marker}"), "marker");
    }
    let warnings = files.watch_warnings();
    let cases: [(&str, &[&str], Option<&str>); 8] = [
        ("src/**/*.py", &["a.py"], Some("4 hidden")),
        ("src", &["a.py"], Some("5 hidden")),
        ("src/*.py", &["a.py"], Some("1 hidden")),
        ("src/a*", &["a.py"], None),
        ("src/_[_S]*", &["__init__.py"], None),
        ("src/*/{_c/d,.e}.py", &["b/.e.py", "b/_c/d.py"], None),
        ("src/*/_c", &["b/_c/d.py"], None),
        ("src/**/__init__.py", &["__init__.py", "b/__init__.py"], Some("b/_c;")),
    ];
    for (glob, lines, warning) in cases {
        assert_eq!(files.lines(glob).unwrap(), lines, "{glob}");
        match (&warnings()[..], warning) {
            ([], None) => {}
            ([given], Some(part)) if given.contains(part) && given.contains("/src/") => {}
            (given, _) => panic!("{glob}: {given:?}"),
        }
    }
    assert_fails(files.lines("src/*_init__.py"), &["matches no files", "src/__init__.py"]);
}

#[test]
fn what_other_tools_have_not_finished_is_no_data() {
    let files = Files::new();
    files.write("copying/a.csv", "1\n2\n");
    files.write("copying/a.csv._COPYING_", "1\n");
    assert_eq!(files.lines("copying").unwrap(), ["1", "2"]);
    assert_eq!(files.lines("copying/a*").unwrap(), ["1", "2"]);

    for unfinished in ["hdfs/a._COPYING_", "spark/_temporary/0/part-00000", "rdd/.tmpA1b2C3.tmp"] {
        files.write(unfinished, "1\n");
        assert_fails(files.lines(unfinished.split('/').next().unwrap()), &["holds no data"]);
    }
}

#[test]
fn a_table_with_a_log_is_refused_by_name() {
    let files = Files::new();
    let tables = [
        ("Delta Lake", "_delta_log/00000000000000000000.json", "day=1"),
        ("Hudi", ".hoodie/hoodie.properties", "day=1"),
        ("Iceberg", "metadata/00001-5d1c.metadata.json", "data/day=1"),
    ];
    for (format, log, partition) in tables {
        files.write(&format!("{format}/t/{log}"), "{}");
        files.write(&format!("{format}/t/{partition}/a.parquet"), "stale");
        files.write("Hudi/t/day=1/.hoodie_partition_metadata", "");
        for path in ["", "t", "t/d*", "t/**/*.parquet", &format!("t/{partition}")] {
            assert_fails(files.lines(&format!("{format}/{path}")), &[format, "log"]);
        }
        assert_eq!(files.lines(&format!("{format}/t/{partition}/a.parquet")).unwrap(), ["stale"]);
        assert_eq!(files.lines(&format!("{format}/t/{log}*")).unwrap(), ["{}"]);
    }
    let append = rdd::SaveOptions::default().append(true).partition_by(["day"]);
    let row = files.ctx.parallelize([json!({"day": 1, "id": 1})], 1);
    assert_fails(row.save_as_json_with(files.path("Delta Lake/t"), append), &["Delta Lake"]);
}

#[test]
fn a_structs_spare_field_takes_a_folder_of_the_path_itself() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Row {
        id: i64,
        year: Option<i32>,
        month: Option<i32>,
    }
    #[derive(Clone, Serialize, Deserialize)]
    struct Stored {
        #[serde(rename = "ID")]
        id: i64,
    }
    let (files, row) = (Files::new(), Row { id: 1, year: Some(2024), month: Some(2) });
    let at = |path: &str| files.path(&format!("id=7/year=1999/hive/year=2024/{path}"));
    files.write(at("month=02/p.csv").to_str().unwrap(), "ID\n1\n");
    files.write(at("month=02/p.json").to_str().unwrap(), "{\"id\":1}\n");
    let ctx = &files.ctx;
    for path in ["*/p", "month=02/p"] {
        let csv = ctx.csv_file::<Row>(at(&format!("{path}.csv"))).unwrap();
        let json = ctx.json_file::<Row>(at(&format!("{path}.json"))).unwrap();
        assert_eq!(csv.union(&json).collect().unwrap(), [row.clone(), row.clone()]);
    }
    let any = ctx.json_file::<Value>(at("*/p.json")).unwrap();
    assert_eq!(any.collect().unwrap(), [json!({"id": 1, "month": "02"})]);
    #[cfg(feature = "parquet")]
    {
        ctx.parallelize([Stored { id: 1 }], 1).save_as_parquet(at("month=02/p")).unwrap();
        assert_eq!(ctx.parquet_file::<Row>(at("*/p")).unwrap().collect().unwrap(), [row]);
    }
}

#[test]
#[cfg(feature = "parquet")]
fn empty_files_and_folder_markers_in_a_parquet_folder_are_no_data() {
    let files = Files::new();
    files.ctx.range(0..1, 1).save_as_parquet(files.path("t/d=1")).unwrap();
    files.write("t/d=1_$folder$", "");
    let empty = files.write("t/d=1/DONE", "");
    assert_eq!(files.ctx.parquet_file::<i64>(files.path("t")).unwrap().collect().unwrap(), [0]);
    assert_eq!(files.ctx.parquet_batches(files.path("t")).unwrap().count().unwrap(), 1);
    assert_fails(files.ctx.parquet_file::<i64>(empty).and_then(|rdd| rdd.count()), &["DONE"]);
}

#[test]
fn a_file_that_is_rewritten_while_a_task_reads_it_fails_the_job() {
    use std::io::Write;
    let files = Files::new();
    let ctx = Context::local(1).unwrap();
    for format in ["text", "csv", "json"] {
        let path = files.write(format, "1\n".repeat(200_000));
        let long_ago = std::time::SystemTime::UNIX_EPOCH;
        fs::File::options().write(true).open(&path).unwrap().set_modified(long_ago).unwrap();
        let skipping = rdd::Files::new(&path).skip_damaged(true);
        let numbers = match format {
            "text" => ctx.text_file_map(skipping, |line| line.parse::<u8>().unwrap()),
            "csv" => ctx.csv_file::<u8>(skipping),
            _ => ctx.json_file::<u8>(skipping),
        };
        let rewritten = numbers.unwrap().map_partitions(move |mut numbers| {
            numbers.next();
            let mut file = fs::File::options().write(true).open(&path).unwrap();
            file.write_all("2\n".repeat(200_000).as_bytes()).unwrap();
            numbers
        });
        assert_fails(rewritten.count_by_value(), &[format, "has changed"]);
    }
}
