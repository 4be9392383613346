//! A map output on its way into the store.

use bytes::Bytes;

use crate::Result;
use crate::backend::shuffle::MapOutputWriter;

/// After this many blocks in a row that compression did not shrink, only one in as many is tried.
const PATIENCE: u64 = 16;

pub(crate) struct StoredOutput {
    writer: Box<dyn MapOutputWriter>,
    blocks_since_compressed: u64,
}

impl StoredOutput {
    pub fn new(writer: Box<dyn MapOutputWriter>) -> Self {
        Self { writer, blocks_since_compressed: 0 }
    }

    /// Writes a block, sealed and compressed if that pays, and returns the bytes that it takes.
    pub fn append(&mut self, bucket: usize, plain: Bytes) -> Result<u64> {
        let (misses, plain_len) = (self.blocks_since_compressed, plain.len());
        let is_due = misses < PATIENCE || misses.is_multiple_of(PATIENCE);
        let plain = rdd_codec::seal_block(plain);
        let block = if is_due { rdd_codec::compress_block(plain) } else { plain };
        let len = block.len();
        self.blocks_since_compressed = if len < plain_len { 0 } else { misses + 1 };
        self.writer.append(bucket, block).map(|()| len as u64)
    }

    pub fn commit(self) -> Result<()> {
        self.writer.commit()
    }
}
