//! Translates between the engine's objects and the machine's plain events and commands.

use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use rdd_core::engine::{
    Resource, Round, RoundEnd, Services, Stage, StageInputs, TaskFailure, TaskOutput, TaskReport,
};
use rdd_core::events::TaskInfo;
use rdd_core::{Error, ErrorKind, ExecutorId, JobId, StageId, TaskId};

use super::Dispatcher;
use super::alarm::Alarm;
use crate::machine::{Command, Event, Machine, Output, RoundSpec, StageSpec, Step, Verdict};
use crate::{Backend, Launch, Policy};

/// News for the scheduler.
pub enum Input {
    Start(Arc<Round>),
    Cancel(JobId),
    Release(Resource),
    TaskEnded(TaskId, Box<TaskReport>),
    ExecutorJoined { id: ExecutorId, host: String, cores: usize, memory: u64 },
    ExecutorLost(ExecutorId, String),
    FailAll(Error),
    Alarm,
    Stop,
}

pub struct Relay {
    machine: Machine,
    services: Arc<Services>,
    backend: Arc<dyn Backend>,
    alarm: Alarm,
    executors: HashSet<ExecutorId>,
    rounds: HashMap<JobId, Arc<Round>>,
    /// A stage has one open attempt at most.
    attempts: HashMap<StageId, Attempt>,
    tasks: HashMap<TaskId, Task>,
    /// Rounds that nobody else holds any more, to be dropped where that delays nothing.
    finished: Vec<Round>,
    /// Set by a panic, after which the machine cannot be trusted.
    broken: bool,
}

struct Attempt {
    plan: Plan,
    inputs: Arc<StageInputs>,
}

struct Task {
    plan: Plan,
    info: TaskInfo,
    /// Kept until the machine has given its verdict.
    report: Option<TaskReport>,
}

/// A stage of a round, which may have finished.
#[derive(Clone)]
struct Plan {
    round: Arc<Round>,
    position: usize,
}

impl Plan {
    fn stage(&self) -> &Arc<Stage> {
        &self.round.stages[self.position]
    }
}

impl Relay {
    pub fn new(
        services: Arc<Services>,
        policy: Policy,
        expected_cores: usize,
        backend: Arc<dyn Backend>,
        dispatcher: Dispatcher,
    ) -> Self {
        Self {
            machine: Machine::new(policy, expected_cores),
            services,
            backend,
            alarm: Alarm::new(dispatcher),
            executors: HashSet::default(),
            rounds: HashMap::default(),
            attempts: HashMap::default(),
            tasks: HashMap::default(),
            finished: Vec::new(),
            broken: false,
        }
    }

    pub fn parallelism(&self) -> usize {
        self.machine.parallelism()
    }

    pub fn take_finished(&mut self) -> Vec<Round> {
        mem::take(&mut self.finished)
    }

    /// Acts on some news. A panic fails this and all later jobs, which would otherwise hang.
    pub fn take_in(&mut self, input: Input) {
        if !self.broken {
            self.broken = catch_unwind(AssertUnwindSafe(|| self.act_on(input))).is_err();
        } else if let Input::Start(round) = input {
            self.rounds.insert(round.job, round);
        }
        if self.broken {
            let message = "the scheduler panicked, as told on stderr; build a new context";
            for (_, round) in self.rounds.drain() {
                let end = RoundEnd::Failed(Error::new(ErrorKind::Panicked, message));
                self.finished.extend(round.finish(end));
            }
        }
    }

    fn act_on(&mut self, input: Input) {
        match input {
            Input::Start(round) => self.start(round),
            Input::Cancel(job) => self.feed(Event::RoundCancelled(job)),
            Input::Release(resource) => {
                match resource {
                    Resource::Shuffle(shuffle) => self.feed(Event::ShuffleReleased(shuffle)),
                    Resource::Cache(cache) => self.feed(Event::CacheReleased(cache)),
                    Resource::Value(_) => {}
                }
                self.backend.release(resource);
            }
            Input::TaskEnded(id, report) => self.task_ended(id, *report),
            Input::ExecutorJoined { id, host, cores, memory } => {
                if self.executors.insert(id) {
                    self.services.executor_added(id, &host, cores, memory);
                    self.feed(Event::ExecutorJoined { executor: id, host, cores });
                }
            }
            Input::ExecutorLost(id, reason) => {
                if self.executors.remove(&id) {
                    self.services.executor_removed(id, &reason);
                    self.feed(Event::ExecutorLost(id, reason));
                }
            }
            Input::FailAll(error) => self.feed(Event::Outage(error)),
            Input::Alarm => self.alarm.has_rung(),
            Input::Stop => return self.stop(),
        }
        self.place();
    }

    fn start(&mut self, round: Arc<Round>) {
        if round.is_stale() {
            return self.finished.extend(round.finish(RoundEnd::InputChanged));
        }
        let stages = round.stages.iter().map(|stage| spec_of(stage)).collect();
        let (partitions, earlier_reads) = (round.partitions.clone(), round.earlier_reads.clone());
        let spec = RoundSpec { job: round.job, stages, partitions, earlier_reads };
        self.rounds.insert(round.job, round);
        self.feed(Event::RoundStarted(spec));
    }

