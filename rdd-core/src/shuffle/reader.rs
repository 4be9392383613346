//! The reduce side of a shuffle.
//!
//! Blocks are always read lane by lane and, within a lane, in the order of the map tasks,
//! wherever they are. A reducer that runs again therefore sees the same records in the same order.

use std::collections::BTreeMap;
use std::iter::Peekable;

use crate::backend::shuffle::MapOutputId;
use crate::batches::{Block, Decoder, Stream};
use crate::protocol::{Message, Messages, Peer, Request, ShuffleLayout, TaskFailure};
use crate::worker::{BucketBlocks, Failure, LOST_OUTPUT, OutputCursor};
use crate::{Error, ExecutorId, Result, TaskContext};

pub(super) struct Reader {
    task: TaskContext,
    first_bucket: usize,
    maps: Vec<(MapOutputId, Holder)>,
    fetches: Vec<Fetch>,
    lane: usize,
    /// The map task whose blocks are being read, and those blocks if they are local.
    map: usize,
    local_blocks: Option<BucketBlocks>,
    records: u64,
    bytes: u64,
}

enum Holder {
    Local(OutputCursor),
    /// The position of its fetch, and its position among that fetch's outputs.
    Remote {
        fetch: usize,
        output: usize,
    },
}

/// All that is read from one other executor.
struct Fetch {
    holder: ExecutorId,
    outputs: Vec<MapOutputId>,
    messages: Peekable<Messages>,
}

impl Reader {
    pub fn open(task: &TaskContext, layout: ShuffleLayout, partition: usize) -> Result<Self> {
        let (worker, setup) = (task.worker(), task.setup());
        let unknown = || Error::other(format!("the outputs of shuffle {} are unknown", layout.id));
        let locations = setup.inputs.get(&layout.id).ok_or_else(unknown)?;
        let mut wanted = BTreeMap::<ExecutorId, (usize, Vec<MapOutputId>)>::new();
        let mut maps = Vec::with_capacity(locations.len());
        for (map, location) in locations.iter().enumerate() {
            let id = MapOutputId::new(layout.id, map, location.task);
            let source = match location.executor.filter(|&holder| holder != worker.id()) {
                None => Holder::Local(worker.outputs().cursor(id)),
                Some(holder) => {
                    let next = wanted.len();
                    let (fetch, outputs) = wanted.entry(holder).or_insert((next, Vec::new()));
                    outputs.push(id);
                    Holder::Remote { fetch: *fetch, output: outputs.len() - 1 }
                }
            };
            maps.push((id, source));
        }

        let first_bucket = partition * layout.lanes;
        let mut wanted = Vec::from_iter(wanted);
        wanted.sort_by_key(|(_, (fetch, _))| *fetch);
        let streams = wanted.len();
        let start_fetch = |(holder, (_, outputs)): (ExecutorId, (usize, Vec<MapOutputId>))| {
            let buckets = first_bucket..first_bucket + layout.lanes;
            let request = Request::Shuffle { outputs: outputs.clone(), buckets }.encode()?;
            let messages = worker.remote().fetch(
                Peer::Executor(holder),
                request,
                streams,
                task.journal().cancel.clone(),
            );
            Ok(Fetch { holder, outputs, messages: messages.peekable() })
        };
        Ok(Self {
            task: task.clone(),
            first_bucket,
            maps,
            fetches: wanted.into_iter().map(start_fetch).collect::<Result<_>>()?,
            lane: 0,
            map: 0,
            local_blocks: None,
            records: 0,
            bytes: 0,
        })
    }

    pub fn start_lane(&mut self, lane: usize) {
        (self.lane, self.map, self.local_blocks) = (lane, 0, None);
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
        while let Some((id, source)) = self.maps.get_mut(self.map) {
            let block = match source {
                Holder::Local(cursor) => {
                    let bucket = self.first_bucket + self.lane;
                    next_local(&self.task, cursor, bucket, &mut self.local_blocks)
                        .map_err(|cause| lost(&self.task, *id, None, cause))?
                }
                Holder::Remote { fetch, output } => {
                    self.fetches[*fetch].next_block(&self.task, self.lane, *output)?
                }
            };
            if block.is_some() {
                return Ok(block);
            }
            self.map += 1;
            self.local_blocks = None;
        }
        Ok(None)
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.task.journal().update(|log| {
            log.metrics.records_read += self.records;
            log.metrics.shuffle_bytes_read += self.bytes;
        });
    }
}

fn next_local(
    task: &TaskContext,
    cursor: &mut OutputCursor,
    bucket: usize,
    blocks: &mut Option<BucketBlocks>,
) -> Result<Option<Block>> {
    if blocks.is_none() {
        *blocks = task.worker().outputs().read(cursor, bucket)?;
    }
    blocks.as_mut().and_then(Iterator::next).transpose()
}

impl Fetch {
    fn next_block(
        &mut self,
        task: &TaskContext,
        lane: usize,
        output: usize,
    ) -> Result<Option<Block>> {
        let place = (lane * self.outputs.len() + output) as u64;
        let is_due = |message: &Result<Message>| {
            message.as_ref().map_or(true, |message| message.tag & !LOST_OUTPUT <= place)
        };
        while let Some(message) = self.messages.next_if(is_due) {
            let message = message
                .map_err(|cause| lost(task, self.outputs[output], Some(self.holder), cause))?;
            // An earlier place belongs to a lane whose reader stopped early.
            if message.tag & !LOST_OUTPUT < place {
                continue;
            }
            let checked = match message.tag & LOST_OUTPUT {
                0 => rdd_codec::verify_block(&message.bytes).map_err(Error::from),
                _ => Err(Error::other(String::from_utf8_lossy(&message.bytes))),
            };
            checked.map_err(|cause| lost(task, self.outputs[output], None, cause))?;
            return Ok(Some(Block::Encoded(message.bytes)));
        }
        Ok(None)
    }
}

/// Fails the task in the way that has the scheduler make the output again.
fn lost(
    task: &TaskContext,
    output: MapOutputId,
    unreachable: Option<ExecutorId>,
    cause: Error,
) -> Error {
    if let Err(cancelled) = task.check_cancelled() {
        return cancelled;
    }
    task.journal().fail(|| {
        Failure::Report(TaskFailure::InputLost { output, unreachable, cause: cause.clone() })
    });
    cause
}
