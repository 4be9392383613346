//! Where tasks run.

use std::num::NonZero;

use rdd_core::{Error, Result};

/// More threads than this are surely a mistake, and would take long to start.
const MAX_THREADS: usize = 4096;

/// The number of threads if `master` is `local`, `local[N]` or `local[*]`; else `None`.
pub(crate) fn local_threads(master: &str) -> Result<Option<usize>> {
    let master = master.to_ascii_lowercase();
    if master == "local" {
        return Ok(Some(1));
    }
    let Some(rest) = master.strip_prefix("local[") else {
        return Ok(None);
    };
    let threads = match rest.strip_suffix(']').map(str::trim) {
        Some("*") => Some(std::thread::available_parallelism().map_or(1, NonZero::get)),
        count => count.and_then(|count| count.parse().ok()),
    };
    match threads.filter(|threads| (1..=MAX_THREADS).contains(threads)) {
        Some(threads) => Ok(Some(threads)),
        None => Err(Error::invalid_input(format!(
            "the master (RDD_MASTER) is {master:?}, but it must be local[*], \
             or local[N] with N from 1 to {MAX_THREADS}"
        ))),
    }
}
