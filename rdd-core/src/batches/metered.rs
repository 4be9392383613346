//! Reads records while estimating how much memory they take.

use std::mem::needs_drop;

use serde::Serialize;

use super::{Batches, longest_batch, new_batch, recycle};
use crate::Result;

/// Batches of large records are cut to about this size.
const BATCH_BYTES: u64 = 256 << 10;

/// How many records of a batch are measured. A prime number of them lies between two.
const SAMPLES: usize = 32;
const STRIDE: usize = 31;

/// The heap that a value owns.
#[inline]
pub(crate) fn heap_of<T: Serialize>(value: &T) -> u64 {
    if needs_drop::<T>() { rdd_codec::heap_bytes(value) as u64 } else { 0 }
}

/// All the memory that a value takes.
#[inline]
pub(crate) fn footprint<T: Serialize>(value: &T) -> u64 {
    size_of::<T>() as u64 + heap_of(value)
}

/// Cuts a stream into batches whose lengths depend on the records alone.
///
/// Operators decide to spill between batches. With these, they decide alike in every attempt,
/// however the stream was cut upstream.
pub(crate) struct Metered<T> {
    batches: Batches<T>,
    /// Records that came beyond the end of the last batch.
    surplus: Vec<T>,
    meter: Meter,
}

struct Meter {
    next_length: usize,
    longest: usize,
    records: u64,
    bytes: u64,
}

impl Meter {
    /// The size of a batch of `length` records, of which `footprint` measures one.
    fn measure(&mut self, length: usize, footprint: &dyn Fn(usize) -> u64) -> u64 {
        let sample = (0..length).step_by(if length > SAMPLES { STRIDE } else { 1 });
        let (count, total) = (sample.len() as u64, sample.map(footprint).sum::<u64>());
        let bytes = total * length as u64 / count;
        self.records += length as u64;
        self.bytes += bytes;
        let fitting = (BATCH_BYTES * count / total.max(1)) as usize;
        self.next_length = (self.next_length * 4).min(fitting).clamp(1, self.longest);
        bytes
    }
}

impl<T: Serialize + 'static> Metered<T> {
    /// For a task with this `share` of the budget.
    pub fn new(batches: Batches<T>, share: u64) -> Self {
        let longest = longest_batch(needs_drop::<T>(), share);
        let meter = Meter { next_length: 1, longest, records: 0, bytes: 0 };
        Self { batches, surplus: Vec::new(), meter }
    }

    /// The next batch, which is never empty, and its size in memory.
    pub fn next(&mut self) -> Result<Option<(Vec<T>, u64)>> {
        let (mut batch, length) = (std::mem::take(&mut self.surplus), self.meter.next_length);
        let mut least = 1;
        while batch.len() < length {
            let wanted = (length - batch.len()).max(least);
            let Some(more) = self.batches.paced(wanted)? else { break };
            let mut more = more.into_vec();
            if more.len() * 2 < wanted {
                // Or a filter that drops most would be asked for a record or two at a time.
                least = (least * 4).min(self.meter.longest);
            }
            if batch.is_empty() {
                batch = more;
            } else {
                if batch.capacity() - batch.len() < more.len() {
                    let mut longer = new_batch(length.max(batch.len() + more.len()));
                    longer.append(&mut batch);
                    recycle(std::mem::replace(&mut batch, longer));
                }
                batch.append(&mut more);
                recycle(more);
            }
        }
        if batch.len() > length {
            self.surplus = batch.split_off(length);
        } else if batch.is_empty() {
            return Ok(None);
        }
        let bytes = self.meter.measure(batch.len(), &|at| footprint(&batch[at]));
        Ok(Some((batch, bytes)))
    }

    /// How many records have been read.
    pub fn records(&self) -> u64 {
        self.meter.records
    }

    /// Their size in memory.
    pub fn bytes(&self) -> u64 {
        self.meter.bytes
    }

    /// The records that have not been read.
    pub fn rest(self) -> Batches<T> {
        Batches::from_vec(self.surplus).chain(self.batches)
    }
}
