//! Decides whether a map task merges its records before it shuffles them.
//!
//! It merges either all or none, and decides by the first records alone. So an attempt with
//! another budget writes the same records.

use foldhash::HashSet;

use super::spill::Spill;
use super::{Reducer, reduce};
use crate::batches::{MAX_BATCH, Stream, footprint};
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

/// The trial ends early once so many keys were repeats, if that is one record in so many.
const CLEAR_REPEATS: u64 = 512;
const RECORDS_PER_REPEAT: u64 = 2 * MOST_KEYS / MOST_RECORDS;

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
    Ok(if pays == Some(false) { records } else { reduce(partition, Lanes::one(records), reducer) })
}

#[derive(Default)]
struct Trial {
    hashes: HashSet<u64>,
    records: u64,
    bytes: u64,
}

impl Trial {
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
                return Some((repeats + 1) * 2 * MOST_KEYS >= self.records * self.records);
            }
        }
        None
    }
}
