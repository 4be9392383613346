//! Computes a persisted partition, and keeps it if there is room.

use crate::backend::BlockFile;
use crate::batches::Block;
use crate::protocol::{CacheKey, CacheRead, CacheStep, Computation};
use crate::worker::{Claim, Content, Entry, Held, Pedigree, Sum};
use crate::{Error, Result, StorageLevel, TaskContext};

/// Gives the next records of a partition, with their size in memory.
pub(super) type Compute = Box<dyn FnMut() -> Result<Option<(Block, u64)>>>;

/// Gives the next block of a partition.
pub(super) type Blocks = Box<dyn FnMut() -> Result<Option<Block>>>;

pub(super) enum Filled {
    Kept(Entry),
    /// It did not fit, and is computed as it is read.
    Passing(Blocks),
}

/// `start` begins to compute the partition.
pub(super) fn fill(
    task: &TaskContext,
    cache: &CacheStep,
    claim: &Claim,
    start: &dyn Fn() -> Result<Compute>,
) -> Result<Filled> {
    let (key, level, past) = (claim.key, cache.level, claim.past());
    let mark = LogMark::of(task);
    let mut compute = start()?;
    let (mut blocks, mut held) = (Vec::new(), task.worker().budget().hold());
    let mut fits = level != StorageLevel::DiskOnly;
    while fits && let Some((mut block, mut bytes)) = compute()? {
        if level == StorageLevel::MemoryOnlySer {
            let encoded = block.to_bytes()?;
            (bytes, block) = (encoded.len() as u64, Block::Encoded(encoded));
        }
        blocks.push(block);
        held.resize(held.bytes() + bytes);
        fits = task.worker().make_room(task.journal(), Some(key.cache));
    }

    let (fingerprint, content) = if fits {
        let is_compared = task.is_remote() || past.copy.is_some();
        (is_compared.then(|| Sum::of(&blocks).value()), Content::Memory(blocks, held))
    } else if level.uses_disk() {
        let (mut file, mut sum) = (BlockFile::create(task.worker().scratch())?, Sum::default());
        blocks.into_iter().try_for_each(|block| sum.store(&block, &mut file))?;
        drop(held);
        while let Some((block, _)) = compute()? {
            sum.store(&block, &mut file)?;
        }
        if level != StorageLevel::DiskOnly {
            task.journal().spilled(file.bytes());
        }
        (Some(sum.value()), Content::Disk(file))
    } else {
        return Ok(Filled::Passing(pass_on(task.clone(), key, blocks, held, compute)));
    };

    drop(compute);
    let pedigree = mark.pedigree(task, cache, key, past.version_of(fingerprint))?;
    Ok(Filled::Kept(Entry { stamp: cache.stamp, pedigree, fingerprint, content }))
}

/// How far a task's log was when it began to compute a partition.
#[derive(Clone, Copy)]
pub(super) struct LogMark {
    first_tally: usize,
    first_read: usize,
    first_computation: usize,
}

impl LogMark {
    pub fn of(task: &TaskContext) -> Self {
        task.journal().update(|log| Self {
            first_tally: log.notes.tallies.len(),
            first_read: log.reads.len(),
            first_computation: log.notes.profile.computations.len(),
        })
    }

    /// What has been logged since, now that the partition's stream has been dropped.
    pub fn pedigree(
        self,
        task: &TaskContext,
        cache: &CacheStep,
        key: CacheKey,
        version: u64,
    ) -> Result<Pedigree> {
        let pedigree = task.journal().update(|log| {
            // An operator upstream that caught a failure has cut the partition short.
            log.failure.is_none().then(|| {
                let tallies = &mut log.notes.tallies[self.first_tally..];
                tallies
                    .iter_mut()
                    .for_each(|tally| tally.cached_in.push((key.cache, key.partition)));
                let mut reads = log.reads[self.first_read..].to_vec();
                reads.sort_unstable();
                reads.dedup();
                let computations = log.notes.profile.computations[self.first_computation..].iter();
                let echoes = computations.filter(|it| it.computes).map(Computation::echo).collect();
                let made_in = (task.setup().info.job, task.stage_id());
                let is_transient = cache.is_transient || key.portion.is_some();
                Pedigree {
                    version,
                    is_transient,
                    reads,
                    tallies: tallies.to_vec(),
                    echoes,
                    made_in,
                }
            })
        });
        pedigree.ok_or_else(|| Error::other("the task has failed"))
    }
}

/// The blocks so far and then the rest. At their end the version is known, and is reported.
fn pass_on(
    task: TaskContext,
    key: CacheKey,
    blocks: Vec<Block>,
    mut held: Held,
    mut compute: Compute,
) -> Blocks {
    let (mut blocks, mut sum) = (blocks.into_iter(), Sum::default());
    Box::new(move || {
        let block = match blocks.next() {
            Some(block) => Some(block),
            None => {
                held.resize(0);
                compute()?.map(|(block, _)| block)
            }
        };
        match &block {
            Some(block) => sum.add(block),
            None => {
                let version = task.worker().cache().passed(key, sum.value());
                let read = CacheRead { cache: key.cache, partition: key.partition, version };
                task.journal().update(|log| log.reads.push(read));
            }
        }
        Ok(block)
    })
}
