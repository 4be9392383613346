//! The map outputs of one process: in memory while the budget allows, else in the store.
//!
//! Each shuffle has an index from a partition to the outputs that have records for it, so a reducer
//! pays nothing for the others.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Weak};

use rdd_sync::Mutex;

use super::{Journal, Resident, StoredOutput};
use crate::backend::shuffle::{Blocks, MapOutputId, Residence, ShuffleStore};
use crate::batches::Block;
use crate::protocol::{MapLocation, Message, Messages, ShuffleLayout};
use crate::{Error, ExecutorId, Result, ShuffleId, TaskId};

pub(crate) struct MapOutputs {
    store: Box<dyn ShuffleStore>,
    residence: Residence,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    shuffles: HashMap<ShuffleId, Shuffle>,
    /// The positions of the outputs that can move to the store, those of the oldest shuffle first.
    evictable: BTreeSet<(ShuffleId, usize)>,
}

#[derive(Default)]
struct Shuffle {
    layout: Option<ShuffleLayout>,
    outputs: Vec<(MapOutputId, Option<Arc<Resident>>)>,
    /// The positions of the outputs that have records for most partitions.
    dense: Vec<u32>,
    /// For each partition, those of the other outputs that have records for it, each with the
    /// number of earlier partitions that it has records for.
    sparse: Vec<Vec<(u32, u32)>>,
    /// The locations that were last asked about, and their holders.
    holders: Option<(Weak<[MapLocation]>, Arc<Holders>)>,
}

/// The map tasks whose outputs each executor has, ascending; under `None`, those in a shared store.
pub(crate) type Holders = BTreeMap<Option<ExecutorId>, Vec<usize>>;

/// Reads one output that this process can reach without another.
pub(crate) struct OutputCursor {
    pub id: MapOutputId,
    /// Weak, so that a reader does not keep an evicted output in memory.
    resident: Weak<Resident>,
    /// A guess at the bucket's place among the output's tails.
    tail: u32,
}

impl OutputCursor {
    pub fn in_store(id: MapOutputId) -> Self {
        Self { id, resident: Weak::new(), tail: 0 }
    }
}

/// The blocks of one bucket of one output.
pub(crate) enum BucketBlocks {
    Resident { output: Arc<Resident>, bucket: usize, tail: u32, next: usize },
    Stored(Blocks),
}

impl BucketBlocks {
    pub fn failed(error: Error) -> Self {
        Self::Stored(Box::new(std::iter::once(Err(error))))
    }
}

impl Iterator for BucketBlocks {
    type Item = Result<Block>;

    fn next(&mut self) -> Option<Result<Block>> {
        match self {
            Self::Resident { output, bucket, tail, next } => {
                *next += 1;
                output.block(*bucket, *next - 1, *tail as usize).map(Ok)
            }
            Self::Stored(blocks) => Some(blocks.next()?.and_then(|bytes| {
                rdd_codec::verify_block(&bytes)?;
                Ok(Block::Encoded(bytes))
            })),
        }
    }
}

/// Says in a message's tag which block it carries.
#[derive(Clone, Copy)]
pub(crate) struct Tag(pub u64);

impl Tag {
    /// From the top: the flag, a lane, a map task, and the low bits of the attempt that wrote it.
    const MAP_SHIFT: u32 = 29;
    const LANE_SHIFT: u32 = Self::MAP_SHIFT + 26;
    const IS_LOST: u64 = 1 << 63;

    fn of(lane: usize, output: MapOutputId) -> Self {
        let place = (lane as u64) << Self::LANE_SHIFT | (output.map as u64) << Self::MAP_SHIFT;
        Self(place | (output.task.0 % (1 << Self::MAP_SHIFT)))
    }

    /// Its lane and map task. A reducer reads in their order.
    pub fn place(self) -> (usize, usize) {
        let place = self.0 & !Self::IS_LOST;
        let map = (place % (1 << Self::LANE_SHIFT)) >> Self::MAP_SHIFT;
        ((place >> Self::LANE_SHIFT) as usize, map as usize)
    }

