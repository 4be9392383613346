//! Lets tests wait for what they need, so that none depends on the speed of the machine.

use std::thread::sleep;
use std::time::{Duration, Instant};

use rdd::prelude::*;

/// Long enough for any machine; only a failing test waits it out.
pub const PATIENCE: Duration = Duration::from_secs(120);

#[track_caller]
pub fn wait_until(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "waited in vain");
        sleep(Duration::from_millis(1));
    }
}

/// Blocks a task until it is cancelled.
pub fn hang() {
    let task = TaskContext::get().unwrap();
    wait_until(|| task.check_cancelled().is_err());
}
