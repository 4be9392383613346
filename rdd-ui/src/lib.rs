//! Shows what an `rdd` context is doing. Everything here is a [`Listener`](rdd_core::events::Listener).
//!
//! Programs do not use this crate themselves: they set `RDD_UI`, `RDD_EVENT_LOG` or
//! `RDD_PROGRESS`, or call the builder's methods of the same names. The crate also holds the
//! `rdd-report` command, which turns an event log into one HTML file.
//!
//! The scheduler waits for its listeners, so each one only notes an event, and draws, writes or
//! sums up on a thread of its own. The live page and the report share everything after that:
//!
//! ```text
//! events -> WebUi ---------------+                      +-> HTTP ----------+
//!                                +-> history -> routes -+                  +-> assets/*.js
//! events -> EventLog -> a file --+                      +-> one HTML file -+
//! ```

mod assets;
mod clock;
mod diagnosis;
mod event_log;
mod history;
mod logs;
mod progress;
mod report;
mod routes;
mod terminal;
mod ticker;
#[cfg(feature = "web")]
mod web;

#[doc(hidden)]
#[cfg(feature = "web")]
pub use web::WebUi;
#[doc(hidden)]
pub use {
    event_log::EventLog, event_log::latest_log, logs::Logs, progress::ProgressBars, report::report,
};
