//! Translates between the engine's objects and the machine's plain events and commands.

use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use rdd_core::engine::{
    Receipt, Resource, Round, RoundEnd, Services, Stage, StageInputs, TaskFailure, TaskOutput,
    TaskReport,
};
use rdd_core::events::TaskInfo;
use rdd_core::{Error, ErrorKind, ExecutorId, JobId, StageId, TaskId};

use super::alarm::Alarm;
use crate::machine::{Command, Event, Machine, Output, RoundOutline, RoundStage, Verdict};
use crate::{Launch, Workers};

/// What jobs, workers and the clock tell the scheduler.
pub enum News {
    Start(Arc<Round>),
    Cancel(JobId),
    Release(Resource),
    TaskEnded(TaskId, Box<TaskReport>),
    ExecutorJoined { id: ExecutorId, host: String, cores: usize, memory: u64 },
    ExecutorLost(ExecutorId, String),
    ExecutorLeaving(ExecutorId),
    Inherited(ExecutorId, Box<Receipt>),
    FailAll(Error),
    Alarm,
    Stop,
}

pub struct Relay {
    machine: Machine,
    services: Arc<Services>,
    workers: Arc<dyn Workers>,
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

/// An attempt at a stage of a round, which may have finished.
#[derive(Clone)]
struct Attempt {
    number: u32,
    round: Arc<Round>,
    position: usize,
    inputs: Arc<StageInputs>,
}

impl Attempt {
    fn stage(&self) -> &Arc<Stage> {
        &self.round.stages[self.position]
    }
}

struct Task {
    /// With the inputs that it had when the task was sent.
    attempt: Attempt,
    info: TaskInfo,
    /// One that was sent ahead and never started is none of the user's business.
    has_started: bool,
    /// Kept until the machine has given its verdict.
    report: Option<TaskReport>,
}

impl Relay {
    pub fn new(
        machine: Machine,
        services: Arc<Services>,
        workers: Arc<dyn Workers>,
        alarm: Alarm,
    ) -> Self {
        Self {
            machine,
            services,
            workers,
            alarm,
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
    pub fn take_in(&mut self, news: News) {
        if !self.broken {
            self.broken = catch_unwind(AssertUnwindSafe(|| self.act_on(news))).is_err();
        } else if let News::Start(round) = news {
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

    fn act_on(&mut self, news: News) {
        match news {
            News::Start(round) => self.start(round),
            News::Cancel(job) => self.feed(Event::RoundCancelled(job)),
            News::Release(resource) => {
                match resource {
                    Resource::Shuffle(shuffle) => self.feed(Event::ShuffleReleased(shuffle)),
                    Resource::Cache(cache) => self.feed(Event::CacheReleased(cache)),
                    Resource::Value(_) => {}
                    // The machine says whether they go.
                    Resource::SpareOutputs(id) => return self.feed(Event::OutputsSpare(id)),
                }
                self.workers.release(resource);
            }
            News::TaskEnded(id, report) => self.task_ended(id, *report),
            News::ExecutorJoined { id, host, cores, memory } => {
                if self.executors.insert(id) {
                    self.services.executor_added(id, &host, cores, memory);
                    self.feed(Event::ExecutorJoined { executor: id, host, cores });
                }
            }
            News::ExecutorLost(id, reason) => {
                if self.executors.remove(&id) {
                    self.services.executor_removed(id, &reason, false);
                    self.feed(Event::ExecutorLost(id, reason));
                }
            }
            News::ExecutorLeaving(id) => self.feed(Event::ExecutorLeaving(id)),
            News::Inherited(heir, receipt) => {
                if self.executors.contains(&heir) {
                    self.services.inherited(heir, &receipt);
                    let Receipt { from, outputs, failure, .. } = *receipt;
                    self.feed(Event::HandedOver { from, heir, outputs, failure });
                }
            }
            News::FailAll(error) => self.feed(Event::Outage(error)),
            News::Alarm => self.alarm.has_rung(),
            News::Stop => return self.stop(),
        }
        self.place();
    }

    fn start(&mut self, round: Arc<Round>) {
        if round.is_stale() {
            return self.finished.extend(round.finish(RoundEnd::InputChanged));
        }
        let stages = round.stages.iter().map(|stage| stage.outline.clone()).collect();
        let (partitions, earlier_reads) = (round.partitions.clone(), round.earlier_reads.clone());
        let outline = RoundOutline { job: round.job, stages, partitions, earlier_reads };
        self.rounds.insert(round.job, round);
        self.feed(Event::RoundStarted(outline));
    }

    fn task_ended(&mut self, id: TaskId, report: TaskReport) {
        let Some(task) = self.tasks.get_mut(&id).filter(|task| task.report.is_none()) else {
            return;
        };
        let (reads, duration) = (report.reads.clone(), report.duration());
        let outcome = match &report.outcome {
            &Ok(TaskOutput::Map { shared, fingerprint, merged, ref sizes }) => {
                Ok(Output { shared, fingerprint, merged, sizes: sizes.clone(), reads, duration })
            }
            Ok(TaskOutput::Value(_) | TaskOutput::Help) => {
                Ok(Output { reads, duration, ..Output::default() })
            }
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
        let preferences = |member: RoundStage, partition| {
            let stage = &self.rounds[&member.job].stages[member.position];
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
            Command::StartAttempt { member, stage, attempt: number, tasks, inputs } => {
                let round = Arc::clone(&self.rounds[&member.job]);
                let attempt = Attempt { number, round, position: member.position, inputs };
                attempt.round.stage_started(attempt.stage(), stage, number, tasks);
                self.attempts.insert(stage, attempt);
            }
            Command::EndAttempt { stage, attempt, error } => {
                if let Some(ended) = self.attempts.remove(&stage) {
                    ended.round.stage_ended(ended.stage(), stage, attempt, error.as_ref());
                    self.workers.inputs_ended(stage, attempt);
                }
            }
            Command::MoveInputs(stage, inputs) => {
                if let Some(attempt) = self.attempts.get_mut(&stage) {
                    attempt.inputs = inputs;
                    self.workers.inputs_ended(stage, attempt.number);
                }
            }
            Command::HandOver { from, heir, outputs, share } => {
                let bequest = self.services.bequest(from, outputs, |index| share.contains(index));
                self.workers.bequeath(heir, bequest);
            }
            Command::Dismiss(id) => {
                self.executors.remove(&id);
                self.services.executor_removed(id, "it was drained", true);
                self.workers.dismiss(id);
            }
            Command::Resize(executors) => self.workers.resize(executors),
            Command::SkipStage(member, stage) => {
                self.rounds[&member.job].stage_skipped(self.stage(member), stage);
            }
            Command::Started(info) => {
                let task = self.task(info);
                task.has_started = true;
                task.attempt.round.task_started(info);
            }
            Command::Send(info) => {
                let attempt = &self.task(info).attempt;
                let (stage, inputs) = (attempt.stage().clone(), attempt.inputs.clone());
                self.workers.launch(Launch { info, stage, inputs });
            }
            Command::Recall(info) => self.workers.recall(info.executor, info.task),
            Command::Cancel(info) => self.workers.cancel(info.executor, info.task),
            Command::EndTask(id, verdict) => self.end_task(id, verdict),
            Command::MarkChanged(member) => self.stage(member).mark_changed(&self.services),
            Command::MarkCacheChanged(cache) => self.services.mark_cache_changed(cache),
            Command::CacheDiffers(cache, partition) => {
                self.services.cache_differs(cache, partition)
            }
            Command::DropOutputs(id) => self.workers.release(Resource::SpareOutputs(id)),
            Command::Finish(job, end) => {
                if let Some(round) = self.rounds.remove(&job) {
                    self.finished.extend(round.finish(end));
                }
            }
            Command::Warn(message) => self.services.warn(message),
        }
    }

    /// Notes a task when it is first named, which is while its attempt is open.
    fn task(&mut self, info: TaskInfo) -> &mut Task {
        self.tasks.entry(info.task).or_insert_with(|| {
            let attempt = self.attempts[&info.stage].clone();
            Task { attempt, info, has_started: false, report: None }
        })
    }

    fn end_task(&mut self, id: TaskId, verdict: Verdict) {
        let Some(Task { attempt, info, has_started, report }) = self.tasks.remove(&id) else {
            return;
        };
        let mut report = report.unwrap_or_else(|| TaskReport::failed(TaskFailure::Cancelled));
        let accepted = matches!(verdict, Verdict::Accepted(_));
        let mut round = &attempt.round;
        match verdict {
            Verdict::Accepted(job) => round = &self.rounds[&job],
            Verdict::Failed => {}
            Verdict::Unwanted => report.outcome = Err(TaskFailure::Cancelled),
            Verdict::Lost(cause) => report.outcome = Err(TaskFailure::Failed(cause)),
        }
        if has_started {
            round.task_ended((attempt.stage(), &attempt.inputs), info, report, accepted);
        }
        self.finished.extend(Arc::into_inner(attempt.round));
    }

    fn stage(&self, member: RoundStage) -> &Arc<Stage> {
        &self.rounds[&member.job].stages[member.position]
    }
}
