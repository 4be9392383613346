//! An operator's claim on its task's share of the budget.

use super::TaskContext;
use crate::worker::Held;

/// Granted under any budget, so that every operator makes progress.
const MIN_GRANT: u64 = 512;

pub(crate) struct Reservation {
    task: TaskContext,
    held: Held,
}

impl Reservation {
    pub fn new(task: &TaskContext) -> Self {
        Self { task: task.clone(), held: task.worker().budget().hold() }
    }

    /// The most that one operator gets: half of the task's share, as others in its chain hold
    /// memory at the same time.
    pub fn limit(&self) -> u64 {
        (self.task.worker().budget().task_share() / 2).max(MIN_GRANT)
    }

    /// Reserves `bytes` in all. If that is refused, the operator has to spill.
    #[must_use]
    pub fn try_resize(&mut self, bytes: u64) -> bool {
        let share = self.task.worker().budget().task_share();
        let granted = bytes <= self.held.bytes().max(share / 16).max(MIN_GRANT)
            || bytes <= self.limit()
                && self.task.journal().update(|log| log.reserved) + bytes
                    <= share + self.held.bytes();
        if granted {
            self.resize(bytes);
        }
        granted
    }

    /// Reserves `bytes` in all, for what cannot be spilled.
    pub fn resize(&mut self, bytes: u64) {
        let before = self.held.bytes();
        if bytes == before {
            return;
        }
        self.held.resize(bytes);
        self.task.journal().update(|log| {
            log.reserved = (log.reserved + bytes).saturating_sub(before);
            log.metrics.peak_memory = log.metrics.peak_memory.max(log.reserved);
        });
        if bytes > before {
            self.task.worker().make_room(self.task.journal(), None);
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.resize(0);
    }
}
