//! The driver's loop over the rounds, and what it does when an executor takes some states with it.

use std::time::Instant;

use rdd_core::{Broadcast, Data, Dependency, ErrorKind, Job, Key, Rdd, Result, StorageLevel};

use super::messages;
use super::program::{Direction, Pregel, Round};
use super::steps::{self, Orders, Step};
use crate::cuts::{MAX_SETBACKS, can_store, cut, settle, store};
use crate::exchange::{Side, opposite};
use crate::index::Index;
use crate::parts::{GraphLayout, Part, PartRdd};

/// A run works for this many times as long as its last checkpoint took before it writes another.
const WORK_PER_CHECKPOINT: u32 = 10;

/// A step is full once the others since the last full one have cost this fraction of one.
const FULL_STEP_FRACTION: u64 = 4;

pub(super) struct PregelRun<'a, K, V, E, P> {
    pub job: &'a Job,
    pub index: &'a Index<K, E>,
    pub layout: GraphLayout,
    pub source: Side,
    pub values: Rdd<V>,
    pub program: &'a Broadcast<P>,
}

/// Where a run stands after a round.
struct LatestSteps<S, M> {
    full: PartRdd<Step<S, M>>,
    /// The last step, unless that is `full`.
    changes: Option<PartRdd<Step<S, M>>>,
    tally: Tally,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    round: usize,
    senders: u64,
    total: f64,
    /// How many states have been copied since the last full step.
    copied: u64,
}

/// The last reliable checkpoint of a run.
struct Saved<S, M> {
    full: PartRdd<Step<S, M>>,
    tally: Tally,
    next_due: Instant,
}

impl<S, M> LatestSteps<S, M> {
    fn last(&self) -> &PartRdd<Step<S, M>> {
        self.changes.as_ref().unwrap_or(&self.full)
    }
}

impl<K: Key, V: Data, E: Data, P: Pregel<K, V, E>> PregelRun<'_, K, V, E, P> {
    /// Runs the program, and gives its results as an RDD without a lineage.
    pub fn complete(&self) -> Result<Rdd<(K, P::State)>> {
        let (mut saved, mut setbacks) = (None, 0);
        if !can_store(&self.layout.ctx) {
            return self.resume(&mut saved);
        }
        loop {
            let saved_round = |saved: &Option<Saved<_, _>>| saved.as_ref().map(|it| it.tally.round);
            let before = saved_round(&saved);
            match self.resume(&mut saved) {
                Err(error) if error.kind() == ErrorKind::Lost && setbacks < MAX_SETBACKS => {
                    setbacks = if saved_round(&saved) == before { setbacks + 1 } else { 0 };
                }
                result => return result,
            }
        }
    }

    fn resume(
        &self,
        saved: &mut Option<Saved<P::State, P::Message>>,
    ) -> Result<Rdd<(K, P::State)>> {
        let mut latest = match saved {
            Some(Saved { full, tally, .. }) => {
                let full = full.persist(StorageLevel::MemoryAndDisk);
                LatestSteps { full, changes: None, tally: *tally }
            }
            None => self.start()?,
        };
        let sides = Broadcast::new(match self.program.direction() {
            Direction::Out => vec![self.source],
            Direction::In => vec![opposite(self.source)],
            Direction::Both => vec![self.source, opposite(self.source)],
        });
        let can_store = can_store(&self.layout.ctx);
        while latest.tally.senders > 0 && latest.tally.round < self.program.max_rounds() {
            let is_due = can_store && saved.as_ref().is_none_or(|it| Instant::now() >= it.next_due);
            latest = self.advance(latest, &sides, is_due)?;
            if is_due {
                let start = Instant::now();
                let full = store(self.job, &latest.full)?;
                let next_due = Instant::now() + start.elapsed() * WORK_PER_CHECKPOINT;
                *saved = Some(Saved { full, tally: latest.tally, next_due });
            }
        }

        settle(self.job, self.results(&latest))
    }

    fn start(&self) -> Result<LatestSteps<P::State, P::Message>> {
        let round = Round { number: 0, vertices: self.index.vertices, senders: 0, total: 0.0 };
        let orders = Orders { round, source: self.source, follows_full: false, is_full: true };
        let (orders, program) = (Broadcast::new(orders), self.program.clone());
        let reading =
            vec![Dependency::one_to_one(&self.index.rosters), Dependency::one_to_one(&self.values)];
        let full = self.layout.keep(reading, move |partition| {
            steps::start::<K, V, E, P>(partition, &program, &orders).map(Part::new)
        });
        Ok(LatestSteps { tally: self.take(&full, 0, None)?, full, changes: None })
    }

    fn advance(
        &self,
        latest: LatestSteps<P::State, P::Message>,
        sides: &Broadcast<Vec<Side>>,
        must_be_full: bool,
    ) -> Result<LatestSteps<P::State, P::Message>> {
        let (Tally { round, senders, total, copied }, index) = (latest.tally, self.index);
        let is_full = must_be_full || (copied + senders) * FULL_STEP_FRACTION >= index.vertices;
        let round = Round { number: round + 1, vertices: index.vertices, senders, total };
        let follows_full = latest.changes.is_none();
        let orders = Broadcast::new(Orders { round, source: self.source, follows_full, is_full });

        let mut reading = self.states(&latest);
        reading.push(messages::deliver((index, &self.layout), self.program, sides, latest.last()));
        let program = self.program.clone();
        let step = self.layout.keep(reading, move |partition| {
            steps::advance::<K, V, E, P>(partition, &program, &orders).map(Part::new)
        });
        let tally = self.take(&step, round.number, (!is_full).then_some(copied))?;
        Ok(match is_full {
            true => LatestSteps { full: step, changes: None, tally },
            false => LatestSteps { full: latest.full, changes: Some(step), tally },
        })
    }

    /// Computes a step, and cuts it off from those before. `copied` is `None` for a full one.
    fn take(
        &self,
        step: &PartRdd<Step<P::State, P::Message>>,
        round: usize,
        copied: Option<u64>,
    ) -> Result<Tally> {
        let reports = self.job.run(step, |_, step| {
            let step = Part::only(step)?;
            Ok((step.outbox.len() as u64, step.added, step.states.len() as u64))
        })?;
        cut(step);
        Ok(Tally::of(round, &reports, copied))
    }

    fn states(&self, latest: &LatestSteps<P::State, P::Message>) -> Vec<Dependency> {
        let steps = [&latest.full, latest.last()].map(Dependency::one_to_one);
        Vec::from_iter([Dependency::one_to_one(&self.index.rosters)].into_iter().chain(steps))
    }

    fn results(&self, latest: &LatestSteps<P::State, P::Message>) -> Rdd<(K, P::State)> {
        let follows_full = Broadcast::new(latest.changes.is_none());
        let results = self.layout.define(self.states(latest), move |partition| {
            steps::results::<K, P::State, P::Message>(partition, *follows_full)
        });
        results.partitioned_by(self.layout.partitions).build()
    }
}

impl Tally {
    /// From each partition's senders, addition to the total and states.
    fn of(round: usize, reports: &[(u64, f64, u64)], copied: Option<u64>) -> Self {
        let states = reports.iter().map(|report| report.2).sum::<u64>();
        Self {
            round,
            senders: reports.iter().map(|report| report.0).sum(),
            total: reports.iter().fold(0.0, |total, report| total + report.1),
            copied: copied.map_or(0, |copied| copied + states),
        }
    }
}
