//! One cached partition.

use std::sync::Arc;

use rdd_codec::Fingerprint;
use serde::{Deserialize, Serialize};

use super::{Held, Journal};
use crate::backend::BlockFile;
use crate::batches::Block;
use crate::protocol::{CacheRead, Computation, Message, Tally};
use crate::{JobId, Result, Scratch, StageId};

pub(crate) struct Entry {
    pub stamp: u64,
    pub pedigree: Pedigree,
    /// Left open for a first copy in the driver's own memory, which cannot be lost unseen.
    pub fingerprint: Option<u64>,
    pub content: Content,
}

/// What each reader of a partition reports as if it had computed it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Pedigree {
    pub version: u64,
    /// Whether it has just one reader, so that no two versions can meet.
    pub is_transient: bool,
    /// The cached partitions of the same stage that went into it.
    pub reads: Vec<CacheRead>,
    /// What computing it added to accumulators.
    pub tallies: Vec<Tally>,
    /// What computing it read and gave out, and for whom.
    pub echoes: Vec<Computation>,
    pub made_in: (JobId, StageId),
}

pub(crate) enum Content {
    Memory(Vec<Block>, Held),
    Disk(BlockFile),
}

impl Entry {
    /// An entry for one reader. It is never compared with another.
    pub fn transient(task: &Journal, stamp: u64, pedigree: Pedigree, content: Content) -> Self {
        if let Content::Disk(file) = &content {
            task.spilled(file.bytes());
        }
        Self { stamp, pedigree, fingerprint: Some(0), content }
    }

    pub fn blocks(&self) -> usize {
        match &self.content {
            Content::Memory(blocks, _) => blocks.len(),
            Content::Disk(file) => file.len(),
        }
    }

    pub fn block(&self, index: usize) -> Result<Block> {
        match &self.content {
            Content::Memory(blocks, _) => Ok(blocks[index].clone()),
            Content::Disk(file) => file.read(index).map(Block::Encoded),
        }
    }

    /// Its blocks, for another executor.
    pub fn messages(self: Arc<Self>) -> impl Iterator<Item = Result<Message>> {
        (0..self.blocks())
            .map(move |index| Ok(Message { tag: 0, bytes: self.block(index)?.to_bytes()? }))
    }

    pub fn fingerprint(&self) -> Option<u64> {
        match &self.content {
            Content::Memory(blocks, _) => {
                self.fingerprint.or_else(|| Some(Sum::of(blocks).value()))
            }
            Content::Disk(_) => self.fingerprint,
        }
    }

    /// A copy in the scratch folder.
    pub fn on_disk(&self, scratch: &Scratch, task: &Journal) -> Result<Self> {
        let (mut file, mut sum) = (BlockFile::create(scratch)?, Sum::default());
        (0..self.blocks()).try_for_each(|index| sum.store(&self.block(index)?, &mut file))?;
        task.spilled(file.bytes());
        let (pedigree, fingerprint) = (self.pedigree.clone(), Some(sum.value()));
        Ok(Self { content: Content::Disk(file), pedigree, fingerprint, ..*self })
    }
}

/// The fingerprint of the blocks of a partition so far.
#[derive(Default)]
pub(crate) struct Sum(Fingerprint);

impl Sum {
    pub fn of(blocks: &[Block]) -> Self {
        let mut sum = Self::default();
        blocks.iter().for_each(|block| sum.add(block));
        sum
    }

    /// Records that cannot be encoded can still be kept in memory. They are left unchecked.
    pub fn add(&mut self, block: &Block) {
        if let Ok(bytes) = block.to_bytes() {
            let _ = self.0.add(&bytes);
        }
    }

    /// Adds a block, and appends it to `file`.
    pub fn store(&mut self, block: &Block, file: &mut BlockFile) -> Result<()> {
        let bytes = block.to_bytes()?;
        self.0.add(&bytes)?;
        file.append(&rdd_codec::compress_block(bytes))
    }

    pub fn value(&self) -> u64 {
        self.0.value()
    }
}
