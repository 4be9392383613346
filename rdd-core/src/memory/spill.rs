//! Records that an operator moves to disk and reads back.

use std::marker::PhantomData;
use std::sync::Arc;

use super::{Block, footprint};
use crate::scratch::BlockFile;
use crate::{Batches, Data, Result, TaskContext};

/// A block is this part of the task's share, so that dozens of spills can be open at once.
const BLOCKS_PER_SHARE: u64 = 256;
const MIN_BLOCK_BYTES: u64 = 1 << 10;
const MAX_BLOCK_BYTES: u64 = 256 << 10;

pub(crate) struct SpillWriter<T> {
    spill: Spill<T>,
    file: Option<BlockFile>,
    buffer: Vec<T>,
    buffered_bytes: u64,
    block_bytes: u64,
}

impl<T: Data> SpillWriter<T> {
    pub fn new(task: &TaskContext) -> Self {
        let share = task.worker().budget().task_share();
        Self {
            spill: Spill { task: task.clone(), file: None, records: 0, record: PhantomData },
            file: None,
            buffer: Vec::new(),
            buffered_bytes: 0,
            block_bytes: (share / BLOCKS_PER_SHARE).clamp(MIN_BLOCK_BYTES, MAX_BLOCK_BYTES),
        }
    }

    pub fn push(&mut self, record: T) -> Result<()> {
        self.buffered_bytes += footprint(&record).max(1);
        self.buffer.push(record);
        if self.buffered_bytes >= self.block_bytes { self.flush() } else { Ok(()) }
    }

    pub fn push_all(&mut self, records: Batches<T>) -> Result<()> {
        for batch in records {
            batch?.into_iter().try_for_each(|record| self.push(record))?;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        if self.buffer.is_empty() {
            return Ok(());
        }
        let task = &self.spill.task;
        task.check_cancelled()?;
        let file = match &mut self.file {
            Some(file) => file,
            file => file.insert(BlockFile::create(task.worker().scratch())?),
        };
        let block = rdd_codec::compress_block(Block::encode(&self.buffer)?);
        file.append(&block)?;
        task.spilled(block.len() as u64);
        self.spill.records += self.buffer.len() as u64;
        self.buffer.clear();
        self.buffered_bytes = 0;
        Ok(())
    }

    pub fn finish(mut self) -> Result<Spill<T>> {
        self.flush()?;
        Ok(Spill { file: self.file.map(Arc::new), ..self.spill })
    }
}

/// A finished spill. Its file is deleted with it and its last reader.
pub(crate) struct Spill<T> {
    task: TaskContext,
    file: Option<Arc<BlockFile>>,
    records: u64,
    record: PhantomData<T>,
}

impl<T: Data> Spill<T> {
    pub fn records(&self) -> u64 {
        self.records
    }

    pub fn read(&self) -> Batches<T> {
        let Some(file) = self.file.clone() else {
            return Batches::empty();
        };
        let task = self.task.clone();
        let mut blocks = 0..file.len();
        Batches::from_fn(move |_| {
            task.check_cancelled()?;
            let read =
                |index| Block::decode(&file.read(index).map_err(|error| task.damaged(error))?);
            blocks.next().map(read).transpose()
        })
    }
}
