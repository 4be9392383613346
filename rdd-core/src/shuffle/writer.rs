//! The map side of a shuffle. Each record is encoded into its bucket as it comes. The blocks stay
//! in memory while they fit, and otherwise all go to the store.

use bytes::Bytes;
use rdd_codec::{HEADER_BYTES, Scatter};

use crate::backend::shuffle::{MapOutputId, MapOutputWriter, Residence};
use crate::batches::{Batch, MAX_BATCH, Scatterer, Stream};
use crate::protocol::{BucketSizes, ShuffleLayout, TaskOutput};
use crate::task::Reservation;
use crate::worker::{Resident, store_block};
use crate::{Batches, Data, Error, Partition, Result, TaskContext};

/// The size of a block, if there are few buckets. With many, blocks are smaller, so that the open
/// ones together stay in the CPU's cache.
const MAX_BLOCK_BYTES: usize = 64 << 10;
const MIN_BLOCK_BYTES: usize = 16 << 10;
const OPEN_BYTES: usize = 1 << 20;

/// What a block takes beside its bytes: its place in a list, and its allocation.
const BLOCK_OVERHEAD: usize = 64;

/// Appends the bucket of each record of a batch.
pub(super) type Route<'a> = &'a mut dyn FnMut(&Batch, ShuffleLayout, &mut Vec<usize>) -> Result<()>;

/// Writes the map output of `partition`, with each record in the bucket that `route` gives it.
pub(crate) fn write_shuffle<R: Data>(
    partition: &Partition,
    records: Batches<R>,
    route: Route,
) -> Result<TaskOutput> {
    write(partition, records.0, Scatterer::of::<R>(), route)
}

pub(super) fn write(
    partition: &Partition,
    mut records: Stream,
    scatterer: Scatterer,
    route: Route,
) -> Result<TaskOutput> {
    let (mut writer, mut buckets) = (MapWriter::new(partition)?, Vec::new());
    while let Some(batch) = records.paced(MAX_BATCH)? {
        buckets.clear();
        route(&batch, writer.layout, &mut buckets)?;
        scatterer.push(&batch, &buckets, &mut writer.open)?;
        writer.after_batch(batch.len())?;
    }
    writer.finish()
}

struct MapWriter {
    task: TaskContext,
    id: MapOutputId,
    layout: ShuffleLayout,
    records: u64,
    open: Scatter,
    /// The closed blocks that are in memory, and what they take.
    closed: Vec<(usize, Bytes)>,
    closed_bytes: usize,
    /// The bytes of the records of each bucket in the runs so far, ascending. Empty buckets are left out.
    sizes: Vec<(usize, u64)>,
    reservation: Reservation,
    store: Option<Box<dyn MapOutputWriter>>,
    stored_bytes: u64,
}

impl MapWriter {
    fn new(partition: &Partition) -> Result<Self> {
        let (task, setup) = (partition.task(), partition.task().setup());
        let layout = task.pipeline().output.ok_or_else(|| Error::other("not a map stage"))?;
        let block_bytes = OPEN_BYTES / layout.buckets().next_power_of_two();
        let open =
            Scatter::new(layout.buckets(), block_bytes.clamp(MIN_BLOCK_BYTES, MAX_BLOCK_BYTES));
        // On threads, only a block that goes to the store needs a checksum, and gets it there.
        let open = if task.is_remote() { open } else { open.unsealed() };
        Ok(Self {
            task: task.clone(),
            id: MapOutputId::new(layout.id, setup.inputs.output_of(&setup.info), task.task_id()),
            layout,
            records: 0,
            open: if layout.is_ordered { open } else { open.in_any_order() },
            closed: Vec::new(),
            closed_bytes: 0,
            sizes: Vec::new(),
            reservation: Reservation::new(task),
            store: None,
            stored_bytes: 0,
        })
    }

    fn after_batch(&mut self, records: usize) -> Result<()> {
        self.records += records as u64;
        for block in self.open.take_full() {
            self.closed_bytes += block.1.len() + BLOCK_OVERHEAD;
            self.closed.push(block);
        }
        if !self.reservation.try_resize((self.closed_bytes + self.open.buffer_bytes()) as u64) {
            let run = self.take_run();
            self.store_run(run)?;
        }
        Ok(())
    }

    /// All blocks that are in memory, ordered by bucket.
    fn take_run(&mut self) -> Vec<(usize, Bytes)> {
        let mut run = std::mem::take(&mut self.closed);
        run.append(&mut self.open.take_all());
        run.sort_by_key(|(bucket, _)| *bucket);
        self.sizes.extend(run.iter().map(|(at, block)| (*at, (block.len() - HEADER_BYTES) as u64)));
        self.sizes.sort_by_key(|(bucket, _)| *bucket);
        self.sizes.dedup_by(|next, kept| {
            kept.1 += if next.0 == kept.0 { next.1 } else { 0 };
            next.0 == kept.0
        });
        self.closed_bytes = 0;
        run
    }

    fn store_run(&mut self, run: Vec<(usize, Bytes)>) -> Result<()> {
        let outputs = self.task.worker().outputs();
        let store = match &mut self.store {
            Some(store) => store,
            store => store.insert(outputs.store(self.id, self.layout.buckets())?),
        };
        let written =
            run.into_iter().map(|(bucket, block)| store_block(&mut **store, bucket, block));
        let written = written.sum::<Result<u64>>()?;
        if outputs.residence() == Residence::Overflow {
            self.task.journal().spilled(written);
        }
        self.stored_bytes += written;
        self.reservation.resize(0);
        Ok(())
    }

    fn finish(mut self) -> Result<TaskOutput> {
        let (task, run) = (self.task.clone(), self.take_run());
        let (worker, residence) = (task.worker(), task.worker().outputs().residence());
        task.check_cancelled()?;
        let mut bytes = run.iter().map(|(_, block)| block.len() as u64).sum();
        self.reservation.resize(0);
        let (mut held, mut resident) = (worker.budget().hold(), None);
        held.resize(bytes);
        let may_stay = residence == Residence::Overflow && self.store.is_none();
        if may_stay && worker.make_room(task.journal(), None) {
            let output = resident.insert(Resident::new(run, held));
            task.journal().note_resident(self.layout.id, output.held.bytes() as i64);
        } else {
            self.store_run(run)?;
            self.store.take().map_or(Ok(()), MapOutputWriter::commit)?;
            bytes = self.stored_bytes;
        }
        if residence != Residence::Shared {
            let mut occupied = Vec::from_iter(self.sizes.iter().map(|it| it.0 / self.layout.lanes));
            occupied.dedup();
            worker.outputs().add(self.id, resident, &occupied, self.layout);
        }
        let merged = task.journal().update(|log| {
            log.metrics.shuffle_records_written += self.records;
            log.metrics.shuffle_bytes_written += bytes;
            log.merged
        });
        Ok(TaskOutput::Map {
            shared: residence == Residence::Shared,
            fingerprint: self.open.fingerprint(),
            merged,
            sizes: BucketSizes::new(self.layout.buckets(), &self.sizes, self.records),
        })
    }
}
