//! The map outputs of one process: in memory while the budget allows, else in the store.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Weak};

use rdd_sync::Mutex;

use super::{Held, Journal, StoredOutput};
use crate::backend::shuffle::{MapOutputId, Residence, ShuffleStore};
use crate::batches::Block;
use crate::protocol::{Message, Messages};
use crate::{Result, ShuffleId};

pub(crate) struct MapOutputs {
    store: Box<dyn ShuffleStore>,
    residence: Residence,
    resident: Mutex<BTreeMap<MapOutputId, Slot>>,
}

struct Slot {
    output: Arc<Resident>,
    /// Cleared by the task that starts to move it to the store.
    evictable: bool,
}

/// A map output in memory.
pub(crate) struct Resident {
    /// Ordered by bucket.
    pub blocks: Vec<(usize, Block)>,
    pub buckets: usize,
    pub _held: Held,
}

impl Resident {
    fn blocks_from(&self, bucket: usize) -> &[(usize, Block)] {
        &self.blocks[self.blocks.partition_point(|(other, _)| *other < bucket)..]
    }
}

/// Reads the buckets of one output of this process, in ascending order.
pub(crate) struct OutputCursor {
    id: MapOutputId,
    /// Weak, so that a reader does not keep an evicted output in memory.
    resident: Weak<Resident>,
    /// The buckets before this one are known to be empty or read.
    next_bucket: usize,
}

/// The blocks of one bucket.
pub(crate) type BucketBlocks = Box<dyn Iterator<Item = Result<Block>> + Send>;

/// Set in the tag of a message that carries an error about one output in place of a block.
pub(crate) const LOST_OUTPUT: u64 = 1 << 63;

impl MapOutputs {
    pub fn new(store: Box<dyn ShuffleStore>, residence: Residence) -> Self {
        Self { store, residence, resident: Mutex::default() }
    }

    /// Starts to write an output to the store.
    pub(crate) fn store(&self, id: MapOutputId, buckets: usize) -> Result<StoredOutput> {
        self.store.writer(id, buckets).map(StoredOutput::new)
    }

    pub(crate) fn residence(&self) -> Residence {
        self.residence
    }

    pub(crate) fn keep(&self, id: MapOutputId, output: Resident) {
        self.resident.lock().insert(id, Slot { output: Arc::new(output), evictable: true });
    }

    pub(crate) fn cursor(&self, id: MapOutputId) -> OutputCursor {
        let resident = self.resident.lock().get(&id).map(|slot| Arc::downgrade(&slot.output));
        OutputCursor { id, resident: resident.unwrap_or_default(), next_bucket: 0 }
    }

    /// The blocks of a bucket; `None` if it is known to have none.
    pub(crate) fn read(
        &self,
        cursor: &mut OutputCursor,
        bucket: usize,
    ) -> Result<Option<BucketBlocks>> {
        if bucket < cursor.next_bucket {
            return Ok(None);
        }
        let Some(output) = cursor.resident.upgrade() else {
            let blocks = self.store.read(cursor.id, bucket)?;
            return Ok(Some(Box::new(blocks.map(|bytes| {
                let bytes = bytes?;
                rdd_codec::verify_block(&bytes)?;
                Ok(Block::Encoded(bytes))
            }))));
        };
        let rest = output.blocks_from(bucket);
        let (own, later) = rest.split_at(rest.iter().take_while(|(at, _)| *at == bucket).count());
        cursor.next_bucket = later.first().map_or(usize::MAX, |(bucket, _)| *bucket);
        let blocks = Vec::from_iter(own.iter().map(|(_, block)| Ok(block.clone())));
        Ok((!blocks.is_empty()).then(|| Box::new(blocks.into_iter()) as _))
    }

    /// Answers a reducer in another process. A message's tag is its place in the order in which
    /// the reducer reads: `lane * outputs.len() + output`.
    pub fn serve(self: &Arc<Self>, outputs: &[MapOutputId], buckets: Range<usize>) -> Messages {
        let mut cursors = Vec::from_iter(outputs.iter().map(|&id| self.cursor(id)));
        let (this, count) = (self.clone(), outputs.len());
        Box::new((0..buckets.len().saturating_mul(count)).flat_map(move |place| {
            let blocks = this.read(&mut cursors[place % count], buckets.start + place / count);
            let blocks = blocks.unwrap_or_else(|error| Some(Box::new(std::iter::once(Err(error)))));
            blocks.into_iter().flatten().map(move |block| {
                Ok(match block.and_then(|block| block.to_bytes()) {
                    Ok(bytes) => Message { tag: place as u64, bytes },
                    Err(error) => {
                        Message { tag: place as u64 | LOST_OUTPUT, bytes: error.to_string().into() }
                    }
                })
            })
        }))
    }

    /// Moves one output of the oldest shuffle to the store. Returns whether it did.
    pub fn evict_one(&self, task: &Journal) -> bool {
        let mut resident = self.resident.lock();
        let Some((&id, slot)) = resident.iter_mut().find(|(_, slot)| slot.evictable) else {
            return false;
        };
        slot.evictable = false;
        let output = slot.output.clone();
        drop(resident);

        if let Err(error) = self.write(id, &output, task) {
            // The output stays in memory, and is still right. A task that has to spill reports
            // the state of the disk as its own failure.
            task.warn(format!("the memory budget cannot be kept: {error}"));
            return false;
        }
        let was_released = self.resident.lock().remove(&id).is_none();
        if was_released {
            self.store.remove(id.shuffle);
        }
        true
    }

    fn write(&self, id: MapOutputId, output: &Resident, task: &Journal) -> Result<()> {
        let mut stored = self.store(id, output.buckets)?;
        let mut written = 0;
        for (bucket, block) in &output.blocks {
            written += stored.append(*bucket, block.to_bytes()?)?;
        }
        task.spilled(written);
        stored.commit()
    }

    pub fn remove(&self, shuffle: ShuffleId) {
        let first = |shuffle| MapOutputId::new(shuffle, 0, crate::TaskId(0));
        let ids = first(shuffle)..first(ShuffleId(shuffle.0 + 1));
        let removed = Vec::from_iter(self.resident.lock().extract_if(ids, |_, _| true));
        drop(removed);
        self.store.remove(shuffle);
    }
}
