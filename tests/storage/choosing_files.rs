//! `rdd::Files`: several paths, filters, hidden names and damaged files.

use std::cell::RefCell;
use std::fs;
use std::path::Path;
use std::time::SystemTime;

use rdd::prelude::*;
use rdd::{Result, ToFiles};

use crate::files::{Files, assert_fails, gzip};

fn lines(files: &Files, choice: impl ToFiles) -> Result<Vec<String>> {
    files.ctx.text_file(choice)?.collect()
}

#[test]
fn every_kind_of_path_is_still_taken() {
    fn generic<P: AsRef<Path> + ?Sized>(ctx: &Context, path: &P) -> Result<Rdd<(u8,)>> {
        ctx.csv_file::<(u8,)>(path)
    }
    fn opaque(ctx: &Context, path: impl AsRef<Path> + Into<String>) -> Result<Rdd<String>> {
        ctx.text_file(path)
    }
    let files = Files::new();
    let path = files.write("f", "a\n1\n");
    assert_eq!(generic(&files.ctx, path.as_os_str()).unwrap().collect().unwrap(), [(1,)]);
    assert_eq!(opaque(&files.ctx, path.to_str().unwrap()).unwrap().count().unwrap(), 2);
}

#[test]
fn paths_are_read_in_turn_and_each_file_once() {
    let files = Files::new();
    for name in ["d/a", "d/b", "c"] {
        files.write(name, name);
    }
    let choice = rdd::Files::new(files.path("d/b")).and(files.path("d/../d")).and(files.path("c*"));
    assert_eq!(lines(&files, &choice).unwrap(), ["d/b", "d/a", "c"]);
    assert_fails(lines(&files, choice.and(files.path("e"))), &["e does not exist"]);
}

#[test]
fn a_partition_filter_sees_each_value_once_and_keeps_refused_folders_shut() {
    let files = Files::new();
    for folder in ["k=a%2Fb/n=1", "k=a%2Fb/n=2", "k=__HIVE_DEFAULT_PARTITION__/n=1", "k=c/n=1"] {
        files.write(&format!("t/{folder}/f"), folder);
    }
    files.write("t/loose", "loose");
    #[cfg(unix)]
    std::os::unix::fs::symlink("gone", files.path("t/k=c/broken")).unwrap();
    let (table, asked) = (|| rdd::Files::new(files.path("t")), RefCell::new(Vec::new()));
    let slashed = table().partition_filter("k", |value| {
        asked.borrow_mut().push(value.map(str::to_owned));
        value == Some("a/b")
    });
    assert_eq!(lines(&files, &slashed).unwrap(), ["k=a%2Fb/n=1", "k=a%2Fb/n=2"]);
    assert_eq!(crate::common::sorted(asked.take()), [None, Some("a/b".into()), Some("c".into())]);
    let second = slashed.partition_filter("N", |n| n == Some("2"));
    assert_eq!(lines(&files, second).unwrap(), ["k=a%2Fb/n=2"]);
    let nulls = table().partition_filter("k", |value| value.is_none());
    assert_eq!(lines(&files, &nulls).unwrap(), ["k=__HIVE_DEFAULT_PARTITION__/n=1", "loose"]);

    assert_fails(lines(&files, nulls.partition_filter("m", |_| true)), &["`m`", "`k`, `n`"]);
    for path in ["t", "t/*/n=1", "t/k=a%2Fb"] {
        let none = rdd::Files::new(files.path(path)).partition_filter("k", |_| false);
        assert_eq!(lines(&files, none.partition_filter("n", |_| true)).unwrap(), [""; 0]);
    }
}

#[test]
fn a_filter_sees_the_url_the_size_and_the_time() {
    let files = Files::new();
    let old = files.write("d/old", "1");
    fs::File::options()
        .write(true)
        .open(old)
        .unwrap()
        .set_modified(SystemTime::UNIX_EPOCH)
        .unwrap();
    files.write("d/large", "222");
    let small = files.write("d/small", "3");
    let new =
        rdd::Files::new(files.path("d")).filter(|file| file.modified() > SystemTime::UNIX_EPOCH);
    assert_eq!(lines(&files, &new).unwrap(), ["222", "3"]);
    let new_and_small = new.filter(|file| file.size() < 3);
    assert_eq!(lines(&files, &new_and_small).unwrap(), ["3"]);
    let none = new_and_small.filter(|file| Path::new(file.url()) != small);
    assert_eq!(lines(&files, &none).unwrap(), [""; 0]);
    #[cfg(feature = "parquet")]
    assert_eq!(files.ctx.parquet_batches(none).unwrap().count().unwrap(), 0);
}

