//! What the pages say about tasks, the cache and executors.

use serde_json::json;

use crate::answers;
use crate::log::{Log, Task, chain, lost, task};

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

#[test]
fn task_time_counts_running_and_lost_tasks() {
    Log::new().job(|log| {
        log.start_attempt(0, 2, &chain(1, 2));
        let [first, _] = [0, 1].map(|partition| log.start_task(0, partition));
        log.wait(3000);
        log.end_task(first, &lost());
        log.wait(2000);
        let answers = answers(log.so_far());
        for place in ["/app", "/jobs~11", "/stages~10", "/executors/0"] {
            assert_eq!(answers.pointer(place).unwrap()["totals"]["task_time_us"], 8_000_000);
        }
    });
}

#[test]
fn a_stage_runs_on_after_a_loss_has_ended_its_attempt() {
    let (mut log, rdds) = (Log::new(), chain(1, 2));
    log.job(|log| {
        log.start_attempt(0, 2, &rdds);
        let [first, second] = [0, 1].map(|partition| log.start_task(0, partition));
        log.wait(1000);
        log.end_task(first, &lost());
        log.end_attempt(0, Some("its input was lost"));
        log.wait(4000);
        let stage = &answers(log.so_far())["stages/0"];
        assert_eq!([&stage["status"], &stage["setback"]], ["running", "its input was lost"]);
        log.end_task(second, &task(5000, 1));
        log.attempt(1, 1, 700, &rdds, &[task(1000, 1)]);
    });
    let stage = &answers(log)["stages/0"];
    assert_eq!([&stage["status"], &stage["setback"]], [&json!("succeeded"), &json!(null)]);
    assert_eq!(
        [&stage["duration_us"], &stage["waited_us"], &stage["tasks"]],
        [6_000_000, 700_000, 2]
    );
    assert_eq!([&stage["slowest"][0]["partition"], &stage["slowest"][1]["partition"]], [1, 0]);
}

#[test]
fn a_stage_has_failed_once_its_job_gives_it_no_other_attempt() {
    let mut log = Log::new();
    log.job_error = Some("boom");
    log.job(|log| {
        log.start_attempt(0, 2, &chain(1, 2));
        log.end_attempt(0, Some("boom"));
    });
    let stage = &answers(log)["stages/0"];
    assert_eq!([&stage["status"], &stage["error"]], ["failed", "boom"]);
}

#[test]
fn a_stage_counts_what_a_partition_read_once() {
    let (mut log, rdds) = (Log::new(), chain(1, 3));
    log.job(|log| {
        log.attempt(0, 3, 0, &rdds, &[task(1, 100); 3]);
        log.attempt(1, 2, 0, &rdds, &[task(1, 100); 2]);
    });
    assert_eq!(answers(log)["stages/0"]["totals"]["records_read"], 300);
}

/// Two executors, of which the second has both partitions of an RDD.
fn cached_on_a_second_executor() -> Log {
    let mut rdds = chain(1, 2);
    rdds[0]["storage_level"] = json!("MemoryOnly");
    let mut log = Log::new();
    log.event("executor_added", json!({ "executor": 1, "host": "b", "cores": 2, "memory": 99 }));
    log.job(|log| log.stage(&rdds, &[]));
    (0..2).for_each(|partition| log.cache(0, partition, 1, [100, 0]));
    log
}

#[test]
fn the_most_cached_never_falls() {
    let (mut lost, mut evicted) = (cached_on_a_second_executor(), cached_on_a_second_executor());
    lost.event("executor_removed", json!({ "executor": 1, "reason": "no heartbeat" }));
    evicted.cache(0, 0, 1, [0, 0]);
    assert_eq!(answers(&evicted)["cache"][0]["evictions"], 1);
    for log in [lost, evicted] {
        assert_eq!(answers(log)["app"]["cache_peak_bytes"], 200);
    }
}

#[test]
fn an_executor_that_retires_is_no_loss_and_evicts_nothing() {
    let mut log = cached_on_a_second_executor();
    for partition in 0..2 {
        log.cache(0, partition, 0, [0, 60]);
        log.cache(0, partition, 1, [0, 0]);
    }
    log.event("executor_removed", json!({ "executor": 1, "reason": "drained", "retired": true }));
    let answers = answers(log);
    let (app, rdd) = (&answers["app"], &answers["cache"][0]);
    assert_eq!(
        [&rdd["evictions"], &rdd["cached_partitions"], &app["cache_peak_bytes"]],
        [0, 2, 200]
    );
    assert_eq!(
        [&app["counts"]["executors_lost"], &app["counts"]["executors_retired"], &app["cores"]],
        [0, 1, 4]
    );
    assert_eq!(
        [&answers["failures"], &answers["executors"][1]["lost"]],
        [&json!([]), &json!(null)]
    );
}
