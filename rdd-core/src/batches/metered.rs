//! Reads records while estimating how much memory they take.

use std::mem::needs_drop;

use serde::Serialize;

use super::{Batch, Stream, longest_batch};
use crate::Result;

/// Batches of large records are cut to about this size.
const BATCH_BYTES: u64 = 256 << 10;

/// How many records of a batch are measured. A prime number of them lies between two.
const SAMPLES: usize = 32;
const STRIDE: usize = 31;

/// The heap that a value owns.
#[inline]
pub(crate) fn heap_of<T: Serialize>(value: &T) -> u64 {
    if const { needs_drop::<T>() } { rdd_codec::heap_bytes(value) as u64 } else { 0 }
}

/// All the memory that a value takes.
#[inline]
pub(crate) fn footprint<T: Serialize>(value: &T) -> u64 {
    size_of::<T>() as u64 + heap_of(value)
}

/// Measures the heap of records of one type, if they can have any.
#[derive(Clone, Copy)]
pub(crate) struct Gauge(Option<fn(&Batch, usize) -> u64>);

impl Gauge {
    pub fn of<T: Serialize + 'static>() -> Self {
        match const { needs_drop::<T>() } {
            true => Self(Some(|batch, at| heap_of(&batch.records::<T>()[at]))),
            false => Self(None),
        }
    }

    pub fn sees_heap(self) -> bool {
        self.0.is_some()
    }

    pub fn footprint(self, batch: &Batch, at: usize) -> u64 {
        batch.record_bytes() as u64 + self.0.map_or(0, |heap| heap(batch, at))
    }
}

/// Cuts a stream into batches whose lengths depend on the records alone.
///
/// Operators decide to spill between batches. With these, they decide alike in every attempt,
/// however the stream was cut upstream.
pub(crate) struct Metered {
    stream: Stream,
    /// Records that came beyond the end of the last batch.
    surplus: Option<Batch>,
    gauge: Gauge,
    next_length: usize,
    longest: usize,
    records: u64,
    bytes: u64,
}

impl Metered {
    /// For a task with this `share` of the budget.
    pub fn new(stream: Stream, gauge: Gauge, share: u64) -> Self {
        let longest = longest_batch(gauge.sees_heap(), share);
        Self { stream, surplus: None, gauge, next_length: 1, longest, records: 0, bytes: 0 }
    }

    /// The next batch, which is never empty and owns its records, and its size in memory.
    pub fn next(&mut self) -> Result<Option<(Batch, u64)>> {
        let (mut batch, mut missing, mut least) = (None::<Batch>, self.next_length, 1);
        while missing > 0 {
            let mut more = match self.surplus.take() {
                Some(surplus) => surplus,
                None => {
                    let wanted = missing.max(least);
                    let Some(more) = self.stream.paced(wanted)? else { break };
                    if more.len() * 2 < wanted {
                        // Or a filter that drops most would be asked for a record or two at a time.
                        least = (least * 4).min(self.longest);
                    }
                    more
                }
            };
            let count = missing.min(more.len());
            match &mut batch {
                _ if count == 0 => continue,
                None => batch = Some(more.split_front(count)),
                Some(batch) => {
                    batch.reserve(missing);
                    batch.append(&mut more, count);
                }
            }
            missing -= count;
            self.surplus = Some(more).filter(|more| !more.is_empty());
        }
        let Some(mut batch) = batch else { return Ok(None) };
        batch.own();
        let bytes = self.measure(&batch);
        Ok(Some((batch, bytes)))
    }

    fn measure(&mut self, batch: &Batch) -> u64 {
        let length = batch.len();
        let sample = (0..length).step_by(if length > SAMPLES { STRIDE } else { 1 });
        let count = sample.len() as u64;
        let total: u64 = sample.map(|at| self.gauge.footprint(batch, at)).sum();
        let bytes = total * length as u64 / count;
        self.records += length as u64;
        self.bytes += bytes;
        let fitting = (BATCH_BYTES * count / total.max(1)) as usize;
        self.next_length = (self.next_length * 4).min(fitting).clamp(1, self.longest);
        bytes
    }

    /// How many records have been read.
    pub fn records(&self) -> u64 {
        self.records
    }

    /// Their size in memory.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The records that have not been read.
    pub fn rest(self) -> Stream {
        Stream::of(Vec::from_iter(self.surplus)).chain(self.stream)
    }
}
