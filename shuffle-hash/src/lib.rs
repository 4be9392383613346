//! The hash shuffle: one file for each map task and partition.
//!
//! A file is a partition's blocks, end to end. Their lengths stay in memory, so a file that was
//! cut or deleted cannot pass for a partition with fewer blocks.

use std::collections::{BTreeMap, HashMap};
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

/// A shuffle without an index. A map output that does not fit in memory becomes a scratch file for
/// each partition that has records, so it suits shuffles with few map tasks and partitions.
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
    block_lengths: BTreeMap<usize, Vec<usize>>,
}

impl Output {
    fn path(&self, partition: usize) -> PathBuf {
        self.folder.path().join(format!("partition-{partition}"))
    }
}

impl ShuffleStore for Store {
    fn writer(&self, id: MapOutputId, _partitions: usize) -> Result<Box<dyn MapOutputWriter>> {
        let folder = TempDir::with_prefix_in(format!("{id}-"), self.scratch.path()?);
        let output = Output {
            folder: folder.map_err(|error| self.scratch.error(error))?,
            block_lengths: BTreeMap::new(),
        };
        let store = self.clone();
        Ok(Box::new(Writer { store, id, output }))
    }

    fn read(&self, id: MapOutputId, partition: usize) -> Result<Blocks> {
        let shuffles = self.shuffles.lock();
        let output = shuffles.get(&id.shuffle).and_then(|shuffle| shuffle.get(&id));
        let output =
            output.ok_or_else(|| Error::new(ErrorKind::NotFound, format!("{id} is gone")))?;
        let lengths = output.block_lengths.get(&partition).cloned();
        let (output, mut end) = (Arc::clone(output), 0);
        Ok(Box::new(lengths.into_iter().flatten().map(move |len| {
            let (path, start) = (output.path(partition), end);
            end += len as u64;
            read_block(&path, start, len).map_err(|error| {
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
}

impl MapOutputWriter for Writer {
    fn append(&mut self, partition: usize, block: Bytes) -> Result<()> {
        File::options()
            .append(true)
            .create(true)
            .open(self.output.path(partition))
            .and_then(|mut file| file.write_all(&block))
            .map_err(|error| self.store.scratch.error(error))?;
        self.output.block_lengths.entry(partition).or_default().push(block.len());
        Ok(())
    }

    fn commit(self: Box<Self>) -> Result<()> {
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
