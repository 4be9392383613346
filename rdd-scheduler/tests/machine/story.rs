//! Lets a test play the jobs and the executors.
//!
//! A stage is named by a letter: lower case for a map stage, upper case for a result stage. A task
//! is named by its stage and partition, as in `a0`, and by its portion if it has one, as in `a0.1`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use rdd_core::engine::{
    BucketSizes, Cut, Divisibility, Divisible, DivisibleShuffle, Location, Portion, RoundEnd,
    StageInputs, TaskFailure,
};
use rdd_core::events::TaskInfo;
use rdd_core::shuffle::MapOutputId;
use rdd_core::{CallSite, Error, ExecutorId, JobId, ShuffleId, StageId, TaskId};
use rdd_scheduler::Policy;
use rdd_scheduler::machine::{
    Command, Event, Machine, Output, RoundOutline, RoundStage, StageOutline, Verdict,
};

/// A deterministic task's output.
const fn output(fingerprint: u64) -> Output {
    let sizes = BucketSizes::EMPTY;
    Output {
        shared: false,
        fingerprint,
        merged: false,
        sizes,
        reads: Vec::new(),
        duration: Duration::from_secs(1),
    }
}

pub const SAME: Output = output(1);
pub const DIFFERENT: Output = output(2);

/// An output with so many records of a byte in each bucket.
pub fn sized(records: &[u64]) -> Output {
    let sizes = Vec::from_iter(records.iter().copied().enumerate());
    Output { sizes: BucketSizes::new(records.len(), &sizes, records.iter().sum()), ..SAME }
}

pub fn shuffle(name: char) -> ShuffleId {
    ShuffleId(name.into())
}

pub type NamedStage = (char, StageOutline);

pub fn stage(name: char, partitions: usize, parents: &str) -> NamedStage {
    let outline = StageOutline {
        shuffle: name.is_lowercase().then(|| shuffle(name)),
        partitions,
        parents: parents.chars().map(shuffle).collect(),
        stamp: 0,
        barrier: false,
        site: CallSite::here("operator"),
        divisibility: Arc::default(),
    };
    (name, outline)
}

pub fn barrier((name, outline): NamedStage) -> NamedStage {
    (name, StageOutline { barrier: true, ..outline })
}

/// Its shuffles have two lanes in each partition.
pub fn divisible(cut: Cut, (name, outline): NamedStage) -> NamedStage {
    let shuffles =
        outline.parents.iter().map(|&id| DivisibleShuffle { id, lanes: 2, cut }).collect();
    let own = vec![Divisible { partitions: 0..outline.partitions, shuffles }];
    let divisibility = Arc::new(Divisibility { own, ..Divisibility::default() });
    (name, StageOutline { divisibility, ..outline })
}

pub fn stamped(stamp: u64, (name, outline): NamedStage) -> NamedStage {
    (name, StageOutline { stamp, ..outline })
}

struct Task {
    name: String,
    info: TaskInfo,
    inputs: Arc<StageInputs>,
}

#[derive(Default)]
pub struct Story {
    machine: Machine,
    now: Duration,
    rounds: BTreeMap<JobId, Vec<NamedStage>>,
    ends: BTreeMap<JobId, RoundEnd>,
    open_attempts: BTreeMap<StageId, (char, Arc<StageInputs>)>,
    tasks: BTreeMap<TaskId, Task>,
    cancelled: BTreeSet<TaskId>,
    recalled: Vec<TaskId>,
    shuffles: BTreeSet<ShuffleId>,
    pub preferences: BTreeMap<&'static str, Location>,
    /// The stage and the number of tasks of each attempt so far.
    pub attempts: Vec<(char, usize)>,
    pub skipped: String,
    pub changed: String,
    pub accepted: Vec<String>,
    pub warnings: Vec<String>,
    /// The answers to the hand-overs that have been asked for.
    receipts: Vec<Event>,
    pub dismissed: Vec<u64>,
    pub wanted: usize,
}

impl Story {
    /// Executors `0..`, with the given numbers of cores, on hosts `host0..`.
    pub fn new(cores: &[usize]) -> Self {
        Self::with(Policy::cluster(), cores)
    }

    pub fn with(policy: Policy, cores: &[usize]) -> Self {
        let machine = Machine::new(policy, cores.iter().sum());
        let mut story = Self { machine, ..Self::default() };
        for (executor, &cores) in (0..).zip(cores) {
            story.join(executor, cores);
        }
        story
    }

    pub fn join(&mut self, executor: u64, cores: usize) {
        let host = format!("host{executor}");
        self.send(Event::ExecutorJoined { executor: ExecutorId(executor), host, cores });
    }

