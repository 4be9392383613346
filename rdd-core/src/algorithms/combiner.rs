//! Folds values into one combiner for each key, in memory, and knows what that takes.

use std::any::Any;
use std::marker::PhantomData;
use std::mem::needs_drop;
use std::ops::Deref;
use std::rc::Rc;

use replace_with::replace_with;

use super::fixed_order::FixedOrder;
use super::pair_type::PairType;
use super::table::{KeyTable, Lookup, MAX_KEYS};
use crate::batches::{Batch, MAX_BATCH, Stream, heap_of};
use crate::task::Reservation;
use crate::{Batches, Data, Error, Key, Result, TaskContext};

/// How many entries are measured for an estimate, and how many of the largest are followed.
const SAMPLED_ENTRIES: usize = 16;
const WATCHED_ENTRIES: usize = 8;

/// All that depends on the types of the keys, the values and the functions that combine them.
#[derive(Clone)]
pub(super) struct Combining {
    functions: Rc<dyn Functions>,
    pub values: PairType,
    pub combiners: PairType,
    pub order: FixedOrder,
}

impl Combining {
    pub fn new<K: Key, V: Data, C: Data>(
        create: impl Fn(V) -> C + 'static,
        add: impl Fn(C, V) -> C + 'static,
    ) -> Self {
        Self {
            functions: Rc::new((create, add, PhantomData::<(K, V)>)),
            values: PairType::of::<K, V>(),
            combiners: PairType::of::<K, C>(),
            order: FixedOrder::of::<K, C>(),
        }
    }
}

/// Merges values of one type. A map task and its reducers that use this share their code.
pub(crate) struct Reducer<K, V>(pub(super) Combining, PhantomData<(K, V)>);

impl<K: Key, V: Data> Reducer<K, V> {
    pub fn new(merge: impl Deref<Target: Fn(V, V) -> V> + 'static) -> Self {
        Self(Combining::new::<K, V, V>(|first| first, move |a, b| (*merge)(a, b)), PhantomData)
    }
}

pub(super) struct Combiner {
    functions: Rc<dyn Functions>,
    table: Box<dyn Table>,
    progress: Absorbing,
    records: u64,
    owns_memory: bool,
    heap: HeapEstimate,
}

/// What the loop over a batch keeps for the next.
#[derive(Default)]
struct Absorbing {
    lookups: Vec<Lookup>,
    last_merged: usize,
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

impl Combiner {
    pub fn new(combining: &Combining) -> Self {
        let (functions, (progress, heap)) = (combining.functions.clone(), Default::default());
        let owns_memory = combining.combiners.gauge.sees_heap();
        Self { table: functions.new_table(), functions, progress, records: 0, owns_memory, heap }
    }

    pub fn len(&self) -> usize {
        self.table.len()
    }

    pub fn reserve(&mut self, keys: usize) {
        self.table.reserve(keys);
    }

    /// Merges each record into its key's combiner. A new key starts one if `admits_keys`; if not,
    /// its record is returned.
    pub fn absorb(&mut self, batch: Batch, admits_keys: bool) -> Batch {
        self.records += batch.len() as u64;
        self.table.reserve(if admits_keys { batch.len() } else { 0 });
        self.functions.absorb(&mut *self.table, &mut self.progress, batch, admits_keys)
    }

    /// Takes in combiners whose keys it does not have.
    pub fn adopt(&mut self, batch: Batch) -> Result<()> {
        self.records += batch.len() as u64;
        self.table.reserve(batch.len());
        if self.table.adopt(batch) {
            return Ok(());
        }
        Err(Error::invalid_data("two keys are equal that were not before they were spilled")
            .advice("have the key's `Eq` look only at what it serialises"))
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
        if self.owns_memory && self.records >= self.heap.due_at {
            self.heap.due_at = self.records + self.records / 8;
            self.heap.measure(self.len(), self.progress.last_merged, &|at| self.table.heap_at(at));
        }
        let watched: u64 = self.heap.watched.iter().map(|(bytes, _)| bytes).sum();
        let others = self.len().saturating_sub(self.heap.watched.len()) as u64;
        watched + self.heap.typical * others
    }

    /// Removes all but the `keep` keys that came first.
    pub fn split_off(&mut self, keep: usize) -> Batch {
        self.heap.due_at = 0;
        self.table.split_off(keep)
    }

