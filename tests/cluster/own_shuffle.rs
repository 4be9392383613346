//! A user's shuffle manager, across processes.

use std::fs;
use std::path::PathBuf;

use rdd::shuffle::{
    Blocks, MapOutputId, MapOutputWriter, Residence, ShuffleEnv, ShuffleManager, ShuffleStore,
};
use rdd::{Bytes, Result, ShuffleId};
use serde::{Deserialize, Serialize};

use crate::support::*;

/// Keeps each map output as JSON in a folder that all executors see.
#[derive(Clone, Serialize, Deserialize)]
struct SharedFolder {
    folder: PathBuf,
    is_forgetful: bool,
}

struct Writer {
    file: PathBuf,
    partitions: Vec<Vec<Bytes>>,
}

impl ShuffleManager for SharedFolder {
    fn open(&self, _: &ShuffleEnv) -> Result<Box<dyn ShuffleStore>> {
        fs::create_dir_all(&self.folder)?;
        Ok(Box::new(self.clone()))
    }

    fn residence(&self) -> Residence {
        if self.is_forgetful { Residence::Local } else { Residence::Shared }
    }
}

impl ShuffleStore for SharedFolder {
    fn writer(&self, output: MapOutputId, partitions: usize) -> Result<Box<dyn MapOutputWriter>> {
        let file = self.folder.join(output.to_string());
        Ok(Box::new(Writer { file, partitions: vec![Vec::new(); partitions] }))
    }

    fn read(&self, output: MapOutputId, partition: usize) -> Result<Blocks> {
        if self.is_forgetful {
            return Err(rdd::Error::other("the dog ate it"));
        }
        let json = fs::read(self.folder.join(output.to_string()))?;
        let mut partitions: Vec<Vec<Bytes>> = serde_json::from_slice(&json).unwrap();
        Ok(Box::new(partitions.swap_remove(partition).into_iter().map(Ok)))
    }

    fn remove(&self, _: ShuffleId) {}
}

impl MapOutputWriter for Writer {
    fn append(&mut self, partition: usize, block: Bytes) -> Result<()> {
        self.partitions[partition].push(block);
        Ok(())
    }

    fn commit(self: Box<Self>) -> Result<()> {
        Ok(fs::write(&self.file, serde_json::to_vec(&self.partitions).unwrap())?)
    }
}

#[test]
fn outputs_in_a_shared_store_outlive_their_executors() {
    let folder = Folder::new();
    let manager = SharedFolder { folder: folder.to_path_buf(), is_forgetful: false };
    let cluster = Cluster::with(2, |builder| builder.shuffle(manager));
    let shuffled = cluster.range(0..100, 4).repartition(3);
    assert_eq!(shuffled.sum().unwrap(), 4950);

    processes(&cluster, 2).into_iter().for_each(|process| Fault::Kill.strike(process));
    assert_eq!(shuffled.sum().unwrap(), 4950);
    assert_eq!((cluster.log.losses().len(), entries(&folder)), (2, 4));
}

#[test]
fn a_read_that_never_heals_ends_the_job_and_names_shuffle_task_and_executor() {
    let folder = Folder::new();
    let manager = SharedFolder { folder: folder.to_path_buf(), is_forgetful: true };
    let cluster = Cluster::with(2, |builder| builder.shuffle(manager));
    let error = cluster.range(0..100, 2).repartition(2).count().unwrap_err();
    assert_mentions(
        &error,
        &["the dog ate it", "shuffle 0", "map task", "from executor", "4 attempts"],
    );
    assert_eq!(cluster.range(0..100, 2).count().unwrap(), 100);
}
