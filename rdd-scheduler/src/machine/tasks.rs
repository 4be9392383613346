//! The life of a task: it is launched, and then succeeds, fails or is cancelled.

use std::mem;

use rdd_core::engine::{MapLocation, TaskFailure};
use rdd_core::events::TaskInfo;
use rdd_core::{Error, ErrorKind, ExecutorId, StageId, TaskId};

use super::ahead::Pace;
use super::work::Slot;
use super::{Command, Machine, Output, Time, Verdict};

pub struct Task {
    pub info: TaskInfo,
    pub slot: usize,
    /// `None` while it waits on its executor for a core.
    pub started_at: Option<Time>,
    pub was_sent_ahead: bool,
    pub state: TaskState,
    /// Whether it has been found slow. It gets one copy at most.
    pub copied: bool,
}

pub enum TaskState {
    Running,
    /// It holds a core until it reports, but is no longer part of its stage.
    Cancelled,
    /// It succeeded, but counts only if the rest of its barrier stage does.
    AtBarrier(Output),
}

impl Machine {
    pub(super) fn launch(&mut self, id: StageId, slot: usize, executor: ExecutorId) {
        let info = self.add_task(id, slot, executor);
        self.executors.occupy(executor, info.task);
        self.task_mut(info.task).was_sent_ahead = false;
        self.note_start(info.task);
        self.commands.push(Command::Send(info));
    }

    pub(super) fn add_task(&mut self, id: StageId, slot: usize, executor: ExecutorId) -> TaskInfo {
        let task = TaskId(self.next_task);
        self.next_task += 1;
        let stage = self.stage_mut(id);
        let mut info = TaskInfo::default();
        info.task = task;
        info.job = stage.attempt_mut().member.job;
        info.stage = id;
        info.stage_attempt = stage.attempt_mut().number;
        info.executor = executor;
        let progress = &stage.work().slots()[slot];
        info.partition = progress.partition;
        info.portion = progress.portion;
        info.attempt = progress.launches;
        info.speculative = !progress.is_idle();
        stage.work_mut().add_task(slot, task);

        let (state, copied) = (TaskState::Running, info.speculative);
        self.tasks.insert(
            task,
            Task { info, slot, started_at: None, was_sent_ahead: true, state, copied },
        );
        info
    }

    pub(super) fn task_reported(&mut self, id: TaskId, outcome: Result<Output, TaskFailure>) {
        let Some(&Task { info, .. }) = self.tasks.get(&id) else {
            return;
        };
        let is_recalled = matches!(outcome, Err(TaskFailure::Recalled));
        if self.executors.vacate(info.executor, id) {
            self.start_waiting_task(info.executor);
        } else if self.ahead.remove(info.executor, id) && !is_recalled {
            self.note_start(id);
        }
        match (&self.tasks[&id].state, outcome) {
            (TaskState::AtBarrier(_), _) => {}
            (TaskState::Cancelled, _) => {
                self.end_task(id, Verdict::Unwanted);
            }
            (TaskState::Running, Err(TaskFailure::Recalled)) => self.take_back(id),
            (TaskState::Running, Ok(output)) if self.stages[&info.stage].barrier => {
                self.reach_barrier(id, output);
            }
            (TaskState::Running, Ok(output)) => self.accept(info.stage, [(id, output)]),
            (TaskState::Running, Err(failure)) => {
                let task = self.end_task(id, Verdict::Failed);
                match failure {
                    TaskFailure::Failed(error) => self.task_failed(&task, error),
                    TaskFailure::InputLost { output, unreachable, cause } => {
                        self.input_lost(&task, output, unreachable, cause);
                    }
                    TaskFailure::BeyondPlan => self.beyond_plan(&task),
                    TaskFailure::Cancelled | TaskFailure::Recalled => {
                        let error = Error::new(ErrorKind::Cancelled, "its executor stopped it");
                        self.task_failed(&task, error);
                    }
                }
            }
        }
    }

    /// Ends a task that never began, and puts its slot back as it was.
    pub(super) fn take_back(&mut self, id: TaskId) {
        let Task { info, slot, .. } = self.end_task(id, Verdict::Unwanted);
        let stage = self.stage_mut(info.stage);
        stage.work_mut().uncount_launch(slot);
        stage.queue_first(slot);
        self.unsettled.push_back(info.stage);
    }

