//! The boundary around an operator's code: where panics stop, errors get their place, additions
//! to accumulators get their owner, and cancellation is noticed.

use super::Partition;
use crate::Result;
use crate::accumulator::TallyScope;
use crate::base::catch;
use crate::batches::{Batch, Source, Stream, longest_batch, with_stack};

/// One computation of one partition of one RDD.
pub(super) struct Scope {
    partition: Partition,
    tallies: TallyScope,
    /// Whether its records count as read by the task.
    is_input: bool,
    records: u64,
    complete: bool,
}

impl Scope {
    pub fn new(partition: Partition, is_input: bool) -> Self {
        let tallies = partition.task().new_tally_scope();
        Self { partition, tallies, is_input, records: 0, complete: false }
    }

    pub fn run<R>(&self, f: impl FnOnce() -> Result<R>) -> Result<R> {
        let task = self.partition.task();
        let (checked, touched) = (task.check_cancelled(), task.growth().so_far());
        let result = checked.and_then(|()| with_stack(|| self.tallies.during(|| catch(f))));
        task.growth().check(touched, &self.partition);
        result.map_err(|error| self.partition.blame(error))
    }

    /// Makes this scope answer for what happens while `records` is read.
    pub fn around(self, records: Stream, owns_memory: bool) -> Stream {
        let longest = longest_batch(owns_memory, self.partition.task().memory_share());
        Stream::new(Box::new(Scoped { records, longest, scope: self }))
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
            Some(batch) => self.scope.records += batch.len as u64,
            None => self.scope.finish(),
        }
        Ok(batch)
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        let (owner, index) = (self.partition.step().owner, self.partition.index());
        match self.tallies.close(owner, index, self.complete) {
            Ok(tallies) if tallies.is_empty() && !self.is_input => {}
            Ok(tallies) => self.partition.task().journal().update(|log| {
                log.notes.tallies.extend(tallies);
                log.metrics.records_read += if self.is_input { self.records } else { 0 };
            }),
            Err(error) => drop(self.partition.blame(error.context("sending an accumulator"))),
        }
    }
}
