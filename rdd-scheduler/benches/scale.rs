//! Measures the scheduler's state machine on a simulated cluster of 10,000 executors.
//!
//! Run it with `cargo bench -p rdd-scheduler`. It fails if a target is missed.

use std::collections::VecDeque;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use rdd_core::engine::{Location, RoundEnd};
use rdd_core::{CallSite, ExecutorId, JobId, ShuffleId, TaskId};
use rdd_scheduler::Policy;
use rdd_scheduler::machine::{
    Command, Event, Machine, Output, RoundOutline, RoundStage, StageOutline,
};

const EXECUTORS: u64 = 10_000;
const CORES_EACH: usize = 4;
const MIN_TASKS_PER_SECOND: f64 = 200_000.0;
const MAX_SHUFFLE_MIB: f64 = 1024.0;

/// A job of one map stage and one result stage.
struct Scenario {
    name: &'static str,
    tasks_per_stage: usize,
    /// Whether each task prefers one executor.
    preferences: bool,
    /// How many executors are lost and replaced, at even intervals.
    losses: u64,
}

fn main() -> ExitCode {
    let plain = Scenario {
        name: "1,000,000 tasks",
        tasks_per_stage: 500_000,
        preferences: false,
        losses: 0,
    };

    // This goes first, because the peak of a process's memory never falls.
    Scenario { name: "50,000 by 50,000 shuffle", tasks_per_stage: 50_000, ..plain }.measure();
    let peak = peak_memory_mib();
    match peak {
        Some(peak) => println!("  peak memory of the process: {peak:.0} MiB"),
        None => println!("  peak memory is measured only on Linux"),
    }

    let rates = [
        plain.measure(),
        Scenario { name: "with a preferred executor each", preferences: true, ..plain }.measure(),
        Scenario { name: "with 100 executors lost", losses: 100, ..plain }.measure(),
    ];
    let too_slow = rates.iter().any(|&rate| rate < MIN_TASKS_PER_SECOND);
    if too_slow || peak.is_some_and(|peak| peak >= MAX_SHUFFLE_MIB) {
        eprintln!(
            "the targets are {MIN_TASKS_PER_SECOND} tasks a second and {MAX_SHUFFLE_MIB} MiB"
        );
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

impl Scenario {
    /// Prints and returns the number of tasks a second, with executors' joining included.
    fn measure(&self) -> f64 {
        let start = Instant::now();
        let tasks = self.run();
        let seconds = start.elapsed().as_secs_f64();
        let rate = tasks as f64 / seconds;
        println!("{}: {tasks} tasks in {seconds:.2} s, {rate:.0} a second", self.name);
        rate
    }

    /// Tasks end in the order of their launch. Returns how many ended.
    fn run(&self) -> u64 {
        let machine = Machine::new(Policy::cluster(), 0);
        let mut cluster =
            Cluster { scenario: self, machine, running: VecDeque::new(), done: false };
        (0..EXECUTORS).for_each(|executor| cluster.join(executor));
        cluster.send(Event::RoundStarted(self.round()));

        let interval = 2 * self.tasks_per_stage as u64 / (self.losses + 1);
        let (mut ended, mut lost) = (0, 0);
        while let Some(task) = cluster.running.pop_front() {
            cluster.send(Event::TaskEnded(
                task,
                Ok(Output { duration: Duration::from_secs(1), ..Output::default() }),
            ));
            ended += 1;
            if ended % interval == 0 && lost < self.losses {
                cluster.send(Event::ExecutorLost(ExecutorId(lost), "it was killed".into()));
                cluster.join(EXECUTORS + lost);
                lost += 1;
            }
        }
        cluster.send(Event::ShuffleReleased(ShuffleId(0)));
        assert!(cluster.done && cluster.machine.is_empty());
        ended
    }

    fn round(&self) -> RoundOutline {
        let stage = |shuffle, parents| StageOutline {
            shuffle,
            partitions: self.tasks_per_stage,
            parents,
            stamp: 0,
            barrier: false,
            site: CallSite::here("benchmark"),
            divisibility: Default::default(),
        };
        let stages = vec![stage(Some(ShuffleId(0)), vec![]), stage(None, vec![ShuffleId(0)])];
        RoundOutline {
            job: JobId(0),
            stages,
            partitions: (0..self.tasks_per_stage).collect(),
            earlier_reads: Default::default(),
        }
    }
}

struct Cluster<'a> {
    scenario: &'a Scenario,
    machine: Machine,
    running: VecDeque<TaskId>,
    done: bool,
}

impl Cluster<'_> {
    fn join(&mut self, id: u64) {
        let host = format!("host{}", id / 4);
        self.send(Event::ExecutorJoined { executor: ExecutorId(id), host, cores: CORES_EACH });
    }

    fn send(&mut self, event: Event) {
        let preferences = |_: RoundStage, partition: usize| {
            let place = Location::Executor(ExecutorId(partition as u64 % EXECUTORS));
            self.scenario.preferences.then_some(place).into_iter().collect()
        };
        let handled = self.machine.handle(Duration::ZERO, event);
        for command in handled.into_iter().chain(self.machine.place(Duration::ZERO, &preferences)) {
            match command {
                Command::Send(info) => self.running.push_back(info.task),
                Command::Finish(_, end) => self.done = matches!(end, RoundEnd::Done),
                _ => {}
            }
        }
    }
}

fn peak_memory_mib() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.trim_end_matches("kB").trim().parse::<f64>().ok()? / 1024.0)
}
