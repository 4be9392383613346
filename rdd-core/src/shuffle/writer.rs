//! The map side of a shuffle: scatters records into buckets and seals them as blocks.

use std::mem::needs_drop;
use std::sync::Arc;
use std::vec::Drain;

use rdd_codec::push_within;

use super::sealed::Sealed;
use crate::base::prefetch;
use crate::batches::{Block, Metered, recycle};
use crate::protocol::{ShuffleLayout, TaskOutput};
use crate::worker::Tails;
use crate::{Batches, Data, Partition, Result};

/// With fewer records than this left in a bucket, on average, all of them share one allocation.
const TAIL_RECORDS: u64 = 32;

/// Up to this size, a record's allocations cost more than its bytes.
const SMALL_RECORD_BYTES: u64 = 1 << 10;

/// An allocator would round a block that is just over a power of two up by as much as a quarter.
const HEADER_ROOM: u64 = 32;

struct ShuffleWriter<R> {
    /// A bucket is sealed when it has no capacity left, so none is ever copied to grow.
    buckets: Vec<Vec<R>>,
    /// The buckets that may have open records. In a wide shuffle they are few of all.
    used: Vec<usize>,
    records: u64,
    /// The records that are not sealed yet, and their estimated size in memory. A mean over all
    /// records so far would hide large ones that follow many small ones.
    open_records: u64,
    open_bytes: u64,
    open_capacity: u64,
    sealed: Sealed,
}

/// Appends the bucket of each record of a batch.
type Route<'a, R> = dyn FnMut(&[R], ShuffleLayout, &mut Vec<usize>) -> Result<()> + 'a;

/// Writes the map output of `partition`, with each record in the bucket that `route` gives it.
pub(crate) fn write_shuffle<R: Data>(
    partition: &Partition,
    records: Batches<R>,
    route: &mut Route<R>,
) -> Result<TaskOutput> {
    let sealed = Sealed::new(partition)?;
    let mut buckets = Vec::new();
    buckets.resize_with(sealed.layout.buckets(), Vec::new);
    let mut writer = ShuffleWriter {
        buckets,
        used: Vec::new(),
        records: 0,
        open_records: 0,
        open_bytes: 0,
        open_capacity: 0,
        sealed,
    };
    writer.write(records, route)?;
    let is_sparse = writer.open_records < TAIL_RECORDS * writer.buckets.len() as u64;
    if is_sparse && !writer.sealed.must_encode {
        writer.seal_tails();
    }
    writer.seal_all()?;
    writer.sealed.finish(writer.records)
}

impl<R: Data> ShuffleWriter<R> {
    fn write(&mut self, records: Batches<R>, route: &mut Route<R>) -> Result<()> {
        let mut records = Metered::new(records, self.sealed.task.memory_share());
        let mut destinations = Vec::new();
        while let Some((mut batch, bytes)) = records.next()? {
            self.records += batch.len() as u64;
            destinations.clear();
            route(&batch, self.sealed.layout, &mut destinations)?;
            if const { needs_drop::<R>() } {
                let is_small = bytes <= SMALL_RECORD_BYTES * batch.len() as u64;
                if is_small && self.sealed.could_scatter() {
                    self.seal_all()?;
                    self.sealed.start_scatter();
                }
                let taken = self.sealed.scatter(&batch, &destinations)?;
                batch.drain(..taken);
                destinations.drain(..taken);
            }
            self.open_records += batch.len() as u64;
            self.open_bytes += if batch.is_empty() { 0 } else { bytes };
            self.distribute(batch.drain(..), &destinations)?;
            recycle(batch);
            if !self.sealed.fits_with(self.open_capacity * self.bytes_per_record()) {
                // From here on, all of the output goes to the store.
                self.sealed.must_encode = true;
                self.seal_all()?;
                self.sealed.flush()?;
            }
        }
        Ok(())
    }

