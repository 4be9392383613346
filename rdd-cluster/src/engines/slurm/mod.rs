//! The launcher of `slurm`: one `srun` for each executor.
//!
//! Inside an allocation each is a step of it. Outside, each is a job of its own, so that work
//! begins as soon as Slurm has room for one, and a failed node costs no more than its executors.

mod allocation;
mod bundle;
mod srun;

use std::net::ToSocketAddrs;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{io, thread};

use rdd_core::{Error, ErrorKind, Result};

use self::allocation::Allocation;
use self::bundle::Bundle;
use self::srun::{Group, Srun};
use super::{Size, job_name};
use crate::variables::EXECUTOR_NAME;
use crate::{Deployment, ExecutorSpec, Launcher};

/// Each executor costs the driver's machine two processes and some ports.
const MAX_EXECUTORS: usize = 1024;
/// If no executor has ever joined, and each has failed this often, none will.
const MAX_FAILED_STARTS: u32 = 3;
/// The pause before a replacement doubles with each that fails to join.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const MAX_PAUSE: Duration = Duration::from_secs(30);
/// How long executors that were told to exit have until their `srun` is ended for them.
const EXIT_TIME: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(20);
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
        let (nodes, resources) = match &allocation {
            Some(allocation) => (allocation.spread(size.executors), Vec::new()),
            None => (vec![0; size.executors], resources(size.cores, spec.memory())?),
        };
        let name = job_name(spec)?;
        let mut executors = Executors {
            seats: nodes.into_iter().map(Seat::on_node).collect(),
            leaving: Vec::new(),
            bundle: Bundle::new(spec, size.cores)?,
            group: Group::new()?,
            name,
            size,
            allocation,
            resources,
            last_lost_node: None,
            last_failure: None,
        };
        for index in 0..size.executors {
            executors.start(index)?;
        }
        Ok(Box::new(executors))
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

/// One line for each node. Without `sinfo` there are none, and `srun` may still do.
fn of_each_node(field: &str) -> Result<String> {
    match ask("sinfo", &["--noheader", "--Node", "--format", field]) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        answer => answer,
    }
}

/// The output of one of Slurm's commands.
fn ask(program: &str, arguments: &[&str]) -> Result<String> {
    let output = Command::new(program).args(arguments).stdin(Stdio::null()).output();
    let answer = output.and_then(|output| match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned()),
        false => Err(io::Error::other(String::from_utf8_lossy(&output.stderr).trim())),
    });
    answer.map_err(|error| Error::from(error).context(format_args!("running {program}")))
}

/// The place of one executor and of those that replace it.
struct Seat {
    srun: Option<Srun>,
    starts: u64,
    /// Starts since the last one that is known to have joined.
    unproven_starts: u32,
    /// When the last `srun` ended.
    vacated: Instant,
    /// Inside an allocation, the index of its node.
    node: usize,
}

impl Seat {
    fn on_node(node: usize) -> Self {
        Self { srun: None, starts: 0, unproven_starts: 0, vacated: Instant::now(), node }
    }

    fn vacate(&mut self) -> Option<Srun> {
        self.vacated = Instant::now();
        self.srun.take()
    }

    fn is_due(&self) -> bool {
        let pause = FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(self.unproven_starts));
        self.srun.is_none() && self.vacated.elapsed() > pause.min(MAX_PAUSE)
    }
}

struct Executors {
    seats: Vec<Seat>,
    /// Those of lost executors, until they have ended.
    leaving: Vec<Srun>,
    bundle: Bundle,
    group: Group,
    name: String,
    size: Size,
    allocation: Option<Allocation>,
    resources: Vec<String>,
    /// `None` as long as no executor is known to have joined.
    last_lost_node: Option<String>,
    last_failure: Option<String>,
}

impl Executors {
    fn start(&mut self, index: usize) -> Result<()> {
        let seat = &mut self.seats[index];
        let mut srun = Command::new("srun");
        srun.arg(format!("--job-name={}", self.name));
        srun.args(["--nodes=1", "--ntasks=1", "--export=ALL", "--input=none", "--mpi=none"]);
        // Slurm takes minutes to notice a dead node, so a start that failed is tried elsewhere.
        match (&self.allocation, &self.last_lost_node) {
            (Some(allocation), _) => {
                seat.node += usize::from(seat.unproven_starts > 0);
                allocation.place(&mut srun, seat.node);
            }
            (None, Some(node)) if seat.unproven_starts % 2 == 1 => {
                srun.arg(format!("--exclude={node}"));
            }
            (None, _) => {}
        }
        seat.starts += 1;
        seat.unproven_starts += 1;
        // The bundle adds the node to the name.
        srun.args(&self.resources).env(EXECUTOR_NAME, format!("{index}.{}", seat.starts));
        self.bundle.broadcast(&mut srun, &format!("{}.{index}.{}", self.name, seat.starts));
        seat.srun = Some(self.group.spawn(srun)?);
        Ok(())
    }

