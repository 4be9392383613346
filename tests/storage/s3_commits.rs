//! What a save does on S3 when it is cut off, and what other tools see there meanwhile.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rdd::prelude::*;
use rdd::storage::{CheckpointStorage, LocalStorage, S3Storage};

use crate::common::sorted;
use crate::files::assert_fails;
use crate::minio::Bucket;
use crate::proxy::{self, Fault};
use crate::s3::{context, unfinished_uploads};
use crate::tables::{Sale, by, sale};

fn replace(store: S3Storage, url: &str, id: i64) -> rdd::Result<()> {
    let sales = context(store).parallelize([sale(1, id, "a"), sale(2, id, "a")], 1);
    sales.save_as_json_with(url, by(&["day"]).overwrite_partitions(true))
}

fn ids(store: S3Storage, url: &str) -> Vec<i64> {
    sorted(context(store).json_file::<Sale>(url).unwrap().map(|sale| sale.id).collect().unwrap())
}

fn denied() -> Fault {
    Fault::Answer(403, "<Error><Code>AccessDenied</Code></Error>".to_owned())
}

#[test]
#[ignore = "needs MinIO"]
fn other_tools_see_nothing_before_the_commit_and_success_only_beside_a_whole_table() {
    let bucket = Bucket::new();
    let (store, life) = (bucket.storage(), Arc::new(AtomicUsize::new(0)));
    let left = life.clone();
    let dying = proxy::start(&bucket.endpoint, move |_, line| {
        let spend = |left: usize| {
            left.checked_sub(usize::from(!line.starts_with("GET") && !line.starts_with("HEAD")))
        };
        left.fetch_update(Ordering::SeqCst, Ordering::SeqCst, spend)
            .map_or(denied(), |_| Fault::None)
    });
    let reading = proxy::start(&bucket.endpoint, |_, line| match line.split(' ').next() {
        Some("GET" | "HEAD") => Fault::None,
        _ => denied(),
    });
    for changes in 0.. {
        let url = bucket.url(&format!("t{changes}"));
        replace(store.clone(), &url, 0).unwrap();
        life.store(changes, Ordering::SeqCst);
        let id = i64::from(replace(store.clone().endpoint(&dying), &url, 1).is_ok());

        let listed = store.list(&url, &|_| true).unwrap().unwrap();
        let shown =
            listed.iter().filter(|object| !object.url.contains("/_") && !object.url.contains("/."));
        let shown = Vec::from_iter(shown.flat_map(|object| ids(store.clone(), &object.url)));
        let has_success = listed.iter().any(|object| object.url.ends_with("/_SUCCESS"));
        assert!(
            shown == [0, 0] || (id == 1 && (shown == [1, 1] || !has_success)),
            "{changes}: {listed:?}"
        );
        // One who may not complete the uploads gets the table as it was until another has.
        let seen = ids(store.clone().endpoint(&reading), &url);
        assert!(seen == [id, id] || seen == [0, 0], "{changes}: {seen:?}");
        assert_eq!(ids(store.clone(), &url), [id, id], "{changes}");
        if life.load(Ordering::SeqCst) > 0 {
            break;
        }
    }
}

#[test]
#[ignore = "needs MinIO"]
fn a_failed_job_aborts_the_uploads_of_its_finished_tasks() {
    let bucket = Bucket::new();
    let ctx =
        Context::builder().master("local[1]").storage("s3://", bucket.storage()).build().unwrap();
    let failing = ctx.range(0..3, 3).try_map(|n| if n == 2 { Err("no twos") } else { Ok(n) });
    assert_fails(failing.save_as_text_file(bucket.url("failed")), &["no twos"]);
    assert_eq!(unfinished_uploads(&bucket, "failed"), 0);
    assert!(!bucket.request("GET", "?list-type=2").contains("<Key>"));
}

#[test]
#[ignore = "needs MinIO"]
fn a_commit_whose_answer_is_lost_counts_once() {
    let bucket = Bucket::new();
    let commits = Arc::new(AtomicUsize::new(0));
    let count = commits.clone();
    let losing = proxy::start(&bucket.endpoint, move |_, line| {
        let commits = line.starts_with("PUT") && line.contains("/_rdd-commit-");
        if commits && count.fetch_add(1, Ordering::SeqCst) == 0 { Fault::Cut } else { Fault::None }
    });
    let (ctx, url) = (context(bucket.storage().endpoint(&losing)), bucket.url("t"));
    ctx.range(0..2, 1).save_as_text_file_with(&url, by(&[]).append(true)).unwrap();
    assert_eq!(commits.load(Ordering::SeqCst), 2);
    assert_eq!(ctx.text_file(&url).unwrap().collect().unwrap(), ["0", "1"]);
}

