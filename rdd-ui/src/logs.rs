//! Events as `tracing` logs.

use std::collections::HashSet;

use rdd_core::events::{Event, JobSummary, Listener, TaskEnd};
use rdd_sync::Mutex;
use tracing::{debug, info, trace, warn};

use crate::terminal;

/// After this many different warnings, a context gives no more.
const MAX_WARNINGS: usize = 100;

/// Logs with the fields that name a task.
macro_rules! log_task {
    ($level:ident, $info:ident, $($rest:tt)*) => {
        $level!(
            target: "rdd",
            job = $info.job.0,
            stage = $info.stage.0,
            task = $info.task.0,
            partition = $info.partition,
            attempt = $info.attempt,
            executor = $info.executor.0,
            $($rest)*
        )
    };
}

/// Logs every event under the target `rdd`, and makes sure that warnings are seen.
#[derive(Default)]
pub struct Logs {
    warned: Mutex<HashSet<String>>,
}

impl Logs {
    fn warn_once(&self, message: &str) {
        let mut warned = self.warned.lock();
        if warned.len() < MAX_WARNINGS && warned.insert(message.to_owned()) {
            terminal::warn(message);
            if warned.len() == MAX_WARNINGS {
                terminal::warn("further warnings appear only in the event log and on the web page");
            }
        }
    }
}

impl Listener for Logs {
    fn on_event(&self, event: &Event) {
        match event {
            Event::ContextStarted(context) => {
                info!(target: "rdd", app = context.app_name, master = context.master, "context started");
            }
            Event::ExecutorAdded(added) => {
                let executor = added.executor.0;
                info!(target: "rdd", executor, host = added.host, cores = added.cores, "executor added");
            }
            Event::ExecutorRemoved(removal) if removal.retired => {
                info!(target: "rdd", executor = removal.executor.0, "executor retired");
            }
            Event::ExecutorRemoved(lost) => {
                warn!(target: "rdd", executor = lost.executor.0, reason = lost.reason, "executor lost");
            }
            Event::JobStarted(job) => {
                let description = job.description.as_deref();
                info!(target: "rdd", job = job.job.0, site = %job.site, description, "job started");
            }
            Event::JobEnded(summary) => log_job_end(summary),
            Event::StageStarted(info) => {
                let (job, stage, attempt) = (info.job.0, info.stage.0, info.attempt);
                info!(target: "rdd", job, stage, attempt, tasks = info.tasks, site = %info.site, "stage started");
            }
            Event::StageSkipped(info) => {
                debug!(target: "rdd", job = info.job.0, stage = info.stage.0, site = %info.site, "stage skipped");
            }
            Event::StageEnded(end) => {
                let (job, stage, attempt) = (end.job.0, end.stage.0, end.attempt);
                match &end.error {
                    None => info!(target: "rdd", job, stage, attempt, "stage finished"),
                    Some(_) if end.cancelled => {
                        info!(target: "rdd", job, stage, attempt, "stage cancelled");
                    }
                    Some(error) => warn!(target: "rdd", job, stage, attempt, error, "stage failed"),
                }
            }
            Event::TaskStarted(info) => log_task!(trace, info, "task started"),
            Event::TaskEnded(end) => log_task_end(end),
            Event::CacheChanged(change) => {
                let (memory_bytes, disk_bytes) = (change.memory_bytes, change.disk_bytes);
                let (rdd, partition) = (change.rdd.0, change.partition);
                trace!(target: "rdd", rdd, partition, memory_bytes, disk_bytes, "cache changed");
            }
            Event::Unpersisted(rdd) => debug!(target: "rdd", rdd = rdd.0, "unpersisted"),
            Event::Warning(message) => self.warn_once(message),
            _ => {}
        }
    }
}

fn log_job_end(summary: &JobSummary) {
    let (job, duration, tasks) = (summary.job.0, summary.duration, summary.tasks_run);
    match &summary.error {
        None => info!(target: "rdd", job, ?duration, tasks, "job finished"),
        Some(_) if summary.cancelled => info!(target: "rdd", job, ?duration, "job cancelled"),
        Some(error) => warn!(target: "rdd", job, ?duration, tasks, error, "job failed"),
    }
}

fn log_task_end(TaskEnd { info, error, cancelled, metrics, .. }: &TaskEnd) {
    let (duration, records_read) = (metrics.duration, metrics.records_read);
    match error {
        _ if *cancelled => log_task!(debug, info, "task cancelled"),
        Some(error) => log_task!(warn, info, error, "task failed"),
        None => log_task!(debug, info, ?duration, records_read, "task finished"),
    }
}
