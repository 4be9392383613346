//! Decides whether a map task merges its records before it shuffles them.
//!
//! It decides by the first records. If too few of their keys repeat, it watches for those keys in
//! later records, and merges all that come after enough of them have returned. Only the records
//! have a say in this, so an attempt with another budget writes the same.

use foldhash::HashSet;

use super::spill::Spill;
use super::{Reducer, reduce};
use crate::batches::{Chunk, MAX_BATCH, Stream, footprint};
use crate::partitioner::hash_key;
use crate::shuffle::Lanes;
use crate::task::Reservation;
use crate::{Batches, Data, Key, Partition, Result};

/// The trial holds back at most so many records, or about so many bytes of them.
const MOST_RECORDS: u64 = 1 << 15;
const MOST_BYTES: u64 = 2 << 20;

/// One record in so many is measured.
const STRIDE: u64 = 7;

/// With more keys than this, evenly spread, the table costs more than it saves.
const MOST_KEYS: u64 = 1 << 17;

/// So it does with fewer, if their records take more memory than this.
const MOST_TABLE_BYTES: u64 = 32 << 20;

/// The trial ends early once so many keys were repeats, if that is one record in so many.
const CLEAR_REPEATS: u64 = 512;
const RECORDS_PER_REPEAT: u64 = 2 * MOST_KEYS / MOST_RECORDS;

/// Keys are too many for a table if they take more records to return than this for each that it
/// should hold. With a million keys, merging costs a job on threads about a sixth more CPU.
const WATCHED_PER_KEY: u64 = 4;

/// One record in so many is looked up among the first keys.
const WATCH_STRIDE: u64 = 17;

/// Merges the values of each key, unless too few keys repeat.
pub(crate) fn reduce_for_shuffle<K: Key, V: Data>(
    partition: &Partition,
    mut records: Batches<(K, V)>,
    reducer: Reducer<K, V>,
) -> Result<Batches<(K, V)>> {
    let (mut trial, mut first, mut pays) = (Trial::default(), Vec::new(), None);
    let (mut reservation, mut streams, mut spilled_bytes) =
        (Reservation::new(partition.task()), Vec::new(), 0);
    while pays.is_none()
        && let Some(batch) = records.paced(MAX_BATCH)?
    {
        let mut batch = batch.into_vec();
        pays =
            trial.look_at(batch.len(), &|at| hash_key(&batch[at].0), &|at| footprint(&batch[at]));
        first.append(&mut batch);
        if !reservation.try_resize(trial.bytes - spilled_bytes) {
            let first = Batches::from_vec(std::mem::take(&mut first));
            streams.push(Spill::of(partition.task(), first)?.read().0);
            spilled_bytes = trial.bytes;
        }
    }
    streams.extend([Batches::from_vec(first).holding(reservation).0, records.0]);
    let records = Batches::of(Stream::all_of(streams));
    let partition = partition.clone();
    let merge = move |records| reduce(&partition, Lanes::one(records), reducer);
    Ok(if pays == Some(false) { watch(records, Watch::new(trial), merge) } else { merge(records) })
}

/// Passes records on as they are until the watch has seen enough, and the rest through `merge`.
fn watch<K: Key, V: Data>(
    mut records: Batches<(K, V)>,
    mut watch: Watch,
    merge: impl FnOnce(Batches<(K, V)>) -> Batches<(K, V)> + 'static,
) -> Batches<(K, V)> {
    let mut merge = Some(merge);
    Batches::from_chunks(move |wanted| {
        let Some(chunk) = records.pull(wanted)? else { return Ok(None) };
        let Some(last) = watch.look_at(chunk.len(), &|at| hash_key(&chunk[at].0)) else {
            return Ok(Some(chunk));
        };
        let mut batch = chunk.into_vec();
        let rest = Batches::from_vec(batch.split_off(last + 1));
        let rest = rest.chain(std::mem::replace(&mut records, Batches::of(Stream::empty())));
        records = merge.take().expect("a watch ends once")(rest);
        Ok(Some(Chunk::Owned(batch)))
    })
}

/// Looks for the keys of a trial in the records after it. When nearly all have returned, there have
/// been about as many records as there are keys.
struct Watch {
    absent: HashSet<u64>,
    /// How many more must be seen.
    wanted: u64,
    records: u64,
    next: u64,
    /// The record at which it gives up.
    end: u64,
}

impl Watch {
    fn new(trial: Trial) -> Self {
        let end = WATCHED_PER_KEY * trial.most_keys();
        let Trial { hashes, records, .. } = trial;
        let wanted = (hashes.len() as u64 * 3 / 4).div_ceil(WATCH_STRIDE);
        Self { absent: hashes, wanted, records: 0, next: records, end }
    }

    /// Gives the position of the last record that is to stay unmerged, once that is known.
    fn look_at(&mut self, length: usize, hash: &dyn Fn(usize) -> u64) -> Option<usize> {
        let first = self.records;
        self.records += length as u64;
        while self.wanted > 0 && self.next < self.records.min(self.end) {
            let at = (self.next - first) as usize;
            self.next += WATCH_STRIDE;
            self.wanted -= u64::from(self.absent.remove(&hash(at)));
            if self.wanted == 0 {
                return Some(at);
            }
        }
        None
    }
}

#[derive(Default)]
struct Trial {
    hashes: HashSet<u64>,
    records: u64,
    bytes: u64,
}

impl Trial {
    /// How many keys a table of such records should hold.
    fn most_keys(&self) -> u64 {
        (MOST_TABLE_BYTES * self.records / self.bytes.max(1)).clamp(1, MOST_KEYS)
    }

    /// Says whether merging pays, once that is known.
    fn look_at(
        &mut self,
        length: usize,
        hash: &dyn Fn(usize) -> u64,
        footprint: &dyn Fn(usize) -> u64,
    ) -> Option<bool> {
        for at in 0..length {
            if self.records.is_multiple_of(STRIDE) {
                self.bytes += STRIDE * footprint(at);
            }
            self.records += 1;
            self.hashes.insert(hash(at));
            let repeats = self.records - self.hashes.len() as u64;
            if repeats >= CLEAR_REPEATS && repeats * RECORDS_PER_REPEAT >= self.records {
                return Some(true);
            }
            if self.records == MOST_RECORDS || self.bytes > MOST_BYTES {
                // Among n records with k keys, about n * n / 2k are repeats.
                return Some((repeats + 1) * 2 * self.most_keys() >= self.records * self.records);
            }
        }
        None
    }
}
