//! Sends tiny tasks to an executor before it has a core for them, so that it does not wait for a
//! round trip after each.
//!
//! They wait there in order, and count as started once an earlier task has reported. If they are
//! held up after all, they are recalled.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::mem;
use std::time::Duration;

use rdd_core::{ExecutorId, StageId, TaskId};

use super::{Command, Machine, Time};

/// An executor is sent work for this long, or for two round trips if that is longer.
const LEAST_AHEAD: Duration = Duration::from_millis(2);
const MOST_PER_CORE: usize = 1024;
/// How much longer than planned a task may wait.
const PATIENCE: Duration = Duration::from_millis(50);

/// What the latest tasks of a stage took.
#[derive(Clone, Copy)]
pub struct Pace {
    work: Duration,
    round_trip: Duration,
}

impl Pace {
    /// Adds a task that worked for so long, and reported after `elapsed`.
    pub fn after(before: Option<Self>, work: Duration, elapsed: Option<Duration>) -> Option<Self> {
        let round_trip = elapsed.map(|elapsed| elapsed.saturating_sub(work));
        Some(match before {
            None => Self { work, round_trip: round_trip? },
            Some(before) => Self {
                work: (before.work * 7 + work) / 8,
                round_trip: round_trip.map_or(before.round_trip, |it| it.min(before.round_trip)),
            },
        })
    }

    fn ahead(self) -> Duration {
        LEAST_AHEAD.max(self.round_trip * 2)
    }
}

#[derive(Default)]
pub struct Ahead {
    /// For each executor, its tasks that have not started, and when each is overdue.
    waiting: BTreeMap<ExecutorId, VecDeque<(TaskId, Option<Time>)>>,
    /// Only those that have just finished a task get more, so one that is stuck gets none.
    reported: BTreeSet<ExecutorId>,
}

impl Ahead {
    pub fn note_report(&mut self, executor: ExecutorId) {
        self.reported.insert(executor);
    }

    /// Returns whether the task was waiting.
    pub fn remove(&mut self, executor: ExecutorId, task: TaskId) -> bool {
        let Some(waiting) = self.waiting.get_mut(&executor) else { return false };
        let at = waiting.iter().position(|it| it.0 == task);
        at.and_then(|at| waiting.remove(at)).is_some()
    }

    pub fn take_all(&mut self, executor: ExecutorId) -> Vec<TaskId> {
        self.waiting.remove(&executor).into_iter().flatten().map(|it| it.0).collect()
    }
}

impl Machine {
    /// Gives a core that has come free to the task that waits there.
    pub(super) fn start_waiting_task(&mut self, executor: ExecutorId) {
        let waiting = self.ahead.waiting.get_mut(&executor);
        if let Some((id, _)) = waiting.and_then(VecDeque::pop_front) {
            self.executors.occupy(executor, id);
            self.note_start(id);
        }
    }

    pub(super) fn note_start(&mut self, id: TaskId) {
        let now = self.now;
        let task = self.task_mut(id);
        task.started_at = Some(now);
        let info = task.info;
        self.commands.push(Command::Started(info));
    }

    /// Only the first of the ready stages does, or it would keep the cores from earlier jobs.
    pub(super) fn send_ahead(&mut self) {
        let reported = mem::take(&mut self.ahead.reported);
        if let Some(&(_, id)) = self.ready.first().filter(|_| self.policy.sends_ahead) {
            reported.into_iter().for_each(|executor| self.send_ahead_to(executor, id));
            self.update_readiness(id);
        }
        self.recall_overdue();
    }

    fn send_ahead_to(&mut self, executor: ExecutorId, id: StageId) {
        let stage = self.stages.get_mut(&id).filter(|stage| !stage.barrier);
        let Some((stage, (host, cores))) = stage.zip(self.executors.if_busy(executor)) else {
            return;
        };
        let Some(pace) = stage.work().pace else { return };
        let in_time = pace.ahead().as_nanos() / pace.work.as_nanos().max(1);
        let fair = stage.work().undone() / self.executors.usable_cores();
        let wanted = (in_time as usize).min(fair).min(MOST_PER_CORE) * cores;
        let waiting = self.ahead.waiting.get(&executor).map_or(0, VecDeque::len);
        // Many at a time, so that they travel together.
        if waiting > wanted / 2 {
            return;
        }
        let queue = &mut stage.attempt_mut().queue;
        let next = || queue.pop_local(executor, host).or_else(|| queue.pop_anywhere());
        let slots = Vec::from_iter(std::iter::from_fn(next).take(wanted - waiting));
        let overdue = self.now + pace.ahead() * 2 + PATIENCE;
        for slot in slots {
            let info = self.add_task(id, slot, executor);
            self.ahead.waiting.entry(executor).or_default().push_back((info.task, Some(overdue)));
            self.commands.push(Command::Send(info));
        }
    }

    fn recall_overdue(&mut self) {
        self.ahead.waiting.retain(|_, waiting| !waiting.is_empty());
        let mut next = None::<Time>;
        for waiting in self.ahead.waiting.values_mut() {
            // Those that have been recalled stay at the front until they report.
            match waiting.iter().find_map(|it| it.1) {
                Some(overdue) if overdue <= self.now => {
                    let late = waiting.iter_mut().filter_map(|(id, due)| due.take().map(|_| *id));
                    self.commands.extend(late.map(|id| Command::Recall(self.tasks[&id].info)));
                }
                overdue => next = next.into_iter().chain(overdue).min(),
            }
        }
        next.into_iter().for_each(|time| self.wake_by(time));
    }
}
