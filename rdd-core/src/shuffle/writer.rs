//! The map side of a shuffle: scatters records into buckets and seals them as blocks.

use std::hash::{BuildHasher, Hasher};

use foldhash::quality::{FixedState, FoldHasher};

use super::outputs::Resident;
use super::{MapOutputId, MapOutputWriter, Residence};
use crate::engine::{ShuffleLayout, TaskOutput};
use crate::memory::{Block, Metered, Reservation};
use crate::{Batches, Data, Error, Partition, Result, TaskContext};

/// The size at which a bucket is sealed as a block, if there are few buckets. With many, blocks
/// are smaller, so that the open ones together stay in the CPU's cache.
const MAX_BLOCK_BYTES: u64 = 256 << 10;
const MIN_BLOCK_BYTES: u64 = 16 << 10;
const OPEN_BYTES: u64 = 4 << 20;

/// Up to this size, a record's allocations cost more than its bytes.
const SMALL_RECORD_BYTES: u64 = 1 << 10;

/// What a block takes beside its records: its place in a list, and its allocations.
const BLOCK_OVERHEAD: u64 = 128;

pub(crate) struct ShuffleWriter<R> {
    /// A bucket is sealed when it has no capacity left, so none is ever copied to grow.
    buckets: Vec<Vec<R>>,
    records: u64,
    /// The records that are not sealed yet, and their estimated size in memory. A mean over all
    /// records so far would hide large ones that follow many small ones.
    open_records: u64,
    open_bytes: u64,
    open_capacity: u64,
    sealed: Sealed,
}

/// The part of a writer that does not depend on the type of its records.
struct Sealed {
    task: TaskContext,
    id: MapOutputId,
    layout: ShuffleLayout,
    blocks: Vec<(usize, Block)>,
    /// The size of `blocks`.
    bytes: u64,
    flushed_bytes: u64,
    must_encode: bool,
    /// Covers the blocks so far, as long as all of them are encoded.
    fingerprint: Option<FoldHasher<'static>>,
    reservation: Reservation,
    store: Option<Box<dyn MapOutputWriter>>,
}

impl<R: Data> ShuffleWriter<R> {
    pub fn new(partition: &Partition) -> Result<Self> {
        let sealed = Sealed::new(partition)?;
        let buckets = std::iter::repeat_with(Vec::new).take(sealed.layout.buckets()).collect();
        Ok(Self { buckets, records: 0, open_records: 0, open_bytes: 0, open_capacity: 0, sealed })
    }

    pub fn layout(&self) -> ShuffleLayout {
        self.sealed.layout
    }

    /// Puts each record into the bucket that `route` gives it.
    pub fn write(
        &mut self,
        records: Batches<R>,
        mut route: impl FnMut(&[R], &mut Vec<usize>) -> Result<()>,
    ) -> Result<()> {
        self.write_routed(records, &mut route)
    }

