//! How far each partition of a stage has come, across the attempts at that stage.

use std::time::Duration;

use foldhash::HashMap;
use rdd_core::engine::Division;
use rdd_core::events::PortionInfo;
use rdd_core::{Error, ExecutorId, ShuffleId, TaskId};

use super::ahead::Pace;

/// The progress of a stage. Each partition that it computes has a slot, or one for each portion. In
/// a map stage their numbers are those of the outputs. The slots of helpers come after them.
#[derive(Default)]
pub struct Work {
    slots: Vec<Slot>,
    undone: usize,
    idle: usize,
    /// Only for the slots that have had some since their last success.
    setbacks: HashMap<usize, Setbacks>,
    /// How many tasks of a barrier stage have succeeded since its tasks were last launched.
    at_barrier: usize,
    successes: u32,
    time_of_successes: Duration,
    pub pace: Option<Pace>,
    /// Set once it is too late to add helpers.
    has_begun: bool,
    /// Set once the outputs have been lost too often to try again.
    pub hopeless: Option<Error>,
}

#[derive(Default)]
pub struct Slot {
    pub partition: usize,
    pub portion: Option<PortionInfo>,
    /// The slot for whose cache it computes a portion.
    pub helps: Option<usize>,
    /// How many helpers it still waits for.
    helpers: usize,
    /// Tasks launched so far.
    pub launches: u32,
    /// How often its finished output was lost.
    pub output_losses: u32,
    /// A task and its speculative copy.
    running: [Option<TaskId>; 2],
    done: bool,
}

impl Slot {
    pub fn running(&self) -> impl Iterator<Item = TaskId> + use<> {
        self.running.into_iter().flatten()
    }

    /// Whether it needs a task and has none.
    pub fn is_idle(&self) -> bool {
        !self.done && self.running == [None, None]
    }

    /// Whether it can have one now.
    pub fn is_due(&self) -> bool {
        self.is_idle() && self.helpers == 0
    }

    fn of(partition: usize, portions: usize) -> impl Iterator<Item = Self> {
        (0..portions.max(1)).map(move |index| {
            let mut portion = PortionInfo::default();
            (portion.index, portion.count) = (index, portions);
            Self { partition, portion: (portions > 0).then_some(portion), ..Self::default() }
        })
    }
}

/// What has kept one slot from succeeding. Each kind has a limit of its own.
#[derive(Default)]
pub struct Setbacks {
    pub failures: u32,
    pub has_one_attempt_left: bool,
    /// Where it failed, the latest last.
    pub failed_on: Vec<ExecutorId>,
    pub executor_losses: u32,
    /// How often a fetch got no answer, which was first held against its own executor.
    pub readers_blamed: u32,
    /// How often it could not read each map output.
    pub unreadable: HashMap<(ShuffleId, usize), u32>,
}

impl Work {
    /// `is_done` is asked about each slot.
    pub fn new(
        partitions: impl Iterator<Item = usize>,
        division: &Division,
        is_done: impl Fn(usize) -> bool,
    ) -> Self {
        let slots = partitions.flat_map(|it| Slot::of(it, division.portions(it).len()));
        let slots =
            Vec::from_iter(slots.zip(0..).map(|(slot, at)| Slot { done: is_done(at), ..slot }));
        let undone = slots.iter().filter(|slot| !slot.done).count();
        Self { slots, undone, idle: undone, ..Self::default() }
    }

    /// Has each portion of a cache computed before the whole partition that reads it.
    pub fn add_helpers(&mut self, cache: &Division) {
        for at in (0..self.slots.len()).filter(|_| !self.has_begun) {
            let slot = &mut self.slots[at];
            let (partition, count) = (slot.partition, cache.portions(slot.partition).len());
            if count > 0 && slot.portion.is_none() && !slot.done {
                slot.helpers = count;
                self.slots
                    .extend(Slot::of(partition, count).map(|it| Slot { helps: Some(at), ..it }));
                (self.undone, self.idle) = (self.undone + count, self.idle + count);
            }
        }
        self.has_begun = true;
    }

    pub fn slots(&self) -> &[Slot] {
        &self.slots
    }

    pub fn undone(&self) -> usize {
        self.undone
    }

    pub fn idle(&self) -> usize {
        self.idle
    }

    /// The mean time of its successful tasks, once they are at least as many as those to come.
    pub fn usual_duration(&self) -> Option<Duration> {
        let enough = self.successes as usize >= self.undone;
        self.time_of_successes.checked_div(self.successes).filter(|_| enough)
    }

    pub fn slots_with_setbacks(&self) -> usize {
        self.setbacks.len()
    }

    pub fn setbacks(&self, slot: usize) -> Option<&Setbacks> {
        self.setbacks.get(&slot)
    }

    pub fn setbacks_mut(&mut self, slot: usize) -> &mut Setbacks {
        self.setbacks.entry(slot).or_default()
    }

    pub fn add_task(&mut self, slot: usize, task: TaskId) {
        (self.at_barrier, self.has_begun) = (0, true);
        self.update(slot, |slot| {
            slot.launches += 1;
            slot.running = [Some(task), slot.running().next()];
        });
    }

    pub fn remove_task(&mut self, slot: usize, task: TaskId) {
        self.update(slot, |slot| slot.running = slot.running.map(|t| t.filter(|&t| t != task)));
    }

    /// Takes back the count of a task that never began.
    pub fn uncount_launch(&mut self, slot: usize) {
        self.slots[slot].launches -= 1;
    }

    /// Counts a success in a barrier stage, and returns whether it is the last.
    pub fn arrive_at_barrier(&mut self) -> bool {
        self.at_barrier += 1;
        self.at_barrier == self.slots.len()
    }

    /// Marks a slot as done, and returns the setbacks that are now behind it.
    pub fn succeed(&mut self, slot: usize, duration: Duration) -> Option<Setbacks> {
        self.update(slot, |slot| slot.done = true);
        self.slots[slot].helps.into_iter().for_each(|helped| self.slots[helped].helpers -= 1);
        self.successes = self.successes.saturating_add(1);
        self.time_of_successes += duration;
        self.setbacks.remove(&slot)
    }

    /// Marks a slot as undone, because its output is lost.
    pub fn reopen(&mut self, slot: usize) {
        self.update(slot, |slot| {
            slot.done = false;
            slot.output_losses += 1;
        });
    }

    /// Changes a slot and keeps the counts right.
    fn update(&mut self, slot: usize, change: impl FnOnce(&mut Slot)) {
        let slot = &mut self.slots[slot];
        self.idle -= usize::from(slot.is_idle());
        self.undone -= usize::from(!slot.done);
        change(slot);
        self.idle += usize::from(slot.is_idle());
        self.undone += usize::from(!slot.done);
    }
}
