//! The cached partitions of one process.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use rdd_sync::{Condvar, Mutex};

use super::{Content, Entry, Journal};
use crate::protocol::{CacheKey, CacheNote, CacheStep, Messages, single};
use crate::{CacheId, Error, ErrorKind, Result, Scratch};

/// How often a task that waits for another's partition looks whether it was cancelled.
const CANCEL_CHECK: Duration = Duration::from_millis(50);

pub(crate) struct CacheStore {
    scratch: Scratch,
    state: Mutex<Entries>,
    claim_ended: Condvar,
}

#[derive(Default)]
struct Entries {
    /// Each entry with the time of its last use.
    entries: HashMap<CacheKey, (Arc<Entry>, u64)>,
    /// The entries that are in memory, by the time of their last use.
    in_memory: BTreeMap<u64, CacheKey>,
    clock: u64,
    /// The partitions that a task is computing or moving to disk.
    claimed: HashSet<CacheKey>,
    past: HashMap<CacheKey, Past>,
    /// The caches whose partitions move to disk when they are evicted.
    spilling: HashSet<CacheId>,
}

/// What is known of a partition that this process had, or computed without keeping it.
#[derive(Clone, Default)]
pub(crate) struct Past {
    /// Its fingerprint and its version.
    pub copy: Option<(u64, u64)>,
    damage: Option<Error>,
}

impl Past {
    /// The version of a new copy. It is the fingerprint, except that a first copy may do without
    /// one, and later copies that equal it must then have its version too.
    pub fn version_of(&self, fingerprint: Option<u64>) -> u64 {
        match self.copy {
            Some((earlier, version)) if fingerprint == Some(earlier) => version,
            _ => fingerprint.unwrap_or(u64::MAX),
        }
    }
}

pub(crate) enum Lookup<'a> {
    Found(Arc<Entry>),
    Missing(Claim<'a>),
}

/// The right to provide a partition. Other tasks that want it wait until this is dropped.
pub(crate) struct Claim<'a> {
    store: &'a CacheStore,
    pub key: CacheKey,
}

impl Claim<'_> {
    pub fn past(&self) -> Past {
        self.store.state.lock().past.get(&self.key).cloned().unwrap_or_default()
    }

    pub fn fill(&self, entry: Entry, task: &Journal) -> Arc<Entry> {
        let entry = Arc::new(entry);
        self.store.state.lock().insert(self.key, entry.clone());
        note(task, self.key, Some(&entry));
        entry
    }

    pub fn withdraw(&self, task: &Journal) {
        self.store.forget(self.key, task, None);
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.store.state.lock().claimed.remove(&self.key);
        self.store.claim_ended.notify_all();
    }
}

impl Entries {
    fn insert(&mut self, key: CacheKey, entry: Arc<Entry>) {
        self.remove(key);
        self.clock += 1;
        // What an operator keeps between its passes gives way before anything that a user keeps.
        let used = self.clock | u64::from(!entry.pedigree.is_transient) << 63;
        if matches!(entry.content, Content::Memory(..)) {
            self.in_memory.insert(used, key);
        }
        self.entries.insert(key, (entry, used));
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
    pub fn new(scratch: Scratch) -> Self {
        Self { scratch, state: Mutex::default(), claim_ended: Condvar::default() }
    }

    /// Claims are taken in the order of the lineage, so tasks never wait for each other in a ring.
    pub(crate) fn look_up(
        &self,
        key: CacheKey,
        cache: &CacheStep,
        task: &Journal,
    ) -> Result<Lookup<'_>> {
        let is_current = |entry: &Arc<Entry>| {
            cache.retired.binary_search(&(key.partition, entry.pedigree.version)).is_err()
        };
        let mut state = self.state.lock();
        if cache.level.uses_disk() {
            state.spilling.insert(cache.id);
        }
        loop {
            if !state.claimed.contains(&key) {
                if let Some(entry) = state.touch(key, cache.stamp).filter(is_current) {
                    return Ok(Lookup::Found(entry));
                }
                state.claimed.insert(key);
                return Ok(Lookup::Missing(Claim { store: self, key }));
            }
            task.check_cancelled()?;
            let is_claimed = |state: &mut Entries| state.claimed.contains(&key);
            state = self.claim_ended.wait_while(state, Some(CANCEL_CHECK), is_claimed);
        }
    }

    /// Drops an entry that could not be read.
    pub(crate) fn discard(&self, key: CacheKey, task: &Journal, damage: &Error) {
        let damage = damage.clone().context("a cached partition is damaged");
        task.warn(damage.to_string());
        self.forget(key, task, Some(damage));
    }

