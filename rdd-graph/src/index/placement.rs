//! How many partitions a graph gets, and which of them each edge goes to.

use rdd_core::{
    Batches, Broadcast, CallSite, Data, Dependency, HashPartitioner, Job, Key, Partition,
    Partitioner, Rdd, Result, StorageLevel,
};
use serde::{Deserialize, Serialize};

use crate::parts::{GraphLayout, narrow};

/// While a record is indexed, it takes at most about this many times its size, and this much more.
const COPIES: u64 = 3;
const OVERHEAD: u64 = 48;

/// Smaller partitions would drown in parcels. Larger ones could outgrow ids of 32 bits.
const MIN_TASK_BYTES: u64 = 1 << 20;
const MAX_TASK_BYTES: u64 = 1 << 30;

/// The most edges that a task sorts into parcels before it sends them.
const MAX_BUFFERED: u64 = 1 << 16;

/// A task may give one partition this many edges beyond a fair share, and an eighth of that share.
const SLACK: usize = 256;

/// What a pass over a partition of the input has found.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Size {
    records: u64,
    bytes: u64,
    memory_share: u64,
}

/// Measures `input`, and returns a persisted copy, so that indexing need not compute it again.
/// `more_bytes` is the size of what a record stands for, beside itself.
pub(super) fn measure<T: Data>(
    job: &Job,
    input: &Rdd<T>,
    more_bytes: impl Fn(&T) -> u64 + Clone + Send + Sync + 'static,
    sizes: &mut Vec<Size>,
) -> Result<Rdd<T>> {
    let copy = narrow(input, |records| records).build();
    sizes.extend(job.run(&copy.persist(StorageLevel::MemoryAndDisk), move |task, records| {
        let mut size = Size { records: 0, bytes: 0, memory_share: task.memory_share() };
        records.try_for_each_slice(|batch: &[T]| {
            size.records += batch.len() as u64;
            size.bytes += indexed_bytes(batch);
            size.bytes += COPIES * batch.iter().map(&more_bytes).sum::<u64>();
            Ok(())
        })?;
        Ok(size)
    })?);
    Ok(copy)
}

/// About the most memory that these records take while they are indexed.
pub(crate) fn indexed_bytes<T: Data>(records: &[T]) -> u64 {
    let record = size_of::<T>() + records.last().map_or(0, rdd_codec::heap_bytes);
    records.len() as u64 * (COPIES * record as u64 + OVERHEAD)
}

/// How much of its share of the memory a task's arrays may take.
pub(crate) fn task_room(share: u64) -> u64 {
    (share / 2).clamp(MIN_TASK_BYTES, MAX_TASK_BYTES)
}

/// One partition for each core, or as many times that as it takes for one to fit in half of a
/// task's memory. Each further partition adds to the values that a round moves.
pub(super) fn layout(job: &Job, site: &CallSite, sizes: &[Size]) -> GraphLayout {
    let bytes = sizes.iter().map(|size| size.bytes).sum::<u64>();
    let share = sizes.iter().map(|size| size.memory_share).min().unwrap_or(0);
    let needed = bytes.div_ceil(task_room(share)) as usize;
    let ctx = job.context().clone();
    let partitions = needed.max(1).next_multiple_of(ctx.default_parallelism());
    let task_bytes = Broadcast::new((bytes / partitions as u64).min(share / 2));
    GraphLayout { ctx, site: site.clone(), partitions, task_bytes }
}

/// The shuffle that brings each partition its edges, as `Vec`s.
pub(super) fn place<K: Key, E: Data>(
    layout: &GraphLayout,
    edges: &Rdd<(K, K, E)>,
    sizes: &[Size],
) -> Dependency {
    let records = sizes.iter().map(|size| size.records).sum::<u64>() as usize;
    let buffered = (records / layout.partitions).clamp(1, MAX_BUFFERED as usize);
    let settings = Broadcast::new((layout.partitions, buffered));
    let parcels = move |partition: &Partition| {
        let (partitions, buffered) = *settings;
        let mut edges = partition.parent::<(K, K, E)>(0, partition.index())?.records();
        let mut loads = Loads::new(partitions, partition.index());
        let owners = HashPartitioner::new(partitions);
        Ok(Batches::from_fn(move |_| {
            let empty = |to| (to, Vec::with_capacity((buffered + buffered / 8) / partitions));
            let mut lists = Vec::from_iter((0..partitions as u32).map(empty));
            // By records, since the lengths of batches differ from one attempt to the next.
            for edge in edges.by_ref().take(buffered) {
                lists[loads.choose(owners.partition(&edge.0))].1.push(edge);
            }
            lists.retain_mut(|(_, edges)| {
                edges.shrink_to_fit();
                !edges.is_empty()
            });
            Ok((!lists.is_empty()).then_some(lists))
        }))
    };
    let parcels = layout.ctx.define_fn(layout.site.clone(), edges.num_partitions(), parcels);
    layout.deliver(&parcels.reading([Dependency::one_to_one(edges)]).build())
}

/// An edge goes to the partition of its source, so that few vertices have edges in several. If that
/// has too many, it goes to another. So a hub is spread out, without anyone having to find it.
struct Loads {
    edges: Vec<usize>,
    total: usize,
    limit: usize,
    overflow: usize,
}

impl Loads {
    fn new(partitions: usize, task: usize) -> Self {
        Self { edges: vec![0; partitions], total: 0, limit: 0, overflow: task % partitions }
    }

    #[inline]
    fn choose(&mut self, mut partition: usize) -> usize {
        self.total += 1;
        if self.edges[partition] >= self.limit {
            self.limit = (self.total + self.total / 8) / self.edges.len() + SLACK;
            while self.edges[partition] >= self.limit {
                self.overflow = (self.overflow + 1) % self.edges.len();
                partition = self.overflow;
            }
        }
        self.edges[partition] += 1;
        partition
    }
}
