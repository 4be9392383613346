//! The most that a reader holds in one piece, so that no small file takes gigabytes.

use std::fmt::Display;

use rdd_core::{Error, Result, TaskContext};

/// Above the pages of DuckDB, and enough for `zstd --long` and `xz -9`.
const LEAST_BYTES: u64 = 128 << 20;

/// For what can neither spill nor be cut: a decoder's window, a block, a page or a row.
#[derive(Clone, Copy)]
pub(crate) struct Limit(u64);

impl Limit {
    /// For what the engine wrote itself, and so has held before.
    pub const NONE: Self = Self(u64::MAX);

    /// For the driver, which has no share of its own.
    pub const LEAST: Self = Self(LEAST_BYTES);

    pub fn of(task: &TaskContext) -> Self {
        Self(task.memory_share().saturating_mul(2).max(LEAST_BYTES))
    }

    pub fn bytes(self) -> u64 {
        self.0
    }

    pub fn check(self, what: impl Display, bytes: u64) -> Result<()> {
        if bytes <= self.0 { Ok(()) } else { Err(self.refusal(what)) }
    }

    pub fn refusal(self, what: impl Display) -> Error {
        let (limit, least) = (self.0 >> 20, LEAST_BYTES >> 20);
        Error::invalid_data(format!("{what} needs more memory than the limit of {limit} MiB"))
            .advice(format_args!(
                "raise RDD_MEMORY or use fewer threads: the limit is twice a thread's share of the \
                 budget, and at least {least} MiB"
            ))
    }
}
