//! The yardstick's workloads as a user would write them, and the contract that its runner expects.

mod digest;
pub mod kmeans;
pub mod pagerank;
pub mod process;
pub mod relational;
pub mod tasks;
pub mod text;
pub mod uneven;

use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

pub use digest::{Summary, spaced};
use rdd::{Context, Error, Result};

/// The number of rounds of the iterative workloads.
const ITERATIONS: usize = 10;

/// Takes the input and output folders, and returns the digest.
pub type Workload = fn(&Context, &Path, &Path) -> Result<String>;

/// Runs the workload that the command line names, and reports on it.
pub fn serve(workloads: &[(&str, Workload)]) -> ExitCode {
    match run(workloads) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

/// The run that has the median time. There must be at least one.
pub fn median<R>(mut runs: Vec<R>, seconds: impl Fn(&R) -> f64) -> R {
    runs.sort_by(|a, b| seconds(a).total_cmp(&seconds(b)));
    runs.swap_remove(runs.len() / 2)
}

fn run(workloads: &[(&str, Workload)]) -> Result<()> {
    let names = Vec::from_iter(workloads.iter().map(|(name, _)| *name));
    let usage = || Error::other(format!("arguments: {} DATA_DIR OUT_DIR", names.join("|")));
    let [_, name, data, out] = &Vec::from_iter(std::env::args())[..] else {
        return Err(usage());
    };
    let (_, workload) = workloads.iter().find(|(known, _)| known == name).ok_or_else(usage)?;
    let ctx = Context::from_env()?;

    let start = Instant::now();
    let digest = workload(&ctx, Path::new(data), Path::new(out))?;
    println!("digest {digest}\nseconds {}", start.elapsed().as_secs_f64());
    Ok(())
}
