//! The history as JSON: what the server answers, and what a report embeds.

use std::collections::{BTreeSet, HashSet};

use rdd_core::{JobId, StageId};
use serde_json::{Value, json};

use crate::diagnosis::diagnose;
use crate::history::{History, Job, Stage, Status};

const MAX_FINDINGS: usize = 8;
const MAX_STAGE_FAILURES: usize = 20;
const MAX_DIVIDED: usize = 8;
const MAX_RUNNING_TASKS: usize = 20;

/// One JSON object with the answer to every route, by its path after `/api/`.
pub fn snapshot(history: &History) -> String {
    let fixed = ["app", "jobs", "stages", "cache", "executors", "failures"].map(String::from);
    let jobs = history.jobs.keys().map(|id| format!("jobs/{id}"));
    let stages = history.stages.all().map(|stage| match stage.key {
        (id, _) if history.stages.latest(id).is_some_and(|latest| latest.key == stage.key) => {
            format!("stages/{id}")
        }
        (id, attempt) => format!("stages/{id}/{attempt}"),
    });
    let answers: Vec<_> = (fixed.into_iter().chain(jobs).chain(stages))
        .filter_map(|route| Some(format!(r#""{route}":{}"#, answer(history, &route)?)))
        .collect();
    format!("{{{}}}", answers.join(","))
}

pub fn answer(history: &History, route: &str) -> Option<Value> {
    Some(match route.split_once('/').unwrap_or((route, "")) {
        ("app", "") => app(history),
        ("jobs", "") => jobs(history),
        ("jobs", id) => job(history, history.jobs.get(&JobId(id.parse().ok()?))?),
        ("stages", "") => history.stages.all().rev().map(|s| stage_row(history, s)).collect(),
        ("stages", id) => stage(history, find_stage(history, id)?),
        ("cache", "") => cache(history),
        ("executors", "") => executors(history),
        ("failures", "") => history.failures.iter().rev().map(|failure| json!(failure)).collect(),
        _ => return None,
    })
}

/// By `ID` for the last job that ran it, or by `ID/FIRST_ATTEMPT` for any.
fn find_stage<'a>(history: &'a History, path: &str) -> Option<&'a Stage> {
    match path.split_once('/') {
        Some((id, attempt)) => {
            history.stages.get((StageId(id.parse().ok()?), attempt.parse().ok()?))
        }
        None => history.stages.latest(StageId(path.parse().ok()?)),
    }
}

/// A program drops its RDDs before it ends, so from then on the released ones are what it cached.
fn cache(history: &History) -> Value {
    let released = history.cache.released.iter().filter(|_| history.end.is_some());
    history.cache.rdds().chain(released).map(|rdd| json!(rdd)).collect()
}

fn app(history: &History) -> Value {
    json!({
        "name": history.app_name,
        "master": history.master,
        "started_unix_ms": history.started_unix_ms,
        "now_us": history.now,
        "executors": history.executors.alive().count(),
        "cores": history.executors.cores(),
        "counts": history.counts,
        "totals": history.totals.at(history.now),
        "cache": history.cache.size(),
        "cache_peak_bytes": history.cache.peak_bytes(),
        "rdds_released": history.cache.released_in_all,
        "stages_forgotten": history.stages.forgotten,
        "jobs_kept": Vec::from_iter(history.jobs.keys()),
        "stages_kept": BTreeSet::from_iter(history.stages.all().map(|stage| stage.key.0)),
        "failures": history.failures.len(),
        "end": history.end,
        "notes": history.notes,
    })
}

fn jobs(history: &History) -> Value {
    let rows: Value = history.jobs.values().rev().map(|job| job_row(history, job)).collect();
    with_findings(json!({ "jobs": rows }), history, history.stages.all().rev())
}

fn job_row(history: &History, job: &Job) -> Value {
    json!({
        "job": job.info.job,
        "site": job.info.site,
        "description": job.info.description,
        "group": job.info.group,
        "status": job.run.status,
        "error": job.run.error,
        "start_us": job.run.start,
        "duration_us": job.run.duration(history.now),
        "stages_run": job.stages_run,
        "stages_skipped": job.stages_skipped,
        "tasks": job.tasks(&history.stages),
        "expects_more_tasks": job.expects_more_tasks(),
        "passes": job.passes,
        "totals": job.totals.at(history.now),
    })
}

fn job(history: &History, job: &Job) -> Value {
    let skipped = job.skipped(&history.stages).into_iter().map(skipped_stage);
    let ran = job.ran(&history.stages).map(|stage| stage_with_graph(history, stage));
    let mut view = job_row(history, job);
    view["stages"] = skipped.chain(ran).collect();
    view["waiting"] = job.waiting().map(|stage| json!(stage)).collect();
    view["operators"] = json!(job.operators);
    view["operators_run"] = json!(job.operators_run);
    view["timeline"] = job.timeline.to_json();
    with_findings(view, history, job.ran(&history.stages))
}

/// Without what the stage did for an earlier job.
fn skipped_stage(stage: &Stage) -> Value {
    json!({
        "stage": stage.key.0,
        "site": stage.site,
        "shuffle": stage.shuffle,
        "status": Status::Skipped,
        "graph": stage.graph,
    })
}

fn stage_row(history: &History, stage: &Stage) -> Value {
    json!({
        "stage": stage.key.0,
        "first_attempt": stage.key.1,
        "job": stage.job,
        "attempt": stage.attempt,
        "site": stage.site,
        "shuffle": stage.shuffle,
        "status": stage.run.status,
        "start_us": stage.run.start,
        "duration_us": stage.duration(history.now),
        "waited_us": stage.run.duration(history.now).saturating_sub(stage.duration(history.now)),
        "tasks": stage.tasks(),
        "tasks_repeated": stage.tasks_repeated(),
        "totals": stage.totals.at(history.now),
    })
}

fn stage_with_graph(history: &History, stage: &Stage) -> Value {
    let mut view = stage_row(history, stage);
    view["graph"] = json!(stage.graph);
    view["output_time_us"] = json!(stage.output_time);
    view
}

fn stage(history: &History, stage: &Stage) -> Value {
    let failures = history.failures.iter().filter(|failure| failure.is_in(stage, history.now));
    let mut view = stage_with_graph(history, stage);
    view["error"] = json!(stage.run.error);
    view["setback"] = json!(stage.setback.as_ref().map(|setback| &setback.error));
    let running = stage.running.values().take(MAX_RUNNING_TASKS).map(|(info, start)| {
        let mut row = json!(info);
        row["duration_us"] = json!(history.now - start);
        row
    });
    view["running"] = running.collect();
    view["divided"] = stage.divided.iter().take(MAX_DIVIDED).map(|it| json!(it)).collect();
    view["partitions_divided"] = json!(stage.divided.len());
    view["spread"] = json!(stage.successes.spread());
    view["slowest"] = json!(stage.successes.slowest);
    view["failures"] = failures.take(MAX_STAGE_FAILURES).map(|failure| json!(failure)).collect();
    with_findings(view, history, [stage].into_iter())
}

fn executors(history: &History) -> Value {
    let cached = history.cache.size_by_executor();
    let rows = history.executors.all().map(|executor| {
        let mut row = json!(executor);
        row["totals"] = json!(executor.totals.at(history.now));
        row["cache"] = json!(cached.get(&executor.info.executor).copied().unwrap_or_default());
        row
    });
    rows.collect()
}

/// A loop repeats its problems, so each is told once for a line of the program.
fn with_findings<'a>(
    mut view: Value,
    history: &History,
    stages: impl Iterator<Item = &'a Stage>,
) -> Value {
    let mut told = HashSet::new();
    let mut findings = stages
        .flat_map(|stage| diagnose(stage, history))
        .filter(|finding| told.insert((finding.kind, finding.site.to_string())));
    view["findings"] = findings.by_ref().take(MAX_FINDINGS).map(|it| json!(it)).collect();
    view["more_findings"] = json!(findings.count());
    view
}
