//! Records that an operator moves to disk and reads back.

use std::hash::BuildHasher;
use std::rc::Rc;

use bytes::Bytes;
use foldhash::quality::FixedState;
use rdd_codec::Scatter;

use super::pair_type::{HashAt, PairType, SpillType};
use crate::backend::BlockFile;
use crate::batches::{Batch, MAX_BATCH, Stream};
use crate::partitioner::spread;
use crate::{Result, TaskContext};

/// A block is this part of the task's share, so that dozens of spills can be open at once, also
/// when they are decoded.
const BLOCKS_PER_SHARE: u64 = 512;
const MIN_BLOCK_BYTES: u64 = 1 << 10;
const MAX_BLOCK_BYTES: u64 = 128 << 10;

/// How many spills a [`Splitter`] makes.
const PARTS: usize = 16;

/// Several spills, as the buckets of one file.
struct SpillFile {
    task: TaskContext,
    of: SpillType,
    open: Scatter,
    file: BlockFile,
    records: Vec<u64>,
    /// The bucket of each record of the next batch.
    buckets: Vec<usize>,
}

impl SpillFile {
    fn new(task: &TaskContext, of: SpillType, spills: usize) -> Result<Self> {
        let block_bytes =
            (task.memory_share() / BLOCKS_PER_SHARE).clamp(MIN_BLOCK_BYTES, MAX_BLOCK_BYTES);
        Ok(Self {
            task: task.clone(),
            of,
            open: Scatter::new(spills, block_bytes as usize),
            file: BlockFile::create(task.worker().scratch())?,
            records: vec![0; spills],
            buckets: Vec::new(),
        })
    }

    fn push(&mut self, records: &Batch) -> Result<()> {
        self.of.scatterer.push(records, &self.buckets, &mut self.open)?;
        self.write(Scatter::take_full)
    }

    fn write(&mut self, take: fn(&mut Scatter) -> Vec<(usize, Bytes)>) -> Result<()> {
        self.task.check_cancelled()?;
        self.buckets.drain(..).for_each(|bucket| self.records[bucket] += 1);
        let compress = |(bucket, block)| (bucket, rdd_codec::compress_block(block));
        self.file.append_all(&Vec::from_iter(take(&mut self.open).into_iter().map(compress)))
    }

    fn finish(mut self) -> Result<Rc<Self>> {
        self.write(Scatter::take_all)?;
        self.file.seal()?;
        self.task.journal().spilled(self.file.bytes());
        Ok(Rc::new(self))
    }

    fn read(self: Rc<Self>, bucket: usize) -> Stream {
        let mut blocks = self.file.bucket(bucket, 0);
        Stream::limited(Box::new(move |_| {
            self.task.check_cancelled()?;
            let damaged = |error| self.task.journal().damaged(error);
            let blocks = blocks.as_mut().map_err(|error| damaged(error.clone()))?;
            let Some(block) = blocks.next().transpose().map_err(damaged)? else { return Ok(None) };
            self.of.decoder.read_stored(&block, &damaged).map(Some)
        }))
    }
}

/// A finished spill. Its file is deleted with the last of its spills and their readers.
pub(super) struct Spill(Rc<SpillFile>, usize);

impl Spill {
    pub fn of(task: &TaskContext, of: SpillType, mut records: Stream) -> Result<Self> {
        let mut writer = SpillFile::new(task, of, 1)?;
        while let Some(batch) = records.paced(MAX_BATCH)? {
            writer.buckets.resize(batch.len(), 0);
            writer.push(&batch)?;
        }
        Ok(Self(writer.finish()?, 0))
    }

    pub fn records(&self) -> u64 {
        self.0.records[self.1]
    }

    pub fn read(&self) -> Stream {
        self.0.clone().read(self.1)
    }
}

/// Spills keyed records into parts that share no key.
pub(super) struct Splitter {
    file: SpillFile,
    hash_at: HashAt,
    mixer: FixedState,
}

impl Splitter {
    /// Each depth mixes the hashes anew, as a part's keys agree on all earlier splits.
    pub fn new(task: &TaskContext, of: PairType, depth: u64) -> Result<Self> {
        let mixer = FixedState::with_seed((depth + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15));
        Ok(Self { file: SpillFile::new(task, of.spill, PARTS)?, hash_at: of.hash_at, mixer })
    }

    pub fn push(&mut self, mut records: Batch) -> Result<()> {
        // A batch at a time, so that its bytes reach the disk before the next is encoded.
        while !records.is_empty() {
            let batch = records.split_front(MAX_BATCH);
            let part = |at| spread(self.mixer.hash_one((self.hash_at)(&batch, at)), PARTS);
            self.file.buckets.extend((0..batch.len()).map(part));
            self.file.push(&batch)?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Vec<Spill>> {
        let file = self.file.finish()?;
        Ok((0..PARTS).map(|bucket| Spill(file.clone(), bucket)).collect())
    }
}
