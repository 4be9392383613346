//! How far each partition of a stage has come, across the attempts at that stage.

use std::time::Duration;

use foldhash::HashMap;
use rdd_core::{Error, ExecutorId, ShuffleId, TaskId};

/// The progress of a stage. Partitions are addressed by slot, since a result stage may compute
/// only some; in a map stage the two are the same.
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
    /// Set once the outputs have been lost too often to try again.
    pub hopeless: Option<Error>,
}

#[derive(Default)]
pub struct Slot {
    pub partition: usize,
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
    /// Takes each partition, and whether it is done already.
    pub fn new(partitions: impl Iterator<Item = (usize, bool)>) -> Self {
        let slots: Vec<_> = partitions
            .map(|(partition, done)| Slot { partition, done, ..Slot::default() })
            .collect();
        let undone = slots.iter().filter(|slot| !slot.done).count();
        Self { slots, undone, idle: undone, ..Self::default() }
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
        self.at_barrier = 0;
        self.update(slot, |slot| {
            slot.launches += 1;
            slot.running = [Some(task), slot.running().next()];
        });
    }

    pub fn remove_task(&mut self, slot: usize, task: TaskId) {
        self.update(slot, |slot| slot.running = slot.running.map(|t| t.filter(|&t| t != task)));
    }

    /// Counts a success in a barrier stage, and returns whether it is the last.
    pub fn arrive_at_barrier(&mut self) -> bool {
        self.at_barrier += 1;
        self.at_barrier == self.slots.len()
    }

    /// Marks a slot as done, and returns the setbacks that are now behind it.
    pub fn succeed(&mut self, slot: usize, duration: Duration) -> Option<Setbacks> {
        self.update(slot, |slot| slot.done = true);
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
