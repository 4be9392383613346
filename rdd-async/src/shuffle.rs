//! A shuffle manager on an async client.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::stream::BoxStream;
use futures_util::{FutureExt, StreamExt};
use rdd_core::shuffle::{
    Blocks, MapOutputId, MapOutputWriter, Residence, ShuffleEnv, ShuffleManager, ShuffleStore,
};
use rdd_core::storage::Stores;
use rdd_core::{Result, ShuffleId};

use crate::Blocking;
use crate::runtime::Hosted;

/// The async form of [`ShuffleManager`], with the same promises. [`Blocking`] makes it one.
#[async_trait]
pub trait AsyncShuffleManager: Send + Sync + 'static {
    /// Opens the store of one process.
    async fn open(&self, env: &ShuffleEnv) -> Result<Box<dyn AsyncShuffleStore>>;

    /// Which map outputs the engine hands to the store, and who can read them.
    fn residence(&self) -> Residence {
        Residence::Local
    }

    /// Deletes what the context has left outside the scratch folders.
    async fn clean_up(&self, _stores: &Stores, _context_id: &str) -> Result<()> {
        Ok(())
    }
}

/// The async form of [`ShuffleStore`], with the same promises.
#[async_trait]
pub trait AsyncShuffleStore: Send + Sync + 'static {
    /// Starts a map output with blocks for partitions `0..partitions`.
    async fn writer(
        &self,
        output: MapOutputId,
        partitions: usize,
    ) -> Result<Box<dyn AsyncMapOutputWriter>>;

    /// Reads one partition of a committed output: all its blocks in order, or else an error.
    async fn read(&self, output: MapOutputId, partition: usize) -> Result<AsyncBlocks>;

    /// Discards all outputs of a shuffle. The shuffle may have none here.
    async fn remove(&self, shuffle: ShuffleId);
}

/// The async form of [`MapOutputWriter`], with the same promises.
#[async_trait]
pub trait AsyncMapOutputWriter: Send + 'static {
    /// Adds a block to a partition.
    async fn append(&mut self, partition: usize, block: Bytes) -> Result<()>;

    /// Makes the output readable.
    async fn commit(self: Box<Self>) -> Result<()>;

    /// Discards what was appended. It is called in place of `commit`, as a drop cannot wait.
    async fn abort(self: Box<Self>) {}
}

/// Blocks, as a stream.
pub type AsyncBlocks = BoxStream<'static, Result<Bytes>>;

impl<M: AsyncShuffleManager> ShuffleManager for Blocking<M> {
    fn open(&self, env: &ShuffleEnv) -> Result<Box<dyn ShuffleStore>> {
        let env = env.clone();
        let store = self.wait(|manager| async move { manager.open(&env).await })?;
        Ok(Box::new(Store(self.runtime()?.host(store.into()))))
    }

    fn residence(&self) -> Residence {
        self.backend.residence()
    }

    fn clean_up(&self, stores: &Stores, context_id: &str) -> Result<()> {
        let (stores, context_id) = (stores.clone(), context_id.to_owned());
        self.wait(|manager| async move { manager.clean_up(&stores, &context_id).await })
    }
}

struct Store(Hosted<Arc<dyn AsyncShuffleStore>>);

impl Store {
    fn wait<T, F>(&self, work: impl FnOnce(Arc<dyn AsyncShuffleStore>) -> F) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        self.0.runtime().start(work(self.0.get()?.clone())).wait()
    }
}

impl ShuffleStore for Store {
    fn writer(&self, output: MapOutputId, partitions: usize) -> Result<Box<dyn MapOutputWriter>> {
        let writer = self.wait(|store| async move { store.writer(output, partitions).await })?;
        Ok(Box::new(Writer(self.0.runtime().host(writer))))
    }

    fn read(&self, output: MapOutputId, partition: usize) -> Result<Blocks> {
        let blocks = self.wait(|store| async move { store.read(output, partition).await })?;
        let mut blocks = self.0.runtime().host(blocks.fuse());
        Ok(Box::new(std::iter::from_fn(move || {
            blocks.with(|blocks| blocks.next().boxed()).unwrap_or_else(|error| Some(Err(error)))
        })))
    }

    fn remove(&self, shuffle: ShuffleId) {
        // The only error is a panic, which has printed its message.
        let _ = self.wait(|store| async move { store.remove(shuffle).map(Ok).await });
    }
}

struct Writer(Hosted<Box<dyn AsyncMapOutputWriter>>);

impl MapOutputWriter for Writer {
    fn append(&mut self, partition: usize, block: Bytes) -> Result<()> {
        self.0.with(move |writer| writer.append(partition, block))?
    }

    fn commit(mut self: Box<Self>) -> Result<()> {
        self.0.consume(|writer| writer.commit())
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        // After a commit there is no writer left to abort.
        let _ = self.0.consume(|writer| writer.abort().map(Ok));
    }
}
