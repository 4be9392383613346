//! Where tasks run.

use std::num::NonZero;

use rdd_core::engine::default_memory;
use rdd_core::{Error, Result};
use rdd_scheduler::Policy;

use crate::cluster::Cluster;

/// More threads than this are surely a mistake, and would take long to start.
const MAX_THREADS: usize = 4096;

pub(crate) enum Target {
    Threads(usize),
    Cluster(Box<Cluster>),
}

impl Target {
    pub fn default_policy(&self) -> Policy {
        match self {
            Self::Threads(_) => Policy::threads(),
            Self::Cluster(_) => Policy::cluster(),
        }
    }

    /// The budget of a process that runs tasks, as far as the driver knows it.
    pub fn task_memory(&self, chosen: Option<u64>) -> Result<u64> {
        let for_executors = match self {
            Self::Threads(_) => None,
            Self::Cluster(cluster) => cluster.executor_memory()?,
        };
        Ok(for_executors.or(chosen).unwrap_or_else(default_memory))
    }
}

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

pub(crate) fn not_in_a_notebook(master: &str) -> Error {
    Error::invalid_input(format!(
        "the master (RDD_MASTER) is {master:?}, but a notebook runs tasks only on its own threads: \
         executors run the driver's executable, which does not hold the code of the cells"
    ))
    .advice("use `local[*]` here, and put the code in a program to run it on a cluster")
}
