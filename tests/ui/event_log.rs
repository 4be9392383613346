//! The event log of real jobs.

use std::path::Path;
use std::{fs, process, thread};

use rdd::prelude::*;
use serde_json::Value;

use crate::{answers, child, count_by_remainder, wait_until};

fn logging_to(path: &Path) -> Context {
    Context::builder().master("local[2]").event_log(path).build().unwrap()
}

fn occurrences(log: &Path, event: &str) -> usize {
    fs::read_to_string(log).unwrap().matches(&format!(r#""event":{{"{event}""#)).count()
}

#[test]
fn a_job_is_in_the_file_when_its_action_returns() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new/events.jsonl");
    let ctx = logging_to(&path);
    let _counts = count_by_remainder(&ctx);

    let text = fs::read_to_string(&path).unwrap();
    let lines: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(lines[0]["version"], 1);
    assert_eq!(lines[1]["event"]["context_started"]["master"], "local[2]");
    assert!(lines[1..].is_sorted_by_key(|line| line["time_us"].as_u64().unwrap()));
    let counts = ["task_ended", "stage_ended", "job_ended"].map(|event| occurrences(&path, event));
    assert_eq!(counts, [6, 2, 1]);
    assert!(rdd_ui::report(&path).unwrap().contains(r#""notes":[]"#));
}

#[test]
fn contexts_that_share_a_path_each_get_a_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("events.jsonl");
    fs::write(&path, "").unwrap();
    let run = || drop(count_by_remainder(&logging_to(&path)));
    thread::scope(|scope| (0..3).for_each(|_| drop(scope.spawn(run))));
    let later = logging_to(folder.path());
    assert_eq!(later.event_log_path().unwrap(), folder.path().join("events-4.jsonl"));
    for name in ["events.jsonl", "events-2.jsonl", "events-3.jsonl"] {
        assert_eq!(occurrences(&folder.path().join(name), "task_ended"), 6);
    }
}

#[test]
fn a_crash_leaves_the_tasks_that_ended_before_it() {
    let mut crashing = child::running(|| {
        let ctx = Context::local(1).unwrap();
        let log = ctx.event_log_path().unwrap().to_owned();
        let crash = move |n| {
            if n == 3 {
                wait_until(|| occurrences(&log, "task_ended") == 3);
                wait_until(|| occurrences(&log, "heartbeat") > 0);
                process::exit(9);
            }
        };
        ctx.range(0..4, 4).for_each(crash).unwrap();
    });
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("events.jsonl");
    assert_eq!(crashing.env("RDD_EVENT_LOG", &path).output().unwrap().status.code(), Some(9));
    let answers = answers(&path);
    let job = &answers["jobs"]["jobs"][0];
    assert_eq!([&job["status"], &answers["failures"][0]["what"]], ["running", "Job unfinished"]);
    assert!(job["duration_us"].as_u64().unwrap() >= 1_000_000);
}

#[test]
fn the_log_tells_that_a_program_lived_on_after_its_last_job() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("events.jsonl");
    let ctx = logging_to(&path);
    let _counts = count_by_remainder(&ctx);
    let now = || answers(&path)["app"]["now_us"].as_u64().unwrap();
    let after_job = now();
    wait_until(|| now() >= after_job + 1_000_000);
    assert!(answers(&path)["app"]["end"].is_null());
}

#[test]
fn a_path_that_cannot_be_written_is_an_error() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for path in [&file.path().join("events.jsonl"), Path::new("s3://bucket/events.jsonl")] {
        let error = Context::builder().event_log(path).build().err().unwrap().to_string();
        assert!(error.contains("events.jsonl") && error.contains("RDD_EVENT_LOG"), "{error}");
    }
}

#[cfg(feature = "cluster")]
#[test]
fn executors_leave_the_log_and_the_page_to_the_driver() {
    let mut driver = child::running(|| {
        let _earlier = Context::local(1).unwrap();
        let ctx = Context::builder().master("local-cluster[2,1]").build().unwrap();
        let _counts = count_by_remainder(&ctx);
    });
    let folder = tempfile::tempdir().unwrap();
    let (address, pages) = if cfg!(feature = "ui") { ("127.0.0.1:0", 2) } else { ("", 0) };
    let stderr = child::stderr(driver.env("RDD_EVENT_LOG", folder.path()).env("RDD_UI", address));
    assert_eq!(stderr.matches("http://127.0.0.1:").count(), pages);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
    assert_eq!(occurrences(&folder.path().join("events-2.jsonl"), "task_ended"), 6);
}
