//! Reads blocks from a data file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::vec;

use bytes::Bytes;

use crate::index::Extent;

/// Neighbouring blocks are read together up to this size, which stays in the CPU's cache.
const READ_BYTES: u64 = 128 << 10;

pub(crate) struct DataReader {
    file: File,
    extents: vec::IntoIter<Extent>,
    /// The next blocks, if they were read with the last one.
    ahead: Bytes,
}

impl DataReader {
    pub fn new(file: File, extents: Vec<Extent>) -> Self {
        Self { file, extents: extents.into_iter(), ahead: Bytes::new() }
    }

    fn read(&mut self, block: Extent) -> io::Result<Bytes> {
        if self.ahead.is_empty() {
            let mut len = block.len;
            for next in self.extents.as_slice() {
                if next.start != block.start + len || len + next.len > READ_BYTES {
                    break;
                }
                len += next.len;
            }
            // Unlike `read_exact`, this needs no zeroed buffer.
            let mut bytes = Vec::with_capacity(len as usize);
            self.file.seek(SeekFrom::Start(block.start))?;
            if (&self.file).take(len).read_to_end(&mut bytes)? < len as usize {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            self.ahead = bytes.into();
        }
        Ok(self.ahead.split_to(block.len as usize))
    }
}

impl Iterator for DataReader {
    type Item = io::Result<Bytes>;

    fn next(&mut self) -> Option<Self::Item> {
        self.extents.next().map(|block| self.read(block))
    }
}
