//! Sorts records by key: in memory, or as sorted runs on disk that are then merged.
//! Records with equal keys keep their order either way.

use super::pair_type::SpillType;
use super::run::RunBuilder;
use super::spill::Spill;
use crate::batches::{Gauge, Metered};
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
    let mut records = Metered::new(records.0, Gauge::of::<(K, V)>(), task.memory_share());
    let spill = |run: Batches<(K, V)>| Spill::of(task, SpillType::of::<(K, V)>(), run.0);
    let mut reservation = Reservation::new(task);
    let (mut run, mut bytes, mut runs) = (RunBuilder::new(order), 0, Vec::new());
    while let Some((batch, batch_bytes)) = records.next()? {
        // Sorting needs room for a second copy of the records, though not of their heap.
        bytes += batch_bytes + (batch.len() * size_of::<(K, V)>()) as u64;
        run.add(batch.into_vec());
        if run.is_full() || !reservation.try_resize(bytes) {
            let full = std::mem::replace(&mut run, RunBuilder::new(order));
            runs.push(spill(full.sorted())?);
            bytes = 0;
        }
    }
    let last_run = run.sorted().holding(reservation);
    if runs.is_empty() {
        return Ok(last_run);
    }
    while runs.len() > FAN_IN {
        runs = merge_some(&runs, &|runs| spill(merge(runs, None, order)?))?;
    }
    merge(&runs, Some(last_run), order)
}

fn merge_some(runs: &[Spill], merge: &dyn Fn(&[Spill]) -> Result<Spill>) -> Result<Vec<Spill>> {
    runs.chunks(FAN_IN).map(merge).collect()
}

struct SortedRun<T> {
    batch: std::vec::IntoIter<T>,
    rest: Batches<T>,
}

impl<T: 'static> SortedRun<T> {
    /// Reads on if the batch is used up, and says whether there is a record left.
    fn refill(&mut self) -> Result<bool> {
        while self.batch.len() == 0 {
            let Some(batch) = self.rest.next().transpose()? else {
                return Ok(false);
            };
            self.batch = batch.into_iter();
        }
        Ok(true)
    }
}

/// Records stay in their batches until their turn, since they may be large.
fn merge<K: Data + Ord, V: Data>(
    spills: &[Spill],
    last_run: Option<Batches<(K, V)>>,
    order: Order,
) -> Result<Batches<(K, V)>> {
    let mut runs = Vec::new();
    for rest in spills.iter().map(|spill| Batches::of(spill.read())).chain(last_run) {
        let mut run = SortedRun { batch: Vec::new().into_iter(), rest };
        if run.refill()? {
            runs.push(run);
        }
    }
    let precedes = move |runs: &[SortedRun<(K, V)>], a: usize, b: usize| {
        let key = |run: usize| &runs[run].batch.as_slice()[0].0;
        order.compare(key(a), key(b)).then(a.cmp(&b)).is_lt()
    };
    let mut heap = Vec::from_iter(0..runs.len());
    (0..heap.len()).rev().for_each(|at| sink(&mut heap, at, |a, b| precedes(&runs, a, b)));
    let mut next = move || {
        let Some(&first) = heap.first() else {
            return Ok(None);
        };
        let record = runs[first].batch.next();
        if !runs[first].refill()? {
            heap.swap_remove(0);
        }
        sink(&mut heap, 0, |a, b| precedes(&runs, a, b));
        Ok(record)
    };
    Ok(Batches::from_records(std::iter::from_fn(move || next().transpose())))
}

/// Moves an element down a binary heap to its place.
fn sink(heap: &mut [usize], mut at: usize, precedes: impl Fn(usize, usize) -> bool) {
    while let Some(&left) = heap.get(2 * at + 1) {
        let is_right = heap.get(2 * at + 2).is_some_and(|&right| precedes(right, left));
        let child = 2 * at + 1 + usize::from(is_right);
        if !precedes(heap[child], heap[at]) {
            break;
        }
        heap.swap(at, child);
        at = child;
    }
}
