//! Drains an executor, so that nothing is lost when it goes.
//!
//! It gets no more tasks. The others copy its map outputs and cached partitions: at once, since its
//! time may run out, and again whenever one of its tasks has ended. It is dismissed when it holds
//! nothing more, and the tasks that were told of the old places have ended.

use std::collections::BTreeSet;

use rdd_core::engine::Move;
use rdd_core::shuffle::MapOutputId;
use rdd_core::{ExecutorId, StageId, TaskId};

use super::{Command, Machine, Share};

/// How often the heirs may fail to copy something before it is given up.
const MAX_FAILURES: usize = 3;

#[derive(Default)]
pub struct Departure {
    /// Whether it was only idle, and so may stay after all.
    pub is_voluntary: bool,
    /// Whether it may hold something that no heir has been asked to copy.
    is_due: bool,
    /// The heirs that have yet to answer.
    awaited: BTreeSet<ExecutorId>,
    /// Why the latest hand-over fell short, and how many did before it.
    failure: Option<String>,
    failures: usize,
    /// Tasks with lower ids may still fetch from it.
    readers_below: u64,
}

impl Machine {
    pub(super) fn begin_departure(&mut self, executor: ExecutorId, is_voluntary: bool) {
        if self.executors.contains(executor) {
            let new = || Departure { is_due: true, ..Departure::default() };
            self.departures.entry(executor).or_insert_with(new).is_voluntary = is_voluntary;
            self.executors.set_leaving(executor, true);
            self.stop_waiting_for(executor);
        }
    }

    /// Notes that an executor is gone. Returns whether it had been given notice.
    pub(super) fn end_departure(&mut self, executor: ExecutorId) -> bool {
        for other in self.departures.values_mut() {
            other.is_due |= other.awaited.remove(&executor);
        }
        self.departures.remove(&executor).is_some()
    }

    pub(super) fn may_hold_more(&mut self, executor: ExecutorId) {
        self.departures.entry(executor).and_modify(|departure| departure.is_due = true);
    }

    pub(super) fn advance_departures(&mut self) {
        let unhindered = self.departures.iter().filter(|(_, it)| it.awaited.is_empty());
        for executor in Vec::from_iter(unhindered.map(|(&executor, _)| executor)) {
            self.advance_departure(executor);
        }
        self.settle_stages();
    }

    fn advance_departure(&mut self, executor: ExecutorId) {
        let Some(departure) = self.departures.get_mut(&executor) else { return };
        if let Some(why) = departure.failure.take() {
            departure.failures += 1;
            departure.is_due |= departure.failures < MAX_FAILURES;
            if departure.failures == MAX_FAILURES {
                let warning = format!("executor {executor} could not hand everything on: {why}");
                self.commands.push(Command::Warn(warning));
                if departure.is_voluntary && !self.caches.is_empty() {
                    return self.call_off_departure(executor);
                }
            }
        }
        let Departure { is_due, is_voluntary, readers_below, .. } = *departure;
        if is_due && self.executors.usable_count() > 0 {
            return self.hand_over(executor);
        }
        if is_due && is_voluntary && !self.can_do_without_executors() {
            return self.call_off_departure(executor);
        }
        let holds_outputs =
            || self.stages.values().any(|it| !it.outputs.held_by(executor).is_empty());
        let awaits_heir = is_due && !is_voluntary && (!self.caches.is_empty() || holds_outputs());
        let is_heir = self.departures.values().any(|other| other.awaited.contains(&executor));
        let mut tasks = self.tasks.values().map(|task| task.info);
        if !awaits_heir
            && !is_heir
            && !tasks.any(|task| task.executor == executor || task.task.0 < readers_below)
        {
            self.executor_lost(executor, "it was drained");
            self.commands.push(Command::Dismiss(executor));
        }
    }

    /// Map outputs can be made again, but a cache may be a local checkpoint.
    pub(super) fn can_do_without_executors(&self) -> bool {
        self.rounds.is_empty() && self.caches.is_empty()
    }

    fn call_off_departure(&mut self, executor: ExecutorId) {
        self.departures.remove(&executor);
        self.executors.set_leaving(executor, false);
        self.executors.set_last_active(executor, None);
    }

    fn hand_over(&mut self, from: ExecutorId) {
        let heirs = self.executors.usable();
        let mut outputs = vec![Vec::new(); heirs.len()];
        for stage in self.stages.values() {
            let Some(shuffle) = stage.shuffle else { continue };
            for (map, task) in stage.outputs.held_by(from) {
                let (output, copy) = (MapOutputId::new(shuffle, map, task), TaskId(self.next_task));
                self.next_task += 1;
                outputs[map % heirs.len()].push(Move { output, copy });
            }
        }
        let Some(departure) = self.departures.get_mut(&from) else { return };
        // What one heir could not take goes to the next.
        let in_turn = heirs.iter().cycle().skip(departure.failures);
        for (index, (outputs, &heir)) in outputs.into_iter().zip(in_turn).enumerate() {
            let share = Share { index, of: heirs.len() };
            self.commands.push(Command::HandOver { from, heir, outputs, share });
        }
        (departure.is_due, departure.awaited) = (false, heirs);
    }

    pub(super) fn handed_over(
        &mut self,
        from: ExecutorId,
        heir: ExecutorId,
        outputs: &[Move],
        failure: Option<String>,
    ) {
        if !self.executors.contains(heir) {
            return;
        }
        let (mut changed, mut released) = (BTreeSet::new(), BTreeSet::new());
        for &moved in outputs {
            match self.shuffles.get(&moved.output.shuffle) {
                Some(&id) => {
                    changed.extend(self.stage_mut(id).outputs.relocate(moved, heir).then_some(id))
                }
                None => released.extend([moved.output.shuffle]),
            }
        }
        self.commands.extend(released.into_iter().map(Command::DropOutputs));
        self.redirect_readers(&changed);
        self.may_hold_more(heir);
        if let Some(departure) = self.departures.get_mut(&from) {
            departure.awaited.remove(&heir);
            departure.failure = failure.or(departure.failure.take());
            departure.readers_below = self.next_task;
        }
    }

    /// Tells the attempts that read these stages where their outputs are now.
    fn redirect_readers(&mut self, stages: &BTreeSet<StageId>) {
        let mut told = BTreeSet::new();
        for member in Vec::from_iter(stages.iter().flat_map(|&id| self.readers(id))) {
            let reader = self.node_mut(member).stage;
            let attempt = self.stages[&reader].attempt.as_ref();
            if attempt.is_some_and(|it| it.member == member && it.stale.is_none())
                && told.insert(reader)
            {
                let inputs = self.inputs_of(member);
                self.commands.push(Command::MoveInputs(reader, inputs));
            }
        }
    }
}
