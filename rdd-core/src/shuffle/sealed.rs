//! The finished blocks of a map task, which stay in memory or go to the store. This is the part of
//! a writer that does not depend on the type of its records.

use std::collections::BTreeMap;

use bytes::Bytes;
use rdd_codec::{Fingerprint, Scatter};

use crate::backend::shuffle::{MapOutputId, Residence};
use crate::batches::Block;
use crate::partitioner::hash_key;
use crate::protocol::{ShuffleLayout, TaskOutput};
use crate::task::Reservation;
use crate::worker::{Resident, StoredOutput, Tails};
use crate::{Data, Error, Partition, Result, TaskContext};

/// The size at which a bucket is sealed as a block, if there are few buckets. With many, blocks
/// are smaller, so that the open ones together stay in the CPU's cache.
const MAX_BLOCK_BYTES: u64 = 256 << 10;
const MIN_BLOCK_BYTES: u64 = 16 << 10;
const OPEN_BYTES: u64 = 4 << 20;

/// What a block takes beside its records: its place in a list, and its allocations.
const BLOCK_OVERHEAD: u64 = 128;

pub(super) struct Sealed {
    pub task: TaskContext,
    id: MapOutputId,
    pub layout: ShuffleLayout,
    blocks: Vec<(usize, Block)>,
    tails: Option<Tails>,
    /// The size of `blocks` and `tails`.
    bytes: u64,
    flushed_bytes: u64,
    pub must_encode: bool,
    /// The open blocks, while records are encoded as they come.
    scatter: Option<Scatter>,
    has_refused_a_record: bool,
    /// One for each bucket, since where blocks are cut and flushed depends on the budget.
    fingerprints: BTreeMap<usize, Fingerprint>,
    /// Whether they cover all blocks so far, which takes that those are encoded.
    is_covered: bool,
    reservation: Reservation,
    store: Option<StoredOutput>,
}

impl Sealed {
    pub fn new(partition: &Partition) -> Result<Self> {
        let task = partition.task();
        let layout = task.pipeline().output.ok_or_else(|| Error::other("not a map stage"))?;
        let in_memory = task.worker().outputs().residence() == Residence::Overflow;
        Ok(Self {
            task: task.clone(),
            id: MapOutputId::new(layout.id, partition.index(), task.task_id()),
            layout,
            blocks: Vec::new(),
            tails: None,
            bytes: 0,
            flushed_bytes: 0,
            must_encode: task.is_remote() || !in_memory,
            scatter: None,
            has_refused_a_record: false,
            fingerprints: BTreeMap::new(),
            is_covered: true,
            reservation: Reservation::new(task),
            store: None,
        })
    }

    pub fn block_bytes(&self) -> u64 {
        let share = OPEN_BYTES / self.layout.buckets().next_power_of_two() as u64;
        share.clamp(MIN_BLOCK_BYTES, MAX_BLOCK_BYTES)
    }

    pub fn could_scatter(&self) -> bool {
        self.must_encode && self.scatter.is_none() && !self.has_refused_a_record
    }

    /// No bucket may have open records.
    pub fn start_scatter(&mut self) {
        // Decoded, a record takes a few times as much.
        let block_bytes = (self.block_bytes() / 4).max(MIN_BLOCK_BYTES);
        self.scatter = Some(Scatter::new(self.layout.buckets(), block_bytes as usize));
    }

    /// Encodes the records into their buckets, if that has been started. Says how many it took.
    pub fn scatter<R: Data>(&mut self, records: &[R], buckets: &[usize]) -> Result<usize> {
        let Some(scatter) = &mut self.scatter else { return Ok(0) };
        let (taken, full) = (scatter.add(records, buckets), scatter.take_full());
        self.push_encoded(full)?;
        if taken < records.len() {
            self.has_refused_a_record = true;
            self.end_scatter()?;
        }
        Ok(taken)
    }

    fn end_scatter(&mut self) -> Result<()> {
        let rest = self.scatter.take().map(Scatter::finish);
        self.push_encoded(rest.unwrap_or_default())
    }

    fn push_encoded(&mut self, blocks: Vec<(usize, Bytes)>) -> Result<()> {
        let push =
            |(at, bytes): (_, Bytes)| self.push(at, bytes.len() as u64, Block::Encoded(bytes));
        blocks.into_iter().try_for_each(push)
    }

