//! The map outputs of one process: in memory while the budget allows, else in the store.
//!
//! Each shuffle has an index from a partition to the outputs that have records for it, so a reducer
//! pays nothing for the others.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Weak};

use bytes::Bytes;
use rdd_sync::Mutex;

use super::cursor::lane_by_lane;
use super::{Journal, OutputCursor, Resident};
use crate::backend::shuffle::{MapOutputId, MapOutputWriter, Residence, ShuffleStore};
use crate::protocol::{MapLocation, Message, Messages, Selection, ShuffleLayout};
use crate::{Error, ExecutorId, Result, ShuffleId};

pub(crate) struct MapOutputs {
    store: Arc<dyn ShuffleStore>,
    residence: Residence,
    state: Mutex<Shuffles>,
}

#[derive(Default)]
struct Shuffles {
    shuffles: HashMap<ShuffleId, HeldShuffle>,
    /// The positions of the outputs that can move to the store, those of the oldest shuffle first.
    evictable: BTreeSet<(ShuffleId, usize)>,
}

#[derive(Default)]
struct HeldShuffle {
    layout: Option<ShuffleLayout>,
    outputs: Vec<(MapOutputId, Option<Arc<Resident>>)>,
    /// The positions of the outputs that have records for most partitions.
    dense: Vec<u32>,
    /// For each partition, those of the other outputs that have records for it.
    sparse: Vec<Vec<u32>>,
    /// The locations that were last asked about, and their holders.
    holders: Option<(Weak<[MapLocation]>, Arc<Holders>)>,
}

/// The map tasks whose outputs each executor has, ascending; under `None`, those in a shared store.
pub(crate) type Holders = BTreeMap<Option<ExecutorId>, Vec<usize>>;

impl MapOutputs {
    pub fn new(store: Box<dyn ShuffleStore>, residence: Residence) -> Self {
        Self { store: store.into(), residence, state: Mutex::default() }
    }

    /// Starts to write an output to the store.
    pub fn store(&self, id: MapOutputId, buckets: usize) -> Result<Box<dyn MapOutputWriter>> {
        self.store.writer(id, buckets)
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
        let Shuffles { shuffles, evictable } = &mut *self.state.lock();
        let shuffle = shuffles.entry(id.shuffle).or_default();
        let position = shuffle.outputs.len();
        shuffle.layout = Some(layout);
        evictable.extend(resident.as_ref().map(|_| (id.shuffle, position)));
        if occupied.len() > partitions / 2 {
            shuffle.dense.push(position as u32);
        } else if !occupied.is_empty() {
            shuffle.sparse.resize_with(partitions, Vec::new);
            for &partition in occupied {
                shuffle.sparse[partition].push(position as u32);
            }
        }
        shuffle.outputs.push((id, resident.map(Arc::new)));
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

    /// All blocks that this process has of what is wanted, in the order in which a reducer reads.
    /// Fails if the shuffle has fewer than `expected` outputs here.
    pub fn serve(
        &self,
        layout: ShuffleLayout,
        wanted: &Selection,
        expected: usize,
    ) -> Result<Messages> {
        let state = self.state.lock();
        let shuffle = state.shuffles.get(&layout.id).filter(|it| it.outputs.len() >= expected);
        let shuffle = shuffle.ok_or_else(|| Error::other("map outputs are gone"))?;
        let sparse = shuffle.sparse.get(wanted.partition).into_iter().flatten();
        let mut cursors =
            Vec::from_iter(shuffle.dense.iter().chain(sparse).filter_map(|&output| {
                let (id, resident) = &shuffle.outputs[output as usize];
                wanted.maps.contains(&id.map).then(|| OutputCursor::new(*id, resident.as_ref()))
            }));
        drop(state);
        cursors.sort_by_key(|cursor| cursor.id.map);
        Ok(self.read(layout, wanted, cursors))
    }

    /// As [`serve`](Self::serve), from these outputs, which are in the order of their map tasks.
    pub fn read(
        &self,
        layout: ShuffleLayout,
        wanted: &Selection,
        cursors: Vec<OutputCursor>,
    ) -> Messages {
        lane_by_lane(
            self.store.clone(),
            wanted.partition * layout.lanes,
            wanted.lanes.clone(),
            cursors,
        )
    }

    /// The layout of an output's shuffle, and each of its blocks with its bucket as the tag.
    pub fn whole(&self, id: MapOutputId) -> Option<(ShuffleLayout, Messages)> {
        let state = self.state.lock();
        let shuffle = state.shuffles.get(&id.shuffle)?;
        let (_, resident) = shuffle.outputs.iter().find(|(other, _)| *other == id)?;
        let (layout, store) = (shuffle.layout?, self.store.clone());
        let mut cursor = OutputCursor::new(id, resident.as_ref());
        let blocks = (0..layout.buckets()).flat_map(move |bucket| {
            let blocks = cursor.read(&*store, bucket..bucket + 1);
            blocks.map(move |block| Ok(Message { tag: bucket as u64, bytes: block? }))
        });
        Some((layout, Box::new(blocks)))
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
        let buckets = state.shuffles[&shuffle].layout.map_or(0, |layout| layout.buckets());
        drop(state);

        if let Err(error) = self.write(id, buckets, &output, task) {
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

    fn write(
        &self,
        id: MapOutputId,
        buckets: usize,
        output: &Resident,
        task: &Journal,
    ) -> Result<()> {
        let mut stored = self.store(id, buckets)?;
        let mut written = 0;
        for (position, bucket) in output.buckets().enumerate() {
            written += store_block(&mut *stored, bucket, output.block_at(position))?;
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

/// Writes a block, sealed and compressed if that pays, and returns the bytes that it takes.
pub(crate) fn store_block(
    to: &mut dyn MapOutputWriter,
    bucket: usize,
    plain: Bytes,
) -> Result<u64> {
    let block = rdd_codec::compress_block(rdd_codec::seal_block(plain));
    let bytes = block.len() as u64;
    to.append(bucket, block).map(|()| bytes)
}
