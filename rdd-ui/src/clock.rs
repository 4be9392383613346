//! Events carry no time, so listeners stamp them on arrival.

use std::time::{Duration, Instant, SystemTime};

/// A length of time, or a time since a [`Clock`] started.
pub type Micros = u64;

/// Work that takes less time is not worth anybody's attention.
pub const NOTICEABLE: Micros = 250_000;

pub fn micros(duration: Duration) -> Micros {
    duration.as_micros().try_into().unwrap_or(Micros::MAX)
}

/// Counts from a known date, and never goes back.
pub struct Clock {
    start: Instant,
    pub started_unix_ms: u64,
}

impl Clock {
    pub fn start() -> Self {
        let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self { start: Instant::now(), started_unix_ms: micros(since_1970) / 1000 }
    }

    pub fn now(&self) -> Micros {
        micros(self.start.elapsed())
    }
}
