//! Sorts records by key: in memory, or as sorted runs on disk that are then merged.
//! Records with equal keys keep their order either way.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::mem::needs_drop;

use crate::memory::{Metered, Reservation, Spill, SpillWriter};
use crate::partitioner::{Order, SPARE_BITS};
use crate::{Batches, Data, Result, TaskContext};

/// The most runs that are merged at once, each with one block in memory.
const FAN_IN: usize = 32;

/// How many pairs of keys are compared with their prefixes before those are sorted.
const TRIAL_PAIRS: usize = 32;

pub(crate) fn sort<K: Data + Ord, V: Data>(
    task: &TaskContext,
    records: Batches<(K, V)>,
    order: Order,
) -> Result<Batches<(K, V)>> {
    let mut records = Metered::new(records);
    let mut reservation = Reservation::new(task);
    let (mut buffer, mut bytes, mut runs) = (Vec::new(), 0, Vec::new());
    while let Some((mut batch, batch_bytes)) = records.next()? {
        // Sorting needs room for a second copy of the records, though not of their heap.
        bytes += batch_bytes + size_of_val(&batch[..]) as u64;
        buffer.append(&mut batch);
        if !reservation.try_resize(bytes) {
            runs.push(write_run(task, sorted(std::mem::take(&mut buffer), order))?);
            bytes = 0;
        }
    }
    let last_run = sorted(buffer, order).holding(reservation);
    if runs.is_empty() {
        return Ok(last_run);
    }
    while runs.len() > FAN_IN {
        let merged = runs.chunks(FAN_IN).map(|runs| write_run(task, merge(runs, None, order)?));
        runs = merged.collect::<Result<_>>()?;
    }
    merge(&runs, Some(last_run), order)
}

fn sorted<K: Data + Ord, V: Data>(mut records: Vec<(K, V)>, order: Order) -> Batches<(K, V)> {
    let is_small = size_of::<(K, V)>() <= size_of::<u128>() && !needs_drop::<K>();
    if !is_small && let Some(positions) = order_by_prefix(&records, order) {
        let mut records = Vec::from_iter(records.into_iter().map(Some));
        let take = move |position: u128| records[position as u32 as usize].take();
        return Batches::lazily(positions.into_iter().filter_map(take));
    }
    records.sort_by(|(a, _), (b, _)| order.compare(a, b));
    Batches::from_vec(records)
}

/// Sorts key prefixes in place of records. The low bits of each are its record's position.
/// `None` if the prefixes turn out not to follow the order of the keys.
fn order_by_prefix<K: Data + Ord, V>(records: &[(K, V)], order: Order) -> Option<Vec<u128>> {
    if records.len() as u64 >> SPARE_BITS != 0 {
        return None;
    }
    let entries = records.iter().zip(0..).map(|((key, _), position)| order.prefix(key) | position);
    let mut entries = Vec::from_iter(entries);
    let key = |entry: &u128| &records[*entry as u32 as usize].0;
    let compare = |a: &u128, b: &u128| order.compare(key(a), key(b));
    let is_tie = |a: &u128, b: &u128| (a ^ b) >> SPARE_BITS == 0;

    let mut neighbours = entries.windows(2).take(TRIAL_PAIRS);
    if neighbours.any(|pair| {
        !is_tie(&pair[0], &pair[1]) && compare(&pair[0], &pair[1]) != pair[0].cmp(&pair[1])
    }) {
        return None;
    }
    entries.sort_unstable();
    entries
        .chunk_by_mut(is_tie)
        .filter(|ties| ties.len() > 1)
        .for_each(|ties| ties.sort_by(compare));
    let in_order = |a: &u128, b: &u128| compare(a, b).then((*a as u32).cmp(&(*b as u32))).is_le();
    entries.is_sorted_by(in_order).then_some(entries)
}

fn write_run<T: Data>(task: &TaskContext, records: Batches<T>) -> Result<Spill<T>> {
    let mut run = SpillWriter::new(task);
    run.push_all(records)?;
    run.finish()
}

struct Run<T> {
    batch: std::vec::IntoIter<T>,
    rest: Batches<T>,
}

impl<T: 'static> Run<T> {
    fn next(&mut self) -> Result<Option<T>> {
        while self.batch.len() == 0 {
            let Some(batch) = self.rest.next().transpose()? else {
                break;
            };
            self.batch = batch.into_iter();
        }
        Ok(self.batch.next())
    }
}

/// The next record of one run. The greatest is the one to come first.
struct Head<K, V> {
    record: (K, V),
    run: usize,
    order: Order,
}

impl<K: Ord, V> Ord for Head<K, V> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.order.compare(&other.record.0, &self.record.0).then(other.run.cmp(&self.run))
    }
}

impl<K: Ord, V> PartialOrd for Head<K, V> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<K: Ord, V> PartialEq for Head<K, V> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl<K: Ord, V> Eq for Head<K, V> {}

fn merge<K: Data + Ord, V: Data>(
    spills: &[Spill<(K, V)>],
    last_run: Option<Batches<(K, V)>>,
    order: Order,
) -> Result<Batches<(K, V)>> {
    let streams = spills.iter().map(Spill::read).chain(last_run);
    let mut runs = Vec::from_iter(streams.map(|rest| Run { batch: Vec::new().into_iter(), rest }));
    let mut heads = BinaryHeap::new();
    for (run, records) in runs.iter_mut().enumerate() {
        heads.extend(records.next()?.map(|record| Head { record, run, order }));
    }
    let mut next = move || {
        let Some(mut head) = heads.peek_mut() else {
            return Ok(None);
        };
        Ok(Some(match runs[head.run].next()? {
            Some(record) => std::mem::replace(&mut head.record, record),
            None => PeekMut::pop(head).record,
        }))
    };
    Ok(Batches::from_records(std::iter::from_fn(move || next().transpose())))
}
