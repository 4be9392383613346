//! Warns of an operator that takes memory which the budget cannot bound, such as a closure's own.
//!
//! Linux counts the fresh pages that each thread touches. Elsewhere this never warns.

use std::fs;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use super::Partition;

const SAMPLE_EVERY: Duration = Duration::from_millis(20);

/// The least size of a page.
const PAGE_BYTES: u64 = 4 << 10;

/// What a process may take beyond twice its budget.
const ALLOWANCE: u64 = 64 << 20;

/// With a smaller part of the allowance, an operator would be blamed for its ordinary buffers.
const MOST_SHARERS: u64 = 2;

/// Samples how much fresh memory the thread of one task has touched.
pub(super) struct Growth {
    start: Instant,
    /// In nanoseconds from the start.
    next_sample: AtomicU64,
    /// The thread's count at the first sample, and what has been added to it since.
    first: AtomicU64,
    touched: AtomicU64,
    has_warned: AtomicBool,
}

impl Growth {
    pub fn new() -> Self {
        let (first, touched, has_warned) = Default::default();
        let next_sample = AtomicU64::new(SAMPLE_EVERY.as_nanos() as u64);
        Self { start: Instant::now(), next_sample, first, touched, has_warned }
    }

    /// The bytes that were touched up to the last sample.
    pub fn so_far(&self) -> u64 {
        self.touched.load(Ordering::Relaxed)
    }

    /// Call it after an operator's code, with what [`so_far`](Self::so_far) was before. Inner
    /// operators return first, so the first that is found to have grown is the cause.
    pub fn check(&self, before: u64, now: Instant, partition: &Partition) {
        let now = now - self.start;
        if (now.as_nanos() as u64) < self.next_sample.load(Ordering::Relaxed) {
            return;
        }
        self.next_sample.store((now + SAMPLE_EVERY).as_nanos() as u64, Ordering::Relaxed);
        let Some(total) = touched_by_thread() else { return };
        let first = match self.first.load(Ordering::Relaxed) {
            0 => LAST.get().unwrap_or(0).min(total),
            first => first,
        };
        self.first.store(first.max(1), Ordering::Relaxed);
        self.touched.store(total.saturating_sub(first), Ordering::Relaxed);
        LAST.set(Some(total));

        let (task, limit) = (partition.task(), partition.task().worker().budget().limit());
        // Tasks that run side by side use up the allowance together.
        let (share, tasks) = (task.memory_share(), limit / task.memory_share().max(1));
        let allowed = share.saturating_add(ALLOWANCE / tasks.clamp(1, MOST_SHARERS));
        if self.so_far().saturating_sub(before) > allowed
            && peak_of_process() > Some(limit.saturating_mul(2).saturating_add(ALLOWANCE))
            && !self.has_warned.swap(true, Ordering::Relaxed)
        {
            task.warn(format_args!(
                "{}: it takes memory that the budget cannot bound, and the process has grown to more \
                 than twice RDD_MEMORY; have it hold fewer records at once (`flat_map` takes very many \
                 records from one, as its iterator makes them), or use more partitions",
                partition.step().site
            ));
        }
    }
}

thread_local! {
    /// The last sample on this thread. It stands in for one at a task's start, which would cost
    /// more than a small task does.
    static LAST: std::cell::Cell<Option<u64>> = const { std::cell::Cell::new(None) };
}

fn touched_by_thread() -> Option<u64> {
    let stat = fs::read_to_string("/proc/thread-self/stat").ok()?;
    let minor_faults: u64 = stat.rsplit_once(')')?.1.split_whitespace().nth(7)?.parse().ok()?;
    Some(minor_faults * PAGE_BYTES)
}

fn peak_of_process() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"))?;
    Some(peak.trim().parse::<u64>().ok()? << 10)
}
