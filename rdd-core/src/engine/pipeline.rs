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
    pub compute: R,
    pub cache: Option<CacheStep<R>>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Input {
    /// The position of an earlier step.
    Narrow(usize),
    Shuffle(ShuffleLayout),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct CacheStep<R = Routine> {
    pub id: CacheId,
    pub level: StorageLevel,
    /// Rises when recovery changes a shuffle upstream, which voids what was cached before.
    pub stamp: u64,
    /// Reads the partition through the cache.
    pub read: R,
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
            let convert_cache = |&CacheStep { id, level, stamp, ref read }| -> Result<_> {
                Ok(CacheStep { id, level, stamp, read: convert(read)? })
            };
            Ok(Step {
                owner: step.owner,
                site: step.site.clone(),
                partitions: step.partitions,
                inputs: step.inputs.clone(),
                compute: convert(&step.compute)?,
                cache: step.cache.as_ref().map(convert_cache).transpose()?,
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
