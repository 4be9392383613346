//! Sorts records by key: in memory, or as sorted runs on disk that are then merged.
//! Records with equal keys keep their order either way.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use super::run::RunBuilder;
use super::spill::Spill;
use crate::batches::Metered;
use crate::partitioner::Order;
use crate::task::Reservation;
use crate::{Batches, Data, Result, TaskContext};

/// The most runs that are merged at once, each with one block in memory.
const FAN_IN: usize = 32;

impl<K: Data + Ord, V: Data> Batches<(K, V)> {
    /// Reads all the pairs and sorts them by key, on disk if they exceed the task's memory. Pairs
    /// with equal keys keep their order.
    ///
    /// ```
    /// # use rdd::prelude::*;
    /// # let ctx = Context::local(1)?;
    /// let sorted = ctx.range(0..1, 1).try_flat_map(|_| {
    ///     let pairs = rdd::Batches::from_vec(vec![(2, 'a'), (1, 'b')]);
    ///     pairs.sorted_by_key(&TaskContext::get().unwrap()).map(rdd::Batches::records)
    /// });
    /// assert_eq!(sorted.collect()?, [(1, 'b'), (2, 'a')]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    pub fn sorted_by_key(self, task: &TaskContext) -> Result<Self> {
        sort(task, self, Order::Ascending)
    }
}

pub(crate) fn sort<K: Data + Ord, V: Data>(
    task: &TaskContext,
    records: Batches<(K, V)>,
    order: Order,
) -> Result<Batches<(K, V)>> {
    let mut records = Metered::new(records, task.memory_share());
    let mut reservation = Reservation::new(task);
    let (mut run, mut bytes, mut runs) = (RunBuilder::new(order), 0, Vec::new());
    while let Some((batch, batch_bytes)) = records.next()? {
        // Sorting needs room for a second copy of the records, though not of their heap.
        bytes += batch_bytes + size_of_val(&batch[..]) as u64;
        run.add(batch);
        if run.is_full() || !reservation.try_resize(bytes) {
            let full = std::mem::replace(&mut run, RunBuilder::new(order));
            runs.push(Spill::of(task, full.sorted())?);
            bytes = 0;
        }
    }
    let last_run = run.sorted().holding(reservation);
    if runs.is_empty() {
        return Ok(last_run);
    }
    while runs.len() > FAN_IN {
        let merged = runs.chunks(FAN_IN).map(|runs| Spill::of(task, merge(runs, None, order)?));
        runs = merged.collect::<Result<_>>()?;
    }
    merge(&runs, Some(last_run), order)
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
