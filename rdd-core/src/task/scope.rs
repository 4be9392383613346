//! The boundary around an operator's code: where panics stop, errors get their place, additions
//! to accumulators get their owner, and cancellation is noticed.

use std::time::Instant;

use super::{Partition, TaskPortion};
use crate::Result;
use crate::accumulator::TallyScope;
use crate::base::catch;
use crate::batches::{Batch, Source, Stream, longest_batch, with_stack};
use crate::protocol::Computation;

/// One computation of one partition of one RDD.
pub(super) struct Scope {
    partition: Partition,
    tallies: TallyScope,
    is_source: bool,
    done: Computation,
    complete: bool,
}

impl Scope {
    pub fn new(partition: Partition, computes: bool) -> Self {
        let tallies = partition.task().new_tally_scope();
        let is_source = computes && partition.step().inputs.is_empty();
        let (owner, step) = (partition.step().owner, partition.position());
        let portion = partition.portion().map(|portion| portion.id_at(step));
        let done =
            Computation { portion, ..Computation::new(owner, step, partition.index(), computes) };
        Self { partition, tallies, is_source, done, complete: false }
    }

    pub fn run<R>(&mut self, f: impl FnOnce() -> Result<R>) -> Result<R> {
        let task = self.partition.task();
        let (checked, touched) = (task.check_cancelled(), task.growth().so_far());
        let (outer, start) = (task.meter().enter(), Instant::now());
        let result = checked.and_then(|()| with_stack(|| self.tallies.during(|| catch(f))));
        let end = Instant::now();
        let time = end - start;
        self.done.time += time;
        self.done.own_time += task.meter().leave(outer, time);
        if self.is_source {
            let (bytes, rows) = task.meter().claim_reading();
            self.done.bytes_read += bytes;
            self.done.rows_read += rows;
        }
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
            Some(batch) => self.scope.done.records += batch.len() as u64,
            None => self.scope.finish(),
        }
        Ok(batch)
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        let tallies = self.tallies.close(&self.done, self.complete).unwrap_or_else(|error| {
            self.partition.blame(error.context("sending an accumulator"));
            Vec::new()
        });
        self.done.is_whole =
            self.complete && self.done.portion == self.partition.portion().map(TaskPortion::id);
        self.partition.task().journal().update(|log| {
            let computations = &mut log.notes.profile.computations;
            computations.reserve(
                self.partition.task().pipeline().steps.len().saturating_sub(computations.len()),
            );
            computations.push(self.done);
            log.notes.tallies.extend(tallies);
            log.metrics.records_read += if self.is_source { self.done.records } else { 0 };
        });
    }
}
