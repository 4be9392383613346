//! A scratch file of blocks, for spills, the disk cache and map outputs.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use tempfile::TempPath;

use super::Scratch;
use crate::backend::BlockIndex;
use crate::backend::shuffle::Blocks;
use crate::{Error, Result};

/// Neighbouring blocks are read and written together up to this size, which stays in the CPU's cache.
pub(crate) const TRANSFER_BYTES: usize = 128 << 10;

/// The buckets on one page of an index. An index of fewer blocks than this stays in memory.
const PAGE_BUCKETS: usize = 64;

/// Blocks in one file, which is deleted with this and its last reader.
///
/// It holds no descriptor between calls, so a task may keep any number of them.
#[derive(Debug)]
pub(crate) struct BlockFile {
    scratch: Scratch,
    path: Arc<TempPath>,
    index: BlockIndex,
    /// Whether `index` only leads to the pages of the real one, at the end of the file.
    is_paged: bool,
}

impl BlockFile {
    pub fn create(scratch: &Scratch) -> Result<Self> {
        Self::named(scratch, &"blocks")
    }

    pub fn named(scratch: &Scratch, name: &dyn Display) -> Result<Self> {
        let path = scratch.unused_file_path(name)?;
        let path = File::create_new(&path).and_then(|_| TempPath::try_from_path(path));
        let path = Arc::new(path.map_err(|error| scratch.error(error))?);
        Ok(Self { scratch: scratch.clone(), path, index: BlockIndex::default(), is_paged: false })
    }

    /// Adds blocks that `rdd_codec` encoded, each to its bucket.
    pub fn append_all(&mut self, blocks: &[(usize, impl AsRef<[u8]>)]) -> Result<()> {
        let write = || {
            let mut file = File::options().write(true).open(&*self.path)?;
            file.seek(SeekFrom::Start(self.bytes()))?;
            let mut file =
                BufWriter::with_capacity(TRANSFER_BYTES * (blocks.len() - 1).min(1), file);
            blocks.iter().try_for_each(|(_, block)| file.write_all(block.as_ref()))?;
            file.flush()
        };
        if !blocks.is_empty() {
            write().map_err(|error| self.scratch.error(error))?;
        }
        blocks.iter().for_each(|(bucket, block)| self.index.add(*bucket, block.as_ref()));
        Ok(())
    }

    /// Adds a block as a bucket of its own, which [`read`](Self::read) can give at once.
    pub fn append(&mut self, block: &[u8]) -> Result<()> {
        self.append_all(&[(self.len(), block)])
    }

    /// Makes the buckets readable. A long index moves into the file, so that a wide shuffle needs
    /// no memory for each of its blocks.
    pub fn seal(&mut self) -> Result<()> {
        self.index.sort();
        if self.len() > PAGE_BUCKETS {
            let pages = self.index.take_pages(PAGE_BUCKETS)?;
            self.is_paged = true;
            self.append_all(&pages)?;
        }
        Ok(())
    }

    /// The number of blocks so far.
    pub fn len(&self) -> usize {
        self.index.blocks()
    }

    pub fn bytes(&self) -> u64 {
        self.index.file_bytes()
    }

    /// Exactly the block that was [appended](Self::append) as number `index`, or an error.
    pub fn read(&self, index: usize) -> Result<Bytes> {
        let block = self.blocks(&self.index, index, 0).next();
        let block = block.ok_or_else(|| Error::other("there is no such block"))??;
        rdd_codec::verify_block(&block).map_err(|error| unreadable(&self.path, error.into()))?;
        Ok(block)
    }

    /// The blocks of one bucket of a sealed file, up to `ahead` bytes at a time. The caller has to
    /// verify them.
    pub fn bucket(&self, bucket: usize, ahead: usize) -> Result<Blocks> {
        if !self.is_paged {
            return Ok(self.blocks(&self.index, bucket, ahead));
        }
        let page = self.blocks(&self.index, bucket / PAGE_BUCKETS, 0).next().transpose()?;
        let page = page.map(|page| BlockIndex::decode(&page, self.bytes())).transpose();
        let page = page.map_err(|error| unreadable(&self.path, error))?;
        Ok(self.blocks(&page.unwrap_or_default(), bucket, ahead))
    }

    fn blocks(&self, index: &BlockIndex, bucket: usize, ahead: usize) -> Blocks {
        let (path, named) = (self.path.clone(), self.path.clone());
        let blocks = index
            .read(bucket..bucket + 1, ahead as u64, move |range| Ok(read_range(&path, range)?));
        Box::new(blocks.map(move |block| Ok(block.map_err(|error| unreadable(&named, error))?.1)))
    }
}

fn read_range(path: &Path, range: Range<u64>) -> io::Result<Bytes> {
    let (mut file, length) = (File::open(path)?, range.end - range.start);
    file.seek(SeekFrom::Start(range.start))?;
    // Unlike `read_exact`, this needs no zeroed buffer.
    let mut bytes = Vec::with_capacity(length as usize);
    file.take(length).read_to_end(&mut bytes)?;
    Ok(bytes.into())
}

fn unreadable(path: &Path, error: Error) -> Error {
    error.context(format_args!("cannot read {}", path.display()))
}
