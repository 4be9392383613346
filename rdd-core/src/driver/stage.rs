//! The tasks between two shuffles.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use bytes::Bytes;
use rdd_sync::Mutex;

use super::Services;
use super::stage_profile::StageProfile;
use crate::RddId;
use crate::events::RddInfo;
use crate::lineage::{Node, Shuffle, Snapshot};
use crate::protocol::{Divisibility, Input, Location, PortionId, StageOutline, Tally};
use crate::task::Pipeline;
use crate::{CallSite, JobId, Result};

/// One task for each partition of an RDD, with all that it reads without a shuffle.
pub struct Stage {
    /// What the scheduler decides by.
    pub outline: StageOutline,
    /// What its tasks run.
    pub pipeline: Arc<Pipeline>,
    /// The RDD behind each step but the last.
    pub(super) rdds: Vec<Arc<Snapshot>>,
    /// Of the tasks that have succeeded in its open attempt.
    pub(super) profile: Mutex<StageProfile>,
    pub(super) kept_whole_by: Option<CallSite>,
    writes: Option<Arc<Shuffle>>,
    /// The position of each RDD, if any of them can be in one place rather than another.
    located: HashMap<RddId, usize>,
}

impl Stage {
    pub(super) fn new(
        pipeline: Pipeline,
        rdds: Vec<Arc<Snapshot>>,
        writes: Option<Arc<Shuffle>>,
        divisibility: Divisibility,
        kept_whole_by: Option<CallSite>,
    ) -> Self {
        let inputs = pipeline.steps.iter().flat_map(|step| &step.inputs);
        let mut parents = Vec::from_iter(inputs.filter_map(Input::shuffle));
        parents.sort_unstable();
        parents.dedup();
        let outline = StageOutline {
            shuffle: pipeline.output.map(|layout| layout.id),
            partitions: pipeline.last_step().partitions,
            parents,
            stamp: rdds.last().map_or(0, |rdd| rdd.readers_stamp()),
            barrier: pipeline.first_barrier.is_some(),
            site: pipeline.last_step().site.clone(),
            divisibility: Arc::new(divisibility),
        };
        let is_located =
            rdds.iter().any(|rdd| rdd.state.persist.is_some() || rdd.state.hosts.is_some());
        let located = rdds.iter().filter(|_| is_located).map(|rdd| rdd.node.id).zip(0..).collect();
        Self {
            outline,
            pipeline: Arc::new(pipeline),
            rdds,
            profile: Mutex::default(),
            kept_whole_by,
            writes,
            located,
        }
    }

    /// Where the task for `partition` would find its input now.
    pub fn preferences(&self, partition: usize, services: &Services) -> Vec<Location> {
        let Some(rdd) = self.rdds.last().filter(|_| !self.located.is_empty()) else {
            return Vec::new();
        };
        let state_of = |node: &Node| self.rdds[self.located[&node.id]].state.clone();
        rdd.node.locations(partition, &|key| services.cached.holders(key), &state_of)
    }

    pub(super) fn note_output(&self, map: usize, fingerprint: u64, bytes: u64) {
        /// What a map output takes beside its records.
        const OVERHEAD: u64 = 4 << 10;
        if let Some(shuffle) = &self.writes {
            shuffle.bytes.fetch_add(bytes + OVERHEAD, Ordering::Relaxed);
            shuffle.fingerprints.lock().insert(map, fingerprint);
        }
    }

    pub(super) fn note_written(&self) {
        self.writes.iter().for_each(|shuffle| shuffle.is_written.store(true, Ordering::Relaxed));
    }

    /// Notes that one of its map outputs was made again and came out differently.
    pub fn mark_changed(&self, services: &Services) {
        if let Some(shuffle) = &self.writes {
            shuffle.stamp.fetch_max(services.next_stamp(), Ordering::SeqCst);
        }
    }

    /// The pipeline, for an executor.
    pub fn pack(&self, services: &Services) -> Result<Bytes> {
        self.pipeline.pack(&services.values)
    }

    /// Has `services` told when the driver no longer needs what this stage leaves on workers.
    pub(super) fn retain_output(&self, services: &Arc<Services>) {
        if let Some(shuffle) = &self.writes {
            shuffle.retainer.add_user(Arc::<Services>::downgrade(services));
        }
        for rdd in &self.rdds {
            if let Some(persist) = &rdd.state.persist {
                persist.retainer.add_user(Arc::<Services>::downgrade(services));
                services.cached.register(persist, rdd.node.id, &rdd.node.site);
            }
        }
    }

    /// Whether a tally from the task for `partition` is new, and not a repeat from recovery or
    /// from the cache of what an earlier job counted.
    pub(crate) fn counts(
        &self,
        job: JobId,
        partition: usize,
        portion: Option<PortionId>,
        tally: &Tally,
    ) -> bool {
        let mut first =
            self.writes.iter().all(|shuffle| shuffle.counted_by.counts_in(job, partition, portion));
        for &(cache, partition) in &tally.cached_in {
            let mut persists = self.rdds.iter().filter_map(|rdd| rdd.state.persist.as_ref());
            if let Some(persist) = persists.find(|persist| persist.id == cache) {
                first &= persist.counted_by.counts_in(job, partition, None);
            }
        }
        first
    }

    pub(crate) fn describe(&self) -> Vec<RddInfo> {
        (0..self.rdds.len()).map(|step| self.describe_step(step)).collect()
    }

    pub(super) fn describe_step(&self, step: usize) -> RddInfo {
        let (rdd, step) = (&self.rdds[step], &self.pipeline.steps[step]);
        RddInfo {
            rdd: rdd.node.id,
            name: rdd.state.name.as_deref().map(str::to_owned),
            site: step.site.clone(),
            partitions: step.partitions,
            storage_level: rdd.state.shown_level(),
            parents: step.parents().map(|parent| self.rdds[parent].node.id).collect(),
            shuffles: step.inputs.iter().filter_map(Input::shuffle).collect(),
        }
    }
}