    pub fn is_from(self, task: TaskId) -> bool {
        (self.0 ^ task.0).is_multiple_of(1 << Self::MAP_SHIFT)
    }

    /// Whether the message carries an error about the output in place of a block.
    pub fn is_lost(self) -> bool {
        self.0 & Self::IS_LOST != 0
    }
}

impl MapOutputs {
    pub fn new(store: Box<dyn ShuffleStore>, residence: Residence) -> Self {
        Self { store, residence, state: Mutex::default() }
    }

    /// Starts to write an output to the store.
    pub fn store(&self, id: MapOutputId, buckets: usize) -> Result<StoredOutput> {
        self.store.writer(id, buckets).map(StoredOutput::new)
    }

    pub fn residence(&self) -> Residence {
        self.residence
    }

    /// Notes an output that is in memory, or else in the store. It has records for the `occupied`
    /// partitions.
    pub fn add(
        &self,
        id: MapOutputId,
        resident: Option<Resident>,
        occupied: &[usize],
        layout: ShuffleLayout,
    ) {
        let partitions = layout.partitions;
        let State { shuffles, evictable } = &mut *self.state.lock();
        let shuffle = shuffles.entry(id.shuffle).or_default();
        let position = shuffle.outputs.len();
        shuffle.layout = Some(layout);
        evictable.extend(resident.as_ref().map(|_| (id.shuffle, position)));
        shuffle.outputs.push((id, resident.map(Arc::new)));
        if occupied.len() > partitions / 2 {
            shuffle.dense.push(position as u32);
        } else if !occupied.is_empty() {
            shuffle.sparse.resize_with(partitions, Vec::new);
            for (&partition, earlier) in occupied.iter().zip(0..) {
                shuffle.sparse[partition].push((position as u32, earlier));
            }
        }
    }

    /// Who has the outputs at `locations`. All tasks of a stage ask the same.
    pub fn holders(&self, shuffle: ShuffleId, locations: &Arc<[MapLocation]>) -> Arc<Holders> {
        let (mut state, asked) = (self.state.lock(), Arc::downgrade(locations));
        let known = &mut state.shuffles.entry(shuffle).or_default().holders;
        known.take_if(|(earlier, _)| !earlier.ptr_eq(&asked));
        let find = || {
            let mut holders = Holders::new();
            for (map, location) in locations.iter().enumerate() {
                holders.entry(location.executor).or_default().push(map);
            }
            (asked, Arc::new(holders))
        };
        known.get_or_insert_with(find).1.clone()
    }

    /// The outputs that may have records for a partition, in the order of their map tasks. Fails
    /// if the shuffle has fewer than `expected` here.
    pub fn cursors(
        &self,
        id: ShuffleId,
        partition: usize,
        expected: usize,
    ) -> Result<Vec<OutputCursor>> {
        let state = self.state.lock();
        let shuffle = state.shuffles.get(&id).filter(|shuffle| shuffle.outputs.len() >= expected);
        let shuffle = shuffle.ok_or_else(|| Error::other("map outputs are gone"))?;
        let dense = shuffle.dense.iter().map(|&position| (position, 0));
        let sparse = shuffle.sparse.get(partition).map_or(&[][..], Vec::as_slice);
        // Each has a record or two, far from the others. In a loop of their own, the misses overlap.
        for &(position, tail) in sparse {
            if let (_, Some(output)) = &shuffle.outputs[position as usize] {
                output.prefetch_tail(tail as usize);
            }
        }
        let positions = dense.chain(sparse.iter().copied());
        let mut cursors = Vec::from_iter(positions.map(|(position, tail)| {
            let (id, resident) = &shuffle.outputs[position as usize];
            OutputCursor {
                id: *id,
                resident: resident.as_ref().map(Arc::downgrade).unwrap_or_default(),
                tail,
            }
        }));
        drop(state);
        cursors.sort_by_key(|cursor| cursor.id.map);
        Ok(cursors)
    }

