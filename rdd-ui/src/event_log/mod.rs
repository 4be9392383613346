//! The event log: a header line, then one line of JSON for each event.
//!
//! New events and fields keep the version, since readers skip what they do not know. A new field
//! needs `#[serde(default)]`, or older logs, such as the fixture, no longer read.

mod reader;
mod writer;

use serde::{Deserialize, Serialize};

pub use reader::{latest_log, replay};
pub use writer::EventLog;

const FORMAT: &str = "rdd-event-log";
const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    version: u64,
    /// Optional, so that a later version without it is still refused by its number.
    #[serde(default)]
    started_unix_ms: u64,
}

#[derive(Serialize, Deserialize)]
struct Line<E> {
    /// Since the log began.
    time_us: u64,
    event: E,
}