#[test]
#[ignore = "needs MinIO"]
fn a_server_that_ignores_or_lacks_the_condition_is_refused_unless_there_is_a_single_writer() {
    let bucket = Bucket::new();
    for (name, status) in [("ignores", 200), ("lacks", 501)] {
        let clone = proxy::start_reading_headers(&bucket.endpoint, move |_, head| {
            match head.iter().any(|line| line.starts_with("if-none-match")) {
                true => Fault::Answer(status, String::new()),
                false => Fault::None,
            }
        });
        let (store, url) =
            (bucket.storage().endpoint(&clone).timeout(Duration::from_secs(60)), bucket.url(name));
        assert_fails(
            replace(store.clone(), &url, 0),
            &["only if it is absent", "RDD_S3_SINGLE_WRITER"],
        );
        assert!(store.list(&url, &|_| true).unwrap().is_none());
        for id in 0..2 {
            replace(store.clone().single_writer(true), &url, id).unwrap();
        }
        assert_eq!(ids(store, &url), [1, 1]);
    }
}

#[test]
#[cfg(feature = "cluster")]
#[ignore = "needs MinIO"]
fn small_files_are_gathered_across_processes() {
    let bucket = Bucket::new();
    let ctx = crate::common::processes().storage("s3://", bucket.storage()).build().unwrap();
    crate::tables::assert_small_files_are_gathered(&ctx, &bucket.url("all"));
}

#[test]
#[ignore = "needs MinIO"]
fn threads_send_the_store_one_file_for_each_folder_and_nothing_else() {
    let (bucket, scratch) = (Bucket::new(), tempfile::tempdir().unwrap());
    let lines = Arc::new(Mutex::new(Vec::new()));
    let log = lines.clone();
    let watching = proxy::start(&bucket.endpoint, move |_, line| {
        log.lock().unwrap().push(line.to_owned());
        Fault::None
    });
    let builder = crate::common::threads().check_captures(true).scratch_dir(scratch.path());
    let ctx = builder.storage("s3://", bucket.storage().endpoint(&watching)).build().unwrap();
    let sales = ctx.range(0..100, 2).map(|id| sale(id as u32 % 10, id, "a"));
    sales.save_as_json_with(bucket.url("t"), by(&["day"])).unwrap();

    let lines = std::mem::take(&mut *lines.lock().unwrap());
    let of_files = lines.iter().filter(|line| line.contains("/part-")).count();
    assert!(of_files == 3 * 10 && lines.len() - of_files <= 30, "{lines:#?}");
    assert!(lines.iter().all(|line| !line.contains(".aside")), "{lines:#?}");
    assert!(ids(bucket.storage(), &bucket.url("t")).into_iter().eq(0..100));
    let left = LocalStorage::new().list(scratch.path().to_str().unwrap(), &|_| true).unwrap();
    assert!(left.iter().flatten().all(|file| !file.url.ends_with(".aside")), "{left:?}");
}

#[test]
#[cfg(feature = "parquet")]
#[ignore = "needs MinIO"]
fn a_small_partition_of_a_checkpoint_is_read_with_one_request() {
    let bucket = Bucket::new();
    let requests = Arc::new(AtomicUsize::new(0));
    let count = requests.clone();
    let counting = proxy::start(&bucket.endpoint, move |_, line| {
        count.fetch_add(usize::from(line.contains("/part-")), Ordering::SeqCst);
        Fault::None
    });
    let ctx = context(bucket.storage().endpoint(&counting));
    ctx.set_checkpoint_dir(bucket.url("stored")).unwrap();
    // Each file has more than one block.
    let scramble = |n: i64| n.wrapping_mul(0x5851_f42d_4c95_7f2d);
    let stored = ctx.range(0..400_000, 2).map(scramble).checkpoint().unwrap();
    assert!(stored.collect().unwrap().into_iter().eq((0..400_000).map(scramble)));
    assert_eq!(requests.load(Ordering::SeqCst), 2 + 2);
}
