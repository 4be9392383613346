//! Encodes records straight into the blocks of their buckets.
//!
//! Records that own memory can then be dropped in the order in which they were made, while they are
//! in the CPU's cache. That costs an allocator far less than dropping them bucket by bucket later.

use std::mem::take;

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::block::{HEADER_BYTES, write_header};
use crate::packed::{Branches, Stop, Written, write_record};
use crate::records::Slice;

const FIRST_BUFFER_BYTES: usize = 128;

/// An open block for each of some buckets. All records must have one type.
pub struct Scatter {
    open: Vec<OpenBlock>,
    block_bytes: usize,
    buffer_bytes: usize,
    branches: Branches,
    full: Vec<(usize, Bytes)>,
}

#[derive(Clone, Default)]
struct OpenBlock {
    buffer: Vec<u8>,
    /// Without the header.
    used: usize,
    records: usize,
}

impl Scatter {
    /// Blocks will have up to `block_bytes`, unless one record has more.
    pub fn new(buckets: usize, block_bytes: usize) -> Self {
        let open = vec![OpenBlock::default(); buckets];
        Self { open, block_bytes, buffer_bytes: 0, branches: Branches::new(), full: Vec::new() }
    }

    /// Adds each record to its bucket, and says how many it took. It stops at one that has no
    /// packed encoding, and must then be [finished](Self::finish).
    pub fn add<T: Serialize + DeserializeOwned>(
        &mut self,
        records: &[T],
        buckets: &[usize],
    ) -> usize {
        self.add_erased(&Slice(records), &buckets[..records.len()])
    }

    fn add_erased(&mut self, records: &dyn Written, buckets: &[usize]) -> usize {
        for (index, &bucket) in buckets.iter().enumerate() {
            loop {
                let block = &mut self.open[bucket];
                let room = block.buffer.get_mut(HEADER_BYTES + block.used..).unwrap_or_default();
                match write_record(records, index, room, &mut self.branches) {
                    Ok(bytes) => {
                        block.used += bytes;
                        block.records += 1;
                        break;
                    }
                    Err(Stop::Full) => self.make_room(bucket),
                    Err(Stop::Unfit) => return index,
                }
            }
        }
        buckets.len()
    }

    #[cold]
    fn make_room(&mut self, bucket: usize) {
        let OpenBlock { buffer, records, .. } = &mut self.open[bucket];
        let (before, grown) = (buffer.len(), (buffer.len() * 4).max(FIRST_BUFFER_BYTES));
        if before < self.block_bytes {
            buffer.resize(grown.min(self.block_bytes), 0);
        } else if *records == 0 {
            *buffer = vec![0; grown];
        } else {
            self.close(bucket);
        }
        self.buffer_bytes = self.buffer_bytes + self.open[bucket].buffer.len() - before;
    }

    fn close(&mut self, bucket: usize) {
        let block = &mut self.open[bucket];
        let bytes = &mut block.buffer[..HEADER_BYTES + take(&mut block.used)];
        write_header(bytes, 0, take(&mut block.records));
        self.full.push((bucket, Bytes::copy_from_slice(bytes)));
        if block.buffer.len() > self.block_bytes {
            block.buffer = Vec::new();
        }
    }

    /// The memory that the open blocks take.
    pub fn buffer_bytes(&self) -> usize {
        self.buffer_bytes
    }

    /// The blocks that have filled up since the last call, with their buckets.
    pub fn take_full(&mut self) -> Vec<(usize, Bytes)> {
        take(&mut self.full)
    }

    /// All blocks that have not been taken.
    pub fn finish(mut self) -> Vec<(usize, Bytes)> {
        for bucket in 0..self.open.len() {
            if self.open[bucket].records > 0 {
                self.close(bucket);
            }
            self.open[bucket].buffer = Vec::new();
        }
        self.full
    }
}
