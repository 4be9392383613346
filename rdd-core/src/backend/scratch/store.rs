//! Keeps map outputs in the scratch folder, for the sort shuffle and the hash shuffle.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use bytes::Bytes;
use rdd_sync::Mutex;

use super::block_file::TRANSFER_BYTES;
use super::{BlockFile, Scratch};
use crate::backend::shuffle::{Blocks, MapOutputId, MapOutputWriter, ShuffleStore};
use crate::{Error, ErrorKind, Result, ShuffleId};

/// The files of one map output that have blocks, by their numbers.
type Files = HashMap<usize, BlockFile>;

/// A store that deals the partitions of each map output out to some files.
#[derive(Clone)]
pub struct ScratchStore {
    scratch: Scratch,
    files: usize,
    committed: Arc<Mutex<HashMap<MapOutputId, Arc<Files>>>>,
}

impl ScratchStore {
    /// A store that makes at most so many `files` for a map output.
    pub fn new(scratch: &Scratch, files: usize) -> Self {
        Self { scratch: scratch.clone(), files, committed: Arc::default() }
    }
}

impl ShuffleStore for ScratchStore {
    fn writer(&self, id: MapOutputId, _partitions: usize) -> Result<Box<dyn MapOutputWriter>> {
        let (files, pending, pending_bytes) = Default::default();
        Ok(Box::new(FilesWriter { store: self.clone(), id, files, pending, pending_bytes }))
    }

    fn read(&self, id: MapOutputId, partition: usize) -> Result<Blocks> {
        let files = self.committed.lock().get(&id).cloned();
        let files =
            files.ok_or_else(|| Error::new(ErrorKind::NotFound, format!("{id} is gone")))?;
        match files.get(&(partition % self.files)) {
            Some(file) => file.bucket(partition, TRANSFER_BYTES),
            None => Ok(Box::new(std::iter::empty())),
        }
    }

    fn remove(&self, shuffle: ShuffleId) {
        let removed =
            Vec::from_iter(self.committed.lock().extract_if(|id, _| id.shuffle == shuffle));
        // Deleting files is slow, so it happens outside the lock.
        drop(removed);
    }
}

struct FilesWriter {
    store: ScratchStore,
    id: MapOutputId,
    files: Files,
    /// Blocks for one file, which are written together.
    pending: Vec<(usize, Bytes)>,
    pending_bytes: usize,
}

impl FilesWriter {
    fn flush(&mut self) -> Result<()> {
        let Some((partition, _)) = self.pending.first() else { return Ok(()) };
        let file = match self.files.entry(partition % self.store.files) {
            Entry::Occupied(file) => file.into_mut(),
            Entry::Vacant(place) => place.insert(BlockFile::named(&self.store.scratch, &self.id)?),
        };
        self.pending_bytes = 0;
        file.append_all(&std::mem::take(&mut self.pending))
    }
}

impl MapOutputWriter for FilesWriter {
    fn append(&mut self, partition: usize, block: Bytes) -> Result<()> {
        let files = self.store.files;
        let is_elsewhere = |(other, _): &(usize, _)| other % files != partition % files;
        if self.pending_bytes + block.len() > TRANSFER_BYTES
            || self.pending.first().is_some_and(is_elsewhere)
        {
            self.flush()?;
        }
        self.pending_bytes += block.len();
        self.pending.push((partition, block));
        Ok(())
    }

    fn commit(mut self: Box<Self>) -> Result<()> {
        self.flush()?;
        self.files.values_mut().try_for_each(BlockFile::seal)?;
        self.store.committed.lock().insert(self.id, Arc::new(self.files));
        Ok(())
    }
}
