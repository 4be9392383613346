//! The slots of one attempt that wait for a core, sorted by where they want to run.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use rdd_core::ExecutorId;
use rdd_core::engine::Location;

use super::Time;
use super::executors::Executors;
use super::retries::Retries;
use super::work::{Setbacks, Work};

/// A slot may be on several lists. It is not taken off the others when it leaves the queue, but
/// skipped there later, so every operation takes constant time on average.
#[derive(Default)]
pub struct Queue {
    states: States,
    /// Indexed by [`Line`].
    retries: [Retries; 2],
    anywhere: VecDeque<usize>,
    /// Slots that prefer some place. Each is also listed under its places.
    choosy: VecDeque<usize>,
    by_executor: BTreeMap<ExecutorId, VecDeque<usize>>,
    by_host: BTreeMap<String, VecDeque<usize>>,
    is_sorted: bool,
    /// Until when the attempt waits for better cores than those that are free.
    deadline: Option<Time>,
}

/// The lines in which slots that have been tried before wait.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Line {
    Retry,
    /// For those whose next failure ends the job.
    LastAttempt,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    Absent,
    Fresh,
    In(Line),
}

#[derive(Default)]
struct States {
    of_slot: Vec<Standing>,
    present: usize,
}

impl States {
    fn set(&mut self, slot: usize, state: Standing) {
        self.present -= usize::from(self.of_slot[slot] != Standing::Absent);
        self.present += usize::from(state != Standing::Absent);
        self.of_slot[slot] = state;
    }

    fn pop_fresh(&mut self, list: &mut VecDeque<usize>) -> Option<usize> {
        let slot = std::iter::from_fn(|| list.pop_front())
            .find(|&slot| self.of_slot[slot] == Standing::Fresh)?;
        self.set(slot, Standing::Absent);
        Some(slot)
    }
}

impl Queue {
    pub fn of_idle_slots(work: &Work) -> Self {
        let mut queue = Self::default();
        queue.states.of_slot = vec![Standing::Absent; work.slots().len()];
        for (slot, _) in work.slots().iter().enumerate().filter(|(_, slot)| slot.is_due()) {
            match work.setbacks(slot) {
                Some(setbacks) if setbacks.failures > 0 => queue.push_retry(slot, Some(setbacks)),
                _ => {
                    queue.states.set(slot, Standing::Fresh);
                    queue.anywhere.push_back(slot);
                }
            }
        }
        // Helpers first, since a task has yet to follow them.
        queue.anywhere.make_contiguous().sort_by_key(|&slot| work.slots()[slot].helps.is_none());
        queue
    }

    pub fn len(&self) -> usize {
        self.states.present
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Puts a slot that has had no setback at the front.
    pub fn push_first(&mut self, slot: usize) {
        self.states.set(slot, Standing::Fresh);
        self.anywhere.push_front(slot);
    }

    pub fn push_retry(&mut self, slot: usize, setbacks: Option<&Setbacks>) {
        let is_last = setbacks.is_some_and(|setbacks| setbacks.has_one_attempt_left);
        let avoid = setbacks.map(|setbacks| setbacks.failed_on.clone()).unwrap_or_default();
        self.push(if is_last { Line::LastAttempt } else { Line::Retry }, slot, avoid);
    }

    /// Asks for a second task for a slot whose first runs on `executor`.
    pub fn push_copy(&mut self, slot: usize, executor: ExecutorId) {
        self.push(Line::Retry, slot, vec![executor]);
    }

    fn push(&mut self, line: Line, slot: usize, avoid: Vec<ExecutorId>) {
        self.states.set(slot, Standing::In(line));
        self.retries[line as usize].push(slot, avoid);
    }

    pub fn remove(&mut self, slot: usize) {
        self.states.set(slot, Standing::Absent);
    }

    /// Lists slots under the places that they prefer, and returns the executors at those places.
    /// Does so only once, and later returns `None`.
    pub fn sort_by_place(
        &mut self,
        executors: &Executors,
        preferences: impl Fn(usize) -> Vec<Location>,
    ) -> Option<Vec<ExecutorId>> {
        if std::mem::replace(&mut self.is_sorted, true) {
            return None;
        }
        self.anywhere.retain(|&slot| {
            let mut is_choosy = false;
            for place in preferences(slot) {
                let list = match place {
                    Location::Executor(id) if executors.is_usable(id) => {
                        self.by_executor.entry(id).or_default()
                    }
                    Location::Host(host) if executors.on_host(&host).next().is_some() => {
                        self.by_host.entry(host).or_default()
                    }
                    _ => continue,
                };
                list.push_back(slot);
                is_choosy = true;
            }
            self.choosy.extend(is_choosy.then_some(slot));
            !is_choosy
        });
        let on_hosts = self.by_host.keys().flat_map(|host| executors.on_host(host));
        Some(self.by_executor.keys().copied().chain(on_hosts).collect())
    }

    /// Lets the slots that prefer an executor run anywhere.
    pub fn drop_preference(&mut self, executor: ExecutorId) {
        self.anywhere.extend(self.by_executor.remove(&executor).unwrap_or_default());
    }

    pub fn has_choosy(&mut self) -> bool {
        let has_left = |slot: &mut usize| self.states.of_slot[*slot] != Standing::Fresh;
        while self.choosy.pop_front_if(has_left).is_some() {}
        !self.choosy.is_empty()
    }

    /// The first slot of a line and an executor for it, as [`Retries::pop`] chooses them.
    pub fn pop_retry(
        &mut self,
        line: Line,
        executors: &Executors,
        now: Time,
        patience: Duration,
    ) -> Option<(usize, ExecutorId)> {
        let retries = &mut self.retries[line as usize];
        retries.skip_while(|slot| self.states.of_slot[slot] != Standing::In(line));
        let (slot, executor) = retries.pop(executors, now, patience)?;
        self.remove(slot);
        Some((slot, executor))
    }

    pub fn waiting_since(&self, line: Line) -> Option<Time> {
        self.retries[line as usize].waiting_since()
    }

    /// A slot that prefers this executor, or else its host.
    pub fn pop_local(&mut self, executor: ExecutorId, host: &str) -> Option<usize> {
        let mut lists =
            self.by_executor.get_mut(&executor).into_iter().chain(self.by_host.get_mut(host));
        lists.find_map(|list| self.states.pop_fresh(list))
    }

    pub fn pop_anywhere(&mut self) -> Option<usize> {
        self.states.pop_fresh(&mut self.anywhere)
    }

    pub fn pop_choosy(&mut self) -> Option<usize> {
        self.states.pop_fresh(&mut self.choosy)
    }

    /// Starts a wait, unless one has started already, and returns its end.
    pub fn wait(&mut self, now: Time, length: Duration) -> Time {
        *self.deadline.get_or_insert(now.saturating_add(length))
    }

    pub fn stop_waiting(&mut self) {
        self.deadline = None;
    }
}