    fn write_routed(&mut self, records: Batches<R>, route: &mut Route<R>) -> Result<()> {
        let mut records = Metered::new(records);
        let mut destinations = Vec::new();
        while let Some((batch, bytes)) = records.next()? {
            self.records += batch.len() as u64;
            self.open_records += batch.len() as u64;
            self.open_bytes += bytes;
            destinations.clear();
            route(&batch, &mut destinations)?;
            for (record, &bucket) in batch.into_iter().zip(&destinations) {
                if self.buckets[bucket].len() == self.buckets[bucket].capacity() {
                    self.make_space(bucket)?;
                }
                self.buckets[bucket].push(record);
            }
            let bytes = self.sealed.footprint() + self.open_capacity * self.bytes_per_record();
            if !self.sealed.reservation.try_resize(bytes) {
                // From here on, all of the output goes to the store.
                self.sealed.must_encode = true;
                self.seal_all()?;
                self.sealed.flush()?;
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<TaskOutput> {
        self.seal_all()?;
        self.sealed.finish(self.records)
    }

    fn bytes_per_record(&self) -> u64 {
        (self.open_bytes / self.open_records.max(1)).max(1)
    }

    /// Doubles a bucket until it has the size of a block, and from then on seals it.
    #[cold]
    fn make_space(&mut self, bucket: usize) -> Result<()> {
        let block_bytes =
            (OPEN_BYTES / self.buckets.len() as u64).clamp(MIN_BLOCK_BYTES, MAX_BLOCK_BYTES);
        let block_records = (block_bytes / self.bytes_per_record()).max(1) as usize;
        let length = self.buckets[bucket].len();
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
            self.sealed.push(bucket, encoded.len() as u64, Block::Encoded(encoded));
        } else {
            // A vector of records without size claims a capacity that was never counted.
            self.open_capacity = self.open_capacity.saturating_sub(records.capacity() as u64);
            records.shrink_to_fit();
            self.sealed.push(bucket, bytes, Block::typed(std::mem::take(records)));
        }
        Ok(())
    }

    fn seal_all(&mut self) -> Result<()> {
        for bucket in 0..self.buckets.len() {
            if !self.buckets[bucket].is_empty() {
                self.seal(bucket)?;
            }
            self.buckets[bucket] = Vec::new();
        }
        self.open_capacity = 0;
        Ok(())
    }
}

type Route<'a, R> = dyn FnMut(&[R], &mut Vec<usize>) -> Result<()> + 'a;

impl Sealed {
    fn new(partition: &Partition) -> Result<Self> {
        let task = partition.task();
        let layout = task.pipeline().output.ok_or_else(|| Error::other("not a map stage"))?;
        let in_memory = task.worker().outputs().residence() == Residence::Overflow;
        Ok(Self {
            task: task.clone(),
            id: MapOutputId::new(layout.id, partition.index(), task.task_id()),
            layout,
            blocks: Vec::new(),
            bytes: 0,
            flushed_bytes: 0,
            must_encode: task.is_remote() || !in_memory,
            fingerprint: Some(FixedState::default().build_hasher()),
            reservation: Reservation::new(task),
            store: None,
        })
    }

    fn push(&mut self, bucket: usize, bytes: u64, block: Block) {
        self.blocks.push((bucket, block));
        self.bytes += bytes;
    }

    fn footprint(&self) -> u64 {
        self.bytes + self.blocks.len() as u64 * BLOCK_OVERHEAD
    }

    fn add_to_fingerprint(&mut self, bucket: usize, block: &Block) {
        match (block, &mut self.fingerprint) {
            (Block::Encoded(bytes), Some(hasher)) => {
                hasher.write_usize(bucket);
                hasher.write_usize(bytes.len());
                hasher.write_u32(rdd_codec::block_checksum(bytes));
            }
            _ => self.fingerprint = None,
        }
    }

    fn take_run(&mut self) -> Vec<(usize, Block)> {
        let mut run = std::mem::take(&mut self.blocks);
        run.sort_by_key(|(bucket, _)| *bucket);
        run
    }

    /// Moves the sealed blocks to the store.
    fn flush(&mut self) -> Result<()> {
        let outputs = self.task.worker().outputs().clone();
        let mut store = match self.store.take() {
            Some(store) => store,
            None => outputs.store().writer(self.id, self.layout.buckets())?,
        };
        let mut written = 0;
        for (bucket, block) in self.take_run() {
            let block = Block::Encoded(block.to_bytes()?);
            self.add_to_fingerprint(bucket, &block);
            let bytes = block.to_stored_bytes()?;
            written += bytes.len() as u64;
            store.append(bucket, bytes)?;
        }
        if outputs.residence() == Residence::Overflow {
            self.task.spilled(written);
        }
        self.store = Some(store);
        self.flushed_bytes += written;
        self.bytes = 0;
        self.reservation.resize(0);
        Ok(())
    }

    fn finish(mut self, records: u64) -> Result<TaskOutput> {
        let task = self.task.clone();
        let (worker, residence) = (task.worker(), task.worker().outputs().residence());
        task.check_cancelled()?;
        self.reservation.resize(0);
        let mut held = worker.budget().hold();
        held.resize(self.footprint());
        let stays = residence == Residence::Overflow && self.store.is_none();
        if stays && worker.make_room(&task, None) {
            let blocks = self.take_run();
            blocks.iter().for_each(|(bucket, block)| self.add_to_fingerprint(*bucket, block));
            let buckets = self.layout.buckets();
            worker.outputs().keep(self.id, Resident { blocks, buckets, _held: held });
        } else {
            self.flush()?;
            self.store.take().map_or(Ok(()), MapOutputWriter::commit)?;
        }
        task.update(|log| {
            log.metrics.shuffle_records_written += records;
            log.metrics.shuffle_bytes_written += self.flushed_bytes + self.bytes;
        });
        let fingerprint = self.fingerprint.map(|hasher| hasher.finish());
        Ok(TaskOutput::Map { shared: residence == Residence::Shared, fingerprint })
    }
}
