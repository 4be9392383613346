//! The launcher of `slurm`: one `srun` for each executor.
//!
//! Inside an allocation each is a step of it. Outside, each is a job of its own, so that work
//! begins as soon as Slurm has room for one, and a failed node costs no more than its executors.

mod allocation;
mod bundle;
mod executors;
mod queries;
mod srun;

use std::net::ToSocketAddrs;

use rdd_core::{Error, Result};

use self::allocation::Allocation;
use self::executors::Executors;
use self::queries::of_each_node;
use super::Size;
use crate::{Deployment, ExecutorSpec, Launcher};

/// Each executor costs the driver's machine two processes and some ports.
const MAX_EXECUTORS: usize = 1024;
const NODES_TO_RESOLVE: usize = 8;
/// What `sinfo` shows for a node whose memory is not configured.
const UNKNOWN_MEMORY: &str = "1";

/// Starts executors with `srun`.
pub struct SlurmLauncher;

impl Launcher for SlurmLauncher {
    /// The driver's own machine may be a node, and its name then often stands for loopback.
    fn engine_host(&self) -> Result<Option<String>> {
        let addresses = of_each_node("%o")?;
        let is_elsewhere = |host: &&str| {
            (*host, 0).to_socket_addrs().is_ok_and(|mut all| all.all(|to| !to.ip().is_loopback()))
        };
        Ok(addresses.lines().take(NODES_TO_RESOLVE).find(is_elsewhere).map(str::to_owned))
    }

    fn launch(&self, spec: &ExecutorSpec) -> Result<Box<dyn Deployment>> {
        let allocation = Allocation::from_env()?;
        let cpus = allocation.as_ref().map_or(&[][..], |allocation| &allocation.cpus);
        let size = Size::fit(spec.executors(), spec.cores(), cpus);
        if size.executors > MAX_EXECUTORS {
            let problem = format!("slurm starts at most {MAX_EXECUTORS} executors");
            return Err(Error::invalid_input(problem).advice("give each more cores instead"));
        }
        let resources = match allocation {
            Some(_) => Vec::new(),
            None => resources(size.cores, spec.memory())?,
        };
        Ok(Box::new(Executors::launch(spec, size, allocation, resources)?))
    }
}

/// What the job of one executor asks for.
fn resources(cores: usize, budget: Option<u64>) -> Result<Vec<String>> {
    let mut options = vec![format!("--cpus-per-task={cores}")];
    // A cluster that does not count memory refuses every request for some.
    if let Some(budget) = budget
        && of_each_node("%m")?.lines().any(|memory| memory != UNKNOWN_MEMORY)
    {
        options.push(format!("--mem={}M", budget.div_ceil(1 << 20) * 2));
    }
    Ok(options)
}
