//! However much runs, what is kept and shown stays small, and the totals stay exact.

use serde_json::json;

use crate::log::{Log, Task, chain, task};
use crate::{answers, items};

#[test]
fn a_stage_of_100_000_tasks() {
    let tasks: Vec<_> = (0..100_000).map(|n| task(if n == 777 { 60_000 } else { 1 }, n)).collect();
    let answers = answers(Log::new().job(|log| log.stage(&chain(2, tasks.len()), &tasks)));
    assert!(answers.to_string().len() < 300_000);

    let stage = &answers["stages/1"];
    assert_eq!(stage["totals"]["records_read"], (0..100_000).sum::<u64>());
    assert_eq!(stage["slowest"][0]["partition"], 777);
    let records = &stage["spread"]["records_read"];
    assert_eq!([&records["min"], &records["max"]], [0, 99_999]);
    assert!(records["median"].as_u64().unwrap().abs_diff(50_000) < 3000, "{records}");

    let bars = items(&answers["jobs/1"]["timeline"][0]["lanes"][0]["bars"]);
    assert_eq!(bars.iter().map(|bar| bar["tasks"].as_u64().unwrap()).sum::<u64>(), 100_000);
    assert!(bars.iter().any(|bar| bar["partition"] == 777 && bar["tasks"] == 1));
}

#[test]
fn a_stage_of_20_000_rdds_shows_its_ends_and_its_landmarks() {
    let mut rdds = chain(20_000, 1);
    rdds[5000]["name"] = json!("halfway");
    let answers = answers(Log::new().job(|log| log.stage(&rdds, &[task(1, 1)])));
    let nodes = items(&answers["stages/1"]["graph"]);
    assert!(nodes.iter().map(|node| &node["rdds"]).eq([1, 1, 1, 4997, 1, 14_996, 1, 1, 1].iter()));
    assert_eq!(nodes[4]["name"], "halfway");
    assert!((1..nodes.len()).all(|place| nodes[place]["parents"] == json!([place - 1])));
}

#[test]
fn old_jobs_and_failures_are_forgotten_but_counted() {
    let mut log = Log::new();
    for _ in 0..250 {
        log.job(|log| log.stage(&chain(1, 1), &[Task { error: Some("boom"), ..task(1, 1) }]));
    }
    let answers = answers(log);
    for list in [&answers["jobs"]["jobs"], &answers["failures"]] {
        let jobs = items(list).iter().map(|item| item["job"].as_u64().unwrap());
        assert!(jobs.eq((51..=250).rev()));
    }
    assert_eq!(answers["app"]["counts"]["jobs_started"], 250);
    assert_eq!(answers["app"]["totals"]["failed"], 250);
}

#[test]
fn the_slowest_and_the_failed_jobs_stay_with_their_stages() {
    let mut log = Log::new();
    for job in 1..=300 {
        let millis = if job == 40 { 9000 } else { 1 };
        log.job_error = (job == 7).then_some("boom");
        log.job(|log| (0..10).for_each(|_| log.stage(&chain(1, 1), &[task(millis, 1)])));
    }
    let answers = answers(log);
    assert_eq!(items(&answers["jobs"]["jobs"]).len(), 200);
    assert_eq!(answers["jobs/7"]["error"], "boom");
    for job in ["jobs/7", "jobs/40", "jobs/300"] {
        assert_eq!(items(&answers[job]["stages"]).len(), 10, "{job}");
    }
    assert_eq!(answers["app"]["stages_forgotten"], 1000);
}

#[test]
fn a_job_with_too_many_stages_keeps_its_latest() {
    let many = |log: &mut Log| (0..2050).for_each(|_| log.stage(&chain(1, 1), &[task(1, 1)]));
    let job = &answers(Log::new().job(many))["jobs/1"];
    assert_eq!([&job["stages_run"], &job["stages"][0]["stage"], &job["tasks"]], [2050, 51, 2050]);
}

#[test]
fn a_job_with_many_skipped_stages_shows_those_that_it_reads() {
    let mut rdds = chain(1, 1);
    rdds[0]["shuffles"] = json!([103, 150]);
    let mut log = Log::new();
    log.job(|log| {
        (100..200).for_each(|id| log.skip(id));
        log.stage(&rdds, &[task(1, 1)]);
    });
    let job = &answers(log)["jobs/1"];
    assert_eq!(job["stages_skipped"], 100);
    assert!(items(&job["stages"]).iter().map(|stage| &stage["stage"]).eq([103, 150, 1].iter()));
}

#[test]
fn a_long_message_is_cut_between_characters() {
    let mut log = Log::new();
    log.event("warning", json!("€".repeat(100_000)));
    assert_eq!(answers(log)["failures"][0]["message"], "€".repeat(1333) + "…");
}
