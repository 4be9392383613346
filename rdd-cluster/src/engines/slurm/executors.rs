//! Keeps an `srun` running for each executor of one context.

use std::collections::HashMap;
use std::process::{Command, ExitStatus};
use std::thread;
use std::time::{Duration, Instant};

use rdd_core::Result;

use super::allocation::Allocation;
use super::bundle::Bundle;
use super::queries::ask;
use super::srun::{Group, Srun};
use crate::engines::{LOG_LINES, Size, describe_exit, job_name};
use crate::starts::Starts;
use crate::variables::EXECUTOR_NAME;
use crate::{Deployment, ExecutorSpec};

/// How long executors that were told to exit have until their `srun` is ended for them.
const EXIT_TIME: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// The place of one executor and of those that replace it.
#[derive(Default)]
struct Seat {
    srun: Option<Srun>,
    starts: u64,
    /// Starts since the last one that is known to have joined.
    unproven_starts: u32,
    /// Inside an allocation, the index of its node.
    node: usize,
    /// How the last `srun` ended, unless another has been started since.
    status: Option<ExitStatus>,
}

pub struct Executors {
    seats: Vec<Seat>,
    /// How many seats to keep filled.
    wanted: usize,
    /// Those of draining executors, by name.
    draining: HashMap<String, Srun>,
    /// Those of lost executors, until they have ended.
    leaving: Vec<Srun>,
    bundle: Bundle,
    group: Group,
    name: String,
    size: Size,
    allocation: Option<Allocation>,
    resources: Vec<String>,
    last_lost_node: Option<String>,
    starts: Starts,
}

impl Executors {
    /// Starts the first ones. `resources` are options for each `srun`.
    pub(super) fn launch(
        spec: &ExecutorSpec,
        size: Size,
        allocation: Option<Allocation>,
        resources: Vec<String>,
    ) -> Result<Self> {
        let nodes = match &allocation {
            Some(allocation) => allocation.spread(size.executors),
            None => vec![0; size.executors],
        };
        let mut executors = Self {
            seats: nodes.into_iter().map(|node| Seat { node, ..Seat::default() }).collect(),
            wanted: spec.executors().unwrap_or(size.executors),
            draining: HashMap::new(),
            leaving: Vec::new(),
            bundle: Bundle::new(spec, size.cores)?,
            group: Group::new()?,
            name: job_name(spec)?,
            size,
            allocation,
            resources,
            last_lost_node: None,
            starts: Starts::default(),
        };
        for index in 0..executors.wanted {
            executors.start(index)?;
        }
        Ok(executors)
    }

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
        seat.status = None;
        seat.unproven_starts += 1;
        // The bundle adds the node to the name.
        srun.args(&self.resources).env(EXECUTOR_NAME, format!("{index}.{}", seat.starts));
        self.bundle.broadcast(&mut srun, &format!("{}.{index}.{}", self.name, seat.starts));
        seat.srun = Some(self.group.spawn(srun)?);
        Ok(())
    }

    /// The seat of the executor of that name, unless it has been replaced.
    fn seat_of(&mut self, name: &str) -> Option<&mut Seat> {
        let (index, start, _) = parse_name(name)?;
        self.seats.get_mut(index).filter(|seat| seat.starts == start)
    }

    /// Frees the seat of an executor that had joined, and gives its `srun`.
    fn vacate(&mut self, name: &str) -> Option<Srun> {
        self.starts.succeeded();
        let seat = self.seat_of(name)?;
        seat.unproven_starts = 0;
        seat.srun.take()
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
                seat.status = Some(status);
                let log = seat.srun.take().map(Srun::into_log).unwrap_or_default();
                self.starts.failed(format!("an srun ended with {status}.{log}"));
            }
        }
        let running = self.running().count();
        if self.starts.begin_round(running, self.wanted)? {
            let vacant = (0..self.seats.len()).filter(|&index| self.seats[index].srun.is_none());
            for index in Vec::from_iter(vacant.take(self.wanted - running)) {
                if let Err(error) = self.start(index) {
                    self.starts.failed(error);
                }
            }
        }
        Ok(())
    }

    fn resize(&mut self, executors: usize) {
        self.wanted = executors;
    }

    fn executor_joined(&mut self) {
        self.starts.succeeded();
    }

    fn executor_leaving(&mut self, name: &str) {
        let srun = self.vacate(name);
        self.draining.extend(srun.map(|srun| (name.to_owned(), srun)));
    }

    fn cause_of_loss(&mut self, name: &str) -> Option<String> {
        let (seat, start) = (self.seat_of(name)?, Instant::now());
        while seat.status.is_none() && start.elapsed() < EXIT_TIME {
            thread::sleep(POLL_INTERVAL);
            seat.status = seat.srun.as_mut()?.status();
        }
        let status = seat.status?;
        Some(format!(
            "its srun ended with {}",
            status.code().map_or(status.to_string(), describe_exit)
        ))
    }

    fn executor_lost(&mut self, name: &str) {
        let Some((.., node)) = parse_name(name) else {
            return;
        };
        self.last_lost_node = Some(node.to_owned());
        let (mut drained, start) = (self.draining.remove(name), Instant::now());
        // One that has drained well ends by itself, which Slurm records as completed.
        while start.elapsed() < EXIT_TIME && drained.as_mut().is_some_and(|it| !it.has_left()) {
            thread::sleep(POLL_INTERVAL);
        }
        if let Some(mut srun) = self.vacate(name).or(drained) {
            srun.dismiss();
            self.leaving.push(srun);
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
                let jobs: Vec<&str> = queue.lines().take(LOG_LINES).collect();
                format!("Its queue says:\n{}", jobs.join("\n"))
            }
            Err(error) => error.to_string(),
        });
        lines
            .extend(self.running().next().map(|srun| format!("An srun still runs.{}", srun.log())));
        lines.extend(self.starts.last_failure());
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
        self.leaving.extend(self.seats.iter_mut().filter_map(|seat| seat.srun.take()));
        self.leaving.extend(self.draining.drain().map(|(_, srun)| srun));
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