#[test]
fn hidden_names_can_be_included_but_not_our_markers() {
    let files = Files::new();
    for name in [".a", "_b/c", "d", "_SUCCESS", "_rdd-started-1", "_rdd-staging-1/e"] {
        files.write(&format!("t/{name}"), name);
    }
    let warnings = files.watch_warnings();
    for path in ["t", "t/*"] {
        let all = rdd::Files::new(files.path(path)).include_hidden(true);
        assert_eq!(lines(&files, all).unwrap(), [".a", "_b/c", "d"]);
    }
    assert_eq!(warnings(), [""; 0]);
}

#[test]
fn a_damaged_file_ends_where_the_damage_is() {
    let files = Files::new();
    let whole = gzip(String::from_iter((0..5_000).map(|n| format!("{n}\n"))));
    files.write("t/a.gz", &whole[..whole.len() - 8]);
    files.write("t/b.gz", "never compressed");
    files.write("t/c", "5000\n");
    assert_fails(files.lines("t"), &[".gz"]);

    let (ctx, warnings) = (&files.ctx, files.watch_warnings());
    let skipping = |path| rdd::Files::new(files.path(path)).skip_damaged(true);
    let flat = ctx.text_file_flat_map(skipping("t"), |line, out| out.extend(line.parse::<i64>()));
    let csv = ctx.csv_file_with::<i64>(skipping("t"), rdd::CsvOptions::default().header(false));
    for numbers in [flat, csv, ctx.json_file(skipping("t"))] {
        assert!(numbers.unwrap().collect().unwrap() == Vec::from_iter(0..=5_000));
        let given = warnings();
        assert!(given.len() == 2 && given.concat().contains("t/a.gz"), "{given:?}");
    }
    assert_eq!(ctx.whole_text_files(skipping("t")).unwrap().count().unwrap(), 1);
    assert_eq!(ctx.binary_records(skipping("t/c"), 2).unwrap().collect().unwrap(), [b"50", b"00"]);

    files.write("cut", "[1]\n[2]\n[3");
    assert_eq!(ctx.json_file::<[u8; 1]>(skipping("cut")).unwrap().collect().unwrap(), [[1], [2]]);

    assert_fails(ctx.json_file::<bool>(skipping("t")).unwrap().count(), &["boolean"]);
    let listed = ctx.text_file(skipping("t")).unwrap();
    fs::remove_file(files.path("t/a.gz")).unwrap();
    assert_fails(listed.count(), &["cannot read", "a.gz"]);
}

#[test]
#[cfg(feature = "parquet")]
fn damaged_parquet_and_object_files_are_skipped_but_not_those_of_another_type() {
    let files = Files::new();
    let (ctx, numbers) = (&files.ctx, files.ctx.range(0..4, 2));
    numbers.save_as_parquet(files.path("p")).unwrap();
    numbers.save_as_object_file(files.path("o")).unwrap();
    for part in ["p/part-00000.parquet", "o/part-00000"] {
        files.write(part, &fs::read(files.path(part)).unwrap()[..20]);
    }
    let skipping = |path| rdd::Files::new(files.path(path)).skip_damaged(true);
    assert_eq!(ctx.parquet_file::<i64>(skipping("p")).unwrap().collect().unwrap(), [2, 3]);
    assert_eq!(ctx.parquet_batches(skipping("p")).unwrap().count().unwrap(), 1);
    assert_eq!(ctx.object_file::<i64>(skipping("o")).unwrap().collect().unwrap(), [2, 3]);
    assert_fails(ctx.parquet_file::<(i64, i64)>(skipping("p")).unwrap().count(), &["part-00001"]);
    assert_fails(ctx.object_file::<String>(skipping("o")).unwrap().count(), &["part-00001"]);
}
