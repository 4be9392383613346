//! What to do about a failed task, an unreadable map output and a lost executor.

use rdd_core::engine::RoundEnd;
use rdd_core::events::TaskInfo;
use rdd_core::shuffle::MapOutputId;
use rdd_core::{Error, ErrorKind, ExecutorId, ShuffleId, StageId};

use super::tasks::{Task, TaskState};
use super::work::Setbacks;
use super::{Command, Machine, Verdict};

/// An executor is set aside after failing this many tasks in a row that then succeed elsewhere.
const MAX_STRIKES: u32 = 3;

impl Machine {
    pub(super) fn task_failed(&mut self, task: &Task, error: Error) {
        let (executor, limit) = (task.info.executor, self.policy.max_task_attempts);
        let setbacks = self.setbacks_of(task);
        setbacks.failures += 1;
        setbacks.has_one_attempt_left = setbacks.failures + 1 >= limit;
        setbacks.failed_on.retain(|&earlier| earlier != executor);
        setbacks.failed_on.push(executor);
        let attempts = setbacks.failures;
        if attempts < limit && error.kind() != ErrorKind::Lost {
            return self.retry(task, error);
        }
        let how = match attempts {
            1 => format!("failed in 1 attempt, on executor {executor}"),
            _ => format!("failed in {attempts} attempts, the last on executor {executor}"),
        };
        self.give_up(task, &how, error);
    }

    pub(super) fn input_lost(
        &mut self,
        task: &Task,
        output: MapOutputId,
        unreachable: Option<ExecutorId>,
        cause: Error,
    ) {
        let MapOutputId { shuffle, map, .. } = output;
        // A report on an output that has been forgotten or replaced says nothing new.
        let current = self.shuffles.get(&shuffle).and_then(|&id| {
            let location = self.stages[&id].outputs.location(map)?;
            (location.task == output.task).then_some((id, location))
        });
        let holder = current.and_then(|(_, location)| location.executor).or(unreachable);
        let source = holder.map(|holder| format!(" from executor {holder}")).unwrap_or_default();
        let cause = cause.context(format!("reading map task {map} of shuffle {shuffle}{source}"));
        if let Some((writer, _)) = current {
            if unreachable.is_some_and(|holder| self.blames_reader(task, holder)) {
                return self.retry(task, cause);
            }
            self.forget_outputs(writer, vec![map], &cause);
            if let Some(executor) = unreachable {
                self.forget_outputs_on(executor, &cause);
                self.executors.readmit_accusers_of(executor);
                self.set_aside(executor, "other executors cannot reach it");
            }
        }

        // Counted for each output, so that any number of damaged ones heal one after another.
        let attempts = self.setbacks_of(task).unreadable.entry((shuffle, map)).or_default();
        *attempts += 1;
        let attempts = *attempts;
        if attempts < self.policy.max_stage_attempts {
            return self.retry(task, cause);
        }
        let executor = task.info.executor;
        let how =
            format!("lost the same input in {attempts} attempts, the last on executor {executor}");
        self.give_up(task, &how, cause);
    }

    /// Either end may be at fault, and to set the reader aside costs no outputs. So the holder is
    /// blamed only once a second executor says the same. Returns whether the reader is blamed.
    fn blames_reader(&mut self, task: &Task, holder: ExecutorId) -> bool {
        let (reader, limit) = (task.info.executor, self.policy.max_stage_attempts);
        // A barrier stage may have to use the same reader each time.
        let setbacks = self.setbacks_of(task);
        setbacks.readers_blamed += 1;
        if reader == holder || setbacks.readers_blamed > limit {
            return false;
        }
        let accused = self.executors.accuse(reader, holder);
        if accused.len() > 1 && self.executors.is_usable(reader) {
            // One that cannot reach several is more likely at fault than all of them.
            accused.into_iter().for_each(|holder| self.executors.take_back(holder));
        } else if self.executors.witnesses_against(holder) > 1 {
            return false;
        }
        let reason = format!("it cannot reach executor {holder}, which may prove to be at fault");
        self.set_aside(reader, &reason);
        !self.executors.is_usable(reader)
    }

    pub(super) fn executor_lost(&mut self, executor: ExecutorId, reason: &str) {
        let Some(tasks) = self.executors.remove(executor) else {
            return;
        };
        let cause = Error::new(ErrorKind::Io, format!("executor {executor} was lost: {reason}"));
        self.stop_waiting_for(executor);
        self.forget_outputs_on(executor, &cause);
        let had_notice = self.end_departure(executor);
        for id in self.ahead.take_all(executor) {
            match self.tasks[&id].state {
                TaskState::Running => self.take_back(id),
                _ => drop(self.end_task(id, Verdict::Unwanted)),
            }
        }
        for id in tasks {
            if let TaskState::Cancelled = self.tasks[&id].state {
                self.end_task(id, Verdict::Unwanted);
            } else if had_notice {
                let task = self.end_task(id, Verdict::Unwanted);
                self.retry(&task, cause.clone());
            } else {
                let task = self.end_task(id, Verdict::Lost(cause.clone()));
                self.task_lost(&task, cause.clone());
            }
        }
    }

