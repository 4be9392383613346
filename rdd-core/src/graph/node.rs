//! One RDD, with its record type erased.

use std::any::Any;
use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use rdd_sync::Mutex;

use super::{Dependency, Pledges, Preparation};
use crate::cache::{CacheKey, Persist};
use crate::engine::{InputOrder, Location, Services};
use crate::partitioner::Placement;
use crate::task::Routine;
use crate::{CallSite, Driver, Error, Rdd, RddId};

/// A job keeps something for each partition, so a count far past this would abort the driver.
const MAX_PARTITIONS: usize = 1 << 26;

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
    /// The last epoch in which recovery changed a shuffle upstream.
    pub stamp: AtomicU64,
    state: Mutex<State>,
}

/// What can change about an RDD. A job plans with a copy.
#[derive(Clone)]
pub(crate) struct State {
    pub dependencies: Arc<[Dependency]>,
    pub compute: Routine,
    pub placement: Option<Placement>,
    pub hosts: Option<Hosts>,
    pub name: Option<Arc<str>>,
    pub persist: Option<Arc<Persist>>,
    /// Work that a job must do before it can compute the RDD, in order.
    pub preparations: Vec<Arc<Preparation>>,
    /// Misuse that was noticed when the RDD was made, for its first action to report.
    pub defect: Option<Error>,
    pub checkpoint: Checkpoint,
    pub pledges: Option<Arc<Pledges>>,
    /// Kept alive for as long as the RDD can be computed, such as the files of a checkpoint.
    pub guards: Vec<Arc<dyn Any + Send + Sync>>,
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

impl State {
    /// Whether its partitions can be in one place rather than another.
    pub fn is_located(&self) -> bool {
        self.persist.is_some() || self.hosts.is_some()
    }
}

/// Builds an RDD.
#[must_use]
pub(crate) struct NodeSpec {
    kind: &'static str,
    site: CallSite,
    partitions: usize,
    barrier: bool,
    input_order: InputOrder,
    state: State,
}

impl NodeSpec {
    /// `compute` must return `Batches` of the record type that [`build`](Self::build) is given.
    pub fn new(kind: &'static str, site: CallSite, partitions: usize, compute: Routine) -> Self {
        let state = State {
            dependencies: Arc::default(),
            compute,
            placement: None,
            hosts: None,
            name: None,
            persist: None,
            preparations: Vec::new(),
            defect: None,
            checkpoint: Checkpoint::No,
            pledges: None,
            guards: Vec::new(),
            revision: 0,
        };
        Self { kind, site, partitions, barrier: false, input_order: InputOrder::PassedOn, state }
    }

    pub fn reading(mut self, dependencies: impl Into<Arc<[Dependency]>>) -> Self {
        self.state.dependencies = dependencies.into();
        self
    }

    pub fn placed(mut self, placement: Option<Placement>) -> Self {
        self.state.placement = placement;
        self
    }

    pub fn hosted(mut self, hosts: Hosts) -> Self {
        self.state.hosts = Some(hosts);
        self
    }

    pub fn prepared_by(mut self, preparation: Arc<Preparation>) -> Self {
        self.state.preparations.push(preparation);
        self
    }

    pub fn input_order(mut self, order: InputOrder) -> Self {
        self.input_order = order;
        self
    }

    /// For an operator whose records depend on the positions of those that it reads.
    pub fn by_position(self) -> Self {
        self.input_order(InputOrder::Needed)
    }

    /// Makes a job fail if a partition gives [`Partition::pledge`](crate::Partition::pledge) another
    /// number than it did in an earlier job.
    pub fn bound_by(mut self, pledges: Arc<Pledges>) -> Self {
        self.state.pledges = Some(pledges);
        self
    }

    pub fn in_barrier_stage(mut self) -> Self {
        self.barrier = true;
        self
    }

    /// Makes every action on the RDD fail with `problem`, unless `holds`.
    pub fn require(mut self, holds: bool, problem: impl FnOnce() -> String) -> Self {
        if !holds && self.state.defect.is_none() {
            self.state.defect = Some(Error::invalid_input(problem()).context(&self.site));
        }
        self
    }

    /// Refuses a partition count of 0 where there are records to place.
    pub fn require_partitions(self) -> Self {
        let parents = &self.state.dependencies;
        let nothing_to_place =
            !parents.is_empty() && parents.iter().all(|d| d.parent.partitions == 0);
        let holds = self.partitions > 0 || nothing_to_place;
        self.require(holds, || "the number of partitions is 0, but it must be at least 1".into())
    }

    pub fn build<T>(self, driver: &Driver) -> Rdd<T> {
        Rdd::from_node(self.into_node(driver), driver.clone())
    }

    /// An RDD with too many partitions gets none, so that nothing is allocated for them before
    /// an action reports the misuse.
    fn limit_partitions(mut self) -> Self {
        let asked = self.partitions;
        if asked > MAX_PARTITIONS {
            self.partitions = 0;
        }
        self.require(asked <= MAX_PARTITIONS, || {
            format!("the number of partitions is {asked}, but it must be at most {MAX_PARTITIONS}")
        })
    }

    fn into_node(self, driver: &Driver) -> Arc<Node> {
        let context = driver.token();
        let same_context = self.state.dependencies.iter().all(|d| d.parent.context == context);
        let Self { kind, site, partitions, barrier, input_order, state } =
            self.limit_partitions().require(same_context, || {
                "the RDDs belong to different contexts; make all of them from one".into()
            });
        let (id, stamp) = (driver.next_rdd_id(), AtomicU64::new(0));
        let state = Mutex::new(state);
        Arc::new(Node { id, context, kind, site, partitions, barrier, input_order, stamp, state })
    }
}

impl Node {
    pub fn state(&self) -> State {
        self.state.lock().clone()
    }

    pub fn read<R>(&self, f: impl FnOnce(&State) -> R) -> R {
        f(&self.state.lock())
    }

    pub fn update<R>(&self, f: impl FnOnce(&mut State) -> R) -> R {
        let mut state = self.state.lock();
        // What `f` replaces may free a whole lineage, which must not happen under the lock.
        let before = state.clone();
        let result = f(&mut state);
        state.revision += 1;
        drop(state);
        drop(before);
        result
    }

    /// Where the nearest cached or hosted input of `partition` is.
    pub fn locations(
        self: &Arc<Self>,
        partition: usize,
        services: Option<&Services>,
    ) -> Vec<Location> {
        let mut pending = vec![(self.clone(), partition)];
        let mut seen = HashSet::new();
        while let Some((node, partition)) = pending.pop() {
            let state = node.state();
            let cached = state.persist.as_ref().zip(services).map(|(persist, services)| {
                services.cached.holders(CacheKey { cache: persist.id, partition })
            });
            if let Some(holders) = cached.filter(|holders| !holders.is_empty()) {
                return holders.into_iter().map(Location::Executor).collect();
            }
            // These are users' functions, and the caller may hold the scheduler's lock.
            let found = crate::task::catch(|| {
                for dependency in state.dependencies.iter().rev() {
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
        state.placement = None;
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
