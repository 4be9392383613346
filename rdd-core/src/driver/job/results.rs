//! How the result of a task reaches the driver: as it is on threads, and else encoded.

use std::any::Any;

use crate::engine::{Payload, TaskOutput, check_result_size};
use crate::memory::Block;
use crate::task::{Routine, routine};
use crate::{Batches, Data, Error, Result, TaskContext};

/// The last step of a result stage.
pub(super) fn action<T: 'static, U: Data>(
    task: impl Fn(&TaskContext, Batches<T>) -> Result<U> + Clone + Send + Sync + 'static,
) -> Routine {
    routine(task, |task, partition| {
        result_of(partition.task(), task(partition.task(), partition.input()?)?)
    })
}

fn result_of<U: Data>(task: &TaskContext, value: U) -> Result<TaskOutput> {
    if !task.is_remote() {
        return Ok(TaskOutput::Value(Payload::Local(Box::new(value))));
    }
    let bytes = Block::encode(std::slice::from_ref(&value))?;
    check_result_size(bytes.len() as u64, task.pipeline().max_result_size)?;
    Ok(TaskOutput::Value(Payload::Encoded(bytes)))
}

pub(super) fn open<U: Data>(payload: Payload) -> Result<U> {
    let value = match payload {
        Payload::Local(value) => (value as Box<dyn Any>).downcast().ok().map(|value| *value),
        Payload::Encoded(bytes) => Block::decode(&bytes)?.pop(),
    };
    value.ok_or_else(|| Error::invalid_data("a task returned a result of another type"))
}
