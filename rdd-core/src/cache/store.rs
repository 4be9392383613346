//! The cached partitions of one process.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use rdd_sync::{Condvar, Mutex};

use super::{CacheKey, StorageLevel};
use crate::accumulator::Tally;
use crate::engine::{CacheNote, Message, Messages};
use crate::memory::{Block, Held};
use crate::scratch::BlockFile;
use crate::{CacheId, Error, ErrorKind, Result, TaskContext};

/// How often a task that waits for another's partition looks whether it was cancelled.
const CANCEL_CHECK: Duration = Duration::from_millis(50);

#[derive(Default)]
pub(crate) struct CacheStore {
    state: Mutex<State>,
    claim_ended: Condvar,
}

#[derive(Default)]
struct State {
    /// Each entry with the time of its last use.
    entries: HashMap<CacheKey, (Arc<Entry>, u64)>,
    /// The entries that are in memory, by the time of their last use.
    in_memory: BTreeMap<u64, CacheKey>,
    clock: u64,
    /// The partitions that a task is computing or moving to disk.
    claimed: HashSet<CacheKey>,
}

pub(super) struct Entry {
    pub stamp: u64,
    pub level: StorageLevel,
    /// What computing the partition added to accumulators.
    pub tallies: Vec<Tally>,
    pub content: Content,
}

pub(super) enum Content {
    Memory(Vec<Block>, Held),
    Disk(BlockFile),
}

impl Entry {
    pub fn blocks(&self) -> usize {
        match &self.content {
            Content::Memory(blocks, _) => blocks.len(),
            Content::Disk(file) => file.len(),
        }
    }

    pub fn block(&self, index: usize) -> Result<Block> {
        match &self.content {
            Content::Memory(blocks, _) => Ok(blocks[index].clone()),
            Content::Disk(file) => file.read(index).map(Block::Encoded),
        }
    }
}

pub(super) enum Lookup<'a> {
    Found(Arc<Entry>),
    Missing(Claim<'a>),
}

/// The right to provide a partition. Other tasks that want it wait until this is dropped.
pub(super) struct Claim<'a> {
    store: &'a CacheStore,
    key: CacheKey,
}

impl Claim<'_> {
    pub fn fill(self, entry: Entry, task: &TaskContext) -> Arc<Entry> {
        let entry = Arc::new(entry);
        self.store.state.lock().insert(self.key, entry.clone());
        note(task, self.key, Some(&entry));
        entry
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.store.state.lock().claimed.remove(&self.key);
        self.store.claim_ended.notify_all();
    }
}

impl State {
    fn insert(&mut self, key: CacheKey, entry: Arc<Entry>) {
        self.remove(key);
        self.clock += 1;
        if matches!(entry.content, Content::Memory(..)) {
            self.in_memory.insert(self.clock, key);
        }
        self.entries.insert(key, (entry, self.clock));
    }

    fn remove(&mut self, key: CacheKey) -> Option<Arc<Entry>> {
        let (entry, used) = self.entries.remove(&key)?;
        self.in_memory.remove(&used);
        Some(entry)
    }

    fn touch(&mut self, key: CacheKey, stamp: u64) -> Option<Arc<Entry>> {
        let entry = self.entries.get(&key).filter(|(entry, _)| entry.stamp == stamp)?.0.clone();
        self.insert(key, entry.clone());
        Some(entry)
    }
}

impl CacheStore {
    /// Claims are taken in the order of the lineage, so tasks never wait for each other in a ring.
    pub(super) fn look_up(
        &self,
        key: CacheKey,
        stamp: u64,
        task: &TaskContext,
    ) -> Result<Lookup<'_>> {
        let mut state = self.state.lock();
        loop {
            if let Some(entry) = state.touch(key, stamp) {
                return Ok(Lookup::Found(entry));
            }
            if state.claimed.insert(key) {
                return Ok(Lookup::Missing(Claim { store: self, key }));
            }
            task.check_cancelled()?;
            let is_claimed = |state: &mut State| state.claimed.contains(&key);
            state = self.claim_ended.wait_while(state, Some(CANCEL_CHECK), is_claimed);
        }
    }

    /// Drops an entry that could not be read.
    pub(super) fn discard(&self, key: CacheKey, task: &TaskContext) {
        let discarded = self.state.lock().remove(key);
        drop(discarded);
        note(task, key, None);
    }

    /// Drops the least recently used partition, or moves it to disk if its level says so.
    /// Returns whether there was one.
    pub fn evict_one(&self, task: &TaskContext, sparing: Option<CacheId>) -> bool {
        let mut state = self.state.lock();
        // Evicting a partition that a task is reading would free nothing.
        let is_free = |key: &&CacheKey| {
            Some(key.cache) != sparing
                && !state.claimed.contains(key)
                && Arc::strong_count(&state.entries[key].0) == 1
        };
        let Some(&key) = state.in_memory.values().find(is_free) else {
            return false;
        };
        let Some(entry) = state.remove(key) else {
            return false;
        };
        state.claimed.insert(key);
        drop(state);

        let claim = Claim { store: self, key };
        // If the disk fails, the partition is computed again when it is needed.
        match entry.level.uses_disk().then(|| on_disk(&entry, task)) {
            Some(Ok(entry)) => drop(claim.fill(entry, task)),
            None | Some(Err(_)) => note(task, key, None),
        }
        true
    }

    pub fn remove(&self, cache: CacheId) {
        let mut state = self.state.lock();
        let keys = Vec::from_iter(state.entries.keys().copied().filter(|key| key.cache == cache));
        let removed = Vec::from_iter(keys.into_iter().map(|key| state.remove(key)));
        drop(state);
        drop(removed);
    }

    /// The partition's tallies, and then its blocks.
    pub fn serve(&self, key: CacheKey, stamp: u64) -> Result<Messages> {
        let entry = self.state.lock().touch(key, stamp);
        let entry = entry.ok_or_else(|| Error::new(ErrorKind::NotFound, "it is not cached"))?;
        let tallies = rdd_codec::to_vec(&entry.tallies)?.into();
        let blocks = (0..entry.blocks()).map(move |index| entry.block(index)?.to_bytes());
        let parts = std::iter::once(Ok(tallies)).chain(blocks);
        Ok(Box::new(parts.map(|bytes| Ok(Message { tag: 0, bytes: bytes? }))))
    }
}

fn on_disk(entry: &Entry, task: &TaskContext) -> Result<Entry> {
    let mut file = BlockFile::create(task.worker().scratch())?;
    for index in 0..entry.blocks() {
        file.append(&entry.block(index)?.to_stored_bytes()?)?;
    }
    task.spilled(file.bytes());
    Ok(Entry { content: Content::Disk(file), tallies: entry.tallies.clone(), ..*entry })
}

fn note(task: &TaskContext, key: CacheKey, entry: Option<&Entry>) {
    // An empty partition is cached too, and a size of 0 would say that it is not.
    let (memory_bytes, disk_bytes) = match entry.map(|entry| &entry.content) {
        Some(Content::Memory(_, held)) => (held.bytes().max(1), 0),
        Some(Content::Disk(file)) => (0, file.bytes().max(1)),
        None => (0, 0),
    };
    task.update(|log| log.notes.cache.push(CacheNote { key, memory_bytes, disk_bytes }));
}
