//! Reads a persisted partition: from this process, from another, or by computing it.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::fill::{Blocks, Compute, Filled, fill};
use super::{portions, transient};
use crate::batches::{Batch, Block, Decoder, Gauge, Metered, Stream};
use crate::protocol::{CacheKey, CacheRead, CacheStep, Peer, PortionId, Request};
use crate::worker::{Claim, Content, Entry, Lookup, Pedigree};
use crate::{Batches, Data, Error, ExecutorId, Partition, Result, TaskContext};

pub(crate) fn read_through<T: Data>(partition: &Partition) -> Result<Batches<T>> {
    read(partition, Block::typed::<T>, Gauge::of::<T>(), Decoder::of::<T>()).map(Batches::of)
}

fn read(
    partition: &Partition,
    block_of: fn(Batch) -> Block,
    gauge: Gauge,
    decoder: Decoder,
) -> Result<Stream> {
    let in_blocks = |records| -> Compute {
        let mut records = Metered::new(records, gauge, partition.task().memory_share());
        Box::new(move || Ok(records.next()?.map(|(batch, bytes)| (block_of(batch), bytes))))
    };
    let cache = partition.step().cache.as_ref().ok_or_else(|| Error::other("it has no cache"))?;
    let (task, key) = (partition.task(), CacheKey::whole(cache.id, partition.index()));
    if let Some(portion) = partition.portion() {
        let start = || Ok(in_blocks(partition.compute()?.0));
        portions::help(task, CacheKey { portion: Some(portion.id()), ..key }, cache, &start)?;
        return Ok(Stream::empty());
    }
    let start = || Ok(in_blocks(compute(partition, key, decoder)?));
    let (blocks, is_input) = if !cache.is_transient {
        open(task, key, cache, &start)?
    } else if partition.is_first_pass() {
        (transient::keep(partition, key, &start)?, false)
    } else if let Some(blocks) = take(task, key, cache)? {
        (blocks, true)
    } else {
        return compute(partition, key, decoder);
    };
    Ok(records_of(blocks, decoder, is_input.then(|| task.clone())))
}

/// They count as the input of `reader`, if there is one.
fn records_of(mut blocks: Blocks, decoder: Decoder, reader: Option<TaskContext>) -> Stream {
    Stream::limited(Box::new(move |_| {
        let Some(block) = blocks()? else { return Ok(None) };
        let records = decoder.read(block)?;
        reader.iter().for_each(|task| task.journal().count_read(records.len() as u64));
        Ok(Some(records))
    }))
}

/// A divided partition always comes portion by portion, so that its order is always the same.
fn compute(partition: &Partition, key: CacheKey, decoder: Decoder) -> Result<Stream> {
    let division = partition.task().setup().inputs.caches.get(&key.cache).cloned();
    let Some(division) = division.filter(|it| !it.portions(key.partition).is_empty()) else {
        return Ok(partition.compute()?.0);
    };
    let (whole, mut indexes) = (partition.clone(), 0..division.portions(key.partition).len());
    Ok(Stream::concat(Box::new(move || {
        let Some((index, cache)) = indexes.next().zip(whole.step().cache.as_ref()) else {
            return Ok(None);
        };
        let key = CacheKey { portion: Some(PortionId { division: division.id, index }), ..key };
        Ok(Some(match take(whole.task(), key, cache)? {
            Some(blocks) => records_of(blocks, decoder, None),
            None => whole.in_portion(&division, index)?.compute()?.0,
        }))
    })))
}

/// The partition's blocks, and whether they were there already.
fn open(
    task: &TaskContext,
    key: CacheKey,
    cache: &CacheStep,
    start: &dyn Fn() -> Result<Compute>,
) -> Result<(Blocks, bool)> {
    let claim = loop {
        match task.worker().cache().look_up(key, cache, task.journal())? {
            Lookup::Missing(claim) => break claim,
            Lookup::Found(entry) => match task.setup().wary.then(|| check(&entry)) {
                Some(Err(damage)) => task.worker().cache().discard(key, task.journal(), &damage),
                None | Some(Ok(())) => return Ok((read_entry(task, key, entry), true)),
            },
        }
    };
    if let Some(blocks) = fetch_from_any(task, key, cache) {
        return Ok((blocks, true));
    }
    match fill(task, cache, &claim, start)? {
        Filled::Kept(entry) => Ok((publish(task, claim, entry)?, false)),
        Filled::Passing(blocks) => Ok((blocks, false)),
    }
}

/// What a first pass or a helper has kept, here or on another executor.
fn take(task: &TaskContext, key: CacheKey, cache: &CacheStep) -> Result<Option<Blocks>> {
    Ok(match transient::take(task, key, cache)? {
        Some(entry) => Some(read_entry(task, key, entry)),
        None if !cache.is_lossless() => fetch_from_any(task, key, cache),
        None => None,
    })
}

