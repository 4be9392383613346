//! What `last_job()` says that a job read, dropped and wrote.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, thread};

use rdd::events::JobSummary;
use rdd::prelude::*;
use rdd::{Compression, CsvOptions, SaveOptions, TextOptions};
use serde::{Deserialize, Serialize};

use crate::{child, wait_until};

const ORDERS: u64 = 24_000;

#[derive(Clone, Serialize, Deserialize)]
struct Order {
    id: u64,
    note: String,
}

fn orders(ctx: &Context) -> Rdd<Order> {
    ctx.range(0..ORDERS as i64, 3).map(|n| Order { id: n as u64, note: format!("order {n}") })
}

fn operators(job: &JobSummary) -> Vec<(&str, u64)> {
    job.operators.iter().map(|operator| (operator.name.as_str(), operator.records)).collect()
}

fn flow(ctx: &Context) -> [u64; 3] {
    let job = ctx.last_job().unwrap();
    [job.bytes_read, job.records_read, job.records_written]
}

fn data_bytes(folder: &Path) -> u64 {
    let files = fs::read_dir(folder).unwrap().map(Result::unwrap);
    let parts = files.filter(|file| file.file_name().to_string_lossy().starts_with("part-"));
    parts.map(|file| file.metadata().unwrap().len()).sum()
}

/// A file with the numbers below [`ORDERS`], and its size.
fn numbers_in(folder: impl AsRef<Path>) -> (PathBuf, u64) {
    let (path, text) = (folder.as_ref().join("in.txt"), (0..ORDERS).map(|n| format!("{n}\n")));
    fs::write(&path, String::from_iter(text)).unwrap();
    (path.clone(), fs::metadata(path).unwrap().len())
}

fn read_numbers(ctx: &Context, path: &Path) -> Rdd<u64> {
    let lines = ctx.text_file_with(path, TextOptions::default().min_partitions(8)).unwrap();
    lines.map(|line| line.parse().unwrap())
}

fn is_first_attempt() -> bool {
    TaskContext::get().unwrap().attempt() == 0
}

/// Sums the multiples of 4 by their last digit, sends the sums through `after`, and saves them.
fn check_pipeline(ctx: &Context, after: impl Fn(u64) -> u64 + Clone + Send + Sync + 'static) {
    let folder = tempfile::tempdir().unwrap();
    let (path, size) = numbers_in(&folder);
    let kept = read_numbers(ctx, &path).filter(|n| n % 4 == 0).set_name("fours");
    let sums = kept.key_by(|n| n % 10).reduce_by_key_with(2, |a, b| a + b);
    sums.values().map(after).save_as_text_file(folder.path().join("out")).unwrap();
    assert_eq!(flow(ctx), [size, ORDERS, 5]);
    let before = [("text_file", ORDERS), ("map", ORDERS), ("fours", 6000), ("key_by", 6000)];
    let after = [("reduce_by_key", 5), ("values", 5), ("map", 5)];
    assert_eq!(operators(&ctx.last_job().unwrap()), [&before[..], &after].concat());
}

#[test]
fn a_pipeline_counts_its_input_each_step_and_its_output() {
    check_pipeline(&Context::local(2).unwrap(), |sum| sum);
}

#[cfg(feature = "cluster")]
#[test]
fn output_that_is_lost_and_made_again_counts_once() {
    child::stderr(&mut child::running(|| {
        let ctx = Context::builder().master("local-cluster[1,1]").build().unwrap();
        check_pipeline(&ctx, |sum| {
            if is_first_attempt() && TaskContext::get().unwrap().partition_id() == 1 {
                std::process::exit(1);
            }
            sum
        });
        assert!(ctx.last_job().unwrap().tasks_run >= 2 * 8 + 3);
    }));
}

#[test]
fn a_task_that_fails_after_it_has_filled_the_cache_counts_once() {
    let folder = tempfile::tempdir().unwrap();
    let (path, size) = numbers_in(&folder);
    let ctx = Context::builder().master("local[2]").max_task_attempts(2).build().unwrap();
    let cached = read_numbers(&ctx, &path).cache();
    let flaky = cached.filter(|n| {
        assert!(n % 1000 != 999 || !is_first_attempt());
        n % 2 == 0
    });
    flaky.save_as_text_file(folder.path().join("out")).unwrap();
    let job = ctx.last_job().unwrap();
    assert_eq!((job.tasks_failed, flow(&ctx)), (8, [size, ORDERS, ORDERS / 2]));
    assert_eq!(operators(&job), [("text_file", ORDERS), ("map", ORDERS), ("filter", ORDERS / 2)]);

    cached.count().unwrap();
    assert_eq!(flow(&ctx), [0, 0, 0]);
    assert_eq!(operators(&ctx.last_job().unwrap()), [("map", ORDERS)]);
}

