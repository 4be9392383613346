//! The partition that an RDD is asked to compute, and its way to its parents.

use std::any::{TypeId, type_name};
use std::sync::Arc;

use super::scope::Scope;
use super::{Made, TaskContext, TaskPortion};
use crate::batches::Stream;
use crate::partitioner::spread;
use crate::protocol::{CacheKey, Division, Grain, Input, Pledge, Step, TaskFailure, TaskOutput};
use crate::worker::Failure;
use crate::{Batches, Error, ErrorKind, Result};

/// One partition of one RDD, as [`RddImpl::compute`](crate::RddImpl::compute) is asked for it.
#[derive(Clone)]
pub struct Partition {
    task: TaskContext,
    step: usize,
    index: usize,
    needs_fixed_order: bool,
    /// Set while its reader is the first pass of an operator that reads it twice.
    is_first_pass: bool,
    /// Set if only a part of it is wanted.
    portion: Option<Arc<TaskPortion>>,
}

impl Partition {
    /// Which partition of the RDD this is.
    pub fn index(&self) -> usize {
        self.index
    }

    /// How many partitions the RDD has.
    pub fn count(&self) -> usize {
        self.step().partitions
    }

    /// The task that is computing it.
    pub fn task(&self) -> &TaskContext {
        &self.task
    }