    /// One output, and the layout of its shuffle.
    pub fn find(&self, id: MapOutputId) -> Option<(OutputCursor, ShuffleLayout)> {
        let state = self.state.lock();
        let shuffle = state.shuffles.get(&id.shuffle)?;
        let (_, resident) = shuffle.outputs.iter().find(|(other, _)| *other == id)?;
        let resident = resident.as_ref().map(Arc::downgrade).unwrap_or_default();
        Some((OutputCursor { id, resident, tail: 0 }, shuffle.layout?))
    }

    pub fn read(&self, cursor: &OutputCursor, bucket: usize) -> Result<BucketBlocks> {
        match cursor.resident.upgrade() {
            Some(output) => {
                Ok(BucketBlocks::Resident { output, bucket, tail: cursor.tail, next: 0 })
            }
            None => self.store.read(cursor.id, bucket).map(BucketBlocks::Stored),
        }
    }

    /// Answers a reducer in another process, in the order in which it reads.
    pub fn serve(
        self: &Arc<Self>,
        layout: ShuffleLayout,
        partition: usize,
        expected: usize,
    ) -> Result<Messages> {
        let (this, cursors) = (self.clone(), self.cursors(layout.id, partition, expected)?);
        Ok(Box::new((0..layout.lanes * cursors.len()).flat_map(move |place| {
            let (lane, cursor) = (place / cursors.len(), &cursors[place % cursors.len()]);
            let blocks = this.read(cursor, partition * layout.lanes + lane);
            let Tag(tag) = Tag::of(lane, cursor.id);
            blocks.unwrap_or_else(BucketBlocks::failed).map(move |block| {
                Ok(match block.and_then(|block| block.to_bytes()) {
                    Ok(bytes) => Message { tag, bytes },
                    Err(error) => {
                        Message { tag: tag | Tag::IS_LOST, bytes: error.to_string().into() }
                    }
                })
            })
        })))
    }

    /// Moves one output of the oldest shuffle to the store. Returns whether it did.
    pub fn evict_one(&self, task: &Journal) -> bool {
        let mut state = self.state.lock();
        let Some((shuffle, position)) = state.evictable.pop_first() else {
            return false;
        };
        let (id, Some(output)) = state.shuffles[&shuffle].outputs[position].clone() else {
            return true;
        };
        drop(state);

        if let Err(error) = self.write(id, &output, task) {
            // The output stays in memory, and is still right. A task that has to spill reports
            // the state of the disk as its own failure.
            task.warn(format!("the memory budget cannot be kept: {error}"));
            return false;
        }
        task.note_resident(shuffle, -(output.held.bytes() as i64));
        let mut state = self.state.lock();
        match state.shuffles.get_mut(&shuffle).map(|it| it.outputs.get_mut(position)) {
            Some(slot) => {
                slot.into_iter().filter(|(other, _)| *other == id).for_each(|it| it.1 = None)
            }
            // It was released meanwhile.
            None => self.store.remove(shuffle),
        }
        true
    }

    fn write(&self, id: MapOutputId, output: &Resident, task: &Journal) -> Result<()> {
        let mut stored = self.store(id, output.buckets)?;
        let mut written = 0;
        for (bucket, block) in output.all() {
            written += stored.append(bucket, block.to_bytes()?)?;
        }
        task.spilled(written);
        stored.commit()
    }

    pub fn remove(&self, shuffle: ShuffleId) {
        let mut state = self.state.lock();
        let removed = state.shuffles.remove(&shuffle);
        state.evictable.extract_if((shuffle, 0)..=(shuffle, usize::MAX), |_| true).for_each(drop);
        drop(state);
        drop(removed);
        self.store.remove(shuffle);
    }
}
