//! Reads a persisted partition: from this process, from another, or by computing it.

use std::sync::Arc;

use super::store::{Claim, Content, Entry, Lookup};
use super::{CacheKey, StorageLevel};
use crate::accumulator::Tally;
use crate::engine::{CacheStep, Peer, Request};
use crate::memory::{Block, Metered};
use crate::scratch::BlockFile;
use crate::{Batches, Data, Error, ExecutorId, Partition, Result, TaskContext};

pub(super) fn read_through<T: Data>(partition: &Partition) -> Result<Batches<T>> {
    let Some(cache) = &partition.step().cache else {
        return partition.compute();
    };
    let task = partition.task();
    let key = CacheKey { cache: cache.id, partition: partition.index() };
    let claim = loop {
        match task.worker().cache().look_up(key, cache.stamp, task)? {
            Lookup::Missing(claim) => break claim,
            Lookup::Found(entry) if task.setup().wary && !is_whole(&entry) => {
                task.worker().cache().discard(key, task);
            }
            Lookup::Found(entry) => {
                repeat(task, entry.tallies.clone());
                return Ok(read_entry(task, key, entry, true));
            }
        }
    };
    match fetch(task, key, cache.stamp) {
        Some(records) => Ok(records),
        None => fill(partition, cache, key, claim),
    }
}

fn is_whole(entry: &Entry) -> bool {
    (0..entry.blocks()).all(|index| entry.block(index).is_ok())
}

/// Each reader reports the partition's tallies again, in case the task that computed it failed
/// afterwards. The driver counts them once.
fn repeat(task: &TaskContext, tallies: Vec<Tally>) {
    task.update(|log| log.notes.tallies.extend(tallies));
}

fn read_entry<T: Data>(
    task: &TaskContext,
    key: CacheKey,
    entry: Arc<Entry>,
    is_input: bool,
) -> Batches<T> {
    let task = task.clone();
    let mut blocks = 0..entry.blocks();
    Batches::concat(move || {
        let Some(index) = blocks.next() else {
            return Ok(None);
        };
        let block = entry.block(index).map_err(|error| {
            task.worker().cache().discard(key, &task);
            task.damaged(error)
        })?;
        read_block(&task, block, is_input).map(Some)
    })
}

fn read_block<T: Data>(task: &TaskContext, block: Block, is_input: bool) -> Result<Batches<T>> {
    let (count, records) = block.read()?;
    if is_input {
        task.update(|log| log.metrics.records_read += count as u64);
    }
    Ok(records)
}

/// Streams the partition from an executor that has it. `None` if none answers.
fn fetch<T: Data>(task: &TaskContext, key: CacheKey, stamp: u64) -> Option<Batches<T>> {
    let (worker, cancel) = (task.worker(), &task.setup().cancel);
    let remote = worker.remote().filter(|_| !task.setup().wary)?;
    let holders = Request::CacheHolders(key).ask_driver(Some(remote), cancel.clone()).ok()?;
    let holders: Vec<ExecutorId> = rdd_codec::from_slice(&holders).ok()?;
    let request = Request::Cached { key, stamp }.encode().ok()?;
    holders.into_iter().filter(|&holder| holder != worker.id()).find_map(|holder| {
        let mut messages = remote.fetch(Peer::Executor(holder), request.clone(), 1, cancel.clone());
        repeat(task, rdd_codec::from_slice(&messages.next()?.ok()?.bytes).ok()?);
        let task = task.clone();
        Some(Batches::concat(move || {
            let Some(message) = messages.next() else {
                return Ok(None);
            };
            let bytes = message.map_err(|error| task.damaged(error))?.bytes;
            read_block(&task, Block::Encoded(bytes), true).map(Some)
        }))
    })
}

/// Computes the partition and keeps it, if there is room.
fn fill<T: Data>(
    partition: &Partition,
    cache: &CacheStep,
    key: CacheKey,
    claim: Claim,
) -> Result<Batches<T>> {
    let (task, level) = (partition.task(), cache.level);
    let first_tally = task.update(|log| log.notes.tallies.len());
    let mut input = Metered::new(partition.compute::<T>()?);
    let mut blocks = Vec::new();
    let mut held = task.worker().budget().hold();
    let mut fits = level != StorageLevel::DiskOnly;
    while fits && let Some((mut batch, mut bytes)) = input.next()? {
        if level == StorageLevel::MemoryOnlySer {
            let encoded = Block::encode(&batch)?;
            bytes = encoded.len() as u64;
            blocks.push(Block::Encoded(encoded));
        } else {
            batch.shrink_to_fit();
            blocks.push(Block::typed(batch));
        }
        held.resize(held.bytes() + bytes);
        fits = task.worker().make_room(task, Some(key.cache));
    }

    let content = if fits {
        Content::Memory(blocks, held)
    } else if level.uses_disk() {
        let mut file = BlockFile::create(task.worker().scratch())?;
        for block in blocks {
            file.append(&block.to_stored_bytes()?)?;
        }
        drop(held);
        while let Some((batch, _)) = input.next()? {
            file.append(&Block::typed(batch).to_stored_bytes()?)?;
        }
        if level != StorageLevel::DiskOnly {
            task.spilled(file.bytes());
        }
        Content::Disk(file)
    } else {
        let mut blocks = blocks.into_iter();
        let read = move || blocks.next().map(|block| Ok::<_, Error>(block.read()?.1)).transpose();
        return Ok(Batches::concat(read).holding(held).chain(input.rest()));
    };

    drop(input);
    let tallies = task.update(|log| {
        // An operator upstream that caught a failure has cut the partition short.
        log.failure.is_none().then(|| {
            let tallies = &mut log.notes.tallies[first_tally..];
            tallies.iter_mut().for_each(|tally| tally.cached_in.push((key.cache, key.partition)));
            tallies.to_vec()
        })
    });
    let tallies = tallies.ok_or_else(|| Error::other("the task has failed"))?;
    let entry = claim.fill(Entry { stamp: cache.stamp, level, tallies, content }, task);
    Ok(read_entry(task, key, entry, false))
}