    /// Drops an entry, and keeps what it takes to recognise the partition. An entry without a
    /// fingerprint must be claimed, or it could be computed again before that is known.
    pub(crate) fn forget(&self, key: CacheKey, task: &Journal, damage: Option<Error>) {
        if let Some(entry) = self.get(key) {
            let copy = entry.fingerprint().map(|fingerprint| (fingerprint, entry.pedigree.version));
            let mut state = self.state.lock();
            state.past.insert(key, Past { copy, damage });
            state.remove(key);
        }
        note(task, key, None);
    }

    /// Why the last copy of a partition could not be read, if that is how it went.
    pub fn damage(&self, key: CacheKey) -> Option<Error> {
        self.state.lock().past.get(&key)?.damage.clone()
    }

    /// The version of a partition that was computed and not kept.
    pub(crate) fn passed(&self, key: CacheKey, fingerprint: u64) -> u64 {
        let mut state = self.state.lock();
        let past = state.past.entry(key).or_default();
        let version = past.version_of(Some(fingerprint));
        past.copy = Some((fingerprint, version));
        version
    }

    /// Drops the least recently used partition, or moves it to disk if its level says so.
    /// Returns whether there was one.
    pub fn evict_one(&self, task: &Journal, sparing: Option<CacheId>) -> bool {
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
        let (entry, spills) = (state.entries[&key].0.clone(), state.spilling.contains(&key.cache));
        state.claimed.insert(key);
        drop(state);

        let claim = Claim { store: self, key };
        match spills.then(|| entry.on_disk(&self.scratch, task)) {
            None => claim.withdraw(task),
            Some(Ok(entry)) => drop(claim.fill(entry, task)),
            Some(Err(error)) => {
                // It may be the only copy, so it stays, and is not tried again before its next use.
                task.warn(format!("the memory budget cannot be kept: {error}"));
                self.state.lock().in_memory.retain(|_, other| *other != key);
            }
        }
        true
    }

    pub fn remove(&self, cache: CacheId) {
        let mut state = self.state.lock();
        let keys = Vec::from_iter(state.entries.keys().copied().filter(|key| key.cache == cache));
        let removed = Vec::from_iter(keys.into_iter().map(|key| state.remove(key)));
        state.spilling.remove(&cache);
        state.past.retain(|key, _| key.cache != cache);
        drop(state);
        drop(removed);
    }

    pub fn get(&self, key: CacheKey) -> Option<Arc<Entry>> {
        self.state.lock().entries.get(&key).map(|(entry, _)| entry.clone())
    }

    /// Whether the partition is here, or a task is about to provide it.
    pub fn has_or_fills(&self, key: CacheKey, stamp: u64) -> bool {
        let state = self.state.lock();
        state.claimed.contains(&key)
            || state.entries.get(&key).is_some_and(|it| it.0.stamp == stamp)
    }

    /// Keeps a copy of another executor's partition, unless the one here is the same or newer.
    pub fn inherit(&self, key: CacheKey, copy: Entry) -> CacheNote {
        let is_claimed = |state: &mut Entries| state.claimed.contains(&key);
        let mut state = self.claim_ended.wait_while(self.state.lock(), None, is_claimed);
        let own = state.entries.get(&key).map(|(entry, _)| entry.clone());
        let is_same =
            |own: &Entry| (own.stamp, own.pedigree.version) == (copy.stamp, copy.pedigree.version);
        let kept = own.filter(|own| own.stamp > copy.stamp || is_same(own));
        let entry = kept.unwrap_or_else(|| Arc::new(copy));
        state.insert(key, entry.clone());
        note_on(key, Some(&entry))
    }

    /// The partition's pedigree, and then its blocks.
    pub fn serve(&self, key: CacheKey, stamp: u64) -> Result<Messages> {
        let entry = self.state.lock().touch(key, stamp);
        let entry = entry.ok_or_else(|| Error::new(ErrorKind::NotFound, "it is not cached"))?;
        if entry.pedigree.is_transient {
            self.state.lock().remove(key);
        }
        let pedigree = single(rdd_codec::to_vec(&entry.pedigree)?);
        Ok(Box::new(pedigree.chain(entry.messages())))
    }
}

fn note(task: &Journal, key: CacheKey, entry: Option<&Entry>) {
    task.update(|log| log.notes.cache.push(note_on(key, entry)));
}

fn note_on(key: CacheKey, entry: Option<&Entry>) -> CacheNote {
    // An empty partition is cached too, and a size of 0 would say that it is not.
    let (memory_bytes, disk_bytes) = match entry.map(|entry| &entry.content) {
        Some(Content::Memory(_, held)) => (held.bytes().max(1), 0),
        Some(Content::Disk(file)) => (0, file.bytes().max(1)),
        None => (0, 0),
    };
    CacheNote { key, memory_bytes, disk_bytes }
}
