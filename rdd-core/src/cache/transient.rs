//! Keeps an operator's input from its first pass to its second, so that it is computed once.
//!
//! The first pass keeps the blocks as they go by, and the next reader takes them away. A reader
//! that finds none computes the partition, so nothing depends on them but the time.

use std::sync::Arc;

use super::fill::{Blocks, Compute, LogMark};
use crate::backend::BlockFile;
use crate::batches::Block;
use crate::protocol::{CacheKey, CacheStep};
use crate::worker::{Content, Entry, Held, Lookup};
use crate::{Partition, Result, TaskContext};

/// Passes the blocks of `partition` on, and keeps them once the last has gone by.
pub(super) fn keep(
    partition: &Partition,
    key: CacheKey,
    start: &dyn Fn() -> Result<Compute>,
) -> Result<Blocks> {
    let (partition, mark) = (partition.clone(), LogMark::of(partition.task()));
    let mut compute = Some(start()?);
    let mut kept = Some(Content::Memory(Vec::new(), partition.task().worker().budget().hold()));
    Ok(Box::new(move || {
        let (task, cache) = (partition.task(), partition.step().cache.as_ref());
        let Some((next, cache)) = compute.as_mut().zip(cache) else { return Ok(None) };
        if let Some((block, bytes)) = next()? {
            if let Some(content) = kept.take() {
                let (copy, bytes) = to_keep(&block, bytes, cache);
                kept = with_block(content, copy, bytes, task, cache)?;
            }
            return Ok(Some(block));
        }
        compute = None;
        if let Some(content) = kept.take() {
            let pedigree = mark.pedigree(task, cache, key, 0)?;
            let entry = Entry::transient(task.journal(), cache.stamp, pedigree, content);
            if let Lookup::Missing(claim) =
                task.worker().cache().look_up(key, cache, task.journal())?
            {
                claim.fill(entry, task.journal());
            }
        }
        Ok(None)
    }))
}

/// Encoded records take less memory, and the others are freed while they are in the CPU's cache.
fn to_keep(block: &Block, bytes: u64, cache: &CacheStep) -> (Block, u64) {
    if !cache.is_lossless()
        && let Ok(encoded) = block.to_bytes()
    {
        return (Block::Encoded(encoded.clone()), encoded.len() as u64);
    }
    (block.clone(), bytes)
}

/// An operator's own cache takes only memory that is free. What has no room moves to disk if it
/// may, or is given up.
pub(super) fn with_block(
    content: Content,
    block: Block,
    bytes: u64,
    task: &TaskContext,
    cache: &CacheStep,
) -> Result<Option<Content>> {
    // The blocks count against the budget until they are written.
    let (blocks, mut file, _held) = match content {
        Content::Disk(file) => (vec![block], file, None),
        Content::Memory(mut blocks, mut held) => {
            blocks.push(block);
            held.resize(held.bytes() + bytes);
            if has_room(&held, task, cache) {
                return Ok(Some(Content::Memory(blocks, held)));
            }
            if !cache.level.uses_disk() {
                return Ok(None);
            }
            (blocks, BlockFile::create(task.worker().scratch())?, Some(held))
        }
    };
    for block in blocks {
        file.append(&rdd_codec::compress_block(block.to_bytes()?))?;
    }
    Ok(Some(Content::Disk(file)))
}

fn has_room(held: &Held, task: &TaskContext, cache: &CacheStep) -> bool {
    let budget = task.worker().budget();
    if !cache.is_transient {
        return !budget.is_exceeded() || task.worker().make_room(task.journal(), Some(cache.id));
    }
    // The system's allocator keeps what a thread frees for that thread. So if each took all of the
    // budget in its turn, the process would grow by a budget for each.
    let is_over_share = cache.level.uses_disk() && held.bytes() > budget.task_share();
    !is_over_share && !budget.is_exceeded()
}

/// Takes the partition out of this process's cache, if it is there.
pub(super) fn take(
    task: &TaskContext,
    key: CacheKey,
    cache: &CacheStep,
) -> Result<Option<Arc<Entry>>> {
    let Lookup::Found(entry) = task.worker().cache().look_up(key, cache, task.journal())? else {
        return Ok(None);
    };
    task.worker().cache().forget(key, task.journal(), None);
    // An executor that left may have handed on, encoded, what was meant to stay as it is.
    let may_be_read = !cache.is_lossless() || matches!(entry.content, Content::Memory(..));
    Ok(may_be_read.then_some(entry))
}
