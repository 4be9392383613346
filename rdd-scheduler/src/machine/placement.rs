//! Matches waiting tasks with free cores: earlier jobs first, and near their input if possible.

use std::ops::Bound::{Excluded, Unbounded};

use rdd_core::{ExecutorId, StageId};

use super::executors::Executors;
use super::queue::{Line, Queue};
use super::stages::StageState;
use super::{Machine, Preferences};
use crate::Policy;

impl Machine {
    pub(super) fn place_ready_stages(&mut self, preferences: Preferences<'_>) {
        let mut next = self.ready.first().copied();
        while let Some(entry @ (_, id)) = next
            && self.executors.free_cores() > 0
        {
            if !self.stages[&id].barrier {
                self.place_stage(id, preferences);
            } else if self.place_barrier_stage(id).is_break() {
                return;
            }
            self.update_readiness(id);
            next = self.ready.range((Excluded(entry), Unbounded)).next().copied();
        }
        self.executors.clear_freed();
    }

    fn place_stage(&mut self, id: StageId, preferences: Preferences<'_>) {
        self.place_retries(id);

        // One task for each executor in turn, so that those of one host share its tasks.
        let mut candidates = self.local_candidates(id, preferences);
        while !candidates.is_empty() {
            candidates.retain(|&executor| {
                self.launch_next(id, |queue, executors| {
                    let slot = queue.pop_local(executor, executors.host_if_free(executor)?)?;
                    Some((slot, executor))
                })
            });
        }

        self.spread(id, Queue::pop_anywhere);

        // The wait starts when the stage first passes up a core, and is not renewed.
        let (now, wait) = (self.now, self.policy.locality_wait);
        if self.executors.free_cores() > 0 && self.stage_mut(id).attempt_mut().queue.has_choosy() {
            let deadline = self.stage_mut(id).attempt_mut().queue.wait(now, wait);
            if now < deadline {
                self.wake_by(deadline);
            } else {
                self.spread(id, Queue::pop_choosy);
            }
        }
    }

    /// A retry waits for an executor where it has not failed, but not for ever: the others may be
    /// busy with tasks that only its failure will stop.
    fn place_retries(&mut self, id: StageId) {
        // One failing task is probably at fault itself. Several point to their executor, which
        // must not use up their last attempts while the healthy ones are busy.
        let blames_executor = self.stages[&id].work().slots_with_setbacks() > 1;
        let Policy { locality_wait, exclusion, .. } = self.policy;
        let last_wait = if blames_executor { exclusion } else { locality_wait };
        let now = self.now;
        for (line, patience) in [(Line::LastAttempt, last_wait), (Line::Retry, locality_wait)] {
            let pop = |queue: &mut Queue, executors: &Executors| {
                queue.pop_retry(line, executors, now, patience)
            };
            while self.launch_next(id, pop) {}
            if let Some(since) = self.stage_mut(id).attempt_mut().queue.waiting_since(line)
                && self.executors.free_cores() > 0
            {
                self.wake_by(since.saturating_add(patience));
            }
        }
    }

    /// The executors that may have a free core for a task that prefers them. After the first look,
    /// those can only be the ones that have come free.
    fn local_candidates(&mut self, id: StageId, preferences: Preferences<'_>) -> Vec<ExecutorId> {
        let Some(StageState { attempt: Some(attempt), work: Some(work), .. }) =
            self.stages.get_mut(&id)
        else {
            return Vec::new();
        };
        let of_slot = |slot: usize| preferences(attempt.member, work.slots()[slot].partition);
        if self.executors.usable_count() > 1
            && let Some(preferred) = attempt.queue.sort_by_place(&self.executors, of_slot)
        {
            preferred
        } else if attempt.queue.has_choosy() {
            self.executors.freed().collect()
        } else {
            Vec::new()
        }
    }

    /// Launches the slots that `pop` yields on the least busy executors, while there are cores.
    fn spread(&mut self, id: StageId, pop: fn(&mut Queue) -> Option<usize>) {
        while self.launch_next(id, |queue, executors| {
            let executor = executors.least_busy(&[])?;
            Some((pop(queue)?, executor))
        }) {}
    }

    /// Launches the slot that `choose` takes from the queue, if it takes one.
    fn launch_next(
        &mut self,
        id: StageId,
        choose: impl FnOnce(&mut Queue, &Executors) -> Option<(usize, ExecutorId)>,
    ) -> bool {
        let stage = self.stages.get_mut(&id);
        let choice =
            stage.and_then(|stage| choose(&mut stage.attempt_mut().queue, &self.executors));
        choice.map(|(slot, executor)| self.launch(id, slot, executor)).is_some()
    }

    /// Lets no task wait for an executor that is gone or set aside.
    pub(super) fn stop_waiting_for(&mut self, executor: ExecutorId) {
        for (_, id) in &self.ready {
            if let Some(stage) = self.stages.get_mut(id) {
                stage.attempt_mut().queue.drop_preference(executor);
            }
        }
    }
}
