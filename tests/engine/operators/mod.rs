//! The operators beyond the recorded programs, each against a plain model.

mod barrier;
mod control;
mod groups;
mod numbers;
mod partitions;
#[cfg(unix)]
mod pipe;
mod sampling;

use std::thread::sleep;
use std::time::{Duration, Instant};

use rdd::prelude::*;

/// Long enough for any machine; only a failing test waits it out.
const PATIENCE: Duration = Duration::from_secs(120);

#[track_caller]
fn wait_until(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "waited in vain");
        sleep(Duration::from_millis(5));
    }
}

/// Blocks a task until it is cancelled.
fn hang() {
    let task = TaskContext::get().unwrap();
    wait_until(|| task.check_cancelled().is_err());
}
