//! Folds values into one combiner for each key, in memory, and knows what that takes.

use std::mem::needs_drop;
use std::ops::Deref;
use std::rc::Rc;

use replace_with::replace_with;

use super::table::{KeyTable, Lookup, MAX_KEYS};
use crate::batches::{heap_of, recycle};
use crate::task::Reservation;
use crate::{Batches, Data, Error, Key, Result, TaskContext};

/// How many entries are measured for an estimate, and how many of the largest are followed.
const SAMPLED_ENTRIES: usize = 16;
const WATCHED_ENTRIES: usize = 8;

pub(super) struct Combiner<K, C> {
    table: KeyTable<K, C>,
    /// Takes the place of a combiner that owns memory, if a user's function panics with it.
    stand_in: Option<C>,
    lookups: Vec<Lookup>,
    records: u64,
    last_merged: usize,
    heap: HeapEstimate,
}

/// Combiners can be very unequal, and a uniform sample would miss the few that matter. So the one
/// that was merged into last, which is likely a large one, is measured too, and then watched.
#[derive(Default)]
struct HeapEstimate {
    due_at: u64,
    typical: u64,
    /// The size and position of the largest entries seen.
    watched: Vec<(u64, usize)>,
}

impl<K: Key, C: Data> Combiner<K, C> {
    pub fn new() -> Self {
        let (lookups, heap) = Default::default();
        Self { table: KeyTable::new(), stand_in: None, lookups, records: 0, last_merged: 0, heap }
    }

    pub fn len(&self) -> usize {
        self.table.len()
    }

    pub fn reserve(&mut self, keys: usize) {
        self.table.reserve(keys);
    }

    /// Takes in combiners whose keys it does not have.
    pub fn adopt(&mut self, batch: Vec<(K, C)>) -> Result<()> {
        self.records += batch.len() as u64;
        self.table.reserve(batch.len());
        for (key, combiner) in batch {
            let Err(vacancy) = self.table.find(Lookup::of(&key), &key) else {
                return Err(keys_changed());
            };
            self.table.insert(vacancy, key, combiner);
        }
        Ok(())
    }

    /// Whether `reservation` covers the combiners.
    pub fn fits(&mut self, reservation: &mut Reservation) -> bool {
        self.len() < MAX_KEYS && reservation.try_resize(self.bytes())
    }

    pub fn bytes(&mut self) -> u64 {
        self.table.bytes() + self.heap_bytes()
    }

    /// What the keys and combiners own, without the table, which may have much room to spare.
    pub fn heap_bytes(&mut self) -> u64 {
        if needs_drop::<(K, C)>() && self.records >= self.heap.due_at {
            self.heap.due_at = self.records + self.records / 8;
            let entries = &self.table.entries;
            self.heap.measure(entries.len(), self.last_merged, &|at| heap_of(&entries[at]));
        }
        let watched: u64 = self.heap.watched.iter().map(|(bytes, _)| bytes).sum();
        let others = self.len().saturating_sub(self.heap.watched.len()) as u64;
        watched + self.heap.typical * others
    }

    /// Removes all but the `keep` keys that came first.
    pub fn split_off(&mut self, keep: usize) -> Vec<(K, C)> {
        self.heap.due_at = 0;
        self.table.split_off(keep)
    }

    /// The combiners, in the order in which their keys first came.
    pub fn into_batches(self) -> Batches<(K, C)> {
        Batches::from_vec(self.table.entries)
    }
}

#[cold]
fn keys_changed() -> Error {
    Error::invalid_data("two keys are equal that were not before they were spilled")
        .advice("have the key's `Eq` look only at what it serialises")
}

/// The functions that create and add to combiners. Only this loop is compiled for them.
pub(super) trait Combine<K, V, C> {
    /// Merges each record into its key's combiner. A new key starts one if `admits_keys`; if not,
    /// its record is returned.
    fn absorb(
        &self,
        into: &mut Combiner<K, C>,
        batch: Vec<(K, V)>,
        admits_keys: bool,
    ) -> Vec<(K, V)>;
}

