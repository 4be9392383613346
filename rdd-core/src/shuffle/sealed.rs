//! The finished blocks of a map task, which stay in memory or go to the store. This is the part of
//! a writer that does not depend on the type of its records.

use std::collections::BTreeMap;

use rdd_codec::Fingerprint;

use crate::backend::shuffle::{MapOutputId, Residence};
use crate::batches::Block;
use crate::partitioner::hash_key;
use crate::protocol::{ShuffleLayout, TaskOutput};
use crate::task::Reservation;
use crate::worker::{Resident, StoredOutput, Tails};
use crate::{Error, Partition, Result, TaskContext};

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
            fingerprints: BTreeMap::new(),
            is_covered: true,
            reservation: Reservation::new(task),
            store: None,
        })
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
        self.reservation.try_resize(self.footprint() + open_bytes)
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
        self.reservation.resize(0);
        let mut held = worker.budget().hold();
        held.resize(self.footprint());
        let stays = residence == Residence::Overflow && self.store.is_none();
        let (occupied, mut resident) = (self.occupied(), None);
        if stays && worker.make_room(task.journal(), None) {
            let (blocks, tails) = (self.take_run(), self.tails.take());
            resident =
                Some(Resident { blocks, tails, buckets: self.layout.buckets(), _held: held });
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
