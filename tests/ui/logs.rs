//! Logs through `tracing`, and warnings without it.

use std::fmt::Debug;

use rdd::events::{Event, Listener};
use rdd::prelude::*;
use tracing::field::Field;
use tracing::{Metadata, Subscriber, span};

use crate::{child, count_by_remainder};

/// Prints each log on a line of stderr.
struct Printer;

impl Subscriber for Printer {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target() == "rdd"
    }

    fn event(&self, event: &tracing::Event<'_>) {
        let mut line = event.metadata().level().to_string();
        event
            .record(&mut |field: &Field, value: &dyn Debug| line += &format!(" {field}={value:?}"));
        eprintln!("{line}");
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}

#[test]
fn logs_name_their_job_stage_and_task() {
    let logs = child::stderr(&mut child::running(|| {
        tracing::subscriber::set_global_default(Printer).unwrap();
        let _counts = count_by_remainder(&Context::local(2).unwrap());
    }));
    let lines = |start| logs.lines().filter(move |line| line.starts_with(start));
    assert_eq!(lines("INFO message=stage started job=").count(), 2, "{logs}");
    let tasks = lines("DEBUG message=task finished job=");
    let named = |line: &&str| [" stage=", " task=", " partition="].iter().all(|f| line.contains(f));
    assert_eq!(tasks.filter(named).count(), 6, "{logs}");
}

#[test]
fn a_warning_is_printed_once_and_warnings_are_limited() {
    let stderr = child::stderr(&mut child::running(|| {
        let logs = rdd_ui::Logs::default();
        for number in 0..1000 {
            logs.on_event(&Event::Warning(format!("disk\x1b[2J {}", number / 2)));
        }
    }));
    let lines: Vec<_> = stderr.lines().collect();
    assert_eq!(lines[..2], ["rdd: warning: disk [2J 0", "rdd: warning: disk [2J 1"]);
    assert_eq!(lines.len(), 101);
}