    /// The combiners, in the order in which their keys first came.
    pub fn finish(mut self) -> Batch {
        self.table.take_entries()
    }
}

/// An [`Entries`] with its types erased.
trait Table: Any {
    fn len(&self) -> usize;
    fn reserve(&mut self, keys: usize);
    fn bytes(&self) -> u64;
    fn heap_at(&self, at: usize) -> u64;
    /// Returns `false` if it has one of the keys.
    fn adopt(&mut self, batch: Batch) -> bool;
    fn split_off(&mut self, keep: usize) -> Batch;
    fn take_entries(&mut self) -> Batch;
}

struct Entries<K, C> {
    table: KeyTable<K, C>,
    /// Takes the place of a combiner that owns memory, if a user's function panics with it.
    stand_in: Option<C>,
}

impl<K: Key, C: Data> Table for Entries<K, C> {
    fn len(&self) -> usize {
        self.table.len()
    }

    fn reserve(&mut self, keys: usize) {
        self.table.reserve(keys);
    }

    fn bytes(&self) -> u64 {
        self.table.bytes()
    }

    fn heap_at(&self, at: usize) -> u64 {
        heap_of(&self.table.entries[at])
    }

    fn adopt(&mut self, batch: Batch) -> bool {
        for (key, combiner) in batch.drain::<(K, C)>() {
            let Err(vacancy) = self.table.find(Lookup::of(&key), &key) else { return false };
            self.table.insert(vacancy, key, combiner);
        }
        true
    }

    fn split_off(&mut self, keep: usize) -> Batch {
        Batch::of(self.table.split_off(keep))
    }

    fn take_entries(&mut self) -> Batch {
        Batch::of(std::mem::take(&mut self.table.entries))
    }
}

/// The functions that create and add to combiners. Only this loop is compiled for them.
trait Functions {
    fn new_table(&self) -> Box<dyn Table>;

    /// `into` must be from [`new_table`](Self::new_table), and have room.
    fn absorb(
        &self,
        into: &mut dyn Any,
        progress: &mut Absorbing,
        batch: Batch,
        admits_keys: bool,
    ) -> Batch;
}

impl<K: Key, V: 'static, C: Data, F: Fn(V) -> C, G: Fn(C, V) -> C> Functions
    for (F, G, PhantomData<(K, V)>)
{
    fn new_table(&self) -> Box<dyn Table> {
        Box::new(Entries::<K, C> { table: KeyTable::new(), stand_in: None })
    }

    fn absorb(
        &self,
        into: &mut dyn Any,
        progress: &mut Absorbing,
        batch: Batch,
        admits_keys: bool,
    ) -> Batch {
        match into.downcast_mut() {
            Some(entries) => Batch::of(absorb::<K, V, C>(
                entries,
                &self.0,
                &self.1,
                progress,
                batch,
                admits_keys,
            )),
            None => unreachable!("a combiner keeps its table"),
        }
    }
}

/// A function of its own, so that the compiler knows that nothing else points to `entries`.
#[inline(never)]
fn absorb<K: Key, V: 'static, C: Data>(
    Entries { table, stand_in }: &mut Entries<K, C>,
    create: &impl Fn(V) -> C,
    add: &impl Fn(C, V) -> C,
    progress: &mut Absorbing,
    batch: Batch,
    admits_keys: bool,
) -> Vec<(K, V)> {
    let (mut last_merged, mut at, mut refused) = (progress.last_merged, 0, Vec::new());
    Lookup::of_batch::<K, V>(batch.records(), &mut progress.lookups);
    let lookups = &mut progress.lookups[..];
    for (key, value) in batch.drain::<(K, V)>() {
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
    progress.last_merged = last_merged;
    refused
}

/// Passes a combiner through `f` by value.
#[inline(always)]
fn update<C: Clone>(combiner: &mut C, stand_in: &mut Option<C>, f: impl FnOnce(C) -> C) {
    if const { needs_drop::<C>() } {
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
    Ok(combine_all(task, records.0, &reducer.0)?.into_vec())
}

fn combine_all(task: &TaskContext, mut records: Stream, combining: &Combining) -> Result<Batch> {
    let (mut combiner, mut reservation) = (Combiner::new(combining), Reservation::new(task));
    while let Some(batch) = records.paced(MAX_BATCH)? {
        combiner.absorb(batch, true);
        reservation.resize(combiner.bytes());
        if combiner.len() >= MAX_KEYS {
            return Err(Error::invalid_input("a partition has too many keys for a result")
                .advice("use `reduce_by_key`, and save what it gives"));
        }
    }
    Ok(combiner.finish())
}