    fn distribute(&mut self, mut batch: Drain<R>, destinations: &[usize]) -> Result<()> {
        for &bucket in destinations {
            if self.buckets[bucket].len() == self.buckets[bucket].capacity() {
                self.make_space(bucket)?;
            }
            let open = &mut self.buckets[bucket];
            // The CPU cannot follow so many buckets by itself.
            prefetch(open.as_ptr_range().end.wrapping_byte_add(size_of::<R>().max(64)));
            let Some(record) = batch.next() else { break };
            push_within(open, record);
        }
        Ok(())
    }

    fn bytes_per_record(&self) -> u64 {
        (self.open_bytes / self.open_records.max(1)).max(1)
    }

    /// Doubles a bucket until it has the size of a block, and from then on seals it.
    #[cold]
    fn make_space(&mut self, bucket: usize) -> Result<()> {
        let room = self.sealed.block_bytes() - HEADER_ROOM;
        let block_records = (room / self.bytes_per_record()).max(1) as usize;
        let length = self.buckets[bucket].len();
        if length == 0 {
            self.used.push(bucket);
        }
        let capacity = if length < block_records {
            (length * 4).max(4).min(block_records)
        } else {
            // Many small allocations, scattered over all buckets, are dearer to keep and to read
            // back than their bytes.
            let owns_memory = self.bytes_per_record() > size_of::<R>() as u64;
            self.sealed.must_encode |= owns_memory && self.bytes_per_record() <= SMALL_RECORD_BYTES;
            self.seal(bucket)?;
            block_records
        };
        let records = &mut self.buckets[bucket];
        self.open_capacity -= records.capacity() as u64;
        records.reserve_exact(capacity - records.len());
        self.open_capacity += records.capacity() as u64;
        Ok(())
    }

    fn seal(&mut self, bucket: usize) -> Result<()> {
        let length = self.buckets[bucket].len() as u64;
        let bytes = self.bytes_per_record() * length;
        self.open_records -= length;
        self.open_bytes = self.open_bytes.saturating_sub(bytes);
        let records = &mut self.buckets[bucket];
        if self.sealed.must_encode {
            let encoded = Block::encode(records)?;
            records.clear();
            self.sealed.push(bucket, encoded.len() as u64, Block::Encoded(encoded))
        } else {
            // A vector of records without size claims a capacity that was never counted.
            self.open_capacity = self.open_capacity.saturating_sub(records.capacity() as u64);
            records.shrink_to_fit();
            self.sealed.push(bucket, bytes, Block::typed(std::mem::take(records)))
        }
    }

    fn take_used(&mut self) -> Vec<usize> {
        // A vector of records without size never needs space, so none of them is noted.
        ascending(&mut self.used, if size_of::<R>() == 0 { self.buckets.len() } else { 0 })
    }

    fn seal_tails(&mut self) {
        let (mut records, mut ends) = (Vec::with_capacity(self.open_records as usize), Vec::new());
        for bucket in self.take_used() {
            let mut open = std::mem::take(&mut self.buckets[bucket]);
            if !open.is_empty() {
                records.append(&mut open);
                ends.push((bucket as u32, records.len() as u32));
            }
        }
        if !ends.is_empty() {
            ends.shrink_to_fit();
            self.sealed.push_tails(self.open_bytes, Tails { records: Arc::new(records), ends });
        }
    }

    fn seal_all(&mut self) -> Result<()> {
        for bucket in self.take_used() {
            if !self.buckets[bucket].is_empty() {
                self.seal(bucket)?;
            }
            self.buckets[bucket] = Vec::new();
        }
        self.open_capacity = 0;
        Ok(())
    }
}

/// Takes `buckets` and adds the `first` so many, in order.
#[inline(never)]
fn ascending(buckets: &mut Vec<usize>, first: usize) -> Vec<usize> {
    buckets.extend(0..first);
    buckets.sort_unstable();
    std::mem::take(buckets)
}
