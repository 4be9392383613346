//! The code of one stage: all that a worker needs to run its tasks.

use std::any::TypeId;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Partition, TaskContext, TaskSetup};
use crate::base::catch;
use crate::batches::Stream;
use crate::events::TaskInfo;
use crate::protocol::{
    CancelFlag, ShuffleLayout, StageInputs, Step, TaskFailure, TaskOutput, TaskReport,
};
use crate::ship::{Closure, DriverValues, Packed, State};
use crate::worker::{Failure, Worker};
use crate::{Batches, Result};

/// How often a task runs in place before damage to its own files counts as its failure.
const RUNS_AFTER_DAMAGE: usize = 4;

/// The code of one step.
pub(crate) type Routine = Closure<Partition, Result<Made>>;

/// What a step gives: its records or, if it is the last, the task's output.
pub(crate) enum Made {
    /// With their type, and whether they own memory.
    Records(Stream, TypeId, bool),
    Output(TaskOutput),
}

/// What the body of a routine may return.
pub(crate) trait Product: Sized {
    fn erase(made: Result<Self>) -> Result<Made>;
}

impl<T: 'static> Product for Batches<T> {
    fn erase(made: Result<Self>) -> Result<Made> {
        match made {
            Ok(records) => {
                Ok(Made::Records(records.0, TypeId::of::<T>(), std::mem::needs_drop::<T>()))
            }
            Err(error) => Err(error),
        }
    }
}

impl Product for TaskOutput {
    fn erase(made: Result<Self>) -> Result<Made> {
        made.map(Made::Output)
    }
}

/// Makes a [`Routine`]. `state` and `body` may capture only handles if it is to travel.
#[inline(always)]
pub(crate) fn routine<S: Clone + Send + Sync + 'static, R: Product>(
    state: S,
    body: impl Fn(&State<S>, &Partition) -> Result<R> + Clone + Send + Sync + 'static,
) -> Routine {
    Closure::bind(state, move |state, partition: &Partition| {
        // Here and not in the caller, so that it is compiled together with `body`.
        partition.task().share_thread_locals();
        R::erase(body(state, partition))
    })
}

/// The steps of a stage, as a flat list, so that nothing recurses on the length of a chain.
#[derive(Serialize, Deserialize)]
pub struct Pipeline {
    /// Parents first. The last step writes the shuffle or computes the action's result.
    pub(crate) steps: Vec<Step>,
    #[serde(skip)]
    pub(crate) routines: Vec<Routine>,
    /// The shuffle that the stage writes.
    pub(crate) output: Option<ShuffleLayout>,
    /// Whether the order of the records that the last step reads can depend on the budget.
    pub(crate) order_varies: bool,
    /// The most that a task may send to the driver.
    pub(crate) max_result_size: u64,
    /// The first step that makes this a barrier stage.
    pub(crate) first_barrier: Option<usize>,
    /// The cached step that helping tasks compute portions of.
    pub(crate) helped: Option<usize>,
}

impl Pipeline {
    /// The pipeline, for an executor, which `values` will serve what its closures capture to.
    pub(crate) fn pack(&self, values: &Arc<DriverValues>) -> Result<Bytes> {
        let routines = self.routines.iter().map(|routine| routine.pack(values));
        let routines: Vec<Packed> = catch(|| routines.collect())?;
        Ok(rdd_codec::to_vec(&(self, routines))?.into())
    }

    /// Rebuilds a pipeline on an executor.
    ///
    /// # Safety
    ///
    /// `bytes` must come from [`Stage::pack`](crate::engine::Stage::pack) in this same executable,
    /// as they name code.
    #[allow(unsafe_code)]
    pub unsafe fn unpack(bytes: &[u8], worker: &Worker) -> Result<Arc<Self>> {
        let (pipeline, routines): (Self, Vec<Packed>) = rdd_codec::from_slice(bytes)?;
        // SAFETY: the caller's promise is passed on.
        let unpack = |packed| unsafe { Closure::unpack(packed, worker.values()) };
        let routines = routines.iter().map(unpack).collect::<Result<_>>()?;
        Ok(Arc::new(Self { routines, ..pipeline }))
    }

    /// Runs one task on this thread. It never unwinds.
    pub fn run(
        self: &Arc<Self>,
        worker: &Worker,
        inputs: Arc<StageInputs>,
        info: TaskInfo,
        cancel: CancelFlag,
    ) -> TaskReport {
        let start = Instant::now();
        let mut setup =
            TaskSetup { worker: worker.clone(), pipeline: self.clone(), inputs, info, wary: false };
        let mut cache_notes = Vec::new();
        let mut runs = 0;
        loop {
            let task = TaskContext::new(setup.clone(), cancel.clone());
            let output = task.run(|| {
                let output = catch(|| Partition::run_task(&task))
                    .and_then(|output| task.leave_gang().map(|()| output));
                let strays = catch(|| worker.values().take_updates())?;
                task.journal().update(|log| log.notes.strays = strays);
                output
            });
            let mut log = task.journal().update(std::mem::take);
            runs += 1;
            cache_notes.append(&mut log.notes.cache);
            let outcome = match log.failure {
                None => output.map_err(TaskFailure::Failed),
                Some(Failure::Report(failure)) => Err(failure),
                Some(Failure::Damage(_)) if runs < RUNS_AFTER_DAMAGE => {
                    setup.wary = true;
                    continue;
                }
                Some(Failure::Damage(error)) => {
                    Err(TaskFailure::Failed(error.within(&self.last_step().site)))
                }
            };
            log.notes.cache = cache_notes;
            log.metrics.duration = start.elapsed();
            log.metrics.executor_memory = worker.budget().used();
            return TaskReport {
                outcome,
                reads: log.reads,
                metrics: log.metrics,
                notes: log.notes,
            };
        }
    }

    pub(crate) fn last_step(&self) -> &Step {
        self.steps.last().expect("a pipeline ends in its sink")
    }
}
