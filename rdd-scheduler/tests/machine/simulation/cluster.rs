//! The simulated executors, network and clock.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Arguments;
use std::sync::Arc;
use std::time::Duration;

use rand::seq::IteratorRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use rdd_core::engine::{BucketSizes, CacheId, Location, Move, RoundEnd, StageInputs, TaskFailure};
use rdd_core::events::TaskInfo;
use rdd_core::shuffle::MapOutputId;
use rdd_core::{Error, ExecutorId, JobId, ShuffleId, StageId, TaskId};
use rdd_scheduler::machine::{Command, Event, Machine, Output, RoundStage, Share, Time};
use rdd_scheduler::{Dividing, Elasticity, Policy};

use super::audit::{Audit, Provenance, merge};
use super::caches::{self, Copies};
use super::program::{LANES, PARTITIONS, Program, Repeat};

/// There are fewer faults of each kind than attempts, so only a poisoned job may fail.
const MAX_FAULTS: u32 = 6;
const ATTEMPTS: u32 = 5 * MAX_FAULTS + 1;
/// How many different memory budgets the executors have.
const BUDGETS: u64 = 3;
const CUT: Duration = Duration::from_secs(2);
const MAX_STEPS: usize = 100_000;

enum Happening {
    Submit(JobId),
    /// The task reads its input and writes its output.
    Run(TaskInfo, RoundStage, Arc<StageInputs>),
    /// A message reaches the scheduler.
    Deliver(Event),
    KillExecutor,
    GiveNotice,
    GraceEnds(ExecutorId),
    /// The second executor copies from the first.
    Copy(ExecutorId, ExecutorId, Vec<Move>, Share),
    DamageOutput,
    EvictCopy,
    /// For a while, one executor cannot fetch from another, which can still fetch from it.
    CutLink,
}

pub struct Simulation<Trace> {
    rng: Pcg64Mcg,
    trace: Trace,
    machine: Machine,
    program: Program,
    audit: Audit,
    now: Time,
    /// By time, and then by a serial number.
    agenda: BTreeMap<(Time, u64), Happening>,
    serial: u64,
    cores_each: usize,
    alive: BTreeSet<ExecutorId>,
    leaving: BTreeSet<ExecutorId>,
    wanted: usize,
    next_executor: u64,
    attempts: BTreeMap<StageId, (RoundStage, Arc<StageInputs>)>,
    cancelled: BTreeSet<TaskId>,
    readable_outputs: BTreeMap<TaskId, ShuffleId>,
    copies: Copies,
    /// Until when each reader cannot reach each holder.
    cut_links: BTreeMap<(ExecutorId, ExecutorId), Time>,
    flakes_left: u32,
}

