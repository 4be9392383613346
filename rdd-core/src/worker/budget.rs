//! The one memory budget of a process.
//!
//! Each task slot has an equal share of the budget for its operators, which spill when they are
//! refused more. Cached partitions and map outputs live in whatever operators do not use, and are
//! evicted to make room for them. So nobody ever waits for memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

pub(crate) struct Budget {
    limit: u64,
    task_share: u64,
    used: AtomicU64,
}

impl Budget {
    pub fn new(limit: u64, threads: usize) -> Arc<Self> {
        let task_share = limit / threads.max(1) as u64;
        Arc::new(Self { limit, task_share, used: AtomicU64::new(0) })
    }

    /// What all operators of one task may reserve together.
    pub fn task_share(&self) -> u64 {
        self.task_share
    }

    pub fn limit(&self) -> u64 {
        self.limit
    }

    pub fn used(&self) -> u64 {
        self.used.load(Ordering::Relaxed)
    }

    pub fn is_exceeded(&self) -> bool {
        self.used() > self.limit
    }

    pub fn hold(self: &Arc<Self>) -> Held {
        Held { budget: self.clone(), bytes: 0 }
    }
}

/// Bytes that count against the budget until this is dropped.
pub(crate) struct Held {
    budget: Arc<Budget>,
    bytes: u64,
}

impl Held {
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn resize(&mut self, bytes: u64) {
        if bytes != self.bytes {
            // Wraps to a subtraction when it shrinks.
            self.budget.used.fetch_add(bytes.wrapping_sub(self.bytes), Ordering::Relaxed);
            self.bytes = bytes;
        }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.resize(0);
    }
}
