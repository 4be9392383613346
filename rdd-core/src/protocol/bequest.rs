//! What an executor that leaves hands to one that stays.

use serde::{Deserialize, Serialize};

use super::{CacheKey, CacheNote};
use crate::backend::shuffle::MapOutputId;
use crate::{ExecutorId, TaskId};

/// A map output that moves to another executor.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Move {
    /// The original.
    pub output: MapOutputId,
    /// The copy counts as this task's output, since no store may get an id twice.
    pub copy: TaskId,
}

/// What one executor is to copy from another.
#[derive(Serialize, Deserialize)]
pub struct Bequest {
    pub(crate) from: ExecutorId,
    pub(crate) outputs: Vec<Move>,
    pub(crate) cached: Vec<CacheKey>,
}

/// What has become of a [`Bequest`].
#[derive(Serialize, Deserialize)]
pub struct Receipt {
    /// The executor that leaves.
    pub from: ExecutorId,
    /// The map outputs that were copied.
    pub outputs: Vec<Move>,
    pub(crate) cached: Vec<CacheNote>,
    /// Why something was not copied, if so.
    pub failure: Option<String>,
}

impl Receipt {
    /// Says that nothing was copied.
    pub fn refusing(bequest: &Bequest, why: String) -> Self {
        Self { from: bequest.from, outputs: Vec::new(), cached: Vec::new(), failure: Some(why) }
    }
}
