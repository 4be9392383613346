//! The hash shuffle: one file for each map task and partition, up to a limit.
//!
//! A file is blocks, end to end. Their places stay in memory, so a file that was cut or deleted
//! cannot pass for a partition with fewer blocks.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use rdd_core::shuffle::{
    Blocks, MapOutputId, MapOutputWriter, Residence, ShuffleEnv, ShuffleManager, ShuffleStore,
};
use rdd_core::{Error, ErrorKind, Result, Scratch, ShuffleId};
use rdd_sync::Mutex;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

/// The most files of one map output.
const FILES: usize = 256;

/// A shuffle without an index. A map output that does not fit in memory becomes a scratch file for
/// each partition that has records, so it suits shuffles with few map tasks. Beyond 256
/// partitions, several share a file.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct HashShuffle;

impl HashShuffle {
    /// The hash shuffle, which has no settings.
    pub fn new() -> Self {
        Self
    }
}

impl ShuffleManager for HashShuffle {
    fn residence(&self) -> Residence {
        Residence::Overflow
    }

    fn open(&self, env: &ShuffleEnv) -> Result<Box<dyn ShuffleStore>> {
        Ok(Box::new(Store { scratch: env.scratch.clone(), shuffles: Arc::default() }))
    }
}

type Shuffle = HashMap<MapOutputId, Arc<Output>>;

#[derive(Clone)]
struct Store {
    scratch: Scratch,
    shuffles: Arc<Mutex<HashMap<ShuffleId, Shuffle>>>,
}

/// A folder of files, which is deleted on drop. A file is open only while one block is written or
/// read, so no number of partitions runs out of descriptors.
struct Output {
    folder: TempDir,
    /// Ordered by partition, once the output is committed.
    blocks: Vec<Place>,
}

struct Place {
    partition: usize,
    start: u64,
    len: usize,
}

impl Output {
    fn path(&self, partition: usize) -> PathBuf {
        self.folder.path().join(format!("partition-{}", partition % FILES))
    }
}

impl ShuffleStore for Store {
    fn writer(&self, id: MapOutputId, _partitions: usize) -> Result<Box<dyn MapOutputWriter>> {
        let folder = TempDir::with_prefix_in(format!("{id}-"), self.scratch.path()?);
        let output = Output {
            folder: folder.map_err(|error| self.scratch.error(error))?,
            blocks: Vec::new(),
        };
        let store = self.clone();
        Ok(Box::new(Writer { store, id, output, file_ends: [0; FILES] }))
    }

    fn read(&self, id: MapOutputId, partition: usize) -> Result<Blocks> {
        let shuffles = self.shuffles.lock();
        let output = shuffles.get(&id.shuffle).and_then(|shuffle| shuffle.get(&id));
        let output =
            output.ok_or_else(|| Error::new(ErrorKind::NotFound, format!("{id} is gone")))?;
        let before = |partition| output.blocks.partition_point(|place| place.partition < partition);
        let (blocks, output) = (before(partition)..before(partition + 1), Arc::clone(output));
        Ok(Box::new(blocks.map(move |index| {
            let (path, Place { start, len, .. }) = (output.path(partition), &output.blocks[index]);
            read_block(&path, *start, *len).map_err(|error| {
                Error::from(error).context(format!("cannot read {}", path.display()))
            })
        })))
    }

    fn remove(&self, shuffle: ShuffleId) {
        let outputs = self.shuffles.lock().remove(&shuffle);
        // The files are deleted here, after the lock is released.
        drop(outputs);
    }
}

fn read_block(path: &Path, start: u64, len: usize) -> io::Result<Bytes> {
    let (mut file, mut block) = (File::open(path)?, vec![0; len]);
    file.seek(SeekFrom::Start(start))?;
    file.read_exact(&mut block)?;
    Ok(block.into())
}

struct Writer {
    store: Store,
    id: MapOutputId,
    output: Output,
    file_ends: [u64; FILES],
}

impl MapOutputWriter for Writer {
    fn append(&mut self, partition: usize, block: Bytes) -> Result<()> {
        File::options()
            .append(true)
            .create(true)
            .open(self.output.path(partition))
            .and_then(|mut file| file.write_all(&block))
            .map_err(|error| self.store.scratch.error(error))?;
        let end = &mut self.file_ends[partition % FILES];
        self.output.blocks.push(Place { partition, start: *end, len: block.len() });
        *end += block.len() as u64;
        Ok(())
    }

    fn commit(mut self: Box<Self>) -> Result<()> {
        self.output.blocks.sort_by_key(|place| place.partition);
        self.output.blocks.shrink_to_fit();
        let mut shuffles = self.store.shuffles.lock();
        let shuffle = shuffles.entry(self.id.shuffle).or_default();
        shuffle.insert(self.id, Arc::new(self.output));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn conforms() -> rdd_core::Result<()> {
        rdd_core::shuffle::conformance::check(&super::HashShuffle::new())
    }
}