impl<Trace: FnMut(Arguments<'_>)> Simulation<Trace> {
    pub fn new(seed: u64, trace: Trace) -> Self {
        let mut rng = Pcg64Mcg::seed_from_u64(seed);
        let (executors, cores_each) = (rng.random_range(1..5), rng.random_range(1..4));
        let mut policy = Policy::cluster();
        policy.max_task_attempts = ATTEMPTS;
        policy.max_stage_attempts = ATTEMPTS;
        policy.speculation = rng.random();
        policy.dividing = if rng.random() { Dividing::ALL } else { Dividing::LARGE };
        policy.exclusion = Duration::from_secs(3);
        let (min, idle_time) =
            (rng.random_range(0..=1), Duration::from_millis(rng.random_range(600..2_000)));
        policy.elasticity =
            rng.random_bool(0.3).then_some(Elasticity { min, max: executors, idle_time });
        let mut simulation = Self {
            machine: Machine::new(policy, executors * cores_each),
            program: Program::random(&mut rng, executors * cores_each),
            flakes_left: rng.random_range(0..=MAX_FAULTS),
            rng,
            trace,
            audit: Audit::default(),
            now: Time::ZERO,
            agenda: BTreeMap::new(),
            serial: 0,
            cores_each,
            alive: BTreeSet::new(),
            leaving: BTreeSet::new(),
            wanted: executors,
            next_executor: 0,
            attempts: BTreeMap::new(),
            cancelled: BTreeSet::new(),
            readable_outputs: BTreeMap::new(),
            copies: Copies::default(),
            cut_links: BTreeMap::new(),
        };
        simulation.start_executors();
        simulation.plan_jobs_and_faults();
        simulation
    }

    fn plan_jobs_and_faults(&mut self) {
        for job in (0..self.program.jobs.len() as u64).map(JobId) {
            self.within(3_000, Happening::Submit(job));
            if self.rng.random_bool(0.15) {
                self.within(5_000, Happening::Deliver(Event::RoundCancelled(job)));
            }
        }
        for _ in 0..self.rng.random_range(0..=MAX_FAULTS) {
            self.within(8_000, Happening::KillExecutor);
        }
        for _ in 0..self.rng.random_range(0..=MAX_FAULTS) {
            self.within(8_000, Happening::DamageOutput);
            self.within(8_000, Happening::GiveNotice);
        }
        for _ in 0..self.rng.random_range(0..=MAX_FAULTS) {
            self.within(8_000, Happening::EvictCopy);
            self.within(8_000, Happening::CutLink);
            let shuffle = ShuffleId(self.rng.random_range(0..8));
            self.within(8_000, Happening::Deliver(Event::OutputsSpare(shuffle)));
        }
    }

    /// Runs until nothing more happens, and returns which kinds of thing did.
    pub fn run(mut self) -> BTreeSet<&'static str> {
        self.run_agenda();
        self.audit.assert_all_ended();
        for shuffle in 0..self.program.shuffles.len() as u64 {
            self.send(Event::ShuffleReleased(ShuffleId(shuffle)));
        }
        for cache in 0..self.program.caches.len() as u64 {
            self.send(Event::CacheReleased(CacheId(cache)));
        }
        // Executors that stayed for a cache may go now.
        self.run_agenda();
        assert!(self.machine.is_empty());
        self.audit.happenings
    }

    fn run_agenda(&mut self) {
        for step in 0.. {
            assert!(step < MAX_STEPS, "the run does not end");
            let alarm = self.machine.wake_at();
            let next = self.agenda.first_entry();
            if let Some(next) = next.filter(|next| alarm.is_none_or(|time| next.key().0 <= time)) {
                self.now = next.key().0;
                let happening = next.remove();
                self.happen(happening);
            } else if let Some(time) = alarm {
                self.now = time;
                self.place();
            } else {
                break;
            }
        }
    }

    fn happen(&mut self, happening: Happening) {
        match happening {
            Happening::Submit(job) => {
                self.copies.drop_retired();
                self.send(Event::RoundStarted(self.program.round(job)));
            }
            Happening::Deliver(event) => self.send(event),
            // A dead executor loses its tasks without a word.
            Happening::Run(info, ..) if !self.alive.contains(&info.executor) => {}
            Happening::Run(info, member, inputs) => {
                let report = Event::TaskEnded(info.task, self.run_task(info, member, &inputs));
                if self.rng.random_bool(0.1) {
                    self.within(2_000, Happening::Deliver(report.clone()));
                }
                let delay = if self.rng.random_bool(0.1) { 1_500 } else { 20 };
                self.within(delay, Happening::Deliver(report));
            }
            Happening::KillExecutor => {
                if let Some(victim) = self.any_executor() {
                    self.kill(victim);
                }
            }
            Happening::GiveNotice => {
                if let Some(executor) = self.any_executor() {
                    self.leaving.insert(executor);
                    self.after(500..600, Happening::Deliver(Event::ExecutorLeaving(executor)));
                    self.after(700..4_000, Happening::GraceEnds(executor));
                    self.start_executors();
                }
            }
            Happening::GraceEnds(executor) => self.kill(executor),
            Happening::Copy(from, heir, outputs, share) => self.copy(from, heir, outputs, share),
            Happening::EvictCopy => self.copies.evict_one(&mut self.rng),
            Happening::CutLink => {
                if let [Some(reader), Some(holder)] = [(); 2].map(|()| self.any_executor())
                    && reader != holder
                {
                    self.cut_links.insert((reader, holder), self.now + CUT);
                }
            }
            Happening::DamageOutput => {
                if let Some(output) = self.readable_outputs.keys().copied().choose(&mut self.rng) {
                    self.readable_outputs.remove(&output);
                }
            }
        }
    }

    fn any_executor(&mut self) -> Option<ExecutorId> {
        self.alive.iter().copied().choose(&mut self.rng)
    }

    fn kill(&mut self, victim: ExecutorId) {
        if self.alive.remove(&victim) {
            // The scheduler cannot hear of a loss before it has heard of the executor.
            let lost = Event::ExecutorLost(victim, "it was killed".into());
            self.after(500..2_000, Happening::Deliver(lost));
            self.start_executors();
        }
    }

    fn copy(&mut self, from: ExecutorId, heir: ExecutorId, mut outputs: Vec<Move>, share: Share) {
        if !self.alive.contains(&heir) {
            return;
        }
        let asked = outputs.len();
        let reaches =
            self.alive.contains(&from) && self.cut_links.get(&(heir, from)) <= Some(&self.now);
        outputs.retain(|it| reaches && self.readable_outputs.contains_key(&it.output.task));
        for &Move { output, copy } in &outputs {
            self.readable_outputs.insert(copy, output.shuffle);
            self.audit.provenance.insert(copy, self.audit.provenance[&output.task].clone());
        }
        if reaches {
            self.copies.hand_over(from, heir, share);
        }
        let failure = (!reaches || outputs.len() < asked).then(|| "cannot read".into());
        self.within(100, Happening::Deliver(Event::HandedOver { from, heir, outputs, failure }));
    }

    /// As a launcher does.
    fn start_executors(&mut self) {
        while self.alive.difference(&self.leaving).count() < self.wanted {
            self.start_executor();
        }
    }

    fn start_executor(&mut self) {
        let executor = ExecutorId(self.next_executor);
        self.next_executor += 1;
        self.alive.insert(executor);
        let (host, cores) = (format!("host{}", executor.0 % 2), self.cores_each);
        self.within(500, Happening::Deliver(Event::ExecutorJoined { executor, host, cores }));
    }

    fn run_task(
        &mut self,
        info: TaskInfo,
        member: RoundStage,
        inputs: &StageInputs,
    ) -> Result<Output, TaskFailure> {
        if self.cancelled.contains(&info.task) && self.rng.random() {
            return Err(TaskFailure::Cancelled);
        }
        let mut provenance = self.read(info.executor, inputs)?;
        let stage = self.program.stages_of(member.job)[member.position];
        let flakes = self.flakes_left > 0 && self.rng.random_bool(0.1);
        self.flakes_left -= u32::from(flakes);
        if flakes && self.rng.random_bool(0.2) {
            return Err(TaskFailure::BeyondPlan);
        }
        if flakes || stage.poisoned {
            return Err(TaskFailure::Failed(Error::other("bad record")));
        }
        let mut content_of = |repeat| match repeat {
            Repeat::Same => 0,
            Repeat::ByBudget => info.executor.0 % BUDGETS,
            Repeat::Random => self.rng.random(),
        };
        let mut reads = Vec::new();
        for &cache in &stage.caches {
            let computed = content_of(self.program.caches[cache.0 as usize]);
            let copy = (cache, info.partition % caches::PARTITIONS, info.executor);
            let can_reach = |holder| {
                self.alive.contains(&holder)
                    && self.cut_links.get(&(info.executor, holder)) <= Some(&self.now)
            };
            reads.push(self.copies.read(copy, can_reach, computed));
        }
        provenance.cached.extend(&reads);
        let start = content_of(stage.repeat) ^ inputs.output_of(&info) as u64;
        let mix = |hash: u64, input: &u64| {
            (hash ^ input).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29)
        };
        let content = provenance
            .outputs
            .values()
            .chain(reads.iter().map(|read| &read.version))
            .fold(start, mix);
        let is_helper =
            info.portion.is_some() && inputs.division.portions(info.partition).is_empty();
        if let Some(shuffle) = stage.outline.shuffle.filter(|_| !is_helper) {
            provenance.outputs.insert((shuffle, inputs.output_of(&info)), content);
            self.readable_outputs.insert(info.task, shuffle);
        }
        self.audit.provenance.insert(info.task, provenance);
        let size = |bucket| (bucket, 1 << self.rng.random_range(0..12));
        let sizes = Vec::from_iter((0..PARTITIONS * LANES).map(size));
        let sizes = BucketSizes::new(sizes.len(), &sizes, sizes.iter().map(|it| it.1).sum());
        let duration =
            if stage.is_tiny { Duration::from_millis(1) } else { Duration::from_secs(9) };
        Ok(Output {
            shared: stage.shared,
            fingerprint: content,
            merged: false,
            reads,
            sizes,
            duration,
        })
    }

    fn read(
        &mut self,
        reader: ExecutorId,
        inputs: &StageInputs,
    ) -> Result<Provenance, TaskFailure> {
        let mut provenance = Provenance::default();
        for (&shuffle, locations) in &inputs.shuffles {
            for (map, location) in locations.iter().enumerate() {
                let is_cut = |holder| self.cut_links.get(&(reader, holder)) > Some(&self.now);
                self.audit
                    .happenings
                    .extend(location.executor.is_some_and(is_cut).then_some("one-way link"));
                let unreachable = location
                    .executor
                    .filter(|&holder| !self.alive.contains(&holder) || is_cut(holder));
                if unreachable.is_some() || !self.readable_outputs.contains_key(&location.task) {
                    let output = MapOutputId::new(shuffle, map, location.task);
                    let cause = Error::other("cannot read");
                    return Err(TaskFailure::InputLost { output, unreachable, cause });
                }
                let agree = merge(&mut provenance, &self.audit.provenance[&location.task]);
                assert!(agree, "a task was given two versions of a map output");
            }
        }
        Ok(provenance)
    }

    fn send(&mut self, event: Event) {
        (self.trace)(format_args!("{:?} {event:?}", self.now));
        self.audit.event(&event);
        let commands = self.machine.handle(self.now, event);
        self.carry_out(commands);
        self.place();
    }

    fn place(&mut self) {
        let preferences =
            |member: RoundStage, partition: usize| match (member.position + partition) % 4 {
                0 => vec![Location::Executor(ExecutorId(partition as u64))],
                1 => vec![Location::Host("host1".into()), Location::Executor(ExecutorId(0))],
                _ => Vec::new(),
            };
        let commands = self.machine.place(self.now, &preferences);
        self.carry_out(commands);
    }

    fn carry_out(&mut self, commands: Vec<Command>) {
        commands.iter().for_each(|command| (self.trace)(format_args!("    {command:?}")));
        self.audit.commands(&self.program, &commands);
        for command in commands {
            match command {
                Command::StartAttempt { member, stage, inputs, .. } => {
                    self.attempts.insert(stage, (member, inputs));
                }
                Command::Recall(info) => {
                    let is_own =
                        |it: &Happening| matches!(it, Happening::Run(own, ..) if *own == info);
                    if self.agenda.extract_if(.., |_, it| is_own(it)).count() > 0 {
                        let report = Event::TaskEnded(info.task, Err(TaskFailure::Recalled));
                        self.within(20, Happening::Deliver(report));
                    }
                }
                Command::Send(info) => {
                    let (member, inputs) = self.attempts[&info.stage].clone();
                    let duration = if self.rng.random_bool(0.05) { 3_000 } else { 200 };
                    self.within(duration, Happening::Run(info, member, inputs));
                }
                Command::MoveInputs(stage, inputs) => {
                    self.attempts.get_mut(&stage).unwrap().1 = inputs
                }
                Command::HandOver { from, heir, outputs, share } => {
                    self.within(300, Happening::Copy(from, heir, outputs, share));
                }
                Command::Dismiss(executor) => self.alive.retain(|&other| other != executor),
                Command::Resize(executors) => self.wanted = executors,
                Command::Cancel(info) => self.cancelled.extend([info.task]),
                Command::MarkChanged(member) => {
                    let shuffle =
                        self.program.stages_of(member.job)[member.position].outline.shuffle;
                    self.program.mark_changed(shuffle.unwrap());
                }
                Command::MarkCacheChanged(cache) => self.program.mark_cache_changed(cache),
                Command::DropOutputs(shuffle) => {
                    self.readable_outputs.retain(|_, &mut other| other != shuffle);
                }
                Command::Finish(job, RoundEnd::InputChanged | RoundEnd::BeyondPlan) => {
                    self.within(100, Happening::Submit(job))
                }
                _ => {}
            }
        }
        self.start_executors();
    }

    fn within(&mut self, milliseconds: u64, happening: Happening) {
        self.after(0..milliseconds, happening);
    }

    fn after(&mut self, milliseconds: std::ops::Range<u64>, happening: Happening) {
        let delay = Duration::from_millis(self.rng.random_range(milliseconds));
        self.serial += 1;
        self.agenda.insert((self.now + delay, self.serial), happening);
    }
}
