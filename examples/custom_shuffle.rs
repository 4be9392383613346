//! A shuffle manager of one's own: each map output is one file, with its index in memory.
//!
//! ```sh
//! cargo run --example custom_shuffle
//! RDD_MASTER='local-cluster[2,1]' cargo run --example custom_shuffle
//! ```

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufWriter, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use rdd::prelude::*;
use rdd::shuffle::{
    Blocks, MapOutputId, MapOutputWriter, Scratch, ShuffleEnv, ShuffleManager, ShuffleStore,
    conformance,
};
use rdd::{Bytes, Error, Result, ShuffleId};
use serde::{Deserialize, Serialize};

/// The manager is only settings. It is serialised to each executor, which opens a store with it.
#[derive(Serialize, Deserialize)]
struct OneFileShuffle {
    buffer_bytes: usize,
}

impl ShuffleManager for OneFileShuffle {
    fn open(&self, env: &ShuffleEnv) -> Result<Box<dyn ShuffleStore>> {
        Ok(Box::new(Store {
            buffer_bytes: self.buffer_bytes,
            scratch: env.scratch.clone(),
            committed: Arc::default(),
        }))
    }
}

/// The map outputs of one process. The engine fetches them for reducers in other processes.
#[derive(Clone)]
struct Store {
    buffer_bytes: usize,
    scratch: Scratch,
    committed: Arc<Mutex<HashMap<MapOutputId, Arc<Output>>>>,
}

struct Output {
    path: PathBuf,
    /// The offset and length of each block of each partition.
    blocks: HashMap<usize, Vec<(u64, usize)>>,
}

/// This cleans up after a removed shuffle, and after a writer that never commits.
impl Drop for Output {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

impl ShuffleStore for Store {
    fn writer(&self, id: MapOutputId, _partitions: usize) -> Result<Box<dyn MapOutputWriter>> {
        let path = self.scratch.path()?.join(id.to_string());
        let file = File::create(&path).map_err(|error| self.scratch.error(error))?;
        Ok(Box::new(Writer {
            store: self.clone(),
            id,
            file: BufWriter::with_capacity(self.buffer_bytes, file),
            written: 0,
            output: Output { path, blocks: HashMap::new() },
        }))
    }

    /// An error has the engine run the map task again. The engine also checks each block's
    /// checksum, so all that a store must not do is to leave a block out.
    fn read(&self, id: MapOutputId, partition: usize) -> Result<Blocks> {
        let output = self.committed.lock().unwrap().get(&id).cloned();
        let output = output.ok_or_else(|| Error::other(format!("{id} is not here")))?;
        let blocks = output.blocks.get(&partition).cloned().unwrap_or_default();
        Ok(Box::new(blocks.into_iter().map(move |(offset, length)| {
            let (mut file, mut block) = (File::open(&output.path)?, vec![0; length]);
            file.seek(SeekFrom::Start(offset))?;
            file.read_exact(&mut block)?;
            Ok(block.into())
        })))
    }

    fn remove(&self, shuffle: ShuffleId) {
        self.committed.lock().unwrap().retain(|id, _| id.shuffle != shuffle);
    }
}

struct Writer {
    store: Store,
    id: MapOutputId,
    file: BufWriter<File>,
    written: u64,
    output: Output,
}

impl MapOutputWriter for Writer {
    fn append(&mut self, partition: usize, block: Bytes) -> Result<()> {
        self.output.blocks.entry(partition).or_default().push((self.written, block.len()));
        self.written += block.len() as u64;
        self.file.write_all(&block).map_err(|error| self.store.scratch.error(error))
    }

    fn commit(mut self: Box<Self>) -> Result<()> {
        self.file.flush().map_err(|error| self.store.scratch.error(error))?;
        self.store.committed.lock().unwrap().insert(self.id, Arc::new(self.output));
        Ok(())
    }
}

const SHUFFLE: OneFileShuffle = OneFileShuffle { buffer_bytes: 64 << 10 };

fn main() -> Result<()> {
    let ctx = Context::builder().shuffle(SHUFFLE).build()?;
    conformance::check(&SHUFFLE)?;
    for (digit, count) in last_digits_of_squares(&ctx)? {
        println!("{count} squares end in {digit}");
    }
    Ok(())
}

fn last_digits_of_squares(ctx: &Context) -> Result<Vec<(i64, u64)>> {
    let digits = ctx.range(0..1000, 4).map(|n| (n * n % 10, 1));
    digits.reduce_by_key(|a, b| a + b).sort_by_key().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counts_on(master: &str) -> Result<()> {
        let ctx = Context::builder().master(master).shuffle(SHUFFLE).build()?;
        let expected = [(0, 100), (1, 200), (4, 200), (5, 100), (6, 200), (9, 200)];
        assert_eq!(last_digits_of_squares(&ctx)?, expected);
        Ok(())
    }

    #[test]
    fn conforms() -> Result<()> {
        conformance::check(&SHUFFLE)
    }

    #[test]
    fn works_on_threads() -> Result<()> {
        counts_on("local[2]")
    }

    #[test]
    #[cfg(feature = "cluster")]
    fn works_across_processes() -> Result<()> {
        counts_on("local-cluster[2,1]")
    }
}
