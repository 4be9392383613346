//! A scratch file of blocks, for spills and the disk cache.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::PathBuf;

use bytes::Bytes;

use super::Scratch;
use crate::{Error, Result};

/// Blocks in one file, which is deleted on drop.
///
/// It holds no descriptor between calls, so a task may keep any number of them. The index stays in
/// memory, so a file that was cut cannot pass for a shorter one.
#[derive(Debug)]
pub(crate) struct BlockFile {
    scratch: Scratch,
    path: PathBuf,
    index: Vec<Entry>,
}

#[derive(Debug)]
struct Entry {
    end: u64,
    checksum: u32,
}

impl BlockFile {
    pub fn create(scratch: &Scratch) -> Result<Self> {
        let path = scratch.unused_file_path()?;
        File::create_new(&path).map_err(|error| scratch.error(error))?;
        Ok(Self { scratch: scratch.clone(), path, index: Vec::new() })
    }

    /// Adds a block that `rdd_codec` encoded.
    pub fn append(&mut self, block: &[u8]) -> Result<()> {
        let start = self.bytes();
        File::options()
            .write(true)
            .open(&self.path)
            .and_then(|mut file| {
                file.seek(SeekFrom::Start(start)).and_then(|_| file.write_all(block))
            })
            .map_err(|error| self.scratch.error(error))?;
        let checksum = rdd_codec::block_checksum(block);
        self.index.push(Entry { end: start + block.len() as u64, checksum });
        Ok(())
    }

    /// The number of blocks.
    pub fn len(&self) -> usize {
        self.index.len()
    }

    pub fn bytes(&self) -> u64 {
        self.start_of(self.len())
    }

    /// Exactly the block that was appended as number `index`, or an error.
    pub fn read(&self, index: usize) -> Result<Bytes> {
        self.read_verified(index).map_err(|error| {
            error.context(format_args!("cannot read block {index} of {}", self.path.display()))
        })
    }

    fn read_verified(&self, index: usize) -> Result<Bytes> {
        let entry = self.index.get(index).ok_or_else(|| Error::other("there is no such block"))?;
        let start = self.start_of(index);
        let mut block = vec![0; (entry.end - start) as usize];
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(start))?;
        file.read_exact(&mut block)?;
        rdd_codec::verify_block(&block)?;
        if rdd_codec::block_checksum(&block) != entry.checksum {
            return Err(Error::invalid_data("another block is in its place"));
        }
        Ok(block.into())
    }

    fn start_of(&self, index: usize) -> u64 {
        self.index[..index].last().map_or(0, |previous| previous.end)
    }
}

impl Drop for BlockFile {
    fn drop(&mut self) {
        // If this fails, the file goes with the folder.
        let _ = fs::remove_file(&self.path);
    }
}
