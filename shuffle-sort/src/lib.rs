//! The sort shuffle: one data file and one index for each map task.
//!
//! A task writes its blocks in runs that are sorted by partition, one run for each time that it
//! ran out of memory. The runs stay where they were written, and the index merges them: it lists
//! each partition's blocks, wherever they lie. So no byte is written twice.

mod data;
mod index;

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use rdd_core::shuffle::{
    Blocks, MapOutputId, MapOutputWriter, Residence, ShuffleEnv, ShuffleManager, ShuffleStore,
};
use rdd_core::{Error, ErrorKind, Result, Scratch, ShuffleId};
use rdd_sync::Mutex;
use serde::{Deserialize, Serialize};
use tempfile::TempPath;

use crate::data::DataReader;
use crate::index::{IndexBuilder, PartitionSet};

/// Small blocks are gathered into writes of this size.
const BUFFER_BYTES: usize = 256 << 10;

/// The default shuffle. A map output that does not fit in memory becomes two scratch files,
/// however many partitions it has.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct SortShuffle;

impl SortShuffle {
    /// The sort shuffle, which has no settings.
    pub fn new() -> Self {
        Self
    }
}

impl ShuffleManager for SortShuffle {
    fn residence(&self) -> Residence {
        Residence::Overflow
    }

    fn open(&self, env: &ShuffleEnv) -> Result<Box<dyn ShuffleStore>> {
        Ok(Box::new(Store { scratch: env.scratch.clone(), committed: Arc::default() }))
    }
}

#[derive(Clone)]
struct Store {
    scratch: Scratch,
    committed: Arc<Mutex<HashMap<MapOutputId, Arc<Output>>>>,
}

/// The files of a map output, which are deleted on drop and are open only during a read.
struct Output {
    data: TempPath,
    index: TempPath,
    /// Most partitions of a wide shuffle are empty, and this spares them a look at the index.
    occupied: PartitionSet,
}

impl Store {
    fn create(&self, output: MapOutputId, extension: &str) -> Result<(File, TempPath)> {
        let path = self.scratch.path()?.join(format!("{output}.{extension}"));
        let create = || Ok((File::create_new(&path)?, TempPath::try_from_path(&path)?));
        create().map_err(|error| self.scratch.error(error))
    }
}

impl ShuffleStore for Store {
    fn writer(&self, output: MapOutputId, partitions: usize) -> Result<Box<dyn MapOutputWriter>> {
        let (file, data) = self.create(output, "data")?;
        Ok(Box::new(Writer {
            store: self.clone(),
            output,
            file: BufWriter::with_capacity(BUFFER_BYTES, file),
            data,
            index: IndexBuilder::new(partitions),
        }))
    }

    fn read(&self, id: MapOutputId, partition: usize) -> Result<Blocks> {
        let output = self.committed.lock().get(&id).cloned();
        let output =
            output.ok_or_else(|| Error::new(ErrorKind::NotFound, format!("{id} is gone")))?;
        if !output.occupied.contains(partition) {
            return Ok(Box::new(std::iter::empty()));
        }
        let extents = File::open(&output.index)
            .and_then(|file| index::look_up(&file, partition))
            .map_err(|error| unreadable(&output.index, error))?;
        let blocks = File::open(&output.data)
            .map(|file| DataReader::new(file, extents))
            .map_err(|error| unreadable(&output.data, error))?;
        Ok(Box::new(
            blocks.map(move |block| block.map_err(|error| unreadable(&output.data, error))),
        ))
    }

    fn remove(&self, shuffle: ShuffleId) {
        let mut committed = self.committed.lock();
        let removed: Vec<_> = committed.extract_if(|id, _| id.shuffle == shuffle).collect();
        // Deleting files is slow, so others should not wait for it.
        drop(committed);
        drop(removed);
    }
}

fn unreadable(path: &Path, error: io::Error) -> Error {
    Error::from(error).context(format_args!("cannot read {}", path.display()))
}

struct Writer {
    store: Store,
    output: MapOutputId,
    file: BufWriter<File>,
    data: TempPath,
    index: IndexBuilder,
}

impl MapOutputWriter for Writer {
    fn append(&mut self, partition: usize, block: Bytes) -> Result<()> {
        self.index.add(partition, block.len() as u64)?;
        self.file.write_all(&block).map_err(|error| self.store.scratch.error(error))
    }

    fn commit(mut self: Box<Self>) -> Result<()> {
        let (mut index_file, index) = self.store.create(self.output, "index")?;
        let occupied = self.index.occupied();
        index_file
            .write_all(&self.index.finish())
            .and(self.file.flush())
            .map_err(|error| self.store.scratch.error(error))?;
        let output = Output { data: self.data, index, occupied };
        self.store.committed.lock().insert(self.output, Arc::new(output));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn conforms() -> rdd_core::Result<()> {
        rdd_core::shuffle::conformance::check(&super::SortShuffle::new())
    }
}