#[cfg(feature = "cluster")]
#[test]
fn a_speculative_copy_counts_in_place_of_the_slow_task() {
    child::stderr(&mut child::running(|| {
        let ctx =
            Context::builder().master("local-cluster[2,1]").speculation(true).build().unwrap();
        let slow = ctx.range(0..800, 8).cache().filter(|&n| {
            if n == 799 && is_first_attempt() {
                wait_until(|| TaskContext::get().unwrap().check_cancelled().is_err());
            }
            n % 2 == 0
        });
        slow.count().unwrap();
        assert_eq!(operators(&ctx.last_job().unwrap()), [("range", 800), ("filter", 400)]);
        assert_eq!(flow(&ctx), [0, 800, 0]);
    }));
}

#[test]
fn several_rounds_and_readers_count_a_partition_once() {
    let folder = tempfile::tempdir().unwrap();
    let (path, size) = numbers_in(&folder);
    let ctx = Context::local(2).unwrap();
    let numbers = read_numbers(&ctx, &path);
    let source = [("text_file", ORDERS), ("map", ORDERS)];
    let check = |rest: &[(&str, u64)]| {
        assert_eq!(flow(&ctx), [size, ORDERS, 0]);
        assert_eq!(operators(&ctx.last_job().unwrap()), [&source, rest].concat());
    };
    numbers.sort_by(|n| n % 7).count().unwrap();
    check(&[("sort_by", ORDERS)]);
    numbers.zip_with_index().count().unwrap();
    check(&[("zip_with_index", ORDERS)]);
    numbers.union(&numbers).distinct().count().unwrap();
    check(&[("union", 2 * ORDERS), ("distinct", ORDERS)]);
    numbers.filter(|n| n % 2 == 0).filter(|n| n % 4 == 0).take(usize::MAX).unwrap();
    check(&[("filter", ORDERS / 2), ("filter", ORDERS / 4)]);

    numbers.first().unwrap();
    let [bytes, records, _] = flow(&ctx);
    assert!((1..size / 4).contains(&bytes) && (1..ORDERS / 4).contains(&records));
}

#[test]
fn an_operator_of_several_rdds_is_listed_once() {
    let ctx = Context::local(2).unwrap();
    let pairs = ctx.parallelize((0..100).map(|n| (n % 10, n)), 3);
    let check = |name, count: rdd::Result<u64>| {
        let (count, job) = (count.unwrap(), ctx.last_job().unwrap());
        assert_eq!(operators(&job), [("parallelize", 100), (name, count)]);
    };
    check("group_by", pairs.group_by(|pair| pair.1 % 3).count());
    check("repartition", pairs.repartition(5).count());
    check("intersection", pairs.intersection(&pairs).count());
    check("subtract", pairs.subtract(&pairs).count());
    check("subtract_by_key", pairs.subtract_by_key(&pairs).count());
    check("full_outer_join", pairs.full_outer_join(&pairs).count());
    check("broadcast_join", pairs.broadcast_join(&pairs).count());
    check("cogroup", pairs.cogroup(&pairs).count());
    check("cartesian", pairs.cartesian(&pairs).count());
    check("sort_by_key", pairs.sort_by_key().count());
    check("zip_with_unique_id", pairs.zip_with_unique_id().count());
}

#[test]
fn sources_come_first_and_a_skipped_stage_is_left_out() {
    let ctx = Context::local(2).unwrap();
    let left = ctx.range(0..10, 2).key_by(|n| *n);
    let joined = left.join(&ctx.parallelize([(1, 'a'), (2, 'b')], 1));
    joined.count().unwrap();
    let expected = [("range", 10), ("parallelize", 2), ("key_by", 10), ("join", 2)];
    assert_eq!(operators(&ctx.last_job().unwrap()), expected);
    joined.count().unwrap();
    assert_eq!((operators(&ctx.last_job().unwrap()), flow(&ctx)), (vec![("join", 2)], [0; 3]));
}

#[test]
fn time_goes_to_the_operator_that_spent_it() {
    const NAP: Duration = Duration::from_millis(100);
    let ctx = Context::local(1).unwrap();
    let slow = ctx.range(0..2, 1).map(|_| thread::sleep(NAP)).set_name("slow");
    let pairs = slow.map(|()| (0, ())).set_name("quick");
    let combined = pairs.reduce_by_key(|(), ()| thread::sleep(NAP));
    combined.for_each(|_| thread::sleep(NAP)).unwrap();
    let job = ctx.last_job().unwrap();
    let time = |name| job.operators.iter().find(|it| it.name == name).unwrap().time;
    assert!(time("slow") >= 2 * NAP && time("reduce_by_key") >= NAP, "{job:?}");
    // On one core, only time that counted twice could exceed the job's.
    assert!(job.operators.iter().map(|it| it.time).sum::<Duration>() + NAP <= job.duration);
}

