//! The plan of one stage: all that a worker needs to run its tasks.

use std::sync::Weak;

use serde::{Deserialize, Serialize};

use super::Services;
use crate::accumulator::Owner;
use crate::task::Routine;
use crate::{CacheId, CallSite, Result, ShuffleId, StorageLevel};

/// A flat list, so that nothing recurses on the length of a chain. `R` is the code of a step:
/// runnable, or packed for the way to an executor.
#[derive(Serialize, Deserialize)]
pub(crate) struct Pipeline<R = Routine> {
    /// Parents first. The last step writes the shuffle or computes the action's result.
    pub steps: Vec<Step<R>>,
    /// The shuffle that the stage writes.
    pub output: Option<ShuffleLayout>,
    /// The most that a task may send to the driver.
    pub max_result_size: u64,
    /// The first step that makes this a barrier stage.
    pub first_barrier: Option<usize>,
    /// Leads nowhere in an executor process.
    #[serde(skip)]
    pub driver: Weak<Services>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Step<R = Routine> {
    pub owner: Owner,
    pub site: CallSite,
    pub partitions: usize,
    /// One for each dependency.
    pub inputs: Vec<Input>,
    pub input_order: InputOrder,
    pub compute: R,
    pub cache: Option<CacheStep>,
    /// Reads the partition through its cache.
    pub read_cache: Option<R>,
}

/// What the order of an operator's input means to it.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum InputOrder {
    /// It decides the order of the output.
    PassedOn,
    /// It decides the output itself, as when records are numbered or sampled.
    Needed,
    /// Nothing.
    Ignored,
}

impl InputOrder {
    /// Whether the input must come in a fixed order, given whether the output must.
    pub fn is_needed(self, by_readers: bool) -> bool {
        self == Self::Needed || self == Self::PassedOn && by_readers
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Input {
    /// The position of an earlier step.
    Narrow(usize),
    Shuffle(ShuffleLayout),
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct CacheStep {
    pub id: CacheId,
    pub level: StorageLevel,
    /// Rises when recovery changes a shuffle upstream, which voids what was cached before.
    pub stamp: u64,
    /// If set, all partitions but these, which ascend, are computed in a fixed order.
    pub fixed_order: Option<Vec<usize>>,
    /// Partitions and versions that others have replaced, though a copy may be left somewhere.
    pub retired: Vec<(usize, u64)>,
}

/// How a shuffle's records are spread.
///
/// Each partition is cut into `lanes` buckets, and a key's records all lie in one of them. A
/// reducer finishes one lane before it reads the next, so its table or sort fits the CPU's cache.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct ShuffleLayout {
    pub id: ShuffleId,
    pub partitions: usize,
    pub lanes: usize,
}

impl ShuffleLayout {
    pub fn buckets(&self) -> usize {
        self.partitions * self.lanes
    }
}

impl<R> Pipeline<R> {
    /// The same plan with its code in another form. An error names the step.
    pub fn convert<S>(&self, convert: impl Fn(&R) -> Result<S>) -> Result<Pipeline<S>> {
        let convert_step = |step: &Step<R>| {
            let convert = |code| convert(code).map_err(|error| error.context(&step.site));
            Ok(Step {
                owner: step.owner,
                site: step.site.clone(),
                partitions: step.partitions,
                inputs: step.inputs.clone(),
                input_order: step.input_order,
                compute: convert(&step.compute)?,
                cache: step.cache.clone(),
                read_cache: step.read_cache.as_ref().map(convert).transpose()?,
            })
        };
        Ok(Pipeline {
            steps: self.steps.iter().map(convert_step).collect::<Result<_>>()?,
            output: self.output,
            max_result_size: self.max_result_size,
            first_barrier: self.first_barrier,
            driver: self.driver.clone(),
        })
    }
}
