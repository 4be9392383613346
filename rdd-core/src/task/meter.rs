//! Divides a task's time and reading among its operators, which call each other.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

#[derive(Default)]
pub(super) struct Meter {
    /// What the running operator has waited for its inputs. Only the task's thread uses it.
    input_nanos: AtomicU64,
    /// What no source has claimed yet. A source may fetch on other threads.
    pub bytes_read: AtomicU64,
    pub rows_read: AtomicU64,
}

impl Meter {
    /// Begins a call of an operator. The result is for [`leave`](Self::leave).
    pub fn enter(&self) -> u64 {
        let outer = self.input_nanos.load(Relaxed);
        self.input_nanos.store(0, Relaxed);
        outer
    }

    /// Ends a call that took `time`, and gives the part of it that was the operator's own.
    pub fn leave(&self, outer: u64, time: Duration) -> Duration {
        let in_inputs = Duration::from_nanos(self.input_nanos.load(Relaxed));
        self.input_nanos.store(outer + time.as_nanos() as u64, Relaxed);
        time.saturating_sub(in_inputs)
    }

    /// The bytes and rows since the last claim.
    pub fn claim_reading(&self) -> (u64, u64) {
        (self.bytes_read.swap(0, Relaxed), self.rows_read.swap(0, Relaxed))
    }
}
