//! Checks every command of a run against the promises of the scheduler.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rdd_core::engine::{CacheRead, Division, Maps, RoundEnd, StageInputs};
use rdd_core::events::{PortionInfo, TaskInfo};
use rdd_core::{ErrorKind, ExecutorId, JobId, ShuffleId, StageId, TaskId};
use rdd_scheduler::machine::{Command, Event, Verdict};

use super::program::{LANES, Program};

/// What the runs must cover between them, for the simulation to be worth anything.
pub const HAPPENINGS: [&str; 25] = [
    "done",
    "cancelled",
    "poisoned",
    "restart",
    "lost task",
    "later attempt",
    "later barrier attempt",
    "speculation",
    "set aside",
    "cache differs",
    "cache changed",
    "one-way link",
    "dropped outputs",
    "planned again",
    "handed over",
    "inputs moved",
    "drained",
    "shrunk to none",
    "divided",
    "cut",
    "portion computed again",
    "divided anew",
    "helped",
    "sent ahead",
    "recalled",
];

/// The content of every map output and cached partition that went into something, however indirectly.
#[derive(Clone, Default)]
pub struct Provenance {
    pub outputs: BTreeMap<(ShuffleId, usize), u64>,
    /// A task may meet two versions of a cached partition, but then its work must not count.
    pub cached: BTreeSet<CacheRead>,
}

/// Adds `from` to `into`. Returns whether they agree on every output that both have.
#[must_use]
pub fn merge(into: &mut Provenance, from: &Provenance) -> bool {
    into.cached.extend(&from.cached);
    from.outputs
        .iter()
        .all(|(&output, content)| into.outputs.entry(output).or_insert(*content) == content)
}

struct Attempt {
    number: u32,
    is_result: bool,
    /// The number of its tasks, if they must start together.
    gang: Option<usize>,
    division: Arc<Division>,
}

#[derive(Default)]
pub struct Audit {
    pub happenings: BTreeSet<&'static str>,
    /// What each task that succeeded was computed from.
    pub provenance: BTreeMap<TaskId, Provenance>,
    /// The executors that the scheduler knows of: their cores, and the tasks yet to report.
    executors: BTreeMap<ExecutorId, (usize, BTreeSet<TaskId>)>,
    attempts: BTreeMap<StageId, Attempt>,
    /// The latest division of each shuffle's writer.
    divisions: BTreeMap<ShuffleId, Arc<Division>>,
    started: BTreeSet<TaskId>,
    /// With whether each gives a result.
    tasks: BTreeMap<TaskId, (TaskInfo, bool)>,
    /// The accepted result tasks of each running round.
    results: BTreeMap<JobId, BTreeMap<(usize, Option<PortionInfo>), TaskId>>,
    reported: BTreeSet<TaskId>,
    cancelled: BTreeSet<JobId>,
    leaving: BTreeSet<ExecutorId>,
}

impl Audit {
    pub fn event(&mut self, event: &Event) {
        match event {
            Event::RoundStarted(round) => drop(self.results.insert(round.job, BTreeMap::new())),
            Event::RoundCancelled(job) => self.cancelled.extend([job]),
            &Event::ExecutorJoined { executor, cores, .. } => {
                self.executors.insert(executor, (cores, BTreeSet::new()));
            }
            Event::ExecutorLost(executor, _) => drop(self.executors.remove(executor)),
            Event::TaskEnded(task, _) => {
                for (_, busy) in self.executors.values_mut() {
                    busy.remove(task);
                }
                self.reported.insert(*task);
            }
            Event::ExecutorLeaving(executor) => self.leaving.extend([executor]),
            Event::HandedOver { outputs, .. } => self.note("handed over", !outputs.is_empty()),
            Event::ShuffleReleased(_)
            | Event::OutputsSpare(_)
            | Event::CacheReleased(_)
            | Event::Outage(_) => {}
        }
    }

