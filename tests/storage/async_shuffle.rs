//! A shuffle manager on async calls, as a user would write one.

use std::path::PathBuf;
use std::time::Duration;
use std::{fs, mem};

use futures_util::{StreamExt, stream};
use rdd::shuffle::{
    AsyncBlocks, AsyncMapOutputWriter, AsyncShuffleManager, AsyncShuffleStore, MapOutputId,
    Residence, ShuffleEnv, conformance,
};
use rdd::storage::Stores;
use rdd::{Blocking, Bytes, ErrorKind, Result, ShuffleId, async_trait};
use serde::{Deserialize, Serialize};

use crate::common::threads;

/// Keeps each map output as one file in a shared folder.
#[derive(Clone, Serialize, Deserialize)]
struct Service(PathBuf);

struct Writer {
    /// Exists from the start, so that it shows if the writer is not aborted.
    draft: PathBuf,
    partitions: Vec<Vec<Bytes>>,
}

/// Stands for a request, which works only within a runtime.
async fn round_trip() {
    tokio::time::sleep(Duration::ZERO).await;
}

impl Service {
    fn file(&self, output: MapOutputId) -> PathBuf {
        self.0.join(output.shuffle.to_string()).join(output.to_string())
    }
}

#[async_trait]
impl AsyncShuffleManager for Service {
    async fn open(&self, env: &ShuffleEnv) -> Result<Box<dyn AsyncShuffleStore>> {
        round_trip().await;
        Ok(Box::new(Self(self.0.join(&env.context_id))))
    }

    fn residence(&self) -> Residence {
        Residence::Shared
    }

    async fn clean_up(&self, _: &Stores, context_id: &str) -> Result<()> {
        let folder = self.0.join(context_id);
        if folder.exists() {
            fs::remove_dir_all(folder)?;
        }
        Ok(())
    }
}

#[async_trait]
impl AsyncShuffleStore for Service {
    async fn writer(&self, id: MapOutputId, count: usize) -> Result<Box<dyn AsyncMapOutputWriter>> {
        let draft = self.file(id).with_extension("draft");
        fs::create_dir_all(self.0.join(id.shuffle.to_string()))?;
        fs::File::create_new(&draft)?;
        Ok(Box::new(Writer { draft, partitions: vec![Vec::new(); count] }))
    }

    async fn read(&self, output: MapOutputId, partition: usize) -> Result<AsyncBlocks> {
        let mut partitions: Vec<Vec<Bytes>> = rdd_codec::from_slice(&fs::read(self.file(output))?)?;
        let blocks = stream::iter(mem::take(&mut partitions[partition]));
        let blocks = blocks.then(|block| async {
            round_trip().await;
            Ok(block)
        });
        Ok(blocks.boxed())
    }

    async fn remove(&self, shuffle: ShuffleId) {
        let _ = fs::remove_dir_all(self.0.join(shuffle.to_string()));
    }
}

#[async_trait]
impl AsyncMapOutputWriter for Writer {
    async fn append(&mut self, partition: usize, block: Bytes) -> Result<()> {
        self.partitions[partition].push(block);
        Ok(())
    }

    async fn commit(self: Box<Self>) -> Result<()> {
        round_trip().await;
        fs::write(&self.draft, rdd_codec::to_vec(&self.partitions)?)?;
        Ok(fs::rename(&self.draft, self.draft.with_extension(""))?)
    }

    async fn abort(self: Box<Self>) {
        round_trip().await;
        let _ = fs::remove_file(&self.draft);
    }
}

#[test]
fn an_async_shuffle_conforms_even_within_another_runtime() {
    let folder = tempfile::tempdir().unwrap();
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        let manager = Blocking::new(Service(folder.path().to_owned()));
        conformance::check(&manager).unwrap();
        let ctx = threads().shuffle(manager).build().unwrap();
        assert_eq!(ctx.range(0..100, 4).repartition(3).sum().unwrap(), 4950);
    });
}

#[test]
#[cfg(feature = "cluster")]
fn an_async_shuffle_works_across_processes() {
    let folder = PathBuf::from(crate::files::unmade_folder());
    let manager = Blocking::new(Service(folder.clone()));
    let ctx = crate::common::processes().shuffle(manager).build().unwrap();
    assert_eq!(ctx.range(0..100, 4).repartition(3).sum().unwrap(), 4950);
    drop(ctx);
    // It exists only if the manager was used, and is empty only if that has cleaned up.
    fs::remove_dir(folder).unwrap();
}

#[test]
fn a_panic_in_a_backend_is_an_error_with_its_message() {
    let backend = Blocking::new("the client");
    let error = backend.wait::<(), _>(|name| async move { panic!("{name} broke") }).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Panicked);
    assert!(error.to_string().contains("the client broke"), "{error}");
    assert_eq!(backend.wait(|name| async move { Ok(name.len()) }).unwrap(), 10);
}
