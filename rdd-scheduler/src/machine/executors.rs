//! The executors, and which of their cores are free.

use std::collections::BTreeSet;

use foldhash::HashMap;
use rdd_core::{ExecutorId, TaskId};

use super::Time;

#[derive(Default)]
pub struct Executors {
    all: HashMap<ExecutorId, Executor>,
    by_host: HashMap<String, BTreeSet<ExecutorId>>,
    /// Of those that are not leaving.
    cores: usize,
    usable: Usable,
    /// Those that are set aside, by the time of their return.
    aside: BTreeSet<(Time, ExecutorId)>,
    /// Those that have gained a free core, which not every ready stage has been offered yet.
    freed: BTreeSet<ExecutorId>,
}

#[derive(Default)]
struct Executor {
    host: String,
    cores: usize,
    running: Vec<TaskId>,
    last_task: Option<TaskId>,
    strikes: u32,
    aside_until: Option<Time>,
    is_leaving: bool,
    /// When it joined, or last ended a task; `None` if it could not be drained since.
    last_active: Option<Time>,
    /// The executors that it has said it could not reach, and that are not known to be lost.
    accused: Vec<ExecutorId>,
}

impl Executor {
    fn is_usable(&self) -> bool {
        self.aside_until.is_none() && !self.is_leaving
    }

    fn has_free_core(&self) -> bool {
        self.is_usable() && self.running.len() < self.cores
    }

    /// Orders executors by load, and equally loaded ones by how long ago they got a task.
    fn rank(&self, id: ExecutorId) -> Rank {
        (self.running.len(), self.last_task, id)
    }
}

type Rank = (usize, Option<TaskId>, ExecutorId);

/// Sums up the executors that are neither set aside nor leaving.
#[derive(Default)]
struct Usable {
    count: usize,
    cores: usize,
    busy_cores: usize,
    with_free_core: BTreeSet<Rank>,
}

impl Usable {
    fn add(&mut self, id: ExecutorId, executor: &Executor) {
        if executor.is_usable() {
            self.count += 1;
            self.cores += executor.cores;
            self.busy_cores += executor.running.len();
        }
        if executor.has_free_core() {
            self.with_free_core.insert(executor.rank(id));
        }
    }

    fn subtract(&mut self, id: ExecutorId, executor: &Executor) {
        if executor.is_usable() {
            self.count -= 1;
            self.cores -= executor.cores;
            self.busy_cores -= executor.running.len();
        }
        if executor.has_free_core() {
            self.with_free_core.remove(&executor.rank(id));
        }
    }
}

impl Executors {
    pub fn add(&mut self, id: ExecutorId, host: String, cores: usize, now: Time) {
        if cores == 0 || self.contains(id) {
            return;
        }
        self.by_host.entry(host.clone()).or_default().insert(id);
        let executor = Executor { host, cores, last_active: Some(now), ..Executor::default() };
        self.cores += cores;
        self.usable.add(id, &executor);
        self.freed.insert(id);
        self.all.insert(id, executor);
    }

    /// Returns the tasks that it was running, or `None` if it is not known.
    pub fn remove(&mut self, id: ExecutorId) -> Option<Vec<TaskId>> {
        self.set_leaving(id, true);
        let executor = self.all.remove(&id)?;
        if let Some(time) = executor.aside_until {
            self.aside.remove(&(time, id));
        }
        if let Some(neighbours) = self.by_host.get_mut(&executor.host) {
            neighbours.remove(&id);
            if neighbours.is_empty() {
                self.by_host.remove(&executor.host);
            }
        }
        self.readmit_accusers_of(id);
        self.drop_accusations_of(id);
        Some(executor.running)
    }

    /// One that is leaving gets no tasks.
    pub fn set_leaving(&mut self, id: ExecutorId, is_leaving: bool) {
        let Some(executor) = self.all.get(&id).filter(|it| it.is_leaving != is_leaving) else {
            return;
        };
        self.cores =
            if is_leaving { self.cores - executor.cores } else { self.cores + executor.cores };
        self.update(id, |executor| executor.is_leaving = is_leaving);
        self.freed.insert(id);
        if self.usable.count == 0 {
            self.readmit_until(Time::MAX);
        }
    }

    /// How many there are, with those that are leaving.
    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn usable(&self) -> BTreeSet<ExecutorId> {
        self.all.keys().copied().filter(|&id| self.is_usable(id)).collect()
    }

    /// The one that has gone longest without a task and is not leaving, and since when. One that could
    /// not be drained counts only if what it holds `may_be_lost`.
    pub fn idlest(&self, may_be_lost: bool) -> Option<(Time, ExecutorId)> {
        let idle = self.all.iter().filter(|(_, it)| it.running.is_empty() && !it.is_leaving);
        let since = |it: &Executor| it.last_active.or(may_be_lost.then_some(Time::ZERO));
        idle.filter_map(|(&id, executor)| Some((since(executor)?, id))).min()
    }

    pub fn set_last_active(&mut self, id: ExecutorId, time: Option<Time>) {
        self.all.entry(id).and_modify(|executor| executor.last_active = time);
    }

    /// Notes that `reader` could not reach `holder`. Returns all that it could not reach.
    pub fn accuse(&mut self, reader: ExecutorId, holder: ExecutorId) -> Vec<ExecutorId> {
        let Some(Executor { accused, .. }) = self.all.get_mut(&reader) else { return Vec::new() };
        accused.extend((!accused.contains(&holder)).then_some(holder));
        accused.clone()
    }

