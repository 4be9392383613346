//! Reduces records to exactly one for each key, however many keys there are.
//!
//! When memory runs out, the later half of the keys is moved to disk and no new key is admitted.
//! The keys that stay are finished in memory; each spilled part is then aggregated in the same
//! way. Every pass finishes at least one key, so this ends even if all hashes collide.

use std::rc::Rc;

use super::combiner::Combiner;
use super::split::Splitter;
use crate::memory::{Metered, Reservation, Spill};
use crate::{Batches, Data, Key, Partition, Result};

/// One pass over records that contain all there is of their keys.
pub(crate) struct Aggregation<K, C> {
    partition: Partition,
    depth: u64,
    combiner: Combiner<K, C>,
    reservation: Reservation,
    overflow: Option<Splitter<K, C>>,
}

/// Aggregates lane after lane. `fill` gives an aggregation the records of the next lane, or
/// returns `None` if there is none. `merge` joins combiners that a spill has kept apart.
pub(crate) fn aggregate<K: Key, C: Data>(
    partition: &Partition,
    mut fill: impl FnMut(&mut Aggregation<K, C>) -> Result<Option<()>> + 'static,
    merge: impl Fn(C, C) -> C + 'static,
) -> Batches<(K, C)> {
    let (partition, merge) = (partition.clone(), Rc::new(merge) as Rc<dyn Fn(C, C) -> C>);
    let mut expected_keys = 0;
    Batches::concat(move || {
        let mut aggregation = Aggregation::new(&partition, 0);
        if expected_keys > 0 {
            aggregation.combiner.reserve(expected_keys);
        }
        if fill(&mut aggregation)?.is_none() {
            return Ok(None);
        }
        // Lanes are alike, so the next table need not grow step by step.
        expected_keys = aggregation.combiner.len();
        aggregation.finish(merge.clone()).map(Some)
    })
}

impl<K: Key, C: Data> Aggregation<K, C> {
    fn new(partition: &Partition, depth: u64) -> Self {
        Self {
            partition: partition.clone(),
            depth,
            combiner: Combiner::new(),
            reservation: Reservation::new(partition.task()),
            overflow: None,
        }
    }

    pub fn consume<V: Data>(
        &mut self,
        records: Batches<(K, V)>,
        create: impl Fn(V) -> C,
        merge: impl Fn(C, V) -> C,
    ) -> Result<()> {
        let mut records = Metered::new(records);
        let mut refused = Vec::new();
        while let Some((batch, _)) = records.next()? {
            let is_closed = self.overflow.is_some();
            self.combiner
                .absorb(batch, &create, &merge, is_closed.then_some(&mut refused));
            if is_closed {
                self.spill(&mut refused.drain(..))?;
            }
            self.keep_within_budget()?;
        }
        Ok(())
    }

    fn spill(&mut self, mut combiners: &mut dyn Iterator<Item = (K, C)>) -> Result<()> {
        let start = || Splitter::new(self.partition.task(), self.depth);
        let overflow = self.overflow.get_or_insert_with(start);
        Iterator::try_for_each(&mut combiners, |(key, combiner)| {
            overflow.push(key, combiner)
        })
    }

    fn keep_within_budget(&mut self) -> Result<()> {
        while !self.combiner.fits(&mut self.reservation) {
            if self.combiner.len() <= 1 {
                self.hold_oversized_key();
                break;
            }
            let mut evicted = self.combiner.split_off(self.combiner.len() / 2);
            self.spill(&mut evicted)?;
        }
        Ok(())
    }

    fn hold_oversized_key(&mut self) {
        let bytes = self.combiner.bytes();
        self.reservation.resize(bytes);
        let (task, site) = (self.partition.task(), &self.partition.step().site);
        if bytes > task.worker().budget().task_share().max(1 << 16) {
            task.warn(format!(
                "{site}: the values of one key exceed a task's share of the memory budget, and are \
                 held in memory all the same; stream them with `group_by_key_streaming`, reduce \
                 them, or raise RDD_MEMORY"
            ));
        }
    }

    fn finish(self, merge: Rc<dyn Fn(C, C) -> C>) -> Result<Batches<(K, C)>> {
        let partition = self.partition.clone();
        // A stack, not recursion: colliding hashes make as many levels as there are passes.
        let mut parts = Vec::new();
        let finished = self.end_pass(&mut parts)?;
        if parts.is_empty() {
            return Ok(finished);
        }
        Ok(finished.chain(Batches::concat(move || {
            let Some((part, depth)) = parts.pop() else {
                return Ok(None);
            };
            let mut aggregation = Self::new(&partition, depth);
            aggregation.consume(part.read(), |combiner| combiner, &*merge)?;
            aggregation.end_pass(&mut parts).map(Some)
        })))
    }

    /// Returns the keys that are finished, and adds the spilled parts, with their depth, to `parts`.
    fn end_pass(self, parts: &mut Vec<(Spill<(K, C)>, u64)>) -> Result<Batches<(K, C)>> {
        let spilled = self
            .overflow
            .map(Splitter::finish)
            .transpose()?
            .into_iter()
            .flatten();
        parts.extend(
            spilled
                .filter(|part| part.records() > 0)
                .map(|part| (part, self.depth + 1)),
        );
        Ok(self.combiner.into_batches().holding(self.reservation))
    }
}