    pub(super) fn task_lost(&mut self, task: &Task, cause: Error) {
        let setbacks = self.setbacks_of(task);
        setbacks.executor_losses += 1;
        let attempts = setbacks.executor_losses;
        if attempts < self.policy.max_executor_losses() {
            return self.retry(task, cause);
        }
        let cause = cause.advice("the task may be crashing its process, or using up its memory");
        self.give_up(task, &format!("lost its executor in {attempts} attempts"), cause);
    }

    /// The tasks of a barrier stage are retried together, so they share one count.
    fn setbacks_of(&mut self, task: &Task) -> &mut Setbacks {
        let stage = self.stage_mut(task.info.stage);
        let slot = if stage.barrier { 0 } else { task.slot };
        stage.work_mut().setbacks_mut(slot)
    }

    fn retry(&mut self, task: &Task, cause: Error) {
        let id = task.info.stage;
        if self.stages[&id].barrier {
            self.cancel_tasks(id);
            self.end_attempt(id, Some(cause));
        } else {
            self.stage_mut(id).requeue(task.slot);
        }
        self.unsettled.push_back(id);
    }

    fn give_up(&mut self, task: &Task, how: &str, cause: Error) {
        let stage = &self.stages[&task.info.stage];
        // A copy that is still running may yet succeed.
        if stage.work().slots()[task.slot].is_idle() {
            let TaskInfo { partition, portion, .. } = task.info;
            let part = if portion.is_some() { "a portion of " } else { "" };
            let error = cause.within(format!(
                "the task for {part}partition {partition} of {stage}, which {how}"
            ));
            self.fail_stage(task.info.stage, &error);
        }
    }

    /// Drops a shuffle's outputs, unless a round is making or reading them. Their fingerprints stay.
    pub(super) fn drop_outputs(&mut self, shuffle: ShuffleId) {
        let Some(&id) = self.shuffles.get(&shuffle) else { return };
        let is_needed = |id| !self.stages[&id].needed_by.is_empty();
        let mut readers = self.readers(id).into_iter();
        if is_needed(id)
            || readers.any(|it| is_needed(self.rounds[&it.job].nodes[it.position].stage))
        {
            return;
        }
        let maps = (0..self.stages[&id].outputs.maps()).collect();
        self.forget_outputs(id, maps, &Error::other("its input gave way"));
        self.commands.push(Command::DropOutputs(shuffle));
    }

    /// Has the task's job plan again. That is no fault of the task.
    pub(super) fn beyond_plan(&mut self, task: &Task) {
        self.retry(task, Error::other("it needs a plan that reaches further back"));
        self.end_round(task.info.job, RoundEnd::BeyondPlan);
    }

    fn forget_outputs_on(&mut self, executor: ExecutorId, cause: &Error) {
        let held: Vec<_> = (self.stages.iter_mut())
            .map(|(&id, stage)| (id, stage.outputs.take_held_by(executor)))
            .filter(|(_, maps)| !maps.is_empty())
            .collect();
        for (id, maps) in held {
            self.forget_outputs(id, maps, cause);
        }
    }

    /// Drops map outputs. They are made again only if a stage comes to need them.
    fn forget_outputs(&mut self, id: StageId, mut maps: Vec<usize>, cause: &Error) {
        // A stage without partitions stays complete.
        if self.stages[&id].is_complete() && !maps.is_empty() {
            self.block_readers(id, cause);
        }
        let limit = self.policy.max_output_losses();
        let stage = self.stage_mut(id);
        if stage.barrier {
            maps = (0..stage.outputs.maps()).collect();
        }
        for map in maps {
            let (Some(_), Some(work)) = (stage.outputs.forget(map), &mut stage.work) else {
                continue;
            };
            work.reopen(map);
            if work.slots()[map].output_losses >= limit {
                let what =
                    format!("the output of map task {map} of {stage} was lost {limit} times");
                stage.work_mut().hopeless = Some(cause.clone().context(what));
            }
            stage.requeue(map);
        }
        self.unsettled.push_back(id);
    }

    /// Tells the readers of a stage that it is no longer complete.
    fn block_readers(&mut self, id: StageId, cause: &Error) {
        for member in self.readers(id) {
            let node = self.node_mut(member);
            node.incomplete_parents += 1;
            let reader = node.stage;
            if let Some(attempt) = &mut self.stage_mut(reader).attempt
                && attempt.member == member
            {
                attempt.stale.get_or_insert_with(|| cause.clone());
            }
            self.unsettled.push_back(reader);
        }
    }

    /// A success clears its executor, and shows that those where the task failed were at fault.
    pub(super) fn judge_executors(&mut self, succeeded_on: ExecutorId, failed_on: &[ExecutorId]) {
        for &executor in failed_on.iter().filter(|&&executor| executor != succeeded_on) {
            if self.executors.add_strike(executor) >= MAX_STRIKES {
                self.set_aside(executor, "it keeps failing tasks that succeed elsewhere");
            }
        }
        self.executors.clear_strikes(succeeded_on);
    }

    fn set_aside(&mut self, executor: ExecutorId, reason: &str) {
        let time = self.policy.exclusion;
        if !time.is_zero() && self.executors.set_aside(executor, self.now.saturating_add(time)) {
            self.stop_waiting_for(executor);
            let warning = format!("executor {executor} gets no tasks for {time:?}: {reason}");
            self.commands.push(Command::Warn(warning));
        }
    }
}