    pub fn kill(&mut self, executor: u64) {
        self.send(Event::ExecutorLost(ExecutorId(executor), "it was killed".into()));
    }

    pub fn give_notice(&mut self, executor: u64) {
        self.send(Event::ExecutorLeaving(ExecutorId(executor)));
    }

    /// The heirs copy all that they are asked to, until nothing more is asked.
    pub fn copy_all(&mut self) {
        while let Some(receipt) = self.receipts.pop() {
            self.send(receipt);
        }
    }

    /// The executor from which a running task reads each map output.
    pub fn sources_of(&self, name: &str) -> Vec<u64> {
        let locations =
            self.tasks[&self.task(name).task].inputs.shuffles.values().flat_map(|all| all.iter());
        locations.map(|location| location.executor.unwrap().0).collect()
    }

    /// All portions of a running task's partition.
    pub fn portions_of(&self, name: &str) -> Vec<Portion> {
        let info = self.task(name);
        self.tasks[&info.task].inputs.division.portions(info.partition).to_vec()
    }

    /// Every task that has been recalled reports that it had not begun.
    pub fn return_recalled(&mut self) {
        for task in std::mem::take(&mut self.recalled).into_iter().rev() {
            self.send(Event::TaskEnded(task, Err(TaskFailure::Recalled)));
        }
    }

    pub fn submit(&mut self, job: u64, named: &[NamedStage]) {
        let job = JobId(job);
        let stages: Vec<_> = named.iter().map(|(_, outline)| outline.clone()).collect();
        let partitions = (0..stages.last().unwrap().partitions).collect();
        self.shuffles.extend(stages.iter().filter_map(|stage| stage.shuffle));
        self.rounds.insert(job, named.to_vec());
        self.send(Event::RoundStarted(RoundOutline {
            job,
            stages,
            partitions,
            earlier_reads: Default::default(),
        }));
    }

    pub fn cancel(&mut self, job: u64) {
        self.send(Event::RoundCancelled(JobId(job)));
    }

    /// Lets time pass. As in a real run, the machine is woken only if it has asked for that.
    pub fn wait(&mut self, seconds: f64) {
        let end = self.now + Duration::from_secs_f64(seconds);
        while let Some(time) = self.machine.wake_at().filter(|&time| time <= end) {
            self.now = time;
            self.place();
        }
        self.now = end;
    }

    /// The tasks that have been launched and have neither ended nor been cancelled.
    pub fn running(&self) -> String {
        let mut names: Vec<_> = self.live().map(|task| task.name.as_str()).collect();
        names.sort_unstable();
        names.join(" ")
    }

    /// The latest running task of that name.
    pub fn task(&self, name: &str) -> TaskInfo {
        let task = self.live().filter(|task| task.name == name).last();
        task.unwrap_or_else(|| panic!("{name} is not among {:?}", self.running())).info
    }

    pub fn executor_of(&self, name: &str) -> u64 {
        self.task(name).executor.0
    }

    pub fn succeed(&mut self, names: &str) {
        for name in names.split(' ') {
            self.succeed_with(name, SAME);
        }
    }

    pub fn succeed_with(&mut self, name: &str, output: Output) {
        self.send(Event::TaskEnded(self.task(name).task, Ok(output)));
    }

    pub fn fail(&mut self, name: &str) {
        let failure = TaskFailure::Failed(Error::invalid_data("bad record"));
        self.send(Event::TaskEnded(self.task(name).task, Err(failure)));
    }

    /// The reader finds the output of a map task damaged.
    pub fn lose_input(&mut self, reader: &str, map: &str) {
        self.fail_to_read(reader, map, false);
    }

    /// The reader gets no answer from the holder of a map task's output.
    pub fn cannot_reach(&mut self, reader: &str, map: &str) {
        self.fail_to_read(reader, map, true);
    }

    fn fail_to_read(&mut self, reader: &str, map: &str, unreachable: bool) {
        let task = self.task(reader).task;
        let (shuffle, map) = (shuffle(map.chars().next().unwrap()), map[1..].parse().unwrap());
        let location = self.tasks[&task].inputs.shuffles[&shuffle][map];
        let failure = TaskFailure::InputLost {
            output: MapOutputId::new(shuffle, map, location.task),
            unreachable: location.executor.filter(|_| unreachable),
            cause: Error::invalid_data("bad checksum"),
        };
        self.send(Event::TaskEnded(task, Err(failure)));
    }

    /// Every cancelled task reports. Returns how many there were.
    pub fn stop_cancelled(&mut self) -> usize {
        let cancelled = self.cancelled.clone();
        for &task in &cancelled {
            self.send(Event::TaskEnded(task, Err(TaskFailure::Cancelled)));
        }
        cancelled.len()
    }

