//! The reduce side of a shuffle.
//!
//! Blocks are always read lane by lane and, within a lane, in the order of the map tasks,
//! wherever they are. A reducer that runs again therefore sees the same records in the same order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use crate::backend::shuffle::MapOutputId;
use crate::batches::{Batch, Decoder};
use crate::protocol::{
    BlockTag, MapLocation, Message, Messages, Peer, Request, Selection, ShuffleLayout, TaskFailure,
};
use crate::worker::{Failure, OutputCursor};
use crate::{Error, ExecutorId, Result, TaskContext};

/// This part of a task's share may be read ahead from a shared store.
const AHEAD_PER_SHARE: u64 = 4;

/// Merges what each holder of map outputs has for one partition.
pub(super) struct ShuffleReader {
    task: TaskContext,
    layout: ShuffleLayout,
    locations: Arc<[MapLocation]>,
    fetches: Vec<Fetch>,
    /// The fetches whose next message has been received, by its lane and map task.
    waiting: BinaryHeap<Reverse<((usize, usize), usize)>>,
    /// The fetches whose next message has not.
    behind: Vec<usize>,
    records: u64,
    bytes: u64,
}

/// All that is read from one executor, which may be this one, or from the shared store.
struct Fetch {
    holder: Option<ExecutorId>,
    /// One of the map tasks whose outputs it has.
    map: usize,
    messages: Messages,
    next: Option<Message>,
}

impl ShuffleReader {
    pub fn open(task: &TaskContext, layout: ShuffleLayout, wanted: &Selection) -> Result<Self> {
        let unknown = || Error::other(format!("the outputs of shuffle {} are unknown", layout.id));
        let locations = task.setup().inputs.shuffles.get(&layout.id).ok_or_else(unknown)?.clone();
        let (worker, (fetches, waiting, behind, records, bytes)) =
            (task.worker(), Default::default());
        let mut reader = Self {
            task: task.clone(),
            layout,
            locations,
            fetches,
            waiting,
            behind,
            records,
            bytes,
        };
        let holders = worker.outputs().holders(layout.id, &reader.locations);
        let holders = holders.iter().map(|(&holder, maps)| {
            let before = |end| maps.partition_point(|&map| map < end);
            (holder, &maps[before(wanted.maps.start)..before(wanted.maps.end)])
        });
        let holders = holders.filter(|(_, maps)| !maps.is_empty());
        let others = holders.clone().filter(|it| it.0.is_some_and(|id| id != worker.id())).count();
        for (holder, maps) in holders {
            let messages = match holder {
                None => {
                    let ahead = task.memory_share() / AHEAD_PER_SHARE / maps.len() as u64;
                    let cursor = |&map| {
                        OutputCursor::shared(reader.output(map), ahead, worker.budget().hold())
                    };
                    worker.outputs().read(layout, wanted, maps.iter().map(cursor).collect())
                }
                Some(own) if own == worker.id() => {
                    let messages = worker.outputs().serve(layout, wanted, maps.len());
                    messages.map_err(|cause| reader.lost(maps[0], holder, cause))?
                }
                Some(other) => {
                    let request =
                        Request::Shuffle { layout, wanted: wanted.clone(), outputs: maps.len() };
                    let cancel = task.journal().cancel.clone();
                    worker.remote().fetch(Peer::Executor(other), request.encode()?, others, cancel)
                }
            };
            reader.behind.push(reader.fetches.len());
            reader.fetches.push(Fetch { holder, map: maps[0], messages, next: None });
        }
        Ok(reader)
    }

    fn output(&self, map: usize) -> MapOutputId {
        MapOutputId::new(self.layout.id, map, self.locations[map].task)
    }

    /// The records of a lane's next block. Lanes must be read in order.
    pub fn next_records(&mut self, lane: usize, decoder: Decoder) -> Result<Option<Batch>> {
        let Some(fetch) = self.next_fetch(lane)? else { return Ok(None) };
        let Fetch { holder, next, .. } = &mut self.fetches[fetch];
        let Some(Message { tag, bytes }) = next.take() else { return Ok(None) };
        let (tag, is_own) = (BlockTag(tag), *holder == Some(self.task.worker().id()));
        let lost = |cause| self.lost(tag.place().1, None, cause);
        let records = match tag {
            _ if tag.is_lost() => return Err(lost(Error::other(String::from_utf8_lossy(&bytes)))),
            _ if tag.is_resident() && is_own => decoder.read_resident(&bytes)?,
            _ => decoder.read_stored(&bytes, &lost)?,
        };
        self.records += records.len() as u64;
        self.bytes += bytes.len() as u64;
        Ok(Some(records))
    }

    /// The fetch that has the next message of a lane.
    fn next_fetch(&mut self, wanted: usize) -> Result<Option<usize>> {
        loop {
            self.task.check_cancelled()?;
            self.receive()?;
            let next = self.waiting.peek().filter(|Reverse(((lane, _), _))| *lane <= wanted);
            let Some(&Reverse(((lane, _), fetch))) = next else { return Ok(None) };
            self.waiting.pop();
            self.behind.push(fetch);
            // An earlier lane's reader may have stopped early.
            if lane == wanted {
                return Ok(Some(fetch));
            }
        }
    }

    /// Waits for the next message of each fetch, or for its end.
    fn receive(&mut self) -> Result<()> {
        while let Some(index) = self.behind.pop() {
            let Fetch { holder, map, ref mut messages, .. } = self.fetches[index];
            // Attempts that did not count have left outputs too.
            let counts = |message: &Message| {
                let tag = BlockTag(message.tag);
                let location = self.locations.get(tag.place().1);
                location.is_some_and(|at| at.executor == holder && tag.is_from(at.task))
            };
            let next = messages.find(|message| message.as_ref().map_or(true, counts)).transpose();
            if let Some(message) = next.map_err(|cause| self.lost(map, holder, cause))? {
                self.waiting.push(Reverse((BlockTag(message.tag).place(), index)));
                self.fetches[index].next = Some(message);
            }
        }
        Ok(())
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

impl Drop for ShuffleReader {
    fn drop(&mut self) {
        self.task.journal().update(|log| {
            log.metrics.records_read += self.records;
            log.metrics.shuffle_bytes_read += self.bytes;
            log.notes.main_shuffle =
                log.notes.main_shuffle.max(Some((self.records, self.layout.id)));
        });
    }
}
