//! Fills a cached partition that is divided.
//!
//! Helping tasks compute its portions, and keep them as transient entries. The partition's own task
//! then takes them in order, and computes any that it does not find. So the partition is one entry,
//! and nothing depends on the helpers but the time.

use super::fill::{Compute, LogMark};
use super::transient::with_block;
use crate::protocol::{CacheKey, CacheStep, Request};
use crate::worker::{Content, Entry, Lookup};
use crate::{ExecutorId, Result, TaskContext};

/// Computes a portion and keeps it, unless that is needless or there is no room.
pub(super) fn help(
    task: &TaskContext,
    key: CacheKey,
    cache: &CacheStep,
    start: &dyn Fn() -> Result<Compute>,
) -> Result<()> {
    let Lookup::Missing(claim) = task.worker().cache().look_up(key, cache, task.journal())? else {
        return Ok(());
    };
    let whole = CacheKey::whole(key.cache, key.partition);
    let is_elsewhere = |key| -> Result<bool> {
        Ok(!task.ask_driver::<Vec<ExecutorId>>(&Request::CacheHolders(key))?.is_empty())
    };
    if task.worker().cache().has_or_fills(whole, cache.stamp)
        || task.is_remote() && (is_elsewhere(whole)? || is_elsewhere(key)?)
    {
        return Ok(());
    }
    let mark = LogMark::of(task);
    let mut compute = start()?;
    let mut content = Content::Memory(Vec::new(), task.worker().budget().hold());
    while let Some((block, bytes)) = compute()? {
        let Some(longer) = with_block(content, block, bytes, task, cache)? else { return Ok(()) };
        content = longer;
    }
    drop(compute);
    let pedigree = mark.pedigree(task, cache, key, 0)?;
    claim.fill(Entry::transient(task.journal(), cache.stamp, pedigree, content), task.journal());
    Ok(())
}
