//! The reduce side of a shuffle.
//!
//! Blocks are always read lane by lane and, within a lane, in the order of the map tasks,
//! wherever they are. A reducer that runs again therefore sees the same records in the same order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use crate::backend::shuffle::MapOutputId;
use crate::batches::{Block, Decoder, Stream};
use crate::protocol::{MapLocation, Message, Messages, Peer, Request, ShuffleLayout, TaskFailure};
use crate::worker::{BucketBlocks, Failure, OutputCursor, Tag};
use crate::{Error, ExecutorId, Result, TaskContext};

pub(super) struct Reader {
    task: TaskContext,
    layout: ShuffleLayout,
    partition: usize,
    locations: Arc<[MapLocation]>,
    lane: usize,
    /// The outputs that are read without another process, and how many of them this lane has begun.
    local: Vec<OutputCursor>,
    begun: usize,
    local_blocks: Option<BucketBlocks>,
    fetches: Vec<Fetch>,
    /// The fetches whose next message has been received, by its lane and map task.
    waiting: BinaryHeap<Reverse<((usize, usize), usize)>>,
    /// The fetches whose next message has not.
    behind: Vec<usize>,
    records: u64,
    bytes: u64,
}

/// All that is read from one other executor.
struct Fetch {
    holder: ExecutorId,
    /// One of the map tasks whose outputs it has.
    map: usize,
    messages: Messages,
    next: Option<Message>,
}

impl Reader {
    pub fn open(task: &TaskContext, layout: ShuffleLayout, partition: usize) -> Result<Self> {
        let unknown = || Error::other(format!("the outputs of shuffle {} are unknown", layout.id));
        let locations = task.setup().inputs.get(&layout.id).ok_or_else(unknown)?.clone();
        let mut reader = Self {
            task: task.clone(),
            layout,
            partition,
            locations,
            lane: 0,
            local: Vec::new(),
            begun: 0,
            local_blocks: None,
            fetches: Vec::new(),
            waiting: BinaryHeap::new(),
            behind: Vec::new(),
            records: 0,
            bytes: 0,
        };
        let holders = task.worker().outputs().holders(layout.id, &reader.locations);
        let others =
            holders.keys().flatten().filter(|&&holder| holder != task.worker().id()).count();
        for (&holder, maps) in &*holders {
            reader.add_holder(holder, maps, others)?;
        }
        reader.local.sort_by_key(|cursor| cursor.id.map);
        Ok(reader)
    }

    fn add_holder(
        &mut self,
        holder: Option<ExecutorId>,
        maps: &[usize],
        streams: usize,
    ) -> Result<()> {
        let (worker, outputs) = (self.task.worker(), maps.len());
        match holder {
            None => {
                let shared = Vec::from_iter(
                    maps.iter().map(|&map| OutputCursor::in_store(self.output(map))),
                );
                self.local.extend(shared);
            }
            Some(holder) if holder == worker.id() => {
                let cursors = worker.outputs().cursors(self.layout.id, self.partition, outputs);
                let mut cursors =
                    cursors.map_err(|cause| self.lost(maps[0], Some(holder), cause))?;
                // Attempts that did not count have left outputs too.
                cursors.retain(|cursor| cursor.id == self.output(cursor.id.map));
                self.local.append(&mut cursors);
            }
            Some(holder) => {
                let request =
                    Request::Shuffle { layout: self.layout, partition: self.partition, outputs };
                let cancel = self.task.journal().cancel.clone();
                let messages = worker.remote().fetch(
                    Peer::Executor(holder),
                    request.encode()?,
                    streams,
                    cancel,
                );
                self.behind.push(self.fetches.len());
                self.fetches.push(Fetch { holder, map: maps[0], messages, next: None });
            }
        }
        Ok(())
    }

    fn output(&self, map: usize) -> MapOutputId {
        MapOutputId::new(self.layout.id, map, self.locations[map].task)
    }