    /// Checks the commands of one step together, since a barrier stage must start within one.
    pub fn commands(&mut self, program: &Program, commands: &[Command]) {
        let mut launched = BTreeMap::<_, usize>::new();
        for command in commands {
            self.command(program, command);
            if let Command::Send(info) = command {
                *launched.entry(info.stage).or_default() += 1;
            }
        }
        for (stage, tasks) in launched {
            assert!(self.attempts[&stage].gang.is_none_or(|gang| gang == tasks));
        }
    }

    fn command(&mut self, program: &Program, command: &Command) {
        match command {
            &Command::StartAttempt { member, stage, attempt, ref inputs, .. } => {
                let outline = &program.stages_of(member.job)[member.position].outline;
                assert!(inputs.shuffles.keys().eq(&outline.parents));
                for (&parent, locations) in &inputs.shuffles {
                    let maps = program.shuffle(parent).outline.partitions;
                    let outputs =
                        self.divisions.get(&parent).map_or(maps, |it| it.first_output(maps));
                    assert_eq!(locations.len(), outputs);
                    let mut holders = locations.iter().filter_map(|location| location.executor);
                    assert!(holders.all(|holder| self.executors.contains_key(&holder)));
                }
                let is_result = outline.shuffle.is_none();
                let all = if is_result {
                    program.job(member.job).partitions.len()
                } else {
                    outline.partitions
                };
                self.check_portions(inputs);
                let (gang, division) = (outline.barrier.then_some(all), inputs.division.clone());
                let before =
                    outline.shuffle.and_then(|id| self.divisions.insert(id, division.clone()));
                let is_new = |before: &Division| before.id != division.id;
                self.note("divided anew", before.is_some_and(|it| !it.is_empty() && is_new(&it)));
                let open = Attempt { number: attempt, is_result, gang, division };
                assert!(self.attempts.insert(stage, open).is_none());
                self.note("later attempt", attempt > 0);
                self.note("later barrier attempt", attempt > 0 && outline.barrier);
            }
            Command::EndAttempt { stage, attempt, .. } => {
                assert_eq!(self.attempts.remove(stage).unwrap().number, *attempt);
            }
            Command::MoveInputs(stage, inputs) => {
                let mut holders = inputs
                    .shuffles
                    .values()
                    .flat_map(|all| all.iter())
                    .filter_map(|at| at.executor);
                assert!(holders.all(|holder| self.executors.contains_key(&holder)));
                assert!(self.attempts.contains_key(stage));
                self.note("inputs moved", true);
            }
            Command::HandOver { from, heir, .. } => {
                assert!(
                    from != heir
                        && self.executors.contains_key(heir)
                        && !self.leaving.contains(heir)
                );
            }
            Command::Dismiss(executor) => {
                assert!(self.executors.remove(executor).unwrap().1.is_empty(), "it has tasks");
                self.note("drained", true);
            }
            Command::Resize(executors) => self.note("shrunk to none", *executors == 0),
            Command::Send(info) => self.send(*info),
            Command::Started(info) => self.start(*info),
            Command::Recall(info) => self.note("recalled", !self.started.contains(&info.task)),
            Command::Cancel(info) => assert!(self.tasks.contains_key(&info.task)),
            Command::EndTask(task, verdict) => {
                let (info, is_result) = self.tasks.remove(task).unwrap();
                self.note("lost task", matches!(verdict, Verdict::Lost(_)));
                if let Verdict::Accepted(job) = verdict {
                    let results = self.results.get_mut(job).expect("credited to a running round");
                    let earlier =
                        is_result.then(|| results.insert((info.partition, info.portion), *task));
                    assert_eq!(earlier.flatten(), None, "accepted twice");
                }
            }
            Command::Finish(job, end) => self.finish(program, *job, end),
            Command::Warn(warning) => self.note("set aside", warning.contains("gets no tasks")),
            Command::DropOutputs(_) => self.note("dropped outputs", true),
            Command::CacheDiffers(..) => self.note("cache differs", true),
            Command::MarkCacheChanged(_) => self.note("cache changed", true),
            Command::SkipStage(..) | Command::MarkChanged(_) => {}
        }
    }

