//! Barrier stages, whose tasks start together and count only if all of them succeed.

use std::ops::ControlFlow;
use std::time::Duration;

use rdd_core::{Error, ErrorKind, StageId, TaskId};

use super::stages::StageState;
use super::tasks::TaskState;
use super::work::Slot;
use super::{Machine, Output, Verdict};

/// How long a barrier stage waits for executors that are expected, but are not there.
const PATIENCE: Duration = Duration::from_secs(60);

impl Machine {
    /// The error for a barrier stage that has more tasks than there will ever be cores.
    pub(super) fn oversized(&self, stage: &StageState) -> Option<Error> {
        let cores = self.parallelism();
        let fits = !stage.barrier || cores == 0 || stage.work().slots().len() <= cores;
        (!fits).then(|| too_few_cores(stage, cores))
    }

    /// Launches all tasks or none. Breaks if later stages must leave the free cores alone: they
    /// would otherwise take each core as it comes free, and this stage would never start.
    pub(super) fn place_barrier_stage(&mut self, id: StageId) -> ControlFlow<()> {
        let tasks = self.stages[&id].work().slots().len();
        if tasks > self.executors.cores() {
            self.wait_for_executors(id);
            return ControlFlow::Continue(());
        }
        self.stage_mut(id).attempt_mut().queue.stop_waiting();
        if tasks > self.executors.usable_cores() {
            self.executors.readmit_until(Duration::MAX);
        }
        if tasks > self.executors.free_cores() {
            return ControlFlow::Break(());
        }
        for slot in 0..tasks {
            let executor = self.executors.least_busy(&[]).expect("the free cores were counted");
            self.stage_mut(id).attempt_mut().queue.remove(slot);
            self.launch(id, slot, executor);
        }
        ControlFlow::Continue(())
    }

    fn wait_for_executors(&mut self, id: StageId) {
        let now = self.now;
        let deadline = self.stage_mut(id).attempt_mut().queue.wait(now, PATIENCE);
        if now < deadline {
            self.wake_by(deadline);
        } else {
            let error = too_few_cores(&self.stages[&id], self.executors.cores());
            self.fail_stage(id, &error);
        }
    }

    /// Holds a success back until all tasks of its stage have one.
    pub(super) fn reach_barrier(&mut self, id: TaskId, output: Output) {
        let task = self.task_mut(id);
        task.state = TaskState::AtBarrier(output);
        let stage_id = task.info.stage;
        let stage = self.stage_mut(stage_id);
        if !stage.work_mut().arrive_at_barrier() {
            return;
        }
        let successes: Vec<_> = (self.stages[&stage_id].work().slots().iter())
            .flat_map(Slot::running)
            .filter_map(|id| match &self.tasks[&id].state {
                TaskState::AtBarrier(output) => Some((id, output.clone())),
                TaskState::Running | TaskState::Cancelled => None,
            })
            .collect();
        match successes.iter().find(|(id, output)| self.is_gone(*id, output)) {
            None => self.accept(stage_id, successes),
            Some(&(id, _)) => {
                let task = self.end_task(id, Verdict::Unwanted);
                let message = format!("executor {} was lost with its output", task.info.executor);
                self.task_lost(&task, Error::new(ErrorKind::Io, message));
            }
        }
    }

    /// Whether a map output was lost with its executor while it was held back.
    fn is_gone(&self, id: TaskId, output: &Output) -> bool {
        let info = &self.tasks[&id].info;
        let is_on_executor = self.stages[&info.stage].shuffle.is_some() && !output.shared;
        is_on_executor && !self.executors.contains(info.executor)
    }
}

fn too_few_cores(stage: &StageState, cores: usize) -> Error {
    let tasks = stage.work().slots().len();
    Error::invalid_input(format!(
        "{stage} is a barrier stage, so its {tasks} tasks must all run at once, but the number of \
         cores is {cores}"
    ))
    .advice("repartition its input into fewer partitions, or add cores")
}
