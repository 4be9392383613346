//! Puts the output of a keyed operator into an order that depends on its records alone.
//!
//! The order in which a table gives its keys depends on whether it spilled, and so on the budget.
//! Here records are sorted by the hash of their key, and those with equal hashes by a digest of
//! their content. Lanes are ranges of that hash, so the number of lanes does not matter either.

use bytes::Bytes;
use rdd_codec::Digester;

use super::sort;
use crate::batches::Metered;
use crate::partitioner::{Order, hash_key};
use crate::task::Reservation;
use crate::{Batches, Data, Key, Partition, Result, TaskContext};

/// A record's hash and digest.
type Rank = (u64, u64);

/// The records of one lane: in the fixed order if a reader of `partition` depends on it.
pub(super) fn in_wanted_order<K: Key, V: Data>(
    partition: &Partition,
    lane: Batches<(K, V)>,
) -> Result<Batches<(K, V)>> {
    if !partition.needs_fixed_order() {
        return Ok(lane);
    }
    let mut reservation = Reservation::new(partition.task());
    let (mut lane, mut records) = (Metered::new(lane, partition.task().memory_share()), Vec::new());
    while let Some((mut batch, _)) = lane.next()? {
        records.append(&mut batch);
        // Its place in the order, and room for a second copy of each record.
        let extra = lane.records() * size_of::<(Rank, usize, (K, V))>() as u64;
        if !reservation.try_resize(lane.bytes() + extra) {
            let all = Batches::from_vec(records).holding(reservation).chain(lane.rest());
            return through_disk(partition.task(), all);
        }
    }
    let mut digester = Digester::default();
    let mut hashes = Vec::with_capacity(records.len());
    for (key, _) in &records {
        hashes.push(hash_key(key));
    }
    let mut places = places(hashes, &mut |at| Ok(digester.digest(&records[at])?))?;
    for at in 0..places.len() {
        while places[at] != at {
            let place = places[at];
            records.swap(at, place);
            places.swap(at, place);
        }
    }
    Ok(Batches::from_vec(records).holding(reservation))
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

/// Sorts the records as bytes, so that no program has to compile a sort for each type of them.
fn through_disk<K: Key, V: Data>(
    task: &TaskContext,
    mut records: Batches<(K, V)>,
) -> Result<Batches<(K, V)>> {
    let mut digester = Digester::default();
    let encoded = sort_encoded(
        task,
        Box::new(move |wanted, out| {
            let Some(batch) = records.pull(wanted)? else { return Ok(false) };
            for record in &*batch {
                let rank = (hash_key(&record.0), digester.digest(record)?);
                out.push((rank, rdd_codec::to_vec(record)?.into()));
            }
            Ok(true)
        }),
    )?;
    Ok(encoded.map_chunks(|batch| {
        let mut records = Vec::with_capacity(batch.len());
        for (_, bytes) in &*batch {
            records.push(rdd_codec::from_slice_checked(bytes)?);
        }
        Ok(records)
    }))
}

/// Adds about as many records as are wanted, or returns `false` at the end.
type Encode = Box<dyn FnMut(usize, &mut Vec<(Rank, Bytes)>) -> Result<bool>>;

fn sort_encoded(task: &TaskContext, mut encode: Encode) -> Result<Batches<(Rank, Bytes)>> {
    let encoded = Batches::from_fn(move |wanted| {
        let mut batch = Vec::new();
        Ok(encode(wanted, &mut batch)?.then_some(batch))
    });
    sort(task, encoded, Order::Ascending)
}
