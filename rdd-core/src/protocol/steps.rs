//! What a stage computes, as plain data.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Divisibility, Grain, Owner, ShuffleLayout};
use crate::{CacheId, CallSite, ShuffleId, StorageLevel};

/// One operator of a stage. Its code is named by its position among the stage's routines.
#[derive(Serialize, Deserialize)]
pub(crate) struct Step {
    pub owner: Owner,
    pub site: CallSite,
    pub partitions: usize,
    /// One for each dependency.
    pub inputs: Vec<Input>,
    /// For each range dependency, the first partition that reads it.
    pub starts: Vec<usize>,
    pub input_order: InputOrder,
    pub grain: Grain,
    /// Whether it can compute some of its lanes for about their share of the work.
    pub in_lanes: bool,
    pub compute: usize,
    pub cache: Option<CacheStep>,
}

impl Step {
    /// The steps that it reads.
    pub fn parents(&self) -> impl DoubleEndedIterator<Item = usize> {
        self.inputs.iter().filter_map(|input| match *input {
            Input::Narrow(step) => Some(step),
            Input::Shuffle(_) => None,
        })
    }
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

#[derive(Serialize, Deserialize)]
pub(crate) struct CacheStep {
    /// The routine that reads the partition through the cache.
    pub read: usize,
    pub id: CacheId,
    pub level: StorageLevel,
    /// Whether it only keeps a partition from a first pass until its next reader.
    pub is_transient: bool,
    /// Rises when recovery changes a shuffle upstream, which voids what was cached before.
    pub stamp: u64,
    /// If set, all partitions but these, which ascend, are computed in a fixed order.
    pub fixed_order: Option<Vec<usize>>,
    /// Partitions and versions that others have replaced, though a copy may be left somewhere.
    pub retired: Vec<(usize, u64)>,
}

impl CacheStep {
    pub fn fixes_order_of(&self, partition: usize) -> bool {
        self.fixed_order.as_ref().is_some_and(|all_but| all_but.binary_search(&partition).is_err())
    }

    /// Whether it is an operator's own, whose records must never be encoded.
    pub fn is_lossless(&self) -> bool {
        self.is_transient && !self.level.uses_disk()
    }
}

impl Input {
    pub fn shuffle(&self) -> Option<ShuffleId> {
        match self {
            Self::Narrow(_) => None,
            Self::Shuffle(layout) => Some(layout.id),
        }
    }
}

/// What the scheduler needs to know about a stage.
#[derive(Clone, Debug)]
pub struct StageOutline {
    /// The shuffle that it writes; `None` if its results go to the driver.
    pub shuffle: Option<ShuffleId>,
    /// The number of partitions, which may be 0.
    pub partitions: usize,
    /// The shuffles that it reads, each once.
    pub parents: Vec<ShuffleId>,
    /// Outputs that were made under a lower stamp stem from input that has changed since.
    pub stamp: u64,
    /// Whether its tasks must start together and be retried together.
    pub barrier: bool,
    /// The operator or action that needs its output.
    pub site: CallSite,
    /// Which of its partitions several tasks could compute.
    pub divisibility: Arc<Divisibility>,
}
