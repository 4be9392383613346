//! No small file takes gigabytes: it is read within twice the budget plus 64 MiB, or refused.
#![cfg(target_os = "linux")]

use std::array::from_fn;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, thread};

use rdd::arrow::array::cast::AsArray;
use rdd::prelude::*;
use rdd::{Batch, Result};

use crate::files::{Files, assert_fails, gzip};

const BUDGET: u64 = 64 << 20;
const REFUSAL: [&str; 2] = ["limit of 128 MiB", "RDD_MEMORY"];

/// Runs the calling test again, alone in a process whose memory is capped, and checks its peak.
fn capped(threads: usize, test: impl FnOnce(&Context)) {
    const IN_CHILD: &str = "STORAGE_TEST_CHILD";
    if env::var_os(IN_CHILD).is_none() {
        // The cap also counts what is never touched, such as most of a window of 2 GiB.
        let mut child = Command::new("sh");
        child
            .args(["-ec", "ulimit -d 4000000; exec \"$0\" \"$@\""])
            .arg(env::current_exe().unwrap());
        child
            .args([thread::current().name().unwrap(), "--exact", "--nocapture"])
            .env(IN_CHILD, "1");
        let output = child.output().unwrap();
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        return assert!(output.status.success() && text.contains("1 passed"), "{text}");
    }
    let kib = |field: &str| {
        let status = fs::read_to_string("/proc/self/status").unwrap();
        let kib = status.lines().find_map(|line| line.strip_prefix(field)?.strip_suffix("kB"));
        kib.unwrap().trim().parse::<u64>().unwrap()
    };
    test(&context(threads, BUDGET));
    // The code of an unoptimised test is large.
    let peak = (kib("VmHWM:") - kib("RssFile:")) << 10;
    assert!(peak <= 2 * BUDGET + (64 << 20), "the peak was {} MiB", peak >> 20);
}

fn context(threads: usize, memory: u64) -> Context {
    Context::builder().master(&format!("local[{threads}]")).memory(memory).build().unwrap()
}

fn swelling(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/storage/fixtures/swelling").join(name)
}

/// The length of each value, by batch.
fn lengths(ctx: &Context, name: &str) -> Result<Vec<Vec<usize>>> {
    let of_batch = |batch: Batch| match batch.column(0).as_list_opt::<i32>() {
        Some(lists) => Vec::from_iter(lists.offsets().lengths()),
        None => Vec::from_iter(batch.column(0).as_binary::<i32>().offsets().lengths()),
    };
    ctx.parquet_batches(swelling(name))?.map(of_batch).collect()
}

#[test]
fn rows_that_share_their_bytes_come_in_short_batches() {
    capped(2, |ctx| {
        assert!(lengths(ctx, "dictionary.parquet").unwrap().concat() == [200_000; 8192]);
        assert!(lengths(ctx, "prefixes.parquet").unwrap().concat() == [100_000; 3000]);
    });
}

#[test]
fn batches_get_short_for_large_rows_and_long_again() {
    capped(2, |ctx| {
        let batches = lengths(ctx, "late.parquet").unwrap();
        assert!(
            batches.concat() == [vec![1; 20_000], vec![1_000_000; 300], vec![1; 20_000]].concat()
        );
        assert!(batches.len() < 1000, "{} batches", batches.len());
        let lists = lengths(ctx, "lists.parquet").unwrap().concat();
        assert!(lists == [vec![0; 300_000], vec![100_000; 200]].concat());
    });
}

#[test]
fn a_row_past_the_limit_is_refused() {
    capped(2, |ctx| {
        for name in ["one-value.parquet", "one-list.parquet"] {
            assert_fails(lengths(ctx, name), &[name, REFUSAL[0], REFUSAL[1]]);
        }
        // It is no damage, so it is not skipped.
        let files = rdd::Files::new(swelling("one-value.parquet")).skip_damaged(true);
        assert_fails(ctx.parquet_file::<Vec<u8>>(files).unwrap().count(), &REFUSAL);
    });
}

#[test]
fn a_row_whose_columns_together_are_past_the_limit_is_refused() {
    capped(2, |ctx| assert_fails(lengths(ctx, "wide-row.parquet"), &REFUSAL));
}

#[test]
fn a_larger_budget_raises_the_limit() {
    assert_fails(lengths(&context(2, BUDGET), "large-value.parquet"), &REFUSAL);
    assert_eq!(lengths(&context(2, 256 << 20), "large-value.parquet").unwrap(), [[70_000_000]]);

    let lines = |memory| context(2, memory).text_file(swelling("window.xz"))?.collect();
    assert_fails(lines(BUDGET), &["window.xz", REFUSAL[0], REFUSAL[1]]);
    assert_eq!(lines(512 << 20).unwrap(), ["a"]);
}

