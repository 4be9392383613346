//! Folds the values of each key into exactly one combiner, however many keys there are.
//!
//! When memory runs out, the later half of the keys is moved to disk and no new key is admitted.
//! The keys that stay are finished in memory; each spilled part is then aggregated in the same
//! way. Every pass finishes at least one key, so this ends even if all hashes collide. A key's
//! values are always added one by one and in order, so a spill changes no combiner, only the
//! order of the keys.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::combiner::Combiner;
use super::fixed_order::in_wanted_order;
use super::split::Splitter;
use crate::memory::{Metered, Reservation, Spill};
use crate::{Batches, Data, Key, Partition, Result};

/// A combiner is spilled at most once in a pass, and before any value of its key.
#[derive(Clone, Serialize, Deserialize)]
enum Spilled<V, C> {
    Combiner(C),
    Value(V),
}

/// Spilled records that have all there is of their keys, and how often those have been split.
type Part<K, V, C> = (Spill<(K, Spilled<V, C>)>, u64);

/// Aggregates the streams that `next_lane` gives, which must share no key, one after another.
pub(crate) fn aggregate<K: Key, V: Data, C: Data>(
    partition: &Partition,
    mut next_lane: impl FnMut() -> Option<Batches<(K, V)>> + 'static,
    create: impl Fn(V) -> C + 'static,
    add: impl Fn(C, V) -> C + 'static,
) -> Batches<(K, C)> {
    let (partition, functions) = (partition.clone(), Rc::new((create, add)));
    let mut expected_keys = 0;
    Batches::concat(move || {
        let Some(lane) = next_lane() else {
            return Ok(None);
        };
        let mut pass = Pass::new(&partition, 0);
        if expected_keys > 0 {
            pass.combiner.reserve(expected_keys);
        }
        pass.consume(lane, &functions.0, &functions.1, Spilled::Value)?;
        // Lanes are alike, so the next table need not grow step by step.
        expected_keys = pass.combiner.len();
        let functions = functions.clone();
        let resume =
            move |pass: &mut Pass<K, V, C>, part: &_| pass.resume(part, &functions.0, &functions.1);
        pass.finish_lane(Box::new(resume)).map(Some)
    })
}

type Resume<K, V, C> = Box<dyn Fn(&mut Pass<K, V, C>, &Spill<(K, Spilled<V, C>)>) -> Result<()>>;

struct Pass<K, V, C> {
    partition: Partition,
    depth: u64,
    combiner: Combiner<K, C>,
    reservation: Reservation,
    overflow: Option<Splitter<K, Spilled<V, C>>>,
}

impl<K: Key, V: Data, C: Data> Pass<K, V, C> {
    fn new(partition: &Partition, depth: u64) -> Self {
        Self {
            partition: partition.clone(),
            depth,
            combiner: Combiner::new(),
            reservation: Reservation::new(partition.task()),
            overflow: None,
        }
    }

    fn resume(
        &mut self,
        part: &Spill<(K, Spilled<V, C>)>,
        create: &dyn Fn(V) -> C,
        add: &dyn Fn(C, V) -> C,
    ) -> Result<()> {
        let create = |first| match first {
            Spilled::Combiner(combiner) => combiner,
            Spilled::Value(value) => create(value),
        };
        let add = |combiner, later| match later {
            Spilled::Value(value) => add(combiner, value),
            Spilled::Combiner(_) => unreachable!("two keys are equal that were not before a spill"),
        };
        self.consume(part.read(), &create, &add, |spilled| spilled)
    }

    fn consume<In: Data>(
        &mut self,
        records: Batches<(K, In)>,
        create: &impl Fn(In) -> C,
        add: &impl Fn(C, In) -> C,
        to_spilled: fn(In) -> Spilled<V, C>,
    ) -> Result<()> {
        let mut records = Metered::new(records);
        let mut refused = Vec::new();
        while let Some((batch, _)) = records.next()? {
            let is_closed = self.overflow.is_some();
            self.combiner.absorb(batch, create, add, is_closed.then_some(&mut refused));
            for (key, value) in refused.drain(..) {
                self.spill(key, to_spilled(value))?;
            }
            self.keep_within_budget()?;
        }
        Ok(())
    }

    fn spill(&mut self, key: K, spilled: Spilled<V, C>) -> Result<()> {
        let start = || Splitter::new(self.partition.task(), self.depth);
        self.overflow.get_or_insert_with(start).push(key, spilled)
    }

    fn keep_within_budget(&mut self) -> Result<()> {
        while !self.combiner.fits(&mut self.reservation) {
            if self.combiner.len() <= 1 {
                self.reservation.resize(self.combiner.bytes());
                warn_if_oversized(&self.partition, self.combiner.heap_bytes());
                break;
            }
            for (key, combiner) in self.combiner.split_off(self.combiner.len() / 2) {
                self.spill(key, Spilled::Combiner(combiner))?;
            }
        }
        Ok(())
    }

    /// The keys that the first pass has finished, and then those of the parts that it spilled.
    fn finish_lane(self, resume: Resume<K, V, C>) -> Result<Batches<(K, C)>> {
        // A stack, not recursion: colliding hashes make as many levels as there are passes.
        let (partition, mut parts) = (self.partition.clone(), Vec::new());
        let mut keys = self.end(&mut parts)?;
        if !parts.is_empty() {
            let partition = partition.clone();
            keys = keys.chain(Batches::concat(move || {
                let Some((part, depth)) = parts.pop() else { return Ok(None) };
                let mut pass = Pass::new(&partition, depth);
                resume(&mut pass, &part)?;
                pass.end(&mut parts).map(Some)
            }));
        }
        in_wanted_order(&partition, keys)
    }

    /// Returns the keys that are finished, and adds what was spilled to `parts`.
    fn end(self, parts: &mut Vec<Part<K, V, C>>) -> Result<Batches<(K, C)>> {
        let spilled = self.overflow.map(Splitter::finish).transpose()?.into_iter().flatten();
        parts.extend(spilled.filter(|part| part.records() > 0).map(|part| (part, self.depth + 1)));
        Ok(self.combiner.into_batches().holding(self.reservation))
    }
}

fn warn_if_oversized(partition: &Partition, bytes: u64) {
    /// Under a budget so small that this exceeds it, nothing is wrong with the key.
    const HARMLESS: u64 = 64 << 10;

    let (task, site) = (partition.task(), &partition.step().site);
    if bytes > task.worker().budget().task_share().max(HARMLESS) {
        task.warn(format!(
            "{site}: the values of one key exceed a task's share of the memory budget, and are \
             held in memory all the same; stream them with `group_by_key_streaming`, reduce them, \
             or raise RDD_MEMORY"
        ));
    }
}