    /// Lets all tasks succeed, until there are no more.
    pub fn run_to_end(&mut self) {
        while let Some(&task) = self.tasks.keys().find(|task| !self.cancelled.contains(task)) {
            let tasks: Vec<_> = self.tasks.range(task..).map(|(&task, _)| task).collect();
            for task in tasks {
                self.send(Event::TaskEnded(task, Ok(SAME)));
            }
        }
    }

    pub fn assert_done(&mut self, job: u64) {
        let end = self.ends.remove(&JobId(job));
        assert!(matches!(end, Some(RoundEnd::Done)), "{end:?}");
    }

    pub fn assert_starts_over(&mut self, job: u64) {
        let end = self.ends.remove(&JobId(job));
        assert!(matches!(end, Some(RoundEnd::InputChanged)), "{end:?}");
    }

    pub fn assert_failed(&mut self, job: u64, parts: &[&str]) -> Error {
        let end = self.ends.remove(&JobId(job));
        let Some(RoundEnd::Failed(error)) = end else { panic!("{end:?}") };
        for part in parts {
            assert!(error.to_string().contains(part), "no {part:?} in: {error}");
        }
        error
    }

    /// Checks that the test has seen every round end, and that no state is left.
    pub fn end(mut self) {
        assert_eq!(self.running(), "");
        self.stop_cancelled();
        for shuffle in self.shuffles.clone() {
            self.send(Event::ShuffleReleased(shuffle));
        }
        assert!(self.ends.is_empty(), "{:?}", self.ends);
        assert!(self.rounds.is_empty() && self.open_attempts.is_empty() && self.tasks.is_empty());
        assert!(self.machine.is_empty());
    }

    pub fn send(&mut self, event: Event) {
        for command in self.machine.handle(self.now, event) {
            self.record(command);
        }
        self.place();
    }

    fn place(&mut self) {
        let preferences = |member: RoundStage, partition: usize| {
            let name = format!("{}{partition}", self.rounds[&member.job][member.position].0);
            self.preferences.get(name.as_str()).cloned().into_iter().collect()
        };
        for command in self.machine.place(self.now, &preferences) {
            self.record(command);
        }
    }

    fn live(&self) -> impl Iterator<Item = &Task> {
        self.tasks.values().filter(|task| !self.cancelled.contains(&task.info.task))
    }

    fn name(&self, member: RoundStage) -> char {
        self.rounds[&member.job][member.position].0
    }

    fn record(&mut self, command: Command) {
        match command {
            Command::StartAttempt { member, stage, tasks, inputs, .. } => {
                self.attempts.push((self.name(member), tasks));
                assert!(self.open_attempts.insert(stage, (self.name(member), inputs)).is_none());
            }
            Command::EndAttempt { stage, .. } => drop(self.open_attempts.remove(&stage).unwrap()),
            Command::MoveInputs(stage, inputs) => {
                self.open_attempts.get_mut(&stage).unwrap().1 = inputs
            }
            Command::HandOver { from, heir, outputs, .. } => {
                self.receipts.push(Event::HandedOver { from, heir, outputs, failure: None });
            }
            Command::Dismiss(executor) => self.dismissed.push(executor.0),
            Command::Resize(executors) => self.wanted = executors,
            Command::SkipStage(member, _) => self.skipped.push(self.name(member)),
            Command::Started(_) => {}
            Command::Recall(info) => self.recalled.push(info.task),
            Command::Send(info) => {
                let (stage, inputs) = self.open_attempts[&info.stage].clone();
                let portion = info.portion.map(|it| format!(".{}", it.index)).unwrap_or_default();
                let name = format!("{stage}{}{portion}", info.partition);
                self.tasks.insert(info.task, Task { name, info, inputs });
            }
            Command::Cancel(info) => assert!(self.cancelled.insert(info.task)),
            Command::EndTask(id, verdict) => {
                let task = self.tasks.remove(&id).unwrap();
                self.cancelled.remove(&id);
                self.accepted.extend(matches!(verdict, Verdict::Accepted(_)).then_some(task.name));
            }
            Command::MarkChanged(member) => self.changed.push(self.name(member)),
            Command::Finish(job, end) => {
                self.rounds.remove(&job).unwrap();
                self.ends.insert(job, end);
            }
            Command::MarkCacheChanged(_) | Command::CacheDiffers(..) | Command::DropOutputs(_) => {
                panic!("{command:?}")
            }
            Command::Warn(warning) => self.warnings.push(warning),
        }
    }
}
