//! What a user sees: the web page, the event log and the terminal.
//!
//! Tests that need Chromium or tmux are ignored here, and run by `./scripts/test ui`.

#![cfg(feature = "shuffle-sort")]

mod advice;
#[cfg(feature = "ui")]
mod browser;
mod child;
mod event_log;
#[cfg(feature = "storage-local")]
mod figures;
mod logs;
#[cfg(feature = "ui")]
mod page;
#[cfg(feature = "ui")]
mod shop;
mod terminal;
#[cfg(all(feature = "cluster", feature = "parquet", feature = "storage-local"))]
mod tutorial;

use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use rdd::prelude::*;
use serde_json::Value;

/// A job of two stages, with four tasks and then two.
fn count_by_remainder(ctx: &Context) -> Rdd<(i64, i64)> {
    let counts = ctx.range(0..1000, 4).map(|n| (n % 10, 1)).reduce_by_key_with(2, |a, b| a + b);
    assert_eq!(counts.count().unwrap(), 10);
    counts
}

/// The JSON in the report on a log, by route.
fn answers(log: &Path) -> Value {
    let report = rdd_ui::report(log).unwrap();
    let json = report.split_once(r#"id="answers">"#).unwrap().1.split_once("</script>").unwrap().0;
    serde_json::from_str(json).unwrap()
}

#[track_caller]
fn wait_until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(180), "it never happened");
        thread::sleep(Duration::from_millis(20));
    }
}
