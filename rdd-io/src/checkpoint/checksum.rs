//! A checksum for each block of a file, so that no damaged byte is decoded even if a job reads only
//! part of the file. The Parquet library writes none of its own.

use std::io::{self, Write};
use std::mem::take;

use rdd_core::Error;

use crate::input::RangedReader;

pub(super) const BLOCK_BYTES: u64 = 1 << 20;

pub(super) struct Summing<W> {
    inner: W,
    bytes: u64,
    sums: Vec<u32>,
    block: crc32fast::Hasher,
}

impl<W> Summing<W> {
    pub fn new(inner: W) -> Self {
        Self { inner, bytes: 0, sums: Vec::new(), block: crc32fast::Hasher::new() }
    }

    /// The writer, how many bytes it got, and their checksums.
    pub fn finish(mut self) -> (W, u64, Vec<u32>) {
        if !self.bytes.is_multiple_of(BLOCK_BYTES) {
            self.sums.push(self.block.finalize());
        }
        (self.inner, self.bytes, self.sums)
    }
}

impl<W: Write> Write for Summing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let room = (BLOCK_BYTES - self.bytes % BLOCK_BYTES) as usize;
        let written = self.inner.write(&bytes[..room.min(bytes.len())])?;
        self.block.update(&bytes[..written]);
        self.bytes += written as u64;
        if written == room {
            self.sums.push(take(&mut self.block).finalize());
        }
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

/// Has `file` check each block that it reads.
pub(super) fn checked(file: RangedReader, sums: Vec<u32>) -> RangedReader {
    let url = file.object().url.clone();
    file.checking_blocks(BLOCK_BYTES, move |number, block| {
        if sums.get(number as usize) == Some(&crc32fast::hash(block)) {
            return Ok(());
        }
        Err(Error::invalid_data(format!(
            "the checkpoint file {url} is damaged: the checksum of the block at byte {} does not match",
            number * BLOCK_BYTES
        )))
    })
}