fn fetch_from_any(task: &TaskContext, key: CacheKey, cache: &CacheStep) -> Option<Blocks> {
    if !task.is_remote() || task.setup().wary {
        return None;
    }
    fetch(task, key, cache.stamp, task.ask_driver(&Request::CacheHolders(key)).ok()?)
}

fn check(entry: &Entry) -> Result<()> {
    (0..entry.blocks()).try_for_each(|index| entry.block(index).map(drop))
}

/// Keeps a new entry, unless another executor was quicker with a different version. Other tasks of
/// this process wait for the claim, so none of them reads a version that loses.
fn publish(task: &TaskContext, claim: Claim, entry: Entry) -> Result<Blocks> {
    let (key, stamp, version) = (claim.key, entry.stamp, entry.pedigree.version);
    let entry = claim.fill(entry, task.journal());
    if task.is_remote() {
        let executor = task.worker().id();
        let offer = |insist| -> Result<Vec<ExecutorId>> {
            task.ask_driver(&Request::Offer { key, stamp, version, executor, insist })
        };
        let rivals = offer(task.setup().wary)?;
        if !rivals.is_empty() {
            if let Some(blocks) = fetch(task, key, stamp, rivals) {
                claim.withdraw(task.journal());
                return Ok(blocks);
            }
            offer(true)?;
        }
    }
    Ok(read_entry(task, key, entry))
}

/// Each reader reports the partition's tallies and figures again, in case the task that computed
/// it failed afterwards. The driver counts them once.
fn report(task: &TaskContext, key: CacheKey, pedigree: Pedigree) {
    let own = CacheRead { cache: key.cache, partition: key.partition, version: pedigree.version };
    // Each cache of a loop would otherwise inherit those of all rounds before it.
    let (mut caches, mut owners) = (BTreeSet::new(), BTreeSet::new());
    if !pedigree.reads.is_empty() || !pedigree.tallies.is_empty() {
        let steps = &task.pipeline().steps;
        caches.extend(steps.iter().filter_map(|step| Some(step.cache.as_ref()?.id)));
        owners.extend(steps.iter().map(|step| step.owner));
    }
    let inherited = pedigree.reads.into_iter().filter(|read| caches.contains(&read.cache));
    let tallies = pedigree.tallies.into_iter().filter(|tally| owners.contains(&tally.owner));
    let is_own_stage = pedigree.made_in == (task.setup().info.job, task.stage_id());
    let echoes = pedigree.echoes.into_iter().filter(|echo| {
        // A stage that is planned again may have other steps.
        is_own_stage
            && task.pipeline().steps.get(echo.step).is_some_and(|it| it.owner == echo.owner)
    });
    task.journal().update(|log| {
        log.notes.profile.computations.extend(echoes);
        log.notes.tallies.extend(tallies);
        log.reads.extend(inherited.chain((!pedigree.is_transient).then_some(own)));
    });
}

fn read_entry(task: &TaskContext, key: CacheKey, entry: Arc<Entry>) -> Blocks {
    report(task, key, entry.pedigree.clone());
    let entry = match Arc::try_unwrap(entry) {
        // Nobody else can read it, so its records are moved and not cloned.
        Ok(Entry { content: Content::Memory(blocks, mut held), .. }) => {
            let (each, mut blocks) =
                (held.bytes() / blocks.len().max(1) as u64, blocks.into_iter());
            return Box::new(move || {
                held.resize(each * blocks.len() as u64);
                Ok(blocks.next())
            });
        }
        Ok(entry) => Arc::new(entry),
        Err(entry) => entry,
    };
    let (task, mut blocks) = (task.clone(), 0..entry.blocks());
    Box::new(move || {
        blocks.next().map(|index| entry.block(index)).transpose().map_err(|error| {
            task.worker().cache().discard(key, task.journal(), &error);
            task.journal().damaged(error)
        })
    })
}

/// Streams the partition from the first of `holders` that has it. `None` if none answers.
fn fetch(
    task: &TaskContext,
    key: CacheKey,
    stamp: u64,
    holders: Vec<ExecutorId>,
) -> Option<Blocks> {
    let (worker, cancel) = (task.worker(), &task.journal().cancel);
    let (remote, request) = (worker.remote(), Request::Cached { key, stamp }.encode().ok()?);
    holders.into_iter().filter(|&holder| holder != worker.id()).find_map(|holder| {
        let mut messages = remote.fetch(Peer::Executor(holder), request.clone(), 1, cancel.clone());
        report(task, key, rdd_codec::from_slice(&messages.next()?.ok()?.bytes).ok()?);
        if key.portion.is_some() {
            // Its holder has given it away, and runs no task that could say so.
            worker.cache().forget(key, task.journal(), None);
        }
        let task = task.clone();
        Some(Box::new(move || {
            let message =
                messages.next().transpose().map_err(|error| task.journal().damaged(error))?;
            Ok(message.map(|message| Block::Encoded(message.bytes)))
        }) as Blocks)
    })
}
