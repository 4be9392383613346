//! Puts the output of a keyed operator into an order that depends on its records alone.
//!
//! The order in which a table gives its keys depends on whether it spilled, and so on the budget.
//! Here records are sorted by the hash of their key, and those with equal hashes by a digest of
//! their content. Lanes are ranges of that hash, so the number of lanes does not matter either.

use bytes::Bytes;
use rdd_codec::Digester;

use super::pair_type::{HashAt, hash_at};
use super::sort;
use crate::batches::{Batch, Gauge, Metered, Stream, new_batch};
use crate::partitioner::Order;
use crate::task::Reservation;
use crate::{Batches, Data, Key, Partition, Result, TaskContext};

/// A record's hash and digest.
type Rank = (u64, u64);

/// All that depends on the type of the records.
#[derive(Clone, Copy)]
pub(super) struct FixedOrder {
    gauge: Gauge,
    hash_at: HashAt,
    digest_at: fn(&Batch, usize, &mut Digester) -> rdd_codec::Result<u64>,
    decode: fn(&[(Rank, Bytes)]) -> rdd_codec::Result<Batch>,
}

impl FixedOrder {
    pub fn of<K: Key, V: Data>() -> Self {
        Self {
            gauge: Gauge::of::<(K, V)>(),
            hash_at: hash_at::<K, V>,
            digest_at: |batch, at, digester| digester.digest(&batch.records::<(K, V)>()[at]),
            decode: |encoded| {
                let mut records = new_batch::<(K, V)>(encoded.len());
                for (_, bytes) in encoded {
                    records.push(rdd_codec::from_slice_checked(bytes)?);
                }
                Ok(Batch::of(records))
            },
        }
    }

    /// The records of one lane: in the fixed order if a reader of `partition` depends on it.
    pub fn if_wanted(self, partition: &Partition, lane: Stream) -> Result<Stream> {
        if !partition.needs_fixed_order() {
            return Ok(lane);
        }
        let (task, mut digester) = (partition.task(), Digester::default());
        let (mut lane, mut reservation) =
            (Metered::new(lane, self.gauge, task.memory_share()), Reservation::new(task));
        let Some((mut records, _)) = lane.next()? else { return Ok(Stream::empty()) };
        loop {
            // Its place in the order, and room for a second copy of each record.
            let extra = records.len() * (size_of::<(Rank, usize)>() + records.record_bytes());
            if !reservation.try_resize(lane.bytes() + extra as u64) {
                let read = Stream::of_one(records).holding(Box::new(reservation));
                return self.through_disk(task, read.chain(lane.rest()));
            }
            let Some((mut batch, _)) = lane.next()? else { break };
            records.append(&mut batch, usize::MAX);
        }
        let hashes = (0..records.len()).map(|at| (self.hash_at)(&records, at)).collect();
        let mut places =
            places(hashes, &mut |at| Ok((self.digest_at)(&records, at, &mut digester)?))?;
        for at in 0..places.len() {
            while places[at] != at {
                let place = places[at];
                records.swap(at, place);
                places.swap(at, place);
            }
        }
        Ok(Stream::of_one(records).holding(Box::new(reservation)))
    }

    /// Sorts the records as bytes, so that no program has to compile a sort for each type of them.
    fn through_disk(self, task: &TaskContext, mut records: Stream) -> Result<Stream> {
        let mut digester = Digester::default();
        let encoded = Batches::from_fn(move |wanted| {
            let Some(batch) = records.pull(wanted)? else { return Ok(None) };
            let encode = |at| {
                let rank =
                    ((self.hash_at)(&batch, at), (self.digest_at)(&batch, at, &mut digester)?);
                Ok((rank, Bytes::copy_from_slice(digester.encoded())))
            };
            (0..batch.len()).map(encode).collect::<Result<_>>().map(Some)
        });
        let mut sorted = sort(task, encoded, Order::Ascending)?;
        Ok(Stream::new(Box::new(move |wanted| {
            Ok(sorted.pull(wanted)?.map(|encoded| (self.decode)(&encoded)).transpose()?)
        })))
    }
}

/// The place of each record in the order. Only records with equal hashes are digested.
fn places(hashes: Vec<u64>, digest: &mut dyn FnMut(usize) -> Result<u64>) -> Result<Vec<usize>> {
    let mut ranked = Vec::from_iter(hashes.into_iter().map(|hash| (hash, 0)).zip(0..));
    ranked.sort_unstable();
    for ties in ranked.chunk_by_mut(|(a, _), (b, _)| a == b).filter(|ties| ties.len() > 1) {
        for ((_, tie_break), at) in &mut *ties {
            *tie_break = digest(*at)?;
        }
        ties.sort_unstable();
    }
    let mut places = vec![0; ranked.len()];
    ranked.into_iter().enumerate().for_each(|(place, (_, at))| places[at] = place);
    Ok(places)
}