impl<K: Key, V: 'static, C: Data, F: Fn(V) -> C, G: Fn(C, V) -> C> Combine<K, V, C> for (F, G) {
    fn absorb(
        &self,
        into: &mut Combiner<K, C>,
        mut batch: Vec<(K, V)>,
        admits_keys: bool,
    ) -> Vec<(K, V)> {
        let ((create, add), mut refused) = (self, Vec::new());
        let Combiner { table, lookups, stand_in, .. } = into;
        let (mut last_merged, mut at) = (into.last_merged, 0);
        into.records += batch.len() as u64;
        table.reserve(if admits_keys { batch.len() } else { 0 });
        Lookup::of_batch(&batch, lookups);
        let lookups = &mut lookups[..batch.len()];
        for (key, value) in batch.drain(..) {
            let lookup = table.prepared(lookups, at);
            at += 1;
            match table.find(lookup, &key) {
                Ok(position) => {
                    let combiner = &mut table.entries[position].1;
                    update(combiner, stand_in, |combiner| add(combiner, value));
                    last_merged = position;
                }
                Err(vacancy) if admits_keys => table.insert(vacancy, key, create(value)),
                Err(_) => refused.push((key, value)),
            }
        }
        into.last_merged = last_merged;
        recycle(batch);
        refused
    }
}

/// Merges values of one type. A map task and its reducers that use this share their code.
pub(crate) struct Reducer<K, V>(pub(super) Rc<dyn Combine<K, V, V>>);

impl<K: Key, V: Data> Reducer<K, V> {
    pub fn new(merge: impl Deref<Target: Fn(V, V) -> V> + 'static) -> Self {
        Self(Rc::new((|first| first, move |a, b| (*merge)(a, b))))
    }
}

/// Passes a combiner through `f` by value.
#[inline(always)]
fn update<C: Clone>(combiner: &mut C, stand_in: &mut Option<C>, f: impl FnOnce(C) -> C) {
    if needs_drop::<C>() {
        if stand_in.is_none() {
            *stand_in = Some(combiner.clone());
        }
        replace_with(combiner, || stand_in.take().expect("it has been set"), f);
    } else {
        *combiner = f(combiner.clone());
    }
}

impl HeapEstimate {
    fn measure(&mut self, entries: usize, recent: usize, heap_at: &dyn Fn(usize) -> u64) {
        let mut candidates = Vec::from_iter(self.watched.iter().map(|&(_, at)| at).chain([recent]));
        candidates.sort_unstable();
        candidates.dedup();
        candidates.retain(|&at| at < entries);
        self.watched = candidates.iter().map(|&at| (heap_at(at), at)).collect();
        self.watched.sort_unstable_by(|a, b| b.cmp(a));
        self.watched.truncate(WATCHED_ENTRIES);

        let stride = entries.div_ceil(SAMPLED_ENTRIES).max(1);
        let sample = (stride / 2..entries).step_by(stride).filter(|at| !candidates.contains(at));
        let (count, total) =
            sample.fold((0, 0), |(count, total), at| (count + 1, total + heap_at(at)));
        self.typical = total / count.max(1);
    }
}

/// Merges the values of each key for a result, which has to fit in memory anyway.
pub(crate) fn reduce_in_memory<K: Key, V: Data>(
    task: &TaskContext,
    records: Batches<(K, V)>,
    reducer: Reducer<K, V>,
) -> Result<Vec<(K, V)>> {
    let (mut combiner, mut reservation) = (Combiner::new(), Reservation::new(task));
    for batch in records {
        reducer.0.absorb(&mut combiner, batch?, true);
        reservation.resize(combiner.bytes());
        if combiner.len() >= MAX_KEYS {
            return Err(Error::invalid_input("a partition has too many keys for a result")
                .advice("use `reduce_by_key`, and save what it gives"));
        }
    }
    Ok(combiner.table.entries)
}