    pub fn push(&mut self, bucket: usize, bytes: u64, block: Block) -> Result<()> {
        match &block {
            // Now, while it is in the CPU's cache, unless an earlier block has to come first.
            Block::Encoded(bytes) if self.is_covered => {
                self.fingerprints.entry(bucket).or_default().add(bytes)?
            }
            _ => self.is_covered = false,
        }
        self.blocks.push((bucket, block));
        self.bytes += bytes;
        Ok(())
    }

    /// Adds the last records of all buckets, which take so many `bytes`.
    pub fn push_tails(&mut self, bytes: u64, tails: Tails) {
        self.bytes += bytes + size_of_val(&tails.ends[..]) as u64;
        self.is_covered = false;
        self.tails = Some(tails);
    }

    /// The partitions that have records, ascending. Those that were flushed have fingerprints.
    fn occupied(&self) -> Vec<usize> {
        let tails =
            self.tails.iter().flat_map(|tails| &tails.ends).map(|&(bucket, _)| bucket as usize);
        let buckets = self.blocks.iter().map(|(bucket, _)| bucket).chain(self.fingerprints.keys());
        let mut occupied =
            Vec::from_iter(buckets.copied().chain(tails).map(|it| it / self.layout.lanes));
        occupied.sort();
        occupied.dedup();
        occupied
    }

    /// Whether the task may hold the sealed blocks and `open_bytes` more.
    pub fn fits_with(&mut self, open_bytes: u64) -> bool {
        let buffers = self.scatter.as_ref().map_or(0, Scatter::buffer_bytes) as u64;
        self.reservation.try_resize(self.footprint() + buffers + open_bytes)
    }

    fn footprint(&self) -> u64 {
        self.bytes + self.blocks.len() as u64 * BLOCK_OVERHEAD
    }

    fn take_run(&mut self) -> Vec<(usize, Block)> {
        let mut run = std::mem::take(&mut self.blocks);
        run.sort_by_key(|(bucket, _)| *bucket);
        run
    }

    /// Moves the sealed blocks to the store.
    pub fn flush(&mut self) -> Result<()> {
        self.end_scatter()?;
        let outputs = self.task.worker().outputs().clone();
        let mut store = match self.store.take() {
            Some(store) => store,
            None => outputs.store(self.id, self.layout.buckets())?,
        };
        self.blocks.extend(self.tails.take().iter().flat_map(Tails::blocks));
        let mut written = 0;
        for (bucket, block) in self.take_run() {
            let bytes = block.to_bytes()?;
            if !self.is_covered {
                self.fingerprints.entry(bucket).or_default().add(&bytes)?;
            }
            written += store.append(bucket, bytes)?;
        }
        if outputs.residence() == Residence::Overflow {
            self.task.journal().spilled(written);
        }
        self.store = Some(store);
        self.is_covered = true;
        self.flushed_bytes += written;
        self.bytes = 0;
        self.reservation.resize(0);
        Ok(())
    }

    pub fn finish(mut self, records: u64) -> Result<TaskOutput> {
        let task = self.task.clone();
        let (worker, residence) = (task.worker(), task.worker().outputs().residence());
        task.check_cancelled()?;
        self.end_scatter()?;
        self.reservation.resize(0);
        let mut held = worker.budget().hold();
        held.resize(self.footprint());
        let stays = residence == Residence::Overflow && self.store.is_none();
        let (occupied, mut resident) = (self.occupied(), None);
        if stays && worker.make_room(task.journal(), None) {
            let (blocks, tails) = (self.take_run(), self.tails.take());
            task.journal().note_resident(self.layout.id, held.bytes() as i64);
            resident = Some(Resident { blocks, tails, buckets: self.layout.buckets(), held });
        } else {
            self.flush()?;
            self.store.take().map_or(Ok(()), StoredOutput::commit)?;
        }
        if residence != Residence::Shared {
            worker.outputs().add(self.id, resident, &occupied, self.layout);
        }
        task.journal().update(|log| {
            log.metrics.shuffle_records_written += records;
            log.metrics.shuffle_bytes_written += self.flushed_bytes + self.bytes;
        });
        let fingerprint = self.is_covered.then(|| hash_key(&self.fingerprints));
        Ok(TaskOutput::Map { shared: residence == Residence::Shared, fingerprint })
    }
}
