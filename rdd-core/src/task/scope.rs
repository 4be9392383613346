//! The boundary around an operator's code: where panics stop, errors get their place, additions
//! to accumulators get their owner, and cancellation is noticed.

use super::{Partition, catch};
use crate::Result;
use crate::accumulator::TallyScope;

/// The stack that any closure can count on, however long the chain that it is part of.
const STACK_RESERVE: usize = 1 << 20;
const STACK_SEGMENT: usize = 16 << 20;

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

    pub fn run(&self, f: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        let task = self.partition.task();
        let mut result = task.check_cancelled();
        if result.is_ok() {
            with_stack(&mut || result = self.tallies.during(|| catch(&mut *f)));
        }
        result.map_err(|error| self.partition.blame(error))
    }

    /// `f` computes a batch and returns its length, or `None` at the end.
    pub fn next_batch(&mut self, f: &mut dyn FnMut() -> Result<Option<usize>>) -> Result<()> {
        let mut length = None;
        self.run(&mut || {
            length = f()?;
            Ok(())
        })?;
        match length {
            Some(length) => self.records += length as u64,
            None => self.finish(),
        }
        Ok(())
    }

    pub fn finish(&mut self) {
        self.complete = true;
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        let (owner, index) = (self.partition.step().owner, self.partition.index());
        match self.tallies.close(owner, index, self.complete) {
            Ok(tallies) if tallies.is_empty() && !self.is_input => {}
            Ok(tallies) => self.partition.task().update(|log| {
                log.notes.tallies.extend(tallies);
                log.metrics.records_read += if self.is_input { self.records } else { 0 };
            }),
            Err(error) => drop(self.partition.blame(error.context("sending an accumulator"))),
        }
    }
}

pub(super) fn with_stack(f: &mut dyn FnMut()) {
    stacker::maybe_grow(STACK_RESERVE, STACK_SEGMENT, f);
}