#[test]
fn each_format_counts_its_records_and_the_size_of_its_files() {
    let (ctx, folder) = (Context::local(2).unwrap(), tempfile::tempdir().unwrap());
    let check = |name, save: &dyn Fn(&Path) -> rdd::Result<()>, read: &dyn Fn(&Path) -> u64| {
        let path = folder.path().join(name);
        save(&path).unwrap();
        assert_eq!(flow(&ctx), [0, ORDERS, ORDERS], "{name}");
        let records = read(&path);
        assert_eq!(flow(&ctx), [data_bytes(&path), records, 0], "{name}");
    };
    let (orders, split) = (orders(&ctx), || TextOptions::default().min_partitions(20));
    let lines = |path: &Path| ctx.text_file_with(path, split()).unwrap().count().unwrap();
    let gzip = || SaveOptions::default().compression(Compression::Gzip);
    check("gzip", &|path| orders.map(|it| it.note).save_as_text_file_with(path, gzip()), &lines);
    check("csv", &|path| orders.save_as_csv(path), &|path| {
        let options = CsvOptions::default().min_partitions(20);
        ctx.csv_file_with::<Order>(path, options).unwrap().count().unwrap()
    });
    check("json", &|path| orders.save_as_json(path), &|path| {
        ctx.json_file_with::<Order>(path, split()).unwrap().count().unwrap()
    });
    check("object", &|path| orders.save_as_object_file(path), &|path| {
        ctx.object_file::<Order>(path).unwrap().count().unwrap()
    });
    check("binary", &|path| orders.save_as_json(path), &|path| {
        ctx.binary_files(path).unwrap().count().unwrap()
    });

    let utf16 = folder.path().join("utf16.txt");
    let text = "\u{feff}".to_owned() + &"line\n".repeat(100_000);
    fs::write(&utf16, Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes))).unwrap();
    assert_eq!((lines(&utf16), flow(&ctx)), (100_000, [1_000_002, 100_000, 0]));
}

#[cfg(feature = "parquet")]
#[test]
fn parquet_and_checkpoints_count_rows() {
    let folder = tempfile::tempdir().unwrap();
    let ctx = Context::builder().master("local[2]").checkpoint_dir(folder.path()).build().unwrap();
    let [table, copy] = ["table", "copy"].map(|name| folder.path().join(name));
    orders(&ctx).save_as_parquet(&table).unwrap();
    assert_eq!(flow(&ctx), [0, ORDERS, ORDERS]);
    ctx.parquet_batches(&table).unwrap().save_batches_as_parquet(&copy).unwrap();
    let ([bytes, read, written], size) = (flow(&ctx), data_bytes(&table));
    assert!((size * 9 / 10..size * 2).contains(&bytes), "{bytes} of {size}");
    assert_eq!([read, written], [ORDERS, ORDERS]);

    let stored = orders(&ctx).checkpoint().unwrap();
    stored.count().unwrap();
    assert_eq!(flow(&ctx), [0, ORDERS, ORDERS]);
    stored.count().unwrap();
    assert!(matches!(flow(&ctx), [(1..), ORDERS, 0]));
}

#[test]
fn a_partitioned_save_counts_each_record_once_and_adds_no_operator() {
    let (ctx, folder) = (Context::local(2).unwrap(), tempfile::tempdir().unwrap());
    let orders = ctx.range(0..800, 8).map(|n| Order { id: n as u64 % 3, note: n.to_string() });
    let by_id = SaveOptions::default().partition_by(["id"]);
    orders.save_as_json_with(folder.path().join("out"), by_id).unwrap();
    assert_eq!(flow(&ctx), [0, 800, 800]);
    assert_eq!(operators(&ctx.last_job().unwrap()), [("range", 800), ("map", 800)]);
}

#[test]
fn a_refused_save_or_source_is_the_last_job() {
    let (ctx, folder) = (Context::local(2).unwrap(), tempfile::tempdir().unwrap());
    let out = folder.path().join("out");
    orders(&ctx).save_as_json(&out).unwrap();
    let error = orders(&ctx).save_as_json(&out).unwrap_err().to_string();
    assert!(ctx.last_job().unwrap().error.unwrap().contains(&error));
    assert_eq!(flow(&ctx), [0; 3]);

    ctx.text_file(folder.path().join("missing")).unwrap_err();
    assert!(ctx.last_job().unwrap().error.unwrap().contains("missing"));

    let failing = orders(&ctx).try_map(|order| order.note.parse::<u8>());
    failing.save_as_text_file(folder.path().join("other")).unwrap_err();
    assert!(ctx.last_job().unwrap().tasks_failed > 0, "a job's own error makes no second job");
}