    fn running(&mut self) -> impl Iterator<Item = &mut Srun> {
        self.seats.iter_mut().filter_map(|seat| seat.srun.as_mut())
    }

    fn queue(&self) -> Result<String> {
        let format = "--format=%i %T on %C CPUs: %R";
        match &self.allocation {
            Some(allocation) => ask("squeue", &["--noheader", format, "--jobs", &allocation.job]),
            None => ask("squeue", &["--noheader", format, "--name", &self.name]),
        }
    }
}

impl Deployment for Executors {
    fn total_cores(&self) -> Option<usize> {
        Some(self.size.total_cores())
    }

    fn maintain(&mut self) -> Result<()> {
        self.leaving.retain_mut(|srun| !srun.has_left());
        for seat in &mut self.seats {
            if let Some(status) = seat.srun.as_mut().and_then(Srun::status) {
                let log = seat.vacate().map(Srun::into_log).unwrap_or_default();
                self.last_failure =
                    Some(format!("The last srun to end did so with {status}.{log}"));
            }
        }
        let has_failed =
            |seat: &Seat| seat.srun.is_none() && seat.unproven_starts >= MAX_FAILED_STARTS;
        if self.last_lost_node.is_none() && self.seats.iter().all(has_failed) {
            return Err(Error::other(format!("each srun ended {MAX_FAILED_STARTS} times")));
        }
        for index in 0..self.seats.len() {
            if self.seats[index].is_due()
                && let Err(error) = self.start(index)
            {
                self.seats[index].vacate();
                self.last_failure = Some(error.to_string());
            }
        }
        Ok(())
    }

    fn executor_lost(&mut self, name: &str) {
        let Some((index, start, node)) = parse_name(name) else {
            return;
        };
        self.last_lost_node = Some(node.to_owned());
        if let Some(seat) = self.seats.get_mut(index).filter(|seat| seat.starts == start) {
            seat.unproven_starts = 0;
            if let Some(mut srun) = seat.vacate() {
                srun.dismiss();
                self.leaving.push(srun);
            }
        }
    }

    fn report(&mut self) -> String {
        let Size { executors, cores } = self.size;
        let mut lines = vec![format!(
            "Slurm was asked for {executors} executors of {cores} CPUs, as {}.",
            self.name
        )];
        lines.push(match self.queue() {
            Ok(queue) if queue.is_empty() => "None is in its queue.".into(),
            Ok(queue) => {
                let jobs: Vec<&str> = queue.lines().take(super::LOG_LINES).collect();
                format!("Its queue says:\n{}", jobs.join("\n"))
            }
            Err(error) => error.to_string(),
        });
        lines
            .extend(self.running().next().map(|srun| format!("An srun still runs.{}", srun.log())));
        lines.extend(self.last_failure.clone());
        lines.join("\n")
    }

    fn stop(mut self: Box<Self>) -> Result<()> {
        // Slurm records a job as completed only if its `srun` ends by itself.
        let start = Instant::now();
        while start.elapsed() < EXIT_TIME && self.running().any(|srun| srun.status().is_none()) {
            thread::sleep(POLL_INTERVAL);
        }
        Ok(())
    }
}

impl Drop for Executors {
    fn drop(&mut self) {
        self.leaving.extend(self.seats.iter_mut().filter_map(Seat::vacate));
        self.leaving.iter_mut().for_each(Srun::dismiss);
        while !self.leaving.is_empty() {
            thread::sleep(POLL_INTERVAL);
            self.leaving.retain_mut(|srun| !srun.has_left());
        }
    }
}

/// Reads `SEAT.START@NODE`.
fn parse_name(name: &str) -> Option<(usize, u64, &str)> {
    let (seat, rest) = name.split_once('.')?;
    let (start, node) = rest.split_once('@')?;
    Some((seat.parse().ok()?, start.parse().ok()?, node))
}
