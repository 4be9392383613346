//! Records that an operator moves to disk and reads back.

use std::hash::BuildHasher;
use std::marker::PhantomData;
use std::rc::Rc;

use bytes::Bytes;
use foldhash::quality::FixedState;
use rdd_codec::Scatter;

use crate::backend::BlockFile;
use crate::batches::{Block, Decoder, MAX_BATCH, Stream};
use crate::partitioner::spread;
use crate::{Batches, Data, Key, Result, TaskContext};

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
    open: Scatter,
    file: BlockFile,
    records: Vec<u64>,
    /// The bucket of each record of the next batch.
    buckets: Vec<usize>,
}

impl SpillFile {
    fn new(task: &TaskContext, spills: usize) -> Result<Self> {
        let block_bytes =
            (task.memory_share() / BLOCKS_PER_SHARE).clamp(MIN_BLOCK_BYTES, MAX_BLOCK_BYTES);
        Ok(Self {
            task: task.clone(),
            open: Scatter::new(spills, block_bytes as usize),
            file: BlockFile::create(task.worker().scratch())?,
            records: vec![0; spills],
            buckets: Vec::new(),
        })
    }

    fn push<T: Data>(&mut self, records: &[T]) -> Result<()> {
        Block::scatter(&mut self.open, records, &self.buckets)?;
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

    fn read(self: Rc<Self>, bucket: usize, decoder: Decoder) -> Stream {
        let mut blocks = self.file.bucket(bucket, 0);
        Stream::concat(Box::new(move || {
            self.task.check_cancelled()?;
            let damaged = |error| self.task.journal().damaged(error);
            let blocks = blocks.as_mut().map_err(|error| damaged(error.clone()))?;
            let Some(block) = blocks.next().transpose().map_err(damaged)? else { return Ok(None) };
            Ok(Some(decoder.read_stored(&block, &damaged)?.1))
        }))
    }
}

/// A finished spill. Its file is deleted with the last of its spills and their readers.
pub(super) struct Spill<T>(Rc<SpillFile>, usize, PhantomData<T>);

impl<T: Data> Spill<T> {
    pub fn of(task: &TaskContext, records: Batches<T>) -> Result<Self> {
        let mut writer = SpillFile::new(task, 1)?;
        records.try_for_each_slice(|batch| {
            writer.buckets.resize(batch.len(), 0);
            writer.push(batch)
        })?;
        Ok(Self(writer.finish()?, 0, PhantomData))
    }

    pub fn records(&self) -> u64 {
        self.0.records[self.1]
    }

    pub fn read(&self) -> Batches<T> {
        Batches::of(self.0.clone().read(self.1, Decoder::of::<T>()))
    }
}

/// Spills keyed records into parts that share no key.
pub(super) struct Splitter<K, V>(SpillFile, FixedState, PhantomData<(K, V)>);

impl<K: Key, V: Data> Splitter<K, V> {
    /// Each depth has a hash of its own, as a part's keys agree on all earlier ones.
    pub fn new(task: &TaskContext, depth: u64) -> Result<Self> {
        let seed = (depth + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        Ok(Self(SpillFile::new(task, PARTS)?, FixedState::with_seed(seed), PhantomData))
    }

    pub fn push_all(&mut self, records: &[(K, V)]) -> Result<()> {
        // A batch at a time, so that its bytes reach the disk before the next is encoded.
        for batch in records.chunks(MAX_BATCH) {
            for (key, _) in batch {
                self.0.buckets.push(spread(self.1.hash_one(key), PARTS));
            }
            self.0.push(batch)?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Vec<Spill<(K, V)>>> {
        let file = self.0.finish()?;
        let mut spills = Vec::new();
        for bucket in 0..PARTS {
            spills.push(Spill(file.clone(), bucket, PhantomData));
        }
        Ok(spills)
    }
}