    pub fn start_lane(&mut self, lane: usize) {
        (self.lane, self.begun, self.local_blocks) = (lane, 0, None);
    }

    /// The records of the lane's next block.
    pub fn next_records(&mut self, decoder: Decoder) -> Result<Option<Stream>> {
        let Some(block) = self.next_block()? else { return Ok(None) };
        let encoded = if let Block::Encoded(bytes) = &block { Some(bytes.len()) } else { None };
        let (count, records) = decoder.read(block)?;
        self.records += count as u64;
        self.bytes += encoded.unwrap_or(count * decoder.size) as u64;
        Ok(Some(records))
    }

    fn next_block(&mut self) -> Result<Option<Block>> {
        self.task.check_cancelled()?;
        loop {
            if let Some(block) = self.local_blocks.as_mut().and_then(Iterator::next) {
                let map = self.local[self.begun - 1].id.map;
                return block.map(Some).map_err(|cause| self.lost(map, None, cause));
            }
            self.local_blocks = None;
            self.receive()?;
            let cursor = self.local.get(self.begun);
            let local_place = (self.lane, cursor.map_or(usize::MAX, |cursor| cursor.id.map));
            if let Some(&Reverse((place, fetch))) =
                self.waiting.peek().filter(|it| it.0.0 < local_place)
            {
                self.waiting.pop();
                self.behind.push(fetch);
                // An earlier lane's reader stopped early.
                match self.fetches[fetch].next.take().filter(|_| place.0 == self.lane) {
                    Some(message) => return self.open_message(message).map(Some),
                    None => continue,
                }
            }
            let Some(cursor) = cursor else { return Ok(None) };
            let bucket = self.partition * self.layout.lanes + self.lane;
            let blocks = self.task.worker().outputs().read(cursor, bucket);
            self.local_blocks =
                Some(blocks.map_err(|cause| self.lost(cursor.id.map, None, cause))?);
            self.begun += 1;
        }
    }

    /// Waits for the next message of each fetch, or for its end.
    fn receive(&mut self) -> Result<()> {
        while let Some(index) = self.behind.pop() {
            let Fetch { holder, map, ref mut messages, .. } = self.fetches[index];
            let counts = |message: &Message| {
                let tag = Tag(message.tag);
                let location = self.locations.get(tag.place().1);
                location.is_some_and(|at| at.executor == Some(holder) && tag.is_from(at.task))
            };
            let next = messages.find(|message| message.as_ref().map_or(true, counts)).transpose();
            if let Some(message) = next.map_err(|cause| self.lost(map, Some(holder), cause))? {
                self.waiting.push(Reverse((Tag(message.tag).place(), index)));
                self.fetches[index].next = Some(message);
            }
        }
        Ok(())
    }

    fn open_message(&self, Message { tag, bytes }: Message) -> Result<Block> {
        let checked = match Tag(tag).is_lost() {
            false => rdd_codec::verify_block(&bytes).map_err(Error::from),
            true => Err(Error::other(String::from_utf8_lossy(&bytes))),
        };
        checked.map_err(|cause| self.lost(Tag(tag).place().1, None, cause))?;
        Ok(Block::Encoded(bytes))
    }

    /// Fails the task in the way that has the scheduler make the output again.
    fn lost(&self, map: usize, unreachable: Option<ExecutorId>, cause: Error) -> Error {
        if let Err(cancelled) = self.task.check_cancelled() {
            return cancelled;
        }
        let output = self.output(map);
        let failure = TaskFailure::InputLost { output, unreachable, cause: cause.clone() };
        self.task.journal().fail(|| Failure::Report(failure));
        cause
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.task.journal().update(|log| {
            log.metrics.records_read += self.records;
            log.metrics.shuffle_bytes_read += self.bytes;
            log.notes.main_shuffle =
                log.notes.main_shuffle.max(Some((self.records, self.layout.id)));
        });
    }
}