    /// Reads partition `index` of the parent behind the RDD's `dependency`-th dependency, from
    /// the cache if it is there. `T` must be that parent's record type.
    pub fn parent<T: 'static>(&self, dependency: usize, index: usize) -> Result<Batches<T>> {
        self.parent_stream(dependency, index, TypeId::of::<T>(), type_name::<T>()).map(Batches::of)
    }

    fn parent_stream(
        &self,
        dependency: usize,
        index: usize,
        id: TypeId,
        name: &str,
    ) -> Result<Stream> {
        let parent = self.narrow_parent(dependency, index)?;
        let key = |cache| CacheKey::whole(cache, index);
        // A portion comes to a cache only if that is newer than the division.
        let cache = parent.step().cache.as_ref().filter(|_| parent.portion.is_none());
        let (records, found) = match cache {
            Some(cache) if !self.task.must_recompute(parent.step, key(cache.id))? => {
                parent.open(cache.read, false)?
            }
            _ => parent.compute()?,
        };
        if found != id {
            let site = &parent.step().site;
            return Err(Error::invalid_input(format!(
                "the records of {site} were read as {name}, which they are not"
            )));
        }
        Ok(records)
    }

    /// The same partition of the first parent.
    pub(crate) fn input<T: 'static>(&self) -> Result<Batches<T>> {
        self.parent(0, self.index)
    }

    /// As [`input`](Self::input), for the last step of a first pass. A transient cache of the
    /// parent keeps what is read.
    pub(crate) fn first_pass<T: 'static>(&self) -> Result<Batches<T>> {
        Self { is_first_pass: true, ..self.clone() }.input()
    }

    pub(crate) fn is_first_pass(&self) -> bool {
        self.is_first_pass
    }

    pub(crate) fn parent_partitions(&self, dependency: usize) -> Result<usize> {
        Ok(match self.dependency(dependency)? {
            Input::Narrow(step) => self.task.pipeline().steps[*step].partitions,
            Input::Shuffle(layout) => layout.partitions,
        })
    }

    pub(crate) fn dependency(&self, dependency: usize) -> Result<&Input> {
        let inputs = &self.step().inputs;
        inputs.get(dependency).ok_or_else(|| {
            let count = inputs.len();
            Error::invalid_input(format!("dependency {dependency} was read, but there are {count}"))
        })
    }

    fn narrow_parent(&self, dependency: usize, index: usize) -> Result<Self> {
        let &Input::Narrow(step) = self.dependency(dependency)? else {
            return Err(Error::invalid_input(format!("dependency {dependency} is a shuffle")));
        };
        // A cached partition has one order for all of its readers.
        let steps = &self.task.pipeline().steps;
        let portion = self.portion.clone().filter(|it| it.passes(steps, self.step, step));
        let needs_fixed_order = match steps[step].cache.as_ref().filter(|_| portion.is_none()) {
            Some(cache) => cache.fixes_order_of(index),
            None => self.step().input_order.is_needed(self.needs_fixed_order),
        };
        let is_first_pass = self.is_first_pass && self.step + 1 == steps.len();
        let task = self.task.clone();
        let parent = Self { task, step, index, needs_fixed_order, is_first_pass, portion };
        if index >= parent.count() {
            let count = parent.count();
            let message = format!("partition {index} of a parent was read, but it has {count}");
            return Err(Error::invalid_input(message));
        }
        Ok(parent)
    }

    /// Whether a reader depends on the positions of the records, so that their order must not
    /// depend on the memory budget.
    pub(crate) fn needs_fixed_order(&self) -> bool {
        self.needs_fixed_order
    }

    pub(crate) fn portion(&self) -> Option<&TaskPortion> {
        self.portion.as_deref()
    }

    /// One portion of this partition.
    pub(crate) fn in_portion(&self, division: &Division, index: usize) -> Result<Self> {
        let portion = TaskPortion::new(division, self.index, index, &self.task.pipeline().steps);
        if !portion.is_within_reach(self.step) {
            return Err(Error::other("a checkpoint has changed how its partition is computed"));
        }
        Ok(Self { portion: Some(portion), ..self.clone() })
    }

    /// For a keyed operator: tells the hashes of its portion's keys, if a parent gives all keys.
    pub(crate) fn own_keys(&self, dependency: usize) -> Option<impl Fn(u64) -> bool + use<>> {
        let (portion, step) = (self.portion()?, self.step());
        let (Grain::Key { lanes, is_hashed, .. }, Input::Narrow(parent)) =
            (step.grain, step.inputs[dependency])
        else {
            return None;
        };
        let is_whole = !portion.passes(&self.task.pipeline().steps, self.step, parent);
        let own = portion.lanes().filter(|_| is_whole)?;
        let buckets = if is_hashed { step.partitions * lanes } else { lanes };
        Some(move |hash| own.contains(&(spread(hash, buckets) % lanes)))
    }

    /// Tells the driver a digest of this partition, which must be the same in all jobs.
    pub(crate) fn pledge(&self, digest: u64) {
        let pledge = Pledge { step: self.step, partition: self.index, digest };
        self.task.journal().update(|log| log.notes.pledges.push(pledge));
    }

    /// The position of its step in the stage.
    pub(super) fn position(&self) -> usize {
        self.step
    }

    pub(crate) fn step(&self) -> &Step {
        &self.task.pipeline().steps[self.step]
    }

    /// Computes this partition, without a look at the cache. Gives the type of its records too.
    pub(crate) fn compute(&self) -> Result<(Stream, TypeId)> {
        self.open(self.step().compute, true)
    }

    fn open(&self, routine: usize, computes: bool) -> Result<(Stream, TypeId)> {
        match self.call(routine, computes)? {
            (Made::Records(records, id, owns_memory), scope) => {
                Ok((scope.around(records, owns_memory), id))
            }
            (Made::Output(_), _) => Err(Error::other("a step before the last gave no records")),
        }
    }

    fn call(&self, routine: usize, computes: bool) -> Result<(Made, Scope)> {
        let mut scope = Scope::new(self.clone(), computes);
        let made = scope.run(|| self.task.pipeline().routines[routine].call(self))?;
        Ok((made, scope))
    }

    /// Runs the last step of the task's stage, which reads all the others, or helps to fill a cache.
    pub(super) fn run_task(task: &TaskContext) -> Result<TaskOutput> {
        let (steps, inputs) = (&task.pipeline().steps, &task.setup().inputs);
        let mut last = Self {
            task: task.clone(),
            step: steps.len() - 1,
            index: task.partition_id(),
            needs_fixed_order: false,
            is_first_pass: false,
            portion: None,
        };
        if let Some(portion) = task.portion() {
            if inputs.division.portions(last.index).is_empty() {
                return last.help(portion.index);
            }
            last = last.in_portion(&inputs.division, portion.index)?;
        }
        let (Made::Output(output), mut scope) = last.call(last.step().compute, false)? else {
            return Err(Error::other("the last step gave no output"));
        };
        scope.finish();
        Ok(output)
    }

    /// A later attempt may have another job's plan, by which there is nothing to help with.
    fn help(mut self, portion: usize) -> Result<TaskOutput> {
        let task = self.task.clone();
        let helped = task.pipeline().helped.and_then(|step| {
            let cache = task.pipeline().steps[step].cache.as_ref()?;
            Some((step, cache, task.setup().inputs.caches.get(&cache.id)?))
        });
        if let Some((step, cache, division)) = helped
            && portion < division.portions(self.index).len()
        {
            (self.step, self.needs_fixed_order) = (step, cache.fixes_order_of(self.index));
            self.in_portion(division, portion)?.open(cache.read, false)?;
        }
        Ok(TaskOutput::Help)
    }

    /// Fails the task in this operator's name, unless one further upstream has failed it already.
    pub(super) fn blame(&self, error: Error) -> Error {
        self.task.journal().fail(|| {
            if error.kind() == ErrorKind::Cancelled && self.task.check_cancelled().is_err() {
                return Failure::Report(TaskFailure::Cancelled);
            }
            let place = format!("{}, partition {}", self.step().site, self.index);
            Failure::Report(TaskFailure::Failed(error.clone().within(place)))
        });
        error
    }
}