    /// How many could not reach `holder`, and have said that of no other.
    pub fn witnesses_against(&self, holder: ExecutorId) -> usize {
        self.all.values().filter(|executor| executor.accused == [holder]).count()
    }

    /// Takes back those that could not reach `holder`, since they were right. What they said is
    /// remembered, in case they say it of another.
    pub fn readmit_accusers_of(&mut self, holder: ExecutorId) {
        let accusers = self.all.iter().filter(|(_, executor)| executor.accused.contains(&holder));
        for accuser in BTreeSet::from_iter(accusers.map(|(&accuser, _)| accuser)) {
            self.take_back(accuser);
        }
    }

    fn drop_accusations_of(&mut self, holder: ExecutorId) {
        self.all.values_mut().for_each(|executor| executor.accused.retain(|&it| it != holder));
    }

    pub fn contains(&self, id: ExecutorId) -> bool {
        self.all.contains_key(&id)
    }

    pub fn is_usable(&self, id: ExecutorId) -> bool {
        self.all.get(&id).is_some_and(Executor::is_usable)
    }

    pub fn are_idle(&self) -> bool {
        self.all.values().all(|executor| executor.running.is_empty())
    }

    pub fn usable_count(&self) -> usize {
        self.usable.count
    }

    pub fn cores(&self) -> usize {
        self.cores
    }

    pub fn usable_cores(&self) -> usize {
        self.usable.cores
    }

    pub fn free_cores(&self) -> usize {
        self.usable.cores - self.usable.busy_cores
    }

    pub fn on_host(&self, host: &str) -> impl Iterator<Item = ExecutorId> {
        self.by_host.get(host).into_iter().flatten().copied()
    }

    /// The host of an executor, if that has a free core.
    pub fn host_if_free(&self, id: ExecutorId) -> Option<&str> {
        let executor = self.all.get(&id).filter(|executor| executor.has_free_core())?;
        Some(&executor.host)
    }

    /// The host and the cores of an executor that is usable, and has no core free.
    pub fn if_busy(&self, id: ExecutorId) -> Option<(&str, usize)> {
        let executor = self.all.get(&id).filter(|it| it.is_usable() && !it.has_free_core())?;
        Some((&executor.host, executor.cores))
    }

    /// The least busy executor with a free core that is not one to `avoid`. If that list rules out
    /// every executor, its earliest entries are waived.
    pub fn least_busy(&self, avoid: &[ExecutorId]) -> Option<ExecutorId> {
        let usable = avoid.iter().rev().filter(|&&id| self.is_usable(id));
        let avoid = usable.take(self.usable.count.saturating_sub(1));
        let mut free = self.usable.with_free_core.iter().map(|&(.., id)| id);
        free.find(|id| !avoid.clone().any(|avoided| avoided == id))
    }

    pub fn occupy(&mut self, id: ExecutorId, task: TaskId) {
        self.update(id, |executor| {
            executor.running.push(task);
            executor.last_task = Some(task);
        });
    }

    /// Returns whether the task had a core.
    pub fn vacate(&mut self, id: ExecutorId, task: TaskId) -> bool {
        let had_core = self.all.get(&id).is_some_and(|it| it.running.contains(&task));
        self.update(id, |executor| executor.running.retain(|&other| other != task));
        self.freed.insert(id);
        had_core
    }

    pub fn freed(&self) -> impl Iterator<Item = ExecutorId> {
        self.freed.iter().copied()
    }

    pub fn clear_freed(&mut self) {
        self.freed.clear();
    }

    /// Returns how many it has now.
    pub fn add_strike(&mut self, id: ExecutorId) -> u32 {
        self.all.get_mut(&id).map_or(0, |executor| {
            executor.strikes += 1;
            executor.strikes
        })
    }

    pub fn clear_strikes(&mut self, id: ExecutorId) {
        if let Some(executor) = self.all.get_mut(&id) {
            executor.strikes = 0;
        }
    }

    /// Gives an executor no tasks for a while, unless it is the last. Returns whether it did so.
    pub fn set_aside(&mut self, id: ExecutorId, until: Time) -> bool {
        let possible = self.is_usable(id) && self.usable.count > 1;
        if possible {
            self.update(id, |executor| executor.aside_until = Some(until));
            self.aside.insert((until, id));
        }
        possible
    }

    pub fn next_readmission(&self) -> Option<Time> {
        self.aside.first().map(|&(time, _)| time)
    }

    /// Takes back the executors that are due by the given time, with a clean record.
    pub fn readmit_until(&mut self, time: Time) {
        while let Some(&(due, id)) = self.aside.first()
            && due <= time
        {
            self.take_back(id);
            self.update(id, |executor| executor.accused.clear());
            self.drop_accusations_of(id);
        }
    }

    /// Takes back an executor, without its strikes, if it is set aside.
    pub fn take_back(&mut self, id: ExecutorId) {
        if let Some(due) = self.all.get(&id).and_then(|executor| executor.aside_until) {
            self.aside.remove(&(due, id));
            self.update(id, |executor| (executor.aside_until, executor.strikes) = (None, 0));
            self.freed.insert(id);
        }
    }

    /// Changes an executor, if it is still there, and keeps the sums right.
    fn update(&mut self, id: ExecutorId, change: impl FnOnce(&mut Executor)) {
        if let Some(executor) = self.all.get_mut(&id) {
            self.usable.subtract(id, executor);
            change(executor);
            self.usable.add(id, executor);
        }
    }
}