    fn task_ended(&mut self, id: TaskId, report: TaskReport) {
        let Some(task) = self.tasks.get_mut(&id).filter(|task| task.report.is_none()) else {
            return;
        };
        let reads = report.reads.clone();
        let outcome = match &report.outcome {
            &Ok(TaskOutput::Map { shared, fingerprint }) => {
                Ok(Output { shared, fingerprint, reads })
            }
            Ok(TaskOutput::Value(_)) => Ok(Output { reads, ..Output::default() }),
            Err(failure) => Err(failure.clone()),
        };
        task.report = Some(report);
        self.feed(Event::TaskEnded(id, outcome));
    }

    fn stop(&mut self) {
        self.feed(Event::Outage(Error::new(ErrorKind::Cancelled, "the context was dropped")));
        for id in self.tasks.keys().copied().collect::<Vec<_>>() {
            self.end_task(id, Verdict::Unwanted);
        }
    }

    fn feed(&mut self, event: Event) {
        for command in self.machine.handle(self.alarm.now(), event) {
            self.carry_out(command);
        }
    }

    fn place(&mut self) {
        let preferences = |step: Step, partition| {
            let stage = &self.rounds[&step.job].stages[step.position];
            // This calls users' code, and a task can do without a preference.
            catch_unwind(AssertUnwindSafe(|| stage.preferences(partition, &self.services)))
                .unwrap_or_default()
        };
        for command in self.machine.place(self.alarm.now(), &preferences) {
            self.carry_out(command);
        }
        if let Some(time) = self.machine.wake_at()
            && let Err(error) = self.alarm.ring_by(time)
        {
            self.services.warn(format!("tasks may wait too long, for want of a timer: {error}"));
        }
    }

    fn carry_out(&mut self, command: Command) {
        match command {
            Command::StartAttempt { step, stage, attempt, tasks, inputs } => {
                let plan = self.plan(step);
                plan.round.stage_started(plan.stage(), stage, attempt, tasks);
                self.attempts.insert(stage, Attempt { plan, inputs });
            }
            Command::EndAttempt { stage, attempt, error } => {
                if let Some(Attempt { plan, .. }) = self.attempts.remove(&stage) {
                    plan.round.stage_ended(stage, attempt, error.as_ref());
                    self.backend.attempt_ended(stage, attempt);
                }
            }
            Command::SkipStage(step, stage) => {
                let plan = self.plan(step);
                plan.round.stage_skipped(plan.stage(), stage);
            }
            Command::Launch(info) => {
                let Attempt { plan, inputs } = &self.attempts[&info.stage];
                plan.round.task_started(info);
                self.tasks.insert(info.task, Task { plan: plan.clone(), info, report: None });
                let (stage, inputs) = (Arc::clone(plan.stage()), Arc::clone(inputs));
                self.backend.launch(Launch { info, stage, inputs });
            }
            Command::Cancel(info) => self.backend.cancel(info.executor, info.task),
            Command::EndTask(id, verdict) => self.end_task(id, verdict),
            Command::MarkChanged(step) => self.plan(step).stage().mark_changed(&self.services),
            Command::MarkCacheChanged(cache) => self.services.mark_cache_changed(cache),
            Command::CacheDiffers(cache, partition) => {
                self.services.cache_differs(cache, partition)
            }
            Command::Finish(job, end) => {
                if let Some(round) = self.rounds.remove(&job) {
                    self.finished.extend(round.finish(end));
                }
            }
            Command::Warn(message) => self.services.warn(message),
        }
    }

    fn end_task(&mut self, id: TaskId, verdict: Verdict) {
        let Some(Task { plan, info, report }) = self.tasks.remove(&id) else {
            return;
        };
        let mut report = report.unwrap_or_else(|| TaskReport::failed(TaskFailure::Cancelled));
        let accepted = matches!(verdict, Verdict::Accepted(_));
        let mut round = &plan.round;
        match verdict {
            Verdict::Accepted(job) => round = &self.rounds[&job],
            Verdict::Failed => {}
            Verdict::Unwanted => report.outcome = Err(TaskFailure::Cancelled),
            Verdict::Lost(cause) => report.outcome = Err(TaskFailure::Failed(cause)),
        }
        round.task_ended(plan.stage(), info, report, accepted);
        self.finished.extend(Arc::into_inner(plan.round));
    }

    fn plan(&self, step: Step) -> Plan {
        Plan { round: Arc::clone(&self.rounds[&step.job]), position: step.position }
    }
}

fn spec_of(stage: &Stage) -> StageSpec {
    StageSpec {
        shuffle: stage.shuffle,
        partitions: stage.partitions,
        parents: stage.parents.clone(),
        stamp: stage.stamp,
        barrier: stage.barrier,
        site: stage.site.clone(),
    }
}
