//! Folds the values of each key into exactly one combiner, however many keys there are.
//!
//! When memory runs out, the later half of the keys is moved to disk and no new key is admitted.
//! The keys that stay are finished in memory; each spilled part is then aggregated in the same
//! way. Every pass finishes at least one key, so this ends even if all hashes collide. A key's
//! values are always added one by one and in order, so a spill changes only the order of the keys,
//! and what serde leaves out of a record.

use super::Reducer;
use super::combiner::{Combiner, Combining};
use super::spill::{Spill, Splitter};
use crate::batches::Stream;
use crate::shuffle::{Lanes, Streams};
use crate::task::Reservation;
use crate::{Batches, Data, Key, Partition, Result};

/// Spilled records that have all there is of their keys. A key's combiner is spilled at most once
/// in a pass, and its values in `values` came after it.
struct SpilledKeys {
    combiners: Spill,
    values: Spill,
    /// How often the keys have been split.
    depth: u64,
}

/// Aggregates one lane after another.
pub(crate) fn aggregate<K: Key, V: Data, C: Data>(
    partition: &Partition,
    lanes: Lanes<(K, V)>,
    create: impl Fn(V) -> C + 'static,
    add: impl Fn(C, V) -> C + 'static,
) -> Batches<(K, C)> {
    Batches::of(aggregate_lanes(partition, lanes.0, Combining::new::<K, V, C>(create, add)))
}

/// As [`aggregate`], where the values are combiners already.
pub(crate) fn reduce<K: Key, V: Data>(
    partition: &Partition,
    lanes: Lanes<(K, V)>,
    reducer: Reducer<K, V>,
) -> Batches<(K, V)> {
    Batches::of(aggregate_lanes(partition, lanes.0, reducer.0))
}

pub(super) fn aggregate_lanes(
    partition: &Partition,
    mut lanes: Streams,
    combining: Combining,
) -> Stream {
    let (partition, mut expected_keys) = (partition.clone(), 0);
    Stream::concat(Box::new(move || {
        let Some(lane) = lanes.next() else {
            return Ok(None);
        };
        let mut pass = Pass::new(&partition, &combining, 0);
        if expected_keys > 0 {
            pass.combiner.reserve(expected_keys);
        }
        pass.consume(lane)?;
        // Lanes are alike, so the next table need not grow step by step.
        expected_keys = pass.combiner.len();
        // A stack, not recursion: colliding hashes make as many levels as there are passes.
        let mut parts = Vec::new();
        let first = pass.end(&mut parts)?;
        let (in_task, again) = (partition.clone(), combining.clone());
        let spilled = Stream::concat(Box::new(move || {
            let Some(SpilledKeys { combiners, values, depth }) = parts.pop() else {
                return Ok(None);
            };
            let mut pass = Pass::new(&in_task, &again, depth);
            pass.resume(combiners.read())?;
            pass.consume(values.read())?;
            Ok(Some(pass.end(&mut parts)?))
        }));
        combining.order.if_wanted(&partition, first.chain(spilled)).map(Some)
    }))
}

struct Pass<'a> {
    partition: &'a Partition,
    depth: u64,
    combining: &'a Combining,
    combiner: Combiner,
    reservation: Reservation,
    overflow: Option<(Splitter, Splitter)>,
}

impl<'a> Pass<'a> {
    fn new(partition: &'a Partition, combining: &'a Combining, depth: u64) -> Self {
        Self {
            partition,
            depth,
            combining,
            combiner: Combiner::new(combining),
            reservation: Reservation::new(partition.task()),
            overflow: None,
        }
    }

    fn resume(&mut self, combiners: Stream) -> Result<()> {
        let mut combiners = self.combining.combiners.metered(combiners, self.partition.task());
        while let Some((batch, _)) = combiners.next()? {
            match &mut self.overflow {
                None => self.combiner.adopt(batch)?,
                Some((combiners, _)) => combiners.push(batch)?,
            }
            self.keep_within_budget()?;
        }
        Ok(())
    }

    fn consume(&mut self, records: Stream) -> Result<()> {
        let mut records = self.combining.values.metered(records, self.partition.task());
        while let Some((batch, _)) = records.next()? {
            let refused = self.combiner.absorb(batch, self.overflow.is_none());
            if let Some((_, values)) = &mut self.overflow {
                values.push(refused)?;
            }
            self.keep_within_budget()?;
        }
        Ok(())
    }

    fn keep_within_budget(&mut self) -> Result<()> {
        while !self.combiner.fits(&mut self.reservation) {
            if self.combiner.len() <= 1 {
                self.reservation.resize(self.combiner.bytes());
                warn_if_oversized(self.partition, self.combiner.heap_bytes());
                break;
            }
            let splitter = |of| Splitter::new(self.partition.task(), of, self.depth);
            let (combiners, _) = match &mut self.overflow {
                Some(overflow) => overflow,
                none => none.insert((
                    splitter(self.combining.combiners)?,
                    splitter(self.combining.values)?,
                )),
            };
            combiners.push(self.combiner.split_off(self.combiner.len() / 2))?;
        }
        Ok(())
    }

    /// Returns the keys that are finished, and adds what was spilled to `parts`.
    fn end(self, parts: &mut Vec<SpilledKeys>) -> Result<Stream> {
        if let Some((combiners, values)) = self.overflow {
            let (mut combiners, mut values) = (combiners.finish()?, values.finish()?);
            while let (Some(combiners), Some(values)) = (combiners.pop(), values.pop()) {
                if combiners.records() + values.records() > 0 {
                    parts.push(SpilledKeys { combiners, values, depth: self.depth + 1 });
                }
            }
        }
        Ok(Stream::of_one(self.combiner.finish()).holding(Box::new(self.reservation)))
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
