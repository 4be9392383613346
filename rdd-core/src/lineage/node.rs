//! One RDD, with its record type erased.

use std::any::Any;
use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use rdd_sync::Mutex;

use super::{Contents, Dependency, Described, Persist, Pledges};
use crate::base::catch;
use crate::partitioner::Partitioning;
use crate::protocol::{CacheKey, Grain, InputOrder, Location, Ticket};
use crate::task::Routine;
use crate::{CallSite, Error, ExecutorId, RddId, StorageLevel};

pub(crate) struct Node {
    pub id: RddId,
    /// Tells the RDDs of one context from those of another.
    pub context: u64,
    /// The kind of RDD, such as `ShuffledRDD`.
    pub kind: &'static str,
    pub site: CallSite,
    pub partitions: usize,
    /// Whether the tasks that compute it must all run at once.
    pub barrier: bool,
    pub input_order: InputOrder,
    /// Whether the order within a partition can depend on the budget, as it does after an
    /// aggregation or a join and until the next shuffle.
    pub order_varies: bool,
    pub grain: Grain,
    pub union: Option<Union>,
    /// Whether each partition has as many records as the same one of its only parent.
    pub keeps_counts: bool,
    /// The highest stamp that it has had.
    pub stamp: AtomicU64,
    /// The latest stamp at the time when a round last planned with it.
    pub planned_under: AtomicU64,
    /// See [`Use`](super::Use).
    pub uses: AtomicUsize,
    pub used_parents: Mutex<Vec<Option<Arc<Node>>>>,
    pub state: Mutex<NodeState>,
}

/// How a union puts the partitions of its parents together.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Union {
    EndToEnd,
    SideBySide,
}

/// What can change about an RDD. A job plans with a copy.
#[derive(Clone)]
pub(crate) struct NodeState {
    pub dependencies: Arc<[Dependency]>,
    pub compute: Routine,
    pub partitioning: Option<Partitioning>,
    pub hosts: Option<Hosts>,
    pub name: Option<Arc<str>>,
    pub persist: Option<Arc<Persist>>,
    /// Work that a job must do before it can compute the RDD, in order.
    pub preparations: Vec<Arc<Ticket>>,
    /// Misuse that was noticed when the RDD was made, for its first action to report.
    pub defect: Option<Error>,
    pub checkpoint: Checkpoint,
    pub was_unpersisted: bool,
    /// Set only in a round's copy, which leaves out its ancestry.
    pub is_stub: bool,
    /// A stamp, and the index of the first record of each partition under it.
    pub starts: Option<(u64, Arc<[u64]>)>,
    /// Makes a job fail if a partition gives [`Partition::pledge`](crate::Partition::pledge) another
    /// number than it did in an earlier job.
    pub pledges: Option<Arc<Pledges>>,
    /// Kept alive for as long as the RDD can be computed, such as the files of a checkpoint.
    pub guards: Vec<Arc<dyn Send + Sync>>,
    /// For an RDD that can be made again: set when the only copy of a partition has been lost.
    pub is_lost: Option<Arc<AtomicBool>>,
    /// What its source said of its records, and what those of any lineage that was cut here said.
    pub provenance: Vec<Arc<dyn Any + Send + Sync>>,
    pub contents: Contents,
    pub described: Option<Arc<Described>>,
    /// Counts the updates, so that a copy can tell whether it is still the latest.
    pub revision: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Checkpoint {
    No,
    Marked,
    Stored,
}

type Hosts = Arc<dyn Fn(usize) -> Vec<String> + Send + Sync>;

/// Tells which executors have a cached partition.
pub(crate) type Holders<'a> = &'a dyn Fn(CacheKey) -> Vec<ExecutorId>;

impl NodeState {
    /// How it is cached, as users are told. An operator's own cache is left out.
    pub fn shown_level(&self) -> Option<StorageLevel> {
        self.persist.as_ref().filter(|it| !it.is_transient).map(|it| it.level)
    }
}

impl Node {
    pub fn state(&self) -> NodeState {
        self.state.lock().clone()
    }

    pub fn partitioning(&self) -> Option<Partitioning> {
        self.read(|state| state.partitioning.clone())
    }

    pub fn read<R>(&self, f: impl FnOnce(&NodeState) -> R) -> R {
        f(&self.state.lock())
    }

    pub fn update<R>(&self, f: impl FnOnce(&mut NodeState) -> R) -> R {
        let mut state = self.state.lock();
        // What `f` replaces may free a whole lineage, which must not happen under the lock.
        let before = state.clone();
        let result = f(&mut state);
        state.revision += 1;
        drop(state);
        drop(before);
        result
    }

    /// The provenance of the node and of all its ancestors, each value once.
    pub fn provenance(self: &Arc<Self>) -> Vec<Arc<dyn Any + Send + Sync>> {
        let (mut pending, mut seen, mut found) = (vec![self.clone()], HashSet::new(), Vec::new());
        while let Some(node) = pending.pop() {
            node.read(|state| {
                found.extend(state.provenance.iter().cloned());
                let parents = state.dependencies.iter().map(|it| &it.parent);
                pending.extend(parents.filter(|parent| seen.insert(parent.id)).cloned());
            });
        }
        let mut seen = HashSet::new();
        found.retain(|value| seen.insert(Arc::as_ptr(value).cast::<()>()));
        found
    }

    /// Where the nearest cached or hosted input of `partition` is.
    pub fn locations(
        self: &Arc<Self>,
        partition: usize,
        holders: Holders,
        state_of: &dyn Fn(&Self) -> NodeState,
    ) -> Vec<Location> {
        let mut pending = vec![(self.clone(), partition)];
        let mut seen = HashSet::new();
        while let Some((node, partition)) = pending.pop() {
            let state = state_of(&node);
            let cached =
                state.persist.as_ref().map(|it| holders(CacheKey::whole(it.id, partition)));
            if let Some(holders) = cached.filter(|holders| !holders.is_empty()) {
                return holders.into_iter().map(Location::Executor).collect();
            }
            // These are users' functions, and the caller may hold the scheduler's lock.
            let mut read = &state.dependencies[..];
            if node.union == Some(Union::EndToEnd) {
                let after =
                    read.partition_point(|it| it.start().is_some_and(|start| start <= partition));
                read = &read[after.saturating_sub(1)..after];
            }
            let found = catch(|| {
                for dependency in read.iter().rev() {
                    let parent = &dependency.parent;
                    let unseen = dependency.parent_partitions(partition).into_iter().rev();
                    let unseen = unseen.filter(|&index| seen.insert((parent.id, index)));
                    pending.extend(unseen.map(|index| (parent.clone(), index)));
                }
                Ok(state.hosts.as_ref().map(|hosts| hosts(partition)).unwrap_or_default())
            });
            if let Some(hosts) = found.ok().filter(|hosts| !hosts.is_empty()) {
                return hosts.into_iter().map(Location::Host).collect();
            }
        }
        Vec::new()
    }

    /// Lets go of everything that refers to the parents, and returns them.
    fn detach(&mut self) -> Vec<Arc<Self>> {
        let state = self.state.get_mut();
        let parents = state.dependencies.iter().map(|d| d.parent.clone()).collect();
        state.dependencies = Arc::default();
        state.preparations.clear();
        state.partitioning = None;
        parents
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        let mut ancestors = self.detach();
        while let Some(ancestor) = ancestors.pop() {
            if let Some(mut orphan) = Arc::into_inner(ancestor) {
                ancestors.append(&mut orphan.detach());
            }
        }
    }
}
