//! A sort of files makes even partitions, and reads them once.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rdd::prelude::*;

use crate::files::{Files, assert_fails, gzip};

/// Several times what a sort samples.
const RECORDS: u32 = 300_000;
const PARTITIONS: usize = 4;

fn text(line: impl Fn(u32) -> String) -> String {
    (0..RECORDS).map(line).collect()
}

fn numbers(files: &Files, name: &str, contents: impl AsRef<[u8]>) -> Rdd<u32> {
    files.ctx.text_file(files.write(name, contents)).unwrap().map(|line| line.parse().unwrap())
}

/// Checks that a sort of `ids` gives `expected` in even partitions, and that an accumulator before
/// it counts each record once.
fn sampled(files: &Files, ids: Rdd<u32>, expected: impl Iterator<Item = u32>) {
    let (calls, total) = (Arc::new(AtomicUsize::new(0)), files.ctx.accumulator(0_usize));
    let (own_calls, own_total) = (calls.clone(), total.clone());
    let counted = ids.map(move |id| {
        own_calls.fetch_add(1, Ordering::Relaxed);
        own_total.add(1);
        id
    });
    let parts = counted.sort_by_with(PARTITIONS, |id| *id).glom().collect().unwrap();
    let expected = Vec::from_iter(expected);
    assert!(parts.concat() == expected);
    assert_eq!(total.value(), expected.len());
    for part in parts {
        let share = (part.len() * PARTITIONS) as f64 / expected.len() as f64;
        assert!((0.9..1.1).contains(&share), "a partition has {share} times its share");
    }
    assert_eq!(calls.load(Ordering::Relaxed), expected.len());
}

/// These tests count calls in variables of this process.
fn files() -> Files {
    let mut files = Files::new();
    files.ctx = Context::local(2).unwrap();
    files
}

#[test]
fn a_sample_stays_fair_through_filters_and_unions() {
    let files = files();
    let ids = numbers(&files, "ids", text(|id| format!("{id}\n")));
    sampled(&files, ids.filter(|id| id % 1000 == 0), (0..RECORDS).step_by(1000));
    let tolerant = rdd::Files::new(files.path("ids")).skip_damaged(true);
    let tolerant = files.ctx.text_file(tolerant).unwrap().map(|line| line.parse().unwrap());
    sampled(&files, tolerant, 0..RECORDS);
    let later = files.ctx.parallelize(RECORDS..RECORDS + 100_000, 1);
    sampled(&files, ids.union(&later), 0..RECORDS + 100_000);
}

#[test]
fn the_bounds_depend_on_neither_the_budget_nor_the_pace() {
    let files = files();
    let path = files.write("ids", text(|id| format!("{}\n", id.wrapping_mul(0x9E37_79B9))));
    let sizes = |memory: u64, pause_every: u32| {
        let ctx = Context::builder().master("local[2]").memory(memory).build().unwrap();
        let lines = ctx.text_file(&path).unwrap().filter(move |line| {
            if line.parse::<u32>().unwrap() % pause_every == 1 {
                std::thread::sleep(std::time::Duration::from_millis(20));
            }
            !line.ends_with('7')
        });
        let size = |lines: Vec<String>| lines.len();
        [lines.clone(), lines.flat_map(Some)]
            .map(|lines| lines.sort_by_with(16, String::clone).glom().map(size).collect().unwrap())
    };
    assert_eq!(sizes(1 << 30, 1), sizes(64 << 20, 20_000));
}

#[test]
fn an_error_in_the_sample_names_its_line() {
    let files = files();
    let mut lines = text(|id| format!("{id}\n")).into_bytes();
    lines.truncate(lines.len() / 2);
    lines.truncate(lines.iter().rposition(|&byte| byte == b'\n').unwrap() + 1);
    let good = lines.iter().filter(|&&byte| byte == b'\n').count();
    lines.extend(b"\xff\n".repeat(1000));
    let ids = numbers(&files, "ids.gz", gzip(lines));
    assert_fails(ids.sort_by_with(2, |id| *id).count(), &[&format!("line {}", good + 1)]);
}
