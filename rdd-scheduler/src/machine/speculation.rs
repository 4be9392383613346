//! Gives a second copy to tasks that take much longer than the rest of their stage.

use std::time::Duration;

use super::Machine;
use super::tasks::{Task, TaskState};

const CHECK_INTERVAL: Duration = Duration::from_millis(100);
/// A straggler has run this many times as long as the usual task of its stage...
const SLOWNESS: u32 = 3;
/// ...and for so long that a copy is worth its launch.
const MIN_DURATION: Duration = Duration::from_millis(500);

impl Machine {
    pub(super) fn copy_stragglers(&mut self) {
        if !self.policy.speculation || self.now < self.next_straggler_check {
            return;
        }
        self.next_straggler_check = self.now + CHECK_INTERVAL;
        let slow = self.tasks.iter().filter(|(_, task)| self.is_straggler(task));
        let mut stragglers: Vec<_> = slow.map(|(&id, _)| id).collect();
        stragglers.sort_unstable();
        for id in stragglers {
            let task = self.task_mut(id);
            task.copied = true;
            let (info, slot) = (task.info, task.slot);
            self.stage_mut(info.stage).attempt_mut().queue.push_copy(slot, info.executor);
            self.update_readiness(info.stage);
        }
    }

    pub(super) fn plan_straggler_check(&mut self) {
        if self.policy.speculation && !self.tasks.is_empty() {
            self.wake_by(self.next_straggler_check);
        }
    }

    fn is_straggler(&self, task: &Task) -> bool {
        if task.copied || !matches!(task.state, TaskState::Running) {
            return false;
        }
        let stage = &self.stages[&task.info.stage];
        let can_launch = stage.attempt.as_ref().is_some_and(|attempt| attempt.stale.is_none());
        let elapsed = self.now.saturating_sub(task.started_at.unwrap_or(self.now));
        let is_slow = |usual: Duration| elapsed >= MIN_DURATION.max(usual * SLOWNESS);
        can_launch
            && !stage.barrier
            && stage.work().idle() == 0
            && stage.work().usual_duration().is_some_and(is_slow)
    }
}