#[test]
fn a_page_gives_no_more_than_its_header_says() {
    capped(2, |ctx| {
        for name in ["gzip.parquet", "brotli.parquet"] {
            assert_fails(lengths(ctx, name), &[name, "a page is malformed"]);
        }
    });
}

#[test]
fn a_wide_table_is_written_one_column_at_a_time() {
    capped(2, |ctx| {
        let files = Files::new();
        let row = |row: i64| -> [[String; 25]; 20] {
            from_fn(|a| from_fn(|b| format!("{:0>200}", row * 500 + (a * 25 + b) as i64)))
        };
        let options = rdd::SaveOptions::default().compression(rdd::Compression::Zstd);
        ctx.range(0..400, 2).map(row).save_as_parquet_with(files.path("wide"), options).unwrap();
        let rows = ctx.parquet_file::<[[String; 25]; 20]>(files.path("wide")).unwrap();
        let is_right =
            move |read: [[String; 25]; 20]| read == row(read[0][0].parse::<i64>().unwrap() / 500);
        assert_eq!(rows.map(is_right).collect().unwrap(), [true; 400]);
    });
}

/// A Zstandard frame with a window of `2^window_log`: `start`, and then lines of 128 KiB.
fn zstandard(window_log: u8, start: &[u8], lines: usize) -> Vec<u8> {
    let header = |kind: usize, length: usize| (length << 3 | kind << 1).to_le_bytes()[..3].to_vec();
    let line = [header(1, (128 << 10) - 1), vec![0], header(0, 1), vec![b'\n']].concat();
    let magic = vec![0x28, 0xb5, 0x2f, 0xfd, 0, (window_log - 10) << 3];
    [magic, header(0, start.len()), start.to_vec(), line.repeat(lines), vec![1, 0, 0]].concat()
}

#[test]
fn a_window_is_refused_only_once_it_takes_too_much() {
    capped(2, |ctx| {
        let files = Files::new();
        let count = |bytes| ctx.text_file_map(files.write("a.zst", bytes), |_| ())?.count();
        assert_eq!(count(zstandard(31, b"", 10)).unwrap(), 10);
        assert_fails(count(zstandard(31, b"", 8192)), &["a.zst", REFUSAL[0], REFUSAL[1]]);
    });
}

#[test]
fn a_frame_of_objects_past_the_limit_is_refused() {
    capped(2, |ctx| {
        let files = Files::new();
        let start = [&b"RDDOBJ\r\n\x01\0\0\0"[..], &(1_u64 << 30).to_le_bytes()].concat();
        let objects = ctx.object_file::<u8>(files.write("a.zst", zstandard(20, &start, 8193)));
        assert_fails(objects.unwrap().count(), &["a.zst", REFUSAL[0], REFUSAL[1]]);
    });
}

#[test]
fn a_block_of_hadoop_past_the_limit_is_refused() {
    let files = Files::new();
    let path = files.write("a.snappy", [200_u32 << 20, 4, 0].map(u32::to_be_bytes).concat());
    assert_fails(context(2, BUDGET).text_file(path).unwrap().count(), &REFUSAL);
}

#[test]
fn no_split_keeps_a_line_that_is_too_long() {
    capped(16, |ctx| {
        let files = Files::new();
        let path = files.path("line");
        File::create(&path).unwrap().set_len(300 << 20).unwrap();
        assert_fails(ctx.text_file(&path).unwrap().count(), &["line 1", "max_record_bytes"]);
        assert_fails(ctx.csv_file::<(u8,)>(&path).unwrap().count(), &["max_record_bytes"]);
    });
}

#[test]
fn a_row_of_empty_fields_is_refused_before_they_take_the_memory() {
    capped(2, |ctx| {
        let files = Files::new();
        let rows =
            ctx.csv_file::<(u8,)>(files.write("commas", format!("a\n1{}", ",".repeat(15 << 20))));
        assert_fails(rows.unwrap().count(), &["line 2", "over 1048576 fields", "max_record_bytes"]);
    });
}

#[test]
fn long_lines_within_the_limit_are_read_by_any_split() {
    let files = Files::new();
    let lengths = [3, 5 << 20, 0, (2 << 20) - 1, 1, 3 << 20];
    let text = lengths.map(|length| "x".repeat(length)).join("\r\n");
    let options = rdd::TextOptions::default().max_record_bytes(5 << 20);
    for (name, bytes) in [("plain", text.clone().into_bytes()), ("a.gz", gzip(text))] {
        let path = files.write(name, bytes);
        let lines = files.ctx.text_file_map_with(path, str::len, options.clone().min_partitions(7));
        assert_eq!(lines.unwrap().collect().unwrap(), lengths);
    }
}