    /// The portions of a partition must read each lane of each map output once.
    fn check_portions(&mut self, inputs: &StageInputs) {
        for (_, portions) in inputs.division.iter() {
            self.note("divided", true);
            for (shuffle, maps) in &inputs.shuffles {
                for lane in 0..LANES {
                    let has_lane =
                        portions.iter().filter(|it| it.lanes.as_ref().unwrap().contains(&lane));
                    let cuts = Vec::from_iter(has_lane.map(|portion| portion.cut.clone()));
                    let ranges = cuts.iter().flatten().filter(|cut| cut.0 == *shuffle);
                    let read = Vec::from_iter(ranges.flat_map(|cut| match &cut.1 {
                        Maps::Only(maps) => maps.clone(),
                        Maps::Unmatched => 0..0,
                    }));
                    let is_cut = cuts.iter().all(Option::is_some) && cuts.len() > 1;
                    assert!(cuts == [None] || is_cut, "{portions:?}");
                    assert!(read.is_empty() || read.into_iter().eq(0..maps.len()), "{portions:?}");
                    self.note("cut", is_cut);
                }
            }
        }
    }

    fn send(&mut self, info: TaskInfo) {
        let attempt = &self.attempts[&info.stage];
        assert_eq!(attempt.number, info.stage_attempt);
        assert!(self.results.contains_key(&info.job), "launched for a round that has ended");
        let portions = attempt.division.portions(info.partition).len();
        let is_helper = portions == 0 && info.portion.is_some();
        assert!(is_helper || info.portion.map_or(0, |it| it.count) == portions);
        assert!(self.tasks.insert(info.task, (info, attempt.is_result && !is_helper)).is_none());
        assert!(!self.leaving.contains(&info.executor));
        self.note("speculation", info.speculative);
        self.note("helped", is_helper);
        self.note("portion computed again", portions > 0 && info.attempt > 0);
        self.note("sent ahead", !self.started.contains(&info.task));
    }

    fn start(&mut self, info: TaskInfo) {
        assert!(self.started.insert(info.task));
        let (cores, busy) = self.executors.get_mut(&info.executor).unwrap();
        busy.extend((!self.reported.contains(&info.task)).then_some(info.task));
        assert!(busy.len() <= *cores);
    }

    fn finish(&mut self, program: &Program, job: JobId, end: &RoundEnd) {
        let results = self.results.remove(&job).unwrap();
        let happening = match end {
            RoundEnd::Done => {
                let tasks = Vec::from_iter(results.keys().copied());
                let partitions = Vec::from_iter(tasks.chunk_by(|a, b| a.0 == b.0));
                assert!(partitions.iter().map(|all| &all[0].0).eq(&program.job(job).partitions));
                let is_whole = |all: &&[(_, Option<PortionInfo>)]| {
                    all.iter().all(|task| task.1.map_or(1, |it| it.count) == all.len())
                };
                assert!(partitions.iter().all(is_whole), "{tasks:?}");
                let mut all = Provenance::default();
                let agree = results.values().all(|task| merge(&mut all, &self.provenance[task]));
                assert!(agree, "job {job} mixes two versions of a map output");
                let cached = all.cached.iter().map(|read| (read.cache, read.partition));
                let distinct = BTreeSet::from_iter(cached).len();
                assert_eq!(distinct, all.cached.len(), "job {job} mixes two versions of a cache");
                "done"
            }
            RoundEnd::InputChanged => "restart",
            RoundEnd::BeyondPlan => "planned again",
            RoundEnd::Failed(error) if error.kind() == ErrorKind::Cancelled => {
                assert!(self.cancelled.contains(&job));
                "cancelled"
            }
            RoundEnd::Failed(error) => {
                let poisoned = program.stages_of(job).iter().any(|stage| stage.poisoned);
                assert!(poisoned, "job {job} could have succeeded: {error}");
                "poisoned"
            }
        };
        self.note(happening, true);
    }

    fn note(&mut self, happening: &'static str, happened: bool) {
        self.happenings.extend(happened.then_some(happening));
    }

    pub fn assert_all_ended(&self) {
        assert!(self.results.is_empty(), "jobs hang: {:?}", self.results.keys());
        assert!(self.attempts.is_empty() && self.tasks.is_empty());
    }
}
