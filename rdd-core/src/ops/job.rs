//! The rounds of a job, with their types. A task's result reaches the driver as it is on threads,
//! and else encoded.

use std::any::Any;
use std::sync::Arc;
use std::time::Instant;

use crate::batches::Block;
use crate::driver::{Action, Effects};
use crate::lineage::Node;
use crate::protocol::{Grain, Payload, TaskOutput, check_result_size};
use crate::task::{Routine, routine};
use crate::{Batches, Data, Job, Rdd, Result, TaskContext};

impl Job {
    /// Runs `task` on every partition of `rdd`, and returns the results in partition order. It may
    /// run more than once for a partition, and only one result counts.
    pub fn run<T: 'static, U: Data>(
        &self,
        rdd: &Rdd<T>,
        task: impl Fn(&TaskContext, Batches<T>) -> Result<U> + Clone + Send + Sync + 'static,
    ) -> Result<Vec<U>> {
        self.run_on(rdd, rdd.all_partitions(), Effects::None, task)
    }

    /// Runs `task` on the given partitions, which ascend, and returns the results in their order.
    pub(crate) fn run_on<T: 'static, U: Data>(
        &self,
        rdd: &Rdd<T>,
        partitions: Vec<usize>,
        effects: Effects,
        task: impl Fn(&TaskContext, Batches<T>) -> Result<U> + Clone + Send + Sync + 'static,
    ) -> Result<Vec<U>> {
        let action = Action { effects, ..Action::whole(action(task)) };
        open_all(self.results(&rdd.node, partitions, action))
    }

    /// As [`run`](Self::run), for a task that need not see whole partitions. A divided one has a
    /// result for each portion, in order.
    pub(crate) fn run_in_portions<T: 'static, U: Data>(
        &self,
        rdd: &Rdd<T>,
        task: impl Fn(&TaskContext, Batches<T>) -> Result<U> + Clone + Send + Sync + 'static,
    ) -> Result<Vec<U>> {
        let action = Action { grain: Grain::Record, ..Action::whole(action(task)) };
        open_all(self.results(&rdd.node, rdd.all_partitions(), action))
    }

    /// Has `task` take all records for its effects. `grain` says how many it must see at once.
    pub(super) fn run_for_effects<T: 'static>(
        &self,
        rdd: &Rdd<T>,
        grain: Grain,
        task: impl Fn(&TaskContext, Batches<T>) -> Result<()> + Clone + Send + Sync + 'static,
    ) -> Result<()> {
        let action = Action { routine: action(task), effects: Effects::Lasting, grain };
        self.results(&rdd.node, rdd.all_partitions(), action).map(drop)
    }

    /// As [`run`](Self::run), but at the deadline it cancels what is left and returns the results
    /// so far.
    pub(super) fn run_until<T: 'static, U: Data>(
        &self,
        deadline: Option<Instant>,
        rdd: &Rdd<T>,
        task: impl Fn(&TaskContext, Batches<T>) -> Result<U> + Clone + Send + Sync + 'static,
    ) -> Result<Vec<U>> {
        open_all(self.results_by(deadline, &rdd.node, action(task)))
    }

    /// A handle to a node, for a preparation. That keeps only the node.
    pub(super) fn rdd<T>(&self, node: &Arc<Node>) -> Rdd<T> {
        Rdd::from_node(node.clone(), self.context().clone())
    }
}

/// As [`Job::run`], for a sink whose tasks can each take a portion of a partition. A divided
/// partition has a result for each, in order.
pub fn run_in_portions<T: 'static, U: Data>(
    job: &Job,
    rdd: &Rdd<T>,
    task: impl Fn(&TaskContext, Batches<T>) -> Result<U> + Clone + Send + Sync + 'static,
) -> Result<Vec<U>> {
    job.run_in_portions(rdd, task)
}

/// The last step of a result stage.
#[inline(always)]
fn action<T: 'static, U: Data>(
    task: impl Fn(&TaskContext, Batches<T>) -> Result<U> + Clone + Send + Sync + 'static,
) -> Routine {
    routine(task, |task, partition| {
        result_of(partition.task(), task(partition.task(), partition.input()?)?)
    })
}

pub(super) fn result_of<U: Data>(task: &TaskContext, value: U) -> Result<TaskOutput> {
    if !task.is_remote() {
        return Ok(TaskOutput::Value(Payload::Local(Box::new(value))));
    }
    let bytes = Block::encode(std::slice::from_ref(&value))?;
    check_result_size(bytes.len() as u64, task.pipeline().max_result_size)?;
    Ok(TaskOutput::Value(Payload::Encoded(bytes)))
}

pub(super) fn open_all<U: Data>(payloads: Result<Vec<Payload>>) -> Result<Vec<U>> {
    let mut results = Vec::new();
    for payload in payloads? {
        match payload {
            Payload::Encoded(bytes) => results.append(&mut Block::decode(&bytes)?),
            Payload::Local(value) => match (value as Box<dyn Any>).downcast() {
                Ok(value) => results.push(*value),
                Err(_) => unreachable!("a round has one type of result"),
            },
        }
    }
    Ok(results)
}