    /// Counts successes of one stage: a single one, or all of a barrier stage.
    pub(super) fn accept(
        &mut self,
        id: StageId,
        successes: impl IntoIterator<Item = (TaskId, Output)>,
    ) {
        let (mut changed, mut disputed) = (false, Vec::new());
        for (task, mut output) in successes {
            let reads = mem::take(&mut output.reads);
            disputed.extend(self.note_reads(id, self.tasks[&task].info.job, reads));
            changed |= self.record_success(task, output);
        }
        let stage = &self.stages[&id];
        if let Some(&job) = stage.users.keys().next().filter(|_| changed) {
            self.commands.push(Command::MarkChanged(stage.member(job)));
        }
        let users = Vec::from_iter(stage.users.keys().copied().filter(|_| !disputed.is_empty()));
        // Before the stage completes, as that would end a round with what it has.
        users.into_iter().for_each(|job| self.check_round(job, &disputed));
        match self.stages.get(&id) {
            Some(stage) if stage.is_complete() => self.complete_stage(id),
            _ => self.update_readiness(id),
        }
        if changed && self.stages.contains_key(&id) {
            self.restart_users(id);
        }
    }

    /// Returns whether the output differs from one that was read.
    fn record_success(&mut self, id: TaskId, output: Output) -> bool {
        let Task { info, slot, started_at, was_sent_ahead, .. } = self.tasks[&id];
        let needed_by = &self.stages[&info.stage].needed_by;
        let heir = needed_by.first().filter(|_| !needed_by.contains(&info.job));
        self.end_task(id, Verdict::Accepted(heir.copied().unwrap_or(info.job)));
        for copy in self.stages[&info.stage].work().slots()[slot].running() {
            self.cancel_task(copy);
        }
        let elapsed = self.now.saturating_sub(started_at.unwrap_or(self.now));
        self.ahead.note_report(info.executor);
        let stage = self.stage_mut(info.stage);
        let work = stage.work_mut();
        work.pace = Pace::after(work.pace, output.duration, (!was_sent_ahead).then_some(elapsed));
        let (setbacks, helps) = (work.succeed(slot, elapsed), work.slots()[slot].helps);
        if let Some(attempt) = &mut stage.attempt {
            attempt.queue.remove(slot);
        }
        let location =
            MapLocation { task: id, executor: (!output.shared).then_some(info.executor) };
        helps.into_iter().for_each(|helped| stage.queue_first(helped));
        let has_output = stage.shuffle.is_some() && helps.is_none();
        let changed = has_output && stage.outputs.register(slot, location, output);
        self.judge_executors(info.executor, &setbacks.unwrap_or_default().failed_on);
        changed
    }

    pub(super) fn cancel_tasks(&mut self, id: StageId) {
        let Some(work) = &self.stages[&id].work else {
            return;
        };
        let tasks: Vec<_> = work.slots().iter().flat_map(Slot::running).collect();
        for task in tasks {
            self.cancel_task(task);
        }
    }

    fn cancel_task(&mut self, id: TaskId) {
        let task = self.task_mut(id);
        if let TaskState::AtBarrier(_) = task.state {
            self.end_task(id, Verdict::Unwanted);
            return;
        }
        task.state = TaskState::Cancelled;
        let (info, slot) = (task.info, task.slot);
        self.stage_mut(info.stage).work_mut().remove_task(slot, id);
        self.commands.push(Command::Cancel(info));
    }

    pub(super) fn end_task(&mut self, id: TaskId, verdict: Verdict) -> Task {
        let task = self.tasks.remove(&id).expect("a task ends once");
        if !matches!(task.state, TaskState::Cancelled) {
            self.stage_mut(task.info.stage).work_mut().remove_task(task.slot, id);
        }
        self.executors.set_last_active(task.info.executor, Some(self.now));
        self.may_hold_more(task.info.executor);
        self.commands.push(Command::EndTask(id, verdict));
        task
    }

    pub(super) fn task_mut(&mut self, id: TaskId) -> &mut Task {
        self.tasks.get_mut(&id).expect("stages and executors name only tasks that have not ended")
    }
}
