//! Decides which task runs next, and what to do when one fails. It has no threads, clock or I/O,
//! so the same code runs on threads, on a cluster and in a simulation, and a run replays exactly.
//!
//! Follow a word count. Its round has a map stage and a result stage; `rounds` finds that both are
//! needed. `stages` opens an attempt at the map stage, whose partitions wait in a `queue` until
//! `placement` finds them `executors`. `tasks` takes the reports and registers the map `outputs`.
//! With the last one the result stage has no missing parent, and gets its attempt. Now an executor
//! dies: `recovery` forgets its outputs, which makes that attempt stale and the map stage needed
//! again, for just those partitions. A second attempt at each stage finishes the round.
//!
//! An executor that is given notice hands its outputs on instead: see `departures`. With
//! `elasticity` the machine itself asks for executors, and sends idle ones away.
//!
//! A partition that is too large for one task has several `portions`, and tasks that are too small
//! for a round trip are sent `ahead`.

mod ahead;
mod barrier;
mod caches;
mod departures;
mod division;
mod elasticity;
mod executors;
mod outputs;
mod placement;
mod portions;
mod protocol;
mod queue;
mod recovery;
mod retries;
mod rounds;
mod speculation;
mod stages;
mod tasks;
mod work;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::mem;
use std::time::Duration;

use foldhash::HashMap;
use rdd_core::engine::RoundEnd;
use rdd_core::{Error, ErrorKind, ExecutorId, JobId, ShuffleId, StageId, TaskId};

use self::ahead::Ahead;
use self::caches::Caches;
use self::departures::Departure;
use self::elasticity::Demand;
use self::executors::Executors;
pub use self::protocol::{
    Command, Event, Output, Preferences, RoundOutline, RoundStage, Share, Verdict,
};
use self::rounds::RoundState;
use self::stages::StageState;
use self::tasks::Task;
use crate::Policy;
pub use rdd_core::engine::StageOutline;

/// The time since some fixed moment.
pub type Time = Duration;

/// The scheduler's state. Nothing that it decides depends on the order of a hash map.
#[derive(Default)]
pub struct Machine {
    policy: Policy,
    /// The cores that there should be once all executors have joined.
    expected_cores: usize,
    now: Time,
    rounds: BTreeMap<JobId, RoundState>,
    /// A result stage lives as long as its round, and a map stage until its shuffle is released.
    stages: BTreeMap<StageId, StageState>,
    shuffles: HashMap<ShuffleId, StageId>,
    tasks: HashMap<TaskId, Task>,
    executors: Executors,
    ahead: Ahead,
    departures: BTreeMap<ExecutorId, Departure>,
    demand: Demand,
    caches: Caches,
    /// Stages whose circumstances have changed. Working these off takes the place of recursion.
    unsettled: VecDeque<StageId>,
    /// Stages with tasks to launch, by the earliest job that needs them.
    ready: BTreeSet<(JobId, StageId)>,
    outage: Option<Error>,
    wake_at: Option<Time>,
    next_straggler_check: Time,
    next_stage: u64,
    next_task: u64,
    next_division: u64,
    commands: Vec<Command>,
}

impl Machine {
    /// A machine with no executors yet.
    pub fn new(policy: Policy, expected_cores: usize) -> Self {
        Self { policy, expected_cores, ..Self::default() }
    }

    /// Takes in an event. Carry out the commands, and then call [`place`](Self::place).
    #[must_use]
    pub fn handle(&mut self, now: Time, event: Event) -> Vec<Command> {
        self.now = now;
        match event {
            Event::RoundStarted(round) => self.start_round(round),
            Event::RoundCancelled(job) => {
                let error = Error::new(ErrorKind::Cancelled, format!("job {job} was cancelled"));
                self.end_round(job, RoundEnd::Failed(error));
            }
            Event::TaskEnded(task, outcome) => self.task_reported(task, outcome),
            Event::ExecutorJoined { executor, host, cores } => {
                self.outage = None;
                self.executors.add(executor, host, cores, now);
            }
            Event::ExecutorLost(executor, reason) => self.executor_lost(executor, &reason),
            Event::ExecutorLeaving(executor) => self.begin_departure(executor, false),
            Event::HandedOver { from, heir, outputs, failure } => {
                self.handed_over(from, heir, &outputs, failure);
            }
            Event::ShuffleReleased(shuffle) => self.release_shuffle(shuffle),
            Event::OutputsSpare(shuffle) => self.drop_outputs(shuffle),
            Event::CacheReleased(cache) => self.caches.release(cache),
            Event::Outage(error) => {
                while let Some((&job, _)) = self.rounds.first_key_value() {
                    self.end_round(job, RoundEnd::Failed(error.clone()));
                }
                self.outage = Some(error);
            }
        }
        self.settle_stages();
        mem::take(&mut self.commands)
    }

    /// Gives waiting tasks to free cores. Call it after events, and at [`wake_at`](Self::wake_at).
    ///
    /// This is a step of its own because `preferences` depend on what the tasks that have just
    /// ended put in the cache, which is known once the commands for them are carried out.
    #[must_use]
    pub fn place(&mut self, now: Time, preferences: Preferences<'_>) -> Vec<Command> {
        self.now = now;
        self.wake_at = None;
        self.executors.readmit_until(now);
        self.advance_departures();
        self.copy_stragglers();
        loop {
            self.place_ready_stages(preferences);
            if self.unsettled.is_empty() {
                break;
            }
            self.settle_stages();
        }
        self.send_ahead();
        self.plan_straggler_check();
        self.follow_demand();
        if let Some(time) = self.executors.next_readmission() {
            self.wake_by(time);
        }
        mem::take(&mut self.commands)
    }

    /// When [`place`](Self::place) has more to do, even if nothing happens until then.
    pub fn wake_at(&self) -> Option<Time> {
        self.wake_at
    }

    /// The cores that there are, or that are expected if those are more.
    pub fn parallelism(&self) -> usize {
        self.executors.cores().max(self.expected_cores)
    }

    /// Whether nothing is left of any round, shuffle or task.
    pub fn is_empty(&self) -> bool {
        self.rounds.is_empty()
            && self.stages.is_empty()
            && self.shuffles.is_empty()
            && self.tasks.is_empty()
            && self.caches.is_empty()
            && self.caches.divisions.is_empty()
            && self.ready.is_empty()
            && self.departures.is_empty()
            && self.executors.are_idle()
    }

    fn wake_by(&mut self, time: Time) {
        self.wake_at = Some(self.wake_at.map_or(time, |earlier| earlier.min(time)));
    }

    fn stage_mut(&mut self, id: StageId) -> &mut StageState {
        self.stages.get_mut(&id).expect("a stage outlives the rounds and live tasks that name it")
    }
}
