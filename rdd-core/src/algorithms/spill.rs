//! Records that an operator moves to disk and reads back.

use std::marker::PhantomData;
use std::rc::Rc;

use bytes::Bytes;

use crate::backend::BlockFile;
use crate::batches::{Block, Decoder, Stream, footprint};
use crate::{Batches, Data, Result, TaskContext};

/// A block is this part of the task's share, so that dozens of spills can be open at once.
const BLOCKS_PER_SHARE: u64 = 256;
const MIN_BLOCK_BYTES: u64 = 1 << 10;
const MAX_BLOCK_BYTES: u64 = 256 << 10;

pub(super) struct SpillWriter<T> {
    file: SpillFile,
    buffer: Vec<T>,
}

/// The part of a spill that does not depend on the type of its records.
struct SpillFile {
    task: TaskContext,
    file: Option<BlockFile>,
    records: u64,
    /// The size of the records that are not written yet, and at which they are.
    buffered_bytes: u64,
    block_bytes: u64,
}

impl SpillFile {
    fn new(task: &TaskContext) -> Self {
        let block_bytes =
            (task.memory_share() / BLOCKS_PER_SHARE).clamp(MIN_BLOCK_BYTES, MAX_BLOCK_BYTES);
        Self { task: task.clone(), file: None, records: 0, buffered_bytes: 0, block_bytes }
    }

    fn append(&mut self, records: usize, block: Result<Bytes>) -> Result<()> {
        self.task.check_cancelled()?;
        let file = match &mut self.file {
            Some(file) => file,
            file => file.insert(BlockFile::create(self.task.worker().scratch())?),
        };
        let block = rdd_codec::compress_block(block?);
        file.append(&block)?;
        self.task.journal().spilled(block.len() as u64);
        self.records += records as u64;
        self.buffered_bytes = 0;
        Ok(())
    }

    fn read(self: Rc<Self>, decoder: Decoder) -> Stream {
        let mut blocks = 0..self.file.as_ref().map_or(0, BlockFile::len);
        Stream::concat(Box::new(move || {
            self.task.check_cancelled()?;
            let Some((file, index)) = self.file.as_ref().zip(blocks.next()) else {
                return Ok(None);
            };
            let block = file.read(index).map_err(|error| self.task.journal().damaged(error))?;
            Ok(Some(decoder.read(Block::Encoded(block))?.1))
        }))
    }
}

impl<T: Data> SpillWriter<T> {
    pub fn new(task: &TaskContext) -> Self {
        Self { file: SpillFile::new(task), buffer: Vec::new() }
    }

    pub fn push(&mut self, record: T) -> Result<()> {
        self.file.buffered_bytes += footprint(&record).max(1);
        self.buffer.push(record);
        if self.file.buffered_bytes >= self.file.block_bytes { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let written = self.file.append(self.buffer.len(), Block::encode(&self.buffer));
        self.buffer.clear();
        written
    }

    pub fn finish(mut self) -> Result<Spill<T>> {
        if !self.buffer.is_empty() {
            self.flush()?;
        }
        Ok(Spill(Rc::new(self.file), PhantomData))
    }
}

/// A finished spill. Its file is deleted with it and its last reader.
pub(super) struct Spill<T>(Rc<SpillFile>, PhantomData<T>);

impl<T: Data> Spill<T> {
    pub fn records(&self) -> u64 {
        self.0.records
    }

    pub fn read(&self) -> Batches<T> {
        Batches::of(self.0.clone().read(Decoder::of::<T>()))
    }
}
