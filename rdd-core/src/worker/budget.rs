//! The one memory budget of a process.
//!
//! Each task slot has an equal share of the budget for its operators, which spill when they are
//! refused more. Cached partitions and map outputs live in whatever operators do not use, and are
//! evicted to make room for them. So nobody ever waits for memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, RefreshKind, System};

/// Half of the machine's memory or, if it is less, of the container's.
pub fn default_memory() -> u64 {
    /// For a system that does not tell.
    const ASSUMED: u64 = 2 << 30;
    available_memory().unwrap_or(ASSUMED) / 2
}

fn available_memory() -> Option<u64> {
    let ram = MemoryRefreshKind::nothing().with_ram();
    let mut system = System::new_with_specifics(RefreshKind::nothing().with_memory(ram)).ok()?;
    let container = sysinfo::get_current_pid().ok().and_then(|pid| {
        let nothing = ProcessRefreshKind::nothing().without_tasks();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, nothing);
        system.process(pid)?.cgroup_limits()
    });
    let limits = [container, system.cgroup_limits()].into_iter().flatten();
    let limits = limits.map(|limits| limits.total_memory).chain([system.total_memory()]);
    limits.filter(|&bytes| bytes > 0).min()
}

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
