//! The boundary around an operator's code: where panics stop, errors get their place, additions
//! to accumulators get their owner, and cancellation is noticed.

use std::cell::Cell;
use std::time::{Duration, Instant};

use super::Partition;
use crate::Result;
use crate::accumulator::TallyScope;
use crate::base::catch;
use crate::batches::{Batch, Source, Stream, longest_batch, with_stack};
use crate::events::Cost;
use crate::protocol::Owner;

/// One computation of one partition of one RDD.
pub(super) struct Scope {
    partition: Partition,
    tallies: TallyScope,
    /// Whether it computes the RDD, and is no cache or sink.
    computes: bool,
    spent: Cell<Duration>,
    records: u64,
    complete: bool,
}

impl Scope {
    pub fn new(partition: Partition, computes: bool) -> Self {
        let tallies = partition.task().new_tally_scope();
        Self { partition, tallies, computes, spent: Cell::default(), records: 0, complete: false }
    }

    pub fn run<R>(&self, f: impl FnOnce() -> Result<R>) -> Result<R> {
        let task = self.partition.task();
        let (checked, touched) = (task.check_cancelled(), task.growth().so_far());
        let start = Instant::now();
        let result = checked.and_then(|()| with_stack(|| self.tallies.during(|| catch(f))));
        let end = Instant::now();
        self.spent.set(self.spent.get() + (end - start));
        task.growth().check(touched, end, &self.partition);
        result.map_err(|error| self.partition.blame(error))
    }

    /// Makes this scope answer for what happens while `records` is read.
    pub fn around(self, records: Stream, owns_memory: bool) -> Stream {
        let longest = longest_batch(owns_memory, self.partition.task().memory_share());
        let operators = self.partition.task().pipeline().steps.len();
        Stream::new(Box::new(Scoped { records, longest, scope: self })).after_operators(operators)
    }

    pub fn finish(&mut self) {
        self.complete = true;
    }
}

struct Scoped {
    records: Stream,
    longest: usize,
    /// Dropped last, as dropping the records may still add to accumulators.
    scope: Scope,
}

impl Source for Scoped {
    fn next(&mut self, wanted: usize) -> Result<Option<Batch>> {
        let batch = self.scope.run(|| self.records.pull(wanted.min(self.longest)))?;
        match &batch {
            Some(batch) => {
                self.scope.records += batch.len as u64;
                self.scope.partition.source_rate().inspect(|rate| rate.count(batch.len));
            }
            None => self.scope.finish(),
        }
        Ok(batch)
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        let (owner, index) = (self.partition.step().owner, self.partition.index());
        let is_input = self.computes && self.partition.step().inputs.is_empty();
        match self.tallies.close(owner, index, self.complete) {
            Ok(_) if self.partition.is_thinned() => {}
            Ok(tallies) if tallies.is_empty() && !self.computes => {}
            Ok(tallies) => self.partition.task().journal().update(|log| {
                log.notes.tallies.extend(tallies);
                log.metrics.records_read += if is_input { self.records } else { 0 };
                if let (Owner::Rdd(rdd), true) = (owner, self.computes && self.complete) {
                    *log.notes.profile.costs.entry(rdd).or_default() +=
                        Cost { partitions: 1, records: self.records, duration: self.spent.get() };
                }
            }),
            Err(error) => drop(self.partition.blame(error.context("sending an accumulator"))),
        }
    }
}
