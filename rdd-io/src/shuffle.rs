//! A shuffle that keeps its blocks in a store which all executors reach.
//!
//! A map output is one object, `FOLDER/CONTEXT/SHUFFLE/OUTPUT`. It holds the blocks as they were
//! appended, then their index as one more block, then the index's length in eight bytes.

use std::collections::HashMap;
use std::io::{BufWriter, IntoInnerError, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use rdd_core::plumbing::BlockIndex;
use rdd_core::shuffle::{
    Blocks, MapOutputId, MapOutputWriter, Residence, ShuffleEnv, ShuffleManager, ShuffleStore,
};
use rdd_core::storage::{CheckpointStorage, Durability, ObjectInfo, ObjectWriter, Stores};
use rdd_core::{Error, ErrorKind, Result, ShuffleId};
use rdd_sync::Mutex;
use serde::{Deserialize, Serialize};

use crate::base::url;
use crate::output::WRITE_BYTES;

/// Most indexes fit, so that one request gets them.
const TAIL_BYTES: u64 = 16 << 10;

/// Neighbouring blocks are fetched in one request, up to this size.
const REQUEST_BYTES: u64 = 4 << 20;

/// A shuffle through a shared folder or an object store. Losing an executor loses no map output.
///
/// Each reducer makes a request to the store for each map task that has records for it, so this
/// suits executors that come and go better than it suits small partitions. A context deletes its
/// objects when it is done with them, unless its driver is killed.
///
/// ```
/// let folder = tempfile::tempdir()?; // Or "s3://bucket/shuffles".
/// let shuffle = rdd::shuffle::StorageShuffle::new(folder.path());
/// let ctx = rdd::Context::builder().master("local[2]").shuffle(shuffle).build()?;
/// assert_eq!(ctx.range(0..100, 4).map(|n| n % 7).distinct().count()?, 7);
/// # Ok::<(), rdd::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StorageShuffle {
    folder: Result<String>,
}

impl StorageShuffle {
    /// Keeps blocks below a path or URL, which several contexts may share.
    pub fn new(folder: impl AsRef<Path>) -> Self {
        Self { folder: url::resolve(folder.as_ref()) }
    }

    fn store(&self, stores: &Stores, context_id: &str) -> Result<Store> {
        let parent = self.folder.clone()?;
        Ok(Store {
            storage: stores.get(&parent)?,
            folder: url::join(&parent, &format!("rdd-shuffle-{context_id}")),
            outputs: Mutex::default(),
        })
    }
}

impl ShuffleManager for StorageShuffle {
    fn residence(&self) -> Residence {
        Residence::Shared
    }

    fn open(&self, env: &ShuffleEnv) -> Result<Box<dyn ShuffleStore>> {
        Ok(Box::new(self.store(&env.stores, &env.context_id)?))
    }

    fn clean_up(&self, stores: &Stores, context_id: &str) -> Result<()> {
        // A folder that no store serves has been refused already, and holds nothing.
        let Ok(store) = self.store(stores, context_id) else {
            return Ok(());
        };
        store.storage.delete_folder(&store.folder)
    }
}

struct Store {
    storage: Arc<dyn CheckpointStorage>,
    folder: String,
    /// The outputs that this process has read from.
    outputs: Mutex<HashMap<MapOutputId, Arc<Output>>>,
}

struct Output {
    object: ObjectInfo,
    index: BlockIndex,
}

impl Store {
    fn shuffle_url(&self, shuffle: ShuffleId) -> String {
        url::join(&self.folder, &shuffle.to_string())
    }

    fn output_url(&self, id: MapOutputId) -> String {
        url::join(&self.shuffle_url(id.shuffle), &id.to_string())
    }

    fn output(&self, id: MapOutputId) -> Result<Arc<Output>> {
        if let Some(output) = self.outputs.lock().get(&id) {
            return Ok(output.clone());
        }
        let url = self.output_url(id);
        let missing = || Error::new(ErrorKind::NotFound, format!("{url} does not exist"));
        let object = self.storage.head(&url)?.ok_or_else(missing)?;
        let index = self.read_index(&object);
        let index = index.map_err(|error| error.context(format!("reading the index of {url}")))?;
        let output = Arc::new(Output { object, index });
        self.outputs.lock().insert(id, output.clone());
        Ok(output)
    }

    fn read_index(&self, object: &ObjectInfo) -> Result<BlockIndex> {
        let damaged = || Error::invalid_data("the object is damaged");
        let tail_start = object.size.saturating_sub(TAIL_BYTES);
        let tail = self.storage.read(object, tail_start..object.size)?;
        let (rest, length) = tail.split_last_chunk().ok_or_else(damaged)?;
        let end = tail_start + rest.len() as u64;
        let start = end.checked_sub(u64::from_le_bytes(*length)).ok_or_else(damaged)?;
        let index = match start.checked_sub(tail_start) {
            Some(offset) => tail.slice(offset as usize..rest.len()),
            None => self.storage.read(object, start..end)?,
        };
        BlockIndex::decode(&index, start)
    }

    fn blocks(
        &self,
        output: &Arc<Output>,
        partitions: Range<usize>,
    ) -> impl Iterator<Item = Result<(usize, Bytes)>> + use<> {
        let (storage, own) = (self.storage.clone(), output.clone());
        output.index.read(partitions, REQUEST_BYTES, move |range| storage.read(&own.object, range))
    }
}

impl ShuffleStore for Store {
    fn writer(&self, id: MapOutputId, _partitions: usize) -> Result<Box<dyn MapOutputWriter>> {
        let object = self.storage.create(&self.output_url(id))?;
        let object = BufWriter::with_capacity(WRITE_BYTES, object);
        Ok(Box::new(Writer { object, index: BlockIndex::default() }))
    }

    fn read(&self, id: MapOutputId, partition: usize) -> Result<Blocks> {
        let blocks = self.blocks(&self.output(id)?, partition..partition + 1);
        Ok(Box::new(blocks.map(|block| Ok(block?.1))))
    }

    fn read_ahead(
        &self,
        id: MapOutputId,
        partitions: Range<usize>,
        bytes: u64,
    ) -> Result<Vec<Vec<Bytes>>> {
        let output = self.output(id)?;
        let fitting = output.index.within(partitions, bytes.min(REQUEST_BYTES));
        let mut lists = vec![Vec::new(); fitting.len()];
        for block in self.blocks(&output, fitting.clone()) {
            let (partition, block) = block?;
            lists[partition - fitting.start].push(block);
        }
        Ok(lists)
    }

    fn remove(&self, shuffle: ShuffleId) {
        self.outputs.lock().retain(|id, _| id.shuffle != shuffle);
        // If this fails, the objects go when the context stops.
        let _ = self.storage.delete_folder(&self.shuffle_url(shuffle));
    }
}

struct Writer {
    object: BufWriter<Box<dyn ObjectWriter>>,
    index: BlockIndex,
}

impl MapOutputWriter for Writer {
    fn append(&mut self, partition: usize, block: Bytes) -> Result<()> {
        self.index.add(partition, &block);
        Ok(self.object.write_all(&block)?)
    }

    fn commit(mut self: Box<Self>) -> Result<()> {
        self.index.sort();
        let index = self.index.encode()?;
        self.object.write_all(&index)?;
        self.object.write_all(&(index.len() as u64).to_le_bytes())?;
        // An output that a power cut damages is computed again.
        let object = self.object.into_inner().map_err(IntoInnerError::into_error)?;
        object.commit(Durability::Process)
    }
}
