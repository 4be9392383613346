//! Each problem is told when it is there, and only then.

use serde_json::{Value, json};

use crate::log::{Log, Task, chain, lost, task};
use crate::{answers, items};

fn problems(log: &Log) -> Vec<String> {
    let problem = |finding: &Value| finding["problem"].as_str().unwrap().to_owned();
    items(&answers(log)["jobs"]["findings"]).iter().map(problem).collect()
}

fn problems_of_stage(tasks: &[Task]) -> Vec<String> {
    problems(Log::new().job(|log| log.stage(&chain(2, tasks.len()), tasks)))
}

#[test]
fn an_even_stage_has_no_problem() {
    let tasks = [task(900, 500_000), task(1000, 600_000), task(1300, 900_000), task(800, 400_000)];
    assert!(problems_of_stage(&tasks).is_empty());
}

#[test]
fn a_skewed_partition_is_named_unless_it_is_trivial() {
    let tasks = [task(10, 1000), task(10, 1100), task(900, 90_000), task(10, 1200)];
    assert_eq!(
        problems_of_stage(&tasks),
        ["Partition 2 read 90,000 records; the median is 1,100."]
    );
    assert!(problems_of_stage(&[task(1, 1), task(1, 1), task(9, 900), task(1, 1)]).is_empty());
}

#[test]
fn a_slow_task_with_a_usual_share_of_records_is_not_called_skew() {
    let tasks = [task(100, 50), task(3000, 50), task(100, 50), task(100, 50)];
    let expected = "Partition 1 took 3.00 s on executor 0; the median is 0.10 s.";
    assert_eq!(problems_of_stage(&tasks), [expected]);
}

#[test]
fn spilling_is_heavy_in_proportion_to_the_shuffle() {
    let spilling = |shuffled| [Task { spilled: 8 << 20, shuffled, ..task(10, 10) }; 4];
    let expected = "Tasks ran out of memory budget and spilled 32.00 MiB to disk.";
    assert_eq!(problems_of_stage(&spilling(10 << 20)), [expected]);
    assert!(problems_of_stage(&spilling(1 << 30)).is_empty());
}

#[test]
fn too_few_partitions_matter_for_slow_tasks() {
    let expected = "The stage has partitions for only 2 of 4 cores.";
    assert_eq!(problems_of_stage(&[task(2000, 10); 2]), [expected]);
    assert!(problems_of_stage(&[task(2, 10); 2]).is_empty());
}

#[test]
fn one_of_two_partitions_can_be_skewed() {
    let problems = problems_of_stage(&[task(900, 750_000), task(300, 250_000)]);
    assert_eq!(problems[0], "Partition 0 read 750,000 records; the median is 250,000.");
}

#[test]
fn skew_that_costs_no_time_is_not_told() {
    let tasks = [task(1, 0), task(55, 900_000), task(1, 0), task(1, 0)];
    assert!(problems_of_stage(&tasks).is_empty());
}

#[test]
fn an_rdd_is_charged_only_the_time_up_to_it() {
    let problems = |shared_millis, records| {
        let mut log = Log::new();
        for _ in 0..2 {
            log.cost(1, 4, records, shared_millis);
            log.job(|log| log.stage(&chain(3, 4), &[task(500, 10); 4]));
        }
        problems(&log)
    };
    let expected =
        "The RDD from map at src/main.rs:1 was computed 2 times; the repeats took 1.50 s.";
    assert_eq!(problems(1500, 40), [expected]);
    assert!(problems(3, 40).is_empty());
    // The cache would cost more than these records do.
    assert!(problems(1500, 1_000_000_000).is_empty());
}

#[test]
fn what_lies_behind_a_cached_rdd_is_not_computed_again() {
    let mut rdds = chain(3, 4);
    rdds[2]["storage_level"] = json!("MemoryOnly");
    let mut log = Log::new();
    for _ in 0..2 {
        log.job(|log| log.stage(&rdds, &[task(500, 10); 4]));
        (0..4).for_each(|partition| log.cache(2, partition, 0, [100, 0]));
    }
    assert!(problems(&log).is_empty());
    let answers = answers(&log);
    let computed = items(&answers["stages/2"]["graph"]).iter().map(|node| &node["computed"]);
    assert!(computed.eq([false, false, true].iter()));
}

#[test]
fn the_rounds_of_a_take_are_neither_repeats_nor_too_narrow() {
    let mut log = Log::new();
    log.job(|log| (1..3).for_each(|tasks| log.stage(&chain(2, 8), &vec![task(900, 10); tasks])));
    assert!(problems(&log).is_empty());
}

#[test]
fn a_short_median_is_not_rounded_to_nothing() {
    let expected = "Partition 1 took 3.00 s on executor 0; the median is 2 ms.";
    assert_eq!(
        problems_of_stage(&[task(2, 50), task(3000, 50), task(2, 50), task(2, 50)]),
        [expected]
    );
}

#[test]
fn a_hot_key_is_named_before_any_task_of_its_stage_has_ended() {
    let problems_with = |hot| {
        let mut found = Vec::new();
        Log::new().job(|log| {
            let readers = log.shuffle_with_key(hot);
            log.start_attempt(0, 4, &readers);
            (0..4).for_each(|partition| drop(log.start_task(0, partition)));
            log.wait(2000);
            found = problems(log.so_far());
        });
        found
    };
    let expected =
        "Partition 1 is still running after 2.00 s on executor 0. The key 7 has about 700.";
    assert_eq!(problems_with(700), [expected]);
    assert!(problems_with(100).is_empty());
}

#[test]
fn a_hot_key_stays_when_its_task_fails_the_job() {
    let problems_if_lost = |partition| {
        let mut log = Log::new();
        log.job_error = Some("lost its executor in 3 attempts");
        log.job(|log| {
            let readers = log.shuffle_with_key(700);
            log.start_attempt(0, 4, &readers);
            for _ in 0..3 {
                let info = log.start_task(0, partition);
                log.end_task(info, &lost());
            }
            log.end_attempt(0, log.job_error);
        });
        problems(&log)
    };
    assert_eq!(problems_if_lost(1), ["Partition 1 has failed 3 times. The key 7 has about 700."]);
    assert!(problems_if_lost(2).is_empty());
}
