//! Sums over tasks.

use rdd_core::events::{Flow, TaskEnd};
use serde::Serialize;

use crate::clock::Micros;

/// The tasks of a stage, a job, an executor or a context, added up.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Totals {
    pub running: u64,
    pub succeeded: u64,
    pub failed: u64,
    pub cancelled: u64,
    /// By the driver's clock, since running and lost tasks have reported nothing.
    pub task_time_us: Micros,
    #[serde(skip)]
    counted_to: Micros,
    pub bytes_read: u64,
    pub records_read: u64,
    pub records_written: u64,
    /// From sources, shuffles and the cache.
    pub records_in: u64,
    pub shuffle_bytes_read: u64,
    pub shuffle_records_written: u64,
    pub shuffle_bytes_written: u64,
    pub spilled_bytes: u64,
}

impl Totals {
    /// With the time of the running tasks up to `now`.
    pub fn at(self, now: Micros) -> Self {
        let more = self.running.saturating_mul(now - self.counted_to);
        Self { task_time_us: self.task_time_us.saturating_add(more), counted_to: now, ..self }
    }

    pub fn start(&mut self, now: Micros) {
        *self = self.at(now);
        self.running += 1;
    }

    /// `flow` is the part of the task's that is new to these totals.
    pub fn end(&mut self, end: &TaskEnd, flow: Flow, now: Micros) {
        *self = self.at(now);
        self.running = self.running.saturating_sub(1);
        match end.error {
            _ if end.cancelled => self.cancelled += 1,
            Some(_) => self.failed += 1,
            None => self.succeeded += 1,
        }
        let metrics = &end.metrics;
        for (total, amount) in [
            (&mut self.bytes_read, flow.bytes_read),
            (&mut self.records_read, flow.records_read),
            (&mut self.records_written, flow.records_written),
            (&mut self.records_in, metrics.records_read),
            (&mut self.shuffle_bytes_read, metrics.shuffle_bytes_read),
            (&mut self.shuffle_records_written, metrics.shuffle_records_written),
            (&mut self.shuffle_bytes_written, metrics.shuffle_bytes_written),
            (&mut self.spilled_bytes, metrics.spilled_bytes),
        ] {
            *total = total.saturating_add(amount);
        }
    }
}

/// What a task read from sources and wrote to sinks.
pub fn flow(end: &TaskEnd) -> Flow {
    end.flow.unwrap_or_else(|| {
        // An earlier release logged only the sum of all that a task read.
        let mut flow = Flow::default();
        if end.error.is_none() && !end.cancelled && end.metrics.shuffle_bytes_read == 0 {
            flow.records_read = end.metrics.records_read;
        }
        flow
    })
}

/// The part of that which is new to its job.
pub fn new_flow(end: &TaskEnd) -> Flow {
    let mut new = flow(end);
    new.bytes_read = new.bytes_read.saturating_sub(end.repeated.bytes_read);
    new.records_read = new.records_read.saturating_sub(end.repeated.records_read);
    new
}
