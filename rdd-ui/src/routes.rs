//! The history as JSON: what the server answers, and what a report embeds.

use std::collections::HashSet;

use rdd_core::{JobId, StageId};
use serde_json::{Value, json};

use crate::diagnosis::{Finding, diagnose};
use crate::history::{History, Job, Stage, Status};

const MAX_FINDINGS: usize = 8;
const MAX_STAGE_FAILURES: usize = 20;

/// Every route that has an answer, without the leading `/api/`.
pub fn all(history: &History) -> impl Iterator<Item = String> {
    let fixed = ["app", "jobs", "stages", "cache", "executors", "failures"].map(String::from);
    let jobs = history.jobs.keys().map(|id| format!("jobs/{id}"));
    let stages = history.stages.keys().map(|id| format!("stages/{id}"));
    fixed.into_iter().chain(jobs).chain(stages)
}

pub fn answer(history: &History, route: &str) -> Option<Value> {
    Some(match route.split_once('/').unwrap_or((route, "")) {
        ("app", "") => app(history),
        ("jobs", "") => jobs(history),
        ("jobs", id) => job(history, history.jobs.get(&JobId(id.parse().ok()?))?),
        ("stages", "") => history.stages.values().rev().map(|s| stage_row(history, s)).collect(),
        ("stages", id) => stage(history, history.stages.get(&StageId(id.parse().ok()?))?),
        ("cache", "") => history.cache.rdds().map(|rdd| json!(rdd)).collect(),
        ("executors", "") => executors(history),
        ("failures", "") => history.failures.iter().rev().map(|failure| json!(failure)).collect(),
        _ => return None,
    })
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
        "totals": history.totals,
        "cache": history.cache.size(),
        "failures": history.failures.len(),
        "notes": history.notes,
    })
}

fn jobs(history: &History) -> Value {
    json!({
        "jobs": history.jobs.values().rev().map(|job| job_row(history, job)).collect::<Value>(),
        "findings": findings(history, history.stages.values().rev()),
    })
}

fn job_row(history: &History, job: &Job) -> Value {
    // Counted from what is left to do, since the stages that were forgotten had ended.
    let stages = job.ran(&history.stages);
    let left = stages.map(|stage| stage.tasks.saturating_sub(stage.totals.succeeded));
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
        "tasks": left.fold(job.totals.succeeded, u64::saturating_add),
        "totals": job.totals,
    })
}

fn job(history: &History, job: &Job) -> Value {
    let skipped = job.skipped(&history.stages).into_iter().map(skipped_stage);
    let ran = job.ran(&history.stages).map(|stage| stage_with_graph(history, stage));
    let mut view = job_row(history, job);
    view["stages"] = skipped.chain(ran).collect();
    view["findings"] = json!(findings(history, job.ran(&history.stages)));
    view["timeline"] = job.timeline.to_json();
    view
}

/// Without what the stage did for an earlier job.
fn skipped_stage(stage: &Stage) -> Value {
    json!({
        "stage": stage.id,
        "site": stage.site,
        "shuffle": stage.shuffle,
        "status": Status::Skipped,
        "graph": stage.graph,
    })
}

fn stage_row(history: &History, stage: &Stage) -> Value {
    json!({
        "stage": stage.id,
        "job": stage.job,
        "attempt": stage.attempt,
        "site": stage.site,
        "shuffle": stage.shuffle,
        "status": stage.run.status,
        "start_us": stage.run.start,
        "duration_us": stage.run.duration(history.now),
        "tasks": stage.tasks,
        "totals": stage.totals,
    })
}

fn stage_with_graph(history: &History, stage: &Stage) -> Value {
    let mut view = stage_row(history, stage);
    view["graph"] = json!(stage.graph);
    view
}

fn stage(history: &History, stage: &Stage) -> Value {
    let failures = history.failures.iter().filter(|failure| failure.is_in(stage.id));
    let mut view = stage_with_graph(history, stage);
    view["error"] = json!(stage.run.error);
    view["findings"] = json!(findings(history, [stage].into_iter()));
    view["spread"] = json!(stage.successes.spread());
    view["slowest"] = json!(stage.successes.slowest);
    view["failures"] = failures.take(MAX_STAGE_FAILURES).map(|failure| json!(failure)).collect();
    view
}

fn executors(history: &History) -> Value {
    let cached = history.cache.size_by_executor();
    let rows = history.executors.all().map(|executor| {
        let mut row = json!(executor);
        row["cache"] = json!(cached.get(&executor.info.executor).copied().unwrap_or_default());
        row
    });
    rows.collect()
}

/// A loop repeats its problems, so each is told once for a line of the program.
fn findings<'a>(history: &History, stages: impl Iterator<Item = &'a Stage>) -> Vec<Finding<'a>> {
    let mut told = HashSet::new();
    stages
        .flat_map(|stage| diagnose(stage, history))
        .filter(|finding| told.insert((finding.kind, finding.site.to_string())))
        .take(MAX_FINDINGS)
        .collect()
}
