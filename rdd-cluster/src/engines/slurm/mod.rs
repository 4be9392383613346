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
use crate::variables::DRIVER_ADDRESS;
use crate::{Deployment, ExecutorSpec, Launcher};

/// Each executor costs the driver's machine two processes and some ports.
const MAX_EXECUTORS: usize = 1024;
const NODES_TO_RESOLVE: usize = 8;
/// What `sinfo` shows for a node whose memory is not configured.
const UNKNOWN_MEMORY: &str = "1";

/// Starts executors with `srun`.
pub struct SlurmLauncher;

impl Launcher for SlurmLauncher {
    fn engine_host(&self) -> Result<Option<String>> {
        let nodes = of_each_node("%o");
        let is_loopback = |host: &str| {
            Some((host, 0).to_socket_addrs().ok()?.any(|address| address.ip().is_loopback()))
        };
        let own_name = sysinfo::System::host_name().unwrap_or_default();
        host_among(&Vec::from_iter(nodes.lines()), &own_name, is_loopback)
    }

    fn can_resize(&self) -> bool {
        true
    }

    fn launch(&self, spec: &ExecutorSpec) -> Result<Box<dyn Deployment>> {
        let allocation = Allocation::from_env()?;
        let cpus = allocation.as_ref().map_or(&[][..], |allocation| &allocation.cpus);
        let size = Size::fit(spec.max_executors(), spec.cores(), cpus);
        if size.executors > MAX_EXECUTORS {
            let problem = format!("slurm starts at most {MAX_EXECUTORS} executors");
            return Err(Error::invalid_input(problem).advice("give each more cores instead"));
        }
        let resources = match allocation {
            Some(_) => Vec::new(),
            None => resources(size.cores, spec.memory()),
        };
        Ok(Box::new(Executors::launch(spec, size, allocation, resources)?))
    }
}

/// A machine on the nodes' network: one of them, or else this one. `is_loopback` resolves a name.
///
/// The driver's own machine may be a node, and its name then often stands for loopback.
fn host_among(
    nodes: &[&str],
    own_name: &str,
    is_loopback: impl Fn(&str) -> Option<bool>,
) -> Result<Option<String>> {
    let sample = nodes.iter().step_by(nodes.len().div_ceil(NODES_TO_RESOLVE).max(1));
    let mut unknown = None;
    for &node in sample {
        match is_loopback(node) {
            Some(false) => return Ok(Some(node.to_owned())),
            Some(true) => {}
            None => unknown = Some(node),
        }
    }
    let is_one_machine = unknown.is_none() && !nodes.is_empty();
    if !is_one_machine && is_loopback(own_name) == Some(false) {
        return Ok(Some(own_name.to_owned()));
    }
    let problem = match unknown {
        _ if is_one_machine => return Ok(None),
        Some(node) => format!("the names of Slurm's nodes, such as {node}, do not resolve"),
        None => "sinfo is missing, denied or shows no node".to_owned(),
    };
    let problem = format!("{problem}, and this machine's name, {own_name}, has no outside address");
    Err(Error::invalid_input(problem)
        .advice(format_args!("set {DRIVER_ADDRESS} to an address that the nodes can reach")))
}

/// What the job of one executor asks for.
fn resources(cores: usize, budget: Option<u64>) -> Vec<String> {
    // A cluster that does not count memory refuses every request for some. Most count it.
    let counts_memory = |_: &u64| {
        let nodes = of_each_node("%m");
        nodes.is_empty() || nodes.lines().any(|memory| memory != UNKNOWN_MEMORY)
    };
    let memory =
        budget.filter(counts_memory).map(|it| format!("--mem={}M", it.div_ceil(1 << 20) * 2));
    [format!("--cpus-per-task={cores}")].into_iter().chain(memory).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_driver_listens_on_loopback_only_where_no_node_is_elsewhere() {
        let is_loopback = |name: &str| (name != "unknown").then_some(name == "here");
        let host = |nodes: &[&str], own_name| host_among(nodes, own_name, is_loopback);
        assert_eq!(host(&["here", "node"], "here").unwrap().as_deref(), Some("node"));
        assert_eq!(host(&["here", "here"], "login").unwrap(), None);
        assert_eq!(host(&[], "login").unwrap().as_deref(), Some("login"));
        assert_eq!(host(&["unknown"; 9], "login").unwrap().as_deref(), Some("login"));
        let two_kinds = [["unknown"; 20], ["node"; 20]].concat();
        assert_eq!(host(&two_kinds, "here").unwrap().as_deref(), Some("node"));
        for (nodes, own_name) in [(&["unknown"][..], "here"), (&[], "here"), (&[], "unknown")] {
            assert!(host(nodes, own_name).unwrap_err().to_string().contains(DRIVER_ADDRESS));
        }
    }
}
