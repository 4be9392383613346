//! What the pages say about tasks, the cache and executors.

use serde_json::json;

use crate::answers;
use crate::log::{Log, Task, chain, task};

#[test]
fn the_spread_is_over_the_tasks_that_succeeded() {
    let mut tasks = [5, 1, 4, 2, 3, 900].map(|n| task(n, n * 10));
    tasks[5] = Task { error: Some("boom"), ..tasks[5] };
    let stage = &answers(Log::new().job(|log| log.stage(&chain(1, 6), &tasks)))["stages/1"];
    let expected = json!({ "min": 10, "p25": 20, "median": 30, "p75": 40, "max": 50 });
    assert_eq!(stage["spread"]["records_read"], expected);
    assert_eq!(stage["spread"]["duration_us"]["max"], 5000);
    assert_eq!(stage["failures"][0]["message"], "boom");
}

#[test]
fn the_cache_follows_moves_evictions_and_lost_executors() {
    let mut rdds = chain(1, 3);
    rdds[0]["storage_level"] = json!("MemoryAndDisk");
    let mut log = Log::new();
    log.event("executor_added", json!({ "executor": 1, "host": "b", "cores": 2, "memory": 99 }));
    log.job(|log| log.stage(&rdds, &[]));
    let cache = |log: &Log| {
        let rdd = &answers(log)["cache"][0];
        ["cached_partitions", "memory_bytes", "disk_bytes"].map(|field| rdd[field].clone())
    };

    for (partition, executor) in [(0, 0), (1, 0), (1, 1), (2, 1)] {
        log.cache(0, partition, executor, [100, 0]);
    }
    assert_eq!(cache(&log), [3, 400, 0]);

    log.cache(0, 0, 0, [0, 0]);
    log.cache(0, 1, 0, [0, 30]);
    assert_eq!(cache(&log), [2, 200, 30]);

    log.event("executor_removed", json!({ "executor": 1, "reason": "no heartbeat" }));
    assert_eq!(cache(&log), [1, 0, 30]);
    let after_loss = answers(&log);
    assert_eq!(after_loss["executors"][1]["lost"], "no heartbeat");
    assert_eq!(after_loss["app"]["cores"], 4);

    log.event("unpersisted", json!(0));
    assert_eq!(answers(&log)["cache"], json!([]));
}

#[test]
fn a_stage_does_not_count_its_wait_for_cores() {
    let mut log = Log::new();
    log.job(|log| log.attempt(0, 2, 5000, &chain(1, 2), &[task(10, 1); 2]));
    let stage = &answers(log)["stages/0"];
    assert_eq!([&stage["duration_us"], &stage["waited_us"]], [20_000, 5_000_000]);
}

#[test]
fn lost_output_adds_tasks_and_leaves_earlier_jobs_alone() {
    let (mut log, rdds) = (Log::new(), chain(1, 10));
    log.job(|log| log.attempt(0, 10, 0, &rdds, &[task(1, 1); 12]));
    let before = answers(&log);
    let row = &before["jobs/1"]["stages"][0];
    assert_eq!([&row["totals"]["succeeded"], &row["tasks"], &row["tasks_repeated"]], [12, 12, 2]);

    log.job(|log| log.attempt(1, 3, 0, &rdds, &[task(1, 1); 3]));
    let after = answers(&log);
    assert_eq!(after["jobs/1"], before["jobs/1"]);
    assert_eq!(after["stages/0/0"], before["stages/0"]);
    assert_eq!([&after["stages/0"]["job"], &after["stages/0"]["tasks"]], [2, 3]);
}
