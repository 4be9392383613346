//! Stands in for the driver and the executor on systems other than Unix, so that a program
//! written for a cluster still builds there and runs on threads.

use std::sync::Arc;

use rdd_core::engine::{Runner, Services};
use rdd_core::{Error, Result};
use rdd_scheduler::Policy;

use crate::{ExecutorSource, Options};

fn needs_unix() -> Error {
    Error::invalid_input("executors in other processes need Linux, macOS or another Unix")
        .advice("set the master (RDD_MASTER) to local[*], or run the program under WSL")
}

pub fn start(
    _: Arc<Services>,
    _: Policy,
    _: ExecutorSource,
    _: Options,
) -> Result<Box<dyn Runner>> {
    Err(needs_unix())
}

pub fn serve_if_executor() -> Result<()> {
    Err(needs_unix())
}

pub fn is_executor() -> bool {
    false
}

pub fn is_told_to_join() -> bool {
    false
}
