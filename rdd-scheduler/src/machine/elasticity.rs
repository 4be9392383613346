//! Asks for more executors while tasks wait, and drains those that stay idle.

use std::time::Duration;

use super::{Command, Machine, Time};
use crate::Elasticity;

/// The number of executors doubles each time that tasks have waited this long. Waits add up, so
/// that a loop of short stages gets more executors too.
const BACKLOG_TIME: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Demand {
    /// The number of executors that was last asked for.
    wanted: Option<usize>,
    waited: Duration,
    /// When tasks were last seen to wait, if they still do.
    waiting_at: Option<Time>,
}

impl Machine {
    pub(super) fn follow_demand(&mut self) {
        let Some(elasticity @ Elasticity { min, max, .. }) = self.policy.elasticity else { return };
        let attempts = self.ready.iter().filter_map(|(_, id)| self.stages[id].attempt.as_ref());
        let waiting: usize = attempts.map(|attempt| attempt.queue.len()).sum();
        let demand = &mut self.demand;
        demand.waited += demand.waiting_at.map_or(Duration::ZERO, |at| self.now.saturating_sub(at));
        demand.waiting_at = (waiting > 0).then_some(self.now);

        let wanted = if waiting > 0 {
            self.grown(waiting, max)
        } else {
            self.drain_idle(elasticity);
            // An outage ends only when an executor joins, and one with notice needs an heir.
            let needs_one =
                self.outage.is_some() || self.departures.values().any(|it| !it.is_voluntary);
            self.staying().max(usize::from(needs_one))
        };
        let wanted = wanted.clamp(min, max);
        if self.demand.wanted.replace(wanted) != Some(wanted) {
            self.commands.push(Command::Resize(wanted));
        }
    }

    /// Idle executors count until they are gone, or they would be replaced if they had to stay.
    fn staying(&self) -> usize {
        self.executors.count() - self.departures.values().filter(|it| !it.is_voluntary).count()
    }

    /// How many executors to want while so many tasks wait.
    fn grown(&mut self, waiting: usize, max: usize) -> usize {
        let present = self.executors.count() - self.departures.len();
        let cores_each =
            self.executors.cores().checked_div(present).unwrap_or(self.expected_cores / max);
        let needed = (self.tasks.len() + waiting).div_ceil(cores_each.max(1)).min(max);
        let mut wanted = self.demand.wanted.unwrap_or(0).min(needed).max(self.staying()).max(1);
        if self.demand.waited >= BACKLOG_TIME {
            self.demand.waited = Duration::ZERO;
            wanted = wanted.max(needed.min(wanted * 2));
        }
        if wanted < needed {
            self.wake_by(self.now + (BACKLOG_TIME - self.demand.waited));
        }
        wanted
    }

    fn drain_idle(&mut self, Elasticity { min, idle_time, .. }: Elasticity) {
        while self.executors.count() - self.departures.len() > min
            && let Some((since, executor)) = self.executors.idlest(self.caches.is_empty())
        {
            let is_last = self.executors.count() - self.departures.len() == 1;
            if is_last && !(self.departures.is_empty() && self.can_do_without_executors()) {
                return;
            }
            let due = since.saturating_add(idle_time);
            self.wake_by(due.max(self.now));
            if self.now < due {
                return;
            }
            self.begin_departure(executor, true);
        }
    }
}
