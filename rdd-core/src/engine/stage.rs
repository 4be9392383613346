//! The tasks between two shuffles.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use bytes::Bytes;

use super::{Input, Pipeline, Services, Worker};
use crate::accumulator::Tally;
use crate::events::RddInfo;
use crate::graph::{Shuffle, Snapshot};
use crate::ship::{Closure, Packed};
use crate::{CallSite, Error, JobId, Result, ShuffleId};

/// One task for each partition of an RDD, with all that it reads without a shuffle.
pub struct Stage {
    /// The shuffle that it writes; `None` if its results go to the driver.
    pub shuffle: Option<ShuffleId>,
    /// The number of partitions, which may be 0.
    pub partitions: usize,
    /// The shuffles that it reads, each once.
    pub parents: Vec<ShuffleId>,
    /// Outputs that were made under a lower stamp stem from input that has changed since.
    pub stamp: u64,
    /// Whether its tasks must start together and be retried together.
    pub barrier: bool,
    /// The operator or action that needs its output.
    pub site: CallSite,
    pub(crate) pipeline: Arc<Pipeline>,
    /// The RDD behind each step but the last; empty on an executor.
    pub(crate) rdds: Vec<Arc<Snapshot>>,
    writes: Option<Arc<Shuffle>>,
    may_have_preferences: bool,
}

/// A place where a task would find its input.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Location {
    /// An executor, which has it cached.
    Executor(crate::ExecutorId),
    /// Any executor on this machine.
    Host(String),
}

impl Stage {
    pub(crate) fn new(
        pipeline: Pipeline,
        rdds: Vec<Arc<Snapshot>>,
        writes: Option<Arc<Shuffle>>,
    ) -> Result<Self> {
        let last = pipeline.steps.last().ok_or_else(|| Error::invalid_data("an empty plan"))?;
        let inputs = pipeline.steps.iter().flat_map(|step| &step.inputs);
        let mut parents = Vec::from_iter(inputs.filter_map(Input::shuffle));
        parents.sort_unstable();
        parents.dedup();
        Ok(Self {
            shuffle: pipeline.output.map(|layout| layout.id),
            partitions: last.partitions,
            parents,
            stamp: rdds.last().map_or(0, |rdd| rdd.readers_stamp()),
            barrier: pipeline.first_barrier.is_some(),
            site: last.site.clone(),
            may_have_preferences: rdds.iter().any(|rdd| rdd.state.is_located()),
            pipeline: Arc::new(pipeline),
            rdds,
            writes,
        })
    }

    /// Where the task for `partition` would find its input now.
    pub fn preferences(&self, partition: usize, services: &Services) -> Vec<Location> {
        match self.rdds.last() {
            Some(rdd) if self.may_have_preferences => rdd.node.locations(partition, Some(services)),
            _ => Vec::new(),
        }
    }

    /// Notes that one of its map outputs was made again and came out differently.
    pub fn mark_changed(&self, services: &Services) {
        let epoch = services.epoch.fetch_add(1, Ordering::SeqCst) + 1;
        if let Some(shuffle) = &self.writes {
            shuffle.changed_at.fetch_max(epoch, Ordering::SeqCst);
        }
    }

    /// The plan, for an executor.
    pub fn pack(&self, services: &Services) -> Result<Bytes> {
        let pack = || self.pipeline.convert(|routine| routine.pack(&services.values));
        Ok(rdd_codec::to_vec(&crate::task::catch(pack)?)?.into())
    }

    /// Rebuilds a stage on an executor, where it serves only for [`Worker::run`].
    ///
    /// # Safety
    ///
    /// `bytes` must come from [`pack`](Self::pack) in this same executable, as they name code.
    #[allow(unsafe_code)]
    pub unsafe fn unpack(bytes: &[u8], worker: &Worker) -> Result<Self> {
        let packed: Pipeline<Packed> = rdd_codec::from_slice(bytes)?;
        // SAFETY: the caller's promise is passed on.
        let unpack = |packed: &Packed| unsafe { Closure::unpack(packed, worker.values()) };
        Self::new(packed.convert(unpack)?, Vec::new(), None)
    }

    /// Has `services` told when the driver no longer needs what this stage leaves on workers.
    pub(crate) fn grant_leases(&self, services: &Services) {
        if let Some(shuffle) = &self.writes {
            shuffle.lease.grant(services);
        }
        for rdd in &self.rdds {
            if let Some(persist) = &rdd.state.persist {
                persist.lease.grant(services);
                services.cached.register(persist, rdd.node.id, &rdd.node.site);
            }
        }
    }

    /// Whether a tally from the task for `partition` is new, and not a repeat from recovery or
    /// from the cache of what an earlier job counted.
    pub(crate) fn counts(&self, job: JobId, partition: usize, tally: &Tally) -> bool {
        let mut first = self.writes.iter().all(|shuffle| shuffle.lease.counts_in(job, partition));
        for &(cache, partition) in &tally.cached_in {
            let mut persists = self.rdds.iter().filter_map(|rdd| rdd.state.persist.as_ref());
            if let Some(persist) = persists.find(|persist| persist.id == cache) {
                first &= persist.lease.counts_in(job, partition);
            }
        }
        first
    }

    pub(crate) fn describe(&self) -> Vec<RddInfo> {
        let parent = |input: &Input| match input {
            Input::Narrow(step) => Some(self.rdds[*step].node.id),
            Input::Shuffle(_) => None,
        };
        let steps = self.rdds.iter().zip(&self.pipeline.steps);
        let info = steps.map(|(rdd, step)| RddInfo {
            rdd: rdd.node.id,
            name: rdd.state.name.as_deref().map(str::to_owned),
            site: step.site.clone(),
            partitions: step.partitions,
            storage_level: rdd.state.persist.as_ref().map(|persist| persist.level),
            parents: step.inputs.iter().filter_map(parent).collect(),
            shuffles: step.inputs.iter().filter_map(Input::shuffle).collect(),
        });
        info.collect()
    }
}

impl Input {
    fn shuffle(&self) -> Option<ShuffleId> {
        match self {
            Self::Narrow(_) => None,
            Self::Shuffle(layout) => Some(layout.id),
        }
    }
}
