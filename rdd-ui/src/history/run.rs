//! When a job or a stage ran, and how that went.

use serde::Serialize;

use super::shortened;
use crate::clock::Micros;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Running,
    Succeeded,
    Failed,
    Cancelled,
    Skipped,
}

pub struct RunRecord {
    pub status: Status,
    pub start: Micros,
    end: Micros,
    pub error: Option<String>,
}

impl RunRecord {
    pub fn new(status: Status, now: Micros) -> Self {
        Self { status, start: now, end: now, error: None }
    }

    pub fn end(&mut self, now: Micros, error: Option<&str>, cancelled: bool) {
        self.status = match error {
            None => Status::Succeeded,
            Some(_) if cancelled => Status::Cancelled,
            Some(_) => Status::Failed,
        };
        self.end = now;
        self.error = error.map(shortened);
    }

    pub fn is_running(&self) -> bool {
        self.status == Status::Running
    }

    pub fn duration(&self, now: Micros) -> Micros {
        (if self.is_running() { now } else { self.end }) - self.start
    }
}
