//! The seam between the engine and the place where shuffle blocks are kept.

pub mod conformance;

use std::fmt;
use std::ops::Range;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::storage::Stores;
use crate::{Result, Scratch, ShuffleId, TaskId};

/// A way to keep shuffle blocks.
///
/// The engine partitions, combines, encodes and checksums records; a manager only keeps opaque
/// blocks. The value itself is configuration: it is serialised to every executor, and each one
/// opens its own [`ShuffleStore`].
pub trait ShuffleManager: Send + Sync + 'static {
    /// Opens the store of one process.
    fn open(&self, env: &ShuffleEnv) -> Result<Box<dyn ShuffleStore>>;

    /// Which map outputs the engine hands to the store, and who can read them.
    fn residence(&self) -> Residence {
        Residence::Local
    }

    /// Deletes what the context has left outside the scratch folders. The driver calls this once
    /// its executors have stopped, and reports an error as a warning.
    fn clean_up(&self, _stores: &Stores, _context_id: &str) -> Result<()> {
        Ok(())
    }
}

/// What a [`ShuffleStore`] may use.
#[derive(Clone)]
#[non_exhaustive]
pub struct ShuffleEnv {
    /// This process's private folder on local disk.
    pub scratch: Scratch,
    /// The context's stores, for a manager that keeps blocks in one of them.
    pub stores: Stores,
    /// A random name that all processes of one context share, and no other context has.
    pub context_id: String,
}

/// Keeps the map outputs of one process. Tasks call it from many threads at once.
pub trait ShuffleStore: Send + Sync + 'static {
    /// Starts a map output with blocks for partitions `0..partitions`.
    fn writer(&self, output: MapOutputId, partitions: usize) -> Result<Box<dyn MapOutputWriter>>;

    /// Reads one partition of a committed output: exactly the blocks that were appended to it,
    /// in order, or else an error. The engine answers an error by running the map task again.
    /// It also verifies each block, so a store need only see to it that none is left out.
    fn read(&self, output: MapOutputId, partition: usize) -> Result<Blocks>;

    /// For a [shared](Residence::Shared) store in which each read is dear: the blocks of as many of
    /// the first `partitions` as take at most `bytes` together, one list for each. The engine is
    /// about to need them all, and [reads](Self::read) those singly that this leaves out.
    fn read_ahead(
        &self,
        _output: MapOutputId,
        _partitions: Range<usize>,
        _bytes: u64,
    ) -> Result<Vec<Vec<Bytes>>> {
        Ok(Vec::new())
    }

    /// Discards all outputs of a shuffle. The shuffle may have none here.
    fn remove(&self, shuffle: ShuffleId);
}

/// Writes one map output. Dropping it without [`commit`](Self::commit) leaves nothing behind.
pub trait MapOutputWriter: Send {
    /// Adds a block to a partition.
    ///
    /// Blocks come in runs of ascending partitions: one run, and one more for each time that the
    /// task ran out of memory.
    fn append(&mut self, partition: usize, block: Bytes) -> Result<()>;

    /// Makes the output readable.
    fn commit(self: Box<Self>) -> Result<()>;
}

/// Blocks, read one at a time.
pub type Blocks = Box<dyn Iterator<Item = Result<Bytes>> + Send>;

/// Which map outputs a [`ShuffleStore`] gets, and who can read them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Residence {
    /// Every output. Other executors fetch from the one that wrote it, and it is lost with that one.
    Local,
    /// As `Local`, but the engine keeps outputs in memory while the budget allows.
    Overflow,
    /// Every output. Each executor reads it through its own store, so it outlives its writer.
    Shared,
}

/// Names the output of one attempt at a map task. No id is committed twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MapOutputId {
    /// The shuffle.
    pub shuffle: ShuffleId,
    /// The input partition that the task read.
    pub map: usize,
    /// The attempt that wrote it.
    pub task: TaskId,
}

impl MapOutputId {
    /// Names an output.
    pub fn new(shuffle: ShuffleId, map: usize, task: TaskId) -> Self {
        Self { shuffle, map, task }
    }
}

/// A name that is fit for a file: `shuffle-3-map-0-task-17`.
impl fmt::Display for MapOutputId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "shuffle-{}-map-{}-task-{}", self.shuffle, self.map, self.task)
    }
}
