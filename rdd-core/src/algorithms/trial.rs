//! Decides whether a map task merges its records before it shuffles them.
//!
//! It decides by the first records. If too few of their keys repeat, it watches for those keys in
//! later records, and merges all that come after enough of them have returned. Only the records
//! and their order have a say in this, so an attempt with another budget writes the same.
//!
//! After an aggregation or a join, that order depends on the budget. There a task merges all of its
//! records or none, and one that replaces it is told which.

use std::iter::once;
use std::mem::replace;

use foldhash::HashSet;

use super::Reducer;
use super::aggregate::aggregate_lanes;
use super::combiner::Combining;
use super::pair_type::{HashAt, PairType};
use super::spill::Spill;
use crate::batches::{Batch, MAX_BATCH, Stream};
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
    records: Batches<(K, V)>,
    reducer: Reducer<K, V>,
) -> Result<Batches<(K, V)>> {
    merge_if_it_pays(partition, records.0, reducer.0).map(Batches::of)
}

fn merge_if_it_pays(
    partition: &Partition,
    mut records: Stream,
    combining: Combining,
) -> Result<Stream> {
    let (task, pairs) = (partition.task(), combining.values);
    let (setup, order_varies) = (task.setup(), task.pipeline().order_varies);
    let earlier = setup.inputs.merged.get(setup.inputs.output_of(&setup.info));
    let mut pays = earlier.copied().filter(|_| order_varies);
    let (mut trial, mut first) = (Trial::default(), None::<Batch>);
    let (mut reservation, mut streams, mut spilled_bytes) = (Reservation::new(task), Vec::new(), 0);
    while pays.is_none()
        && let Some(mut batch) = records.paced(MAX_BATCH)?
    {
        pays = trial.look_at(&batch, pairs);
        match &mut first {
            Some(first) => first.append(&mut batch, usize::MAX),
            None => first = Some(batch),
        }
        if !reservation.try_resize(trial.bytes - spilled_bytes) {
            let first = Stream::of(Vec::from_iter(first.take()));
            streams.push(Spill::of(task, pairs.spill, first)?.read());
            spilled_bytes = trial.bytes;
        }
    }
    streams.extend([Stream::of(Vec::from_iter(first)).holding(Box::new(reservation)), records]);
    task.journal().update(|log| log.merged = pays != Some(false));
    let (records, partition) = (Stream::all_of(streams), partition.clone());
    let merge = move |records| aggregate_lanes(&partition, Box::new(once(records)), combining);
    Ok(match pays {
        Some(false) if order_varies => records,
        Some(false) => watch(records, Watch::new(trial, pairs.hash_at), merge),
        _ => merge(records),
    })
}

/// Passes records on as they are until the watch has seen enough, and the rest through `merge`.
fn watch(
    mut records: Stream,
    mut watch: Watch,
    merge: impl FnOnce(Stream) -> Stream + 'static,
) -> Stream {
    let mut merge = Some(merge);
    Stream::new(Box::new(move |wanted| {
        let Some(mut batch) = records.pull(wanted)? else { return Ok(None) };
        let Some(last) = watch.look_at(&batch) else { return Ok(Some(batch)) };
        let unmerged = batch.split_front(last + 1);
        let rest = Stream::of_one(batch).chain(replace(&mut records, Stream::empty()));
        records = merge.take().expect("a watch ends once")(rest);
        Ok(Some(unmerged))
    }))
}

/// Looks for the keys of a trial in the records after it. When nearly all have returned, there have
/// been about as many records as there are keys.
struct Watch {
    hash_at: HashAt,
    absent: HashSet<u64>,
    /// How many more must be seen.
    wanted: u64,
    records: u64,
    next: u64,
    /// The record at which it gives up.
    end: u64,
}

impl Watch {
    fn new(trial: Trial, hash_at: HashAt) -> Self {
        let end = WATCHED_PER_KEY * trial.most_keys();
        let Trial { hashes, records, .. } = trial;
        let wanted = (hashes.len() as u64 * 3 / 4).div_ceil(WATCH_STRIDE);
        Self { hash_at, absent: hashes, wanted, records: 0, next: records, end }
    }

    /// Gives the position of the last record that is to stay unmerged, once that is known.
    fn look_at(&mut self, batch: &Batch) -> Option<usize> {
        let first = self.records;
        self.records += batch.len() as u64;
        while self.wanted > 0 && self.next < self.records.min(self.end) {
            let at = (self.next - first) as usize;
            self.next += WATCH_STRIDE;
            self.wanted -= u64::from(self.absent.remove(&(self.hash_at)(batch, at)));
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
    fn look_at(&mut self, batch: &Batch, pairs: PairType) -> Option<bool> {
        for at in 0..batch.len() {
            if self.records.is_multiple_of(STRIDE) {
                self.bytes += STRIDE * pairs.gauge.footprint(batch, at);
            }
            self.records += 1;
            self.hashes.insert((pairs.hash_at)(batch, at));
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
