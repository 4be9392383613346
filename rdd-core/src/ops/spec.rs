//! Builds the node of an RDD, for every operator.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use rdd_sync::Mutex;

use crate::lineage::{Checkpoint, Contents, Node, NodeState, Shuffle, Union, start_using};
use crate::partitioner::Partitioning;
use crate::protocol::{Grain, InputOrder, MAX_PARTITIONS, Ticket};
use crate::task::Routine;
use crate::{CallSite, Dependency, Driver, Error, Rdd, RddId};

/// A node in the making. It gets its id and its context, and starts to use its parents, when it is
/// built.
#[must_use]
pub(crate) struct NodeSpec {
    pub node: Node,
}

impl NodeSpec {
    /// `compute` must return `Batches` of the record type that [`build`](Self::build) is given.
    pub fn new(kind: &'static str, site: CallSite, partitions: usize, compute: Routine) -> Self {
        let state = NodeState {
            dependencies: Arc::default(),
            compute,
            partitioning: None,
            hosts: None,
            name: None,
            persist: None,
            preparations: Vec::new(),
            defect: None,
            checkpoint: Checkpoint::No,
            pledges: None,
            was_unpersisted: false,
            is_stub: false,
            starts: None,
            guards: Vec::new(),
            is_lost: None,
            provenance: Vec::new(),
            contents: Contents::Closures,
            described: None,
            revision: 0,
        };
        let node = Node {
            id: RddId::default(),
            context: 0,
            kind,
            site,
            partitions,
            barrier: false,
            input_order: InputOrder::PassedOn,
            order_varies: false,
            grain: Grain::Partition,
            union: None,
            keeps_counts: false,
            stamp: AtomicU64::new(0),
            planned_under: AtomicU64::new(u64::MAX),
            uses: AtomicUsize::new(0),
            used_parents: Mutex::default(),
            state: Mutex::new(state),
        };
        Self { node }
    }

    pub fn state(&mut self) -> &mut NodeState {
        self.node.state.get_mut()
    }

    pub fn reading(mut self, dependencies: &[Dependency]) -> Self {
        self.state().dependencies = dependencies.into();
        self
    }

    pub fn placed(mut self, partitioning: Option<Partitioning>) -> Self {
        self.state().partitioning = partitioning;
        self
    }

    pub fn prepared_by(mut self, preparation: Arc<Ticket>) -> Self {
        self.state().preparations.push(preparation);
        self
    }

    pub fn input_order(mut self, order: InputOrder) -> Self {
        self.node.input_order = order;
        self
    }

    /// For an operator whose order depends on whether it spills.
    pub fn order_varies(mut self, varies: bool) -> Self {
        self.node.order_varies = varies;
        self
    }

    /// For an operator that need not see whole partitions.
    pub fn grain(mut self, grain: Grain) -> Self {
        self.node.grain = grain;
        self
    }

    /// For an operator whose records depend on the positions of those that it reads.
    pub fn by_position(self) -> Self {
        self.input_order(InputOrder::Needed)
    }

    pub fn union(mut self, union: Union) -> Self {
        self.node.union = Some(union);
        self.node.grain = if union == Union::EndToEnd { Grain::Union } else { Grain::Partition };
        self
    }

    /// For an operator that makes one record of each that it reads.
    pub fn keeping_counts(mut self) -> Self {
        self.node.keeps_counts = true;
        self
    }

    /// Makes every action on the RDD fail with `problem`, unless `holds`.
    pub fn require(self, holds: bool, problem: impl Fn() -> String) -> Self {
        self.require_with(holds, &problem)
    }

    fn require_with(mut self, holds: bool, problem: &dyn Fn() -> String) -> Self {
        if !holds && self.state().defect.is_none() {
            self.state().defect = Some(Error::invalid_input(problem()).context(&self.node.site));
        }
        self
    }

    /// Refuses a partition count of 0 where there are records to place.
    pub fn require_partitions(mut self) -> Self {
        let parents = &self.state().dependencies;
        let nothing_to_place =
            !parents.is_empty() && parents.iter().all(|d| d.parent.partitions == 0);
        let holds = self.node.partitions > 0 || nothing_to_place;
        self.require(holds, || "the number of partitions is 0, but it must be at least 1".into())
    }

    pub fn build<T>(self, driver: &Driver) -> Rdd<T> {
        Rdd::from_node(self.into_node(driver), driver.clone())
    }

    /// An RDD with too many partitions gets none, so that nothing is allocated for them before
    /// an action reports the misuse.
    fn limit_partitions(mut self) -> Self {
        let asked = self.node.partitions;
        if asked > MAX_PARTITIONS {
            self.node.partitions = 0;
        }
        self.require(asked <= MAX_PARTITIONS, || {
            format!("the number of partitions is {asked}, but it must be at most {MAX_PARTITIONS}")
        })
    }

    fn into_node(mut self, driver: &Driver) -> Arc<Node> {
        let (context, dependencies) = (driver.token(), self.state().dependencies.clone());
        let same_context = dependencies.iter().all(|d| d.parent.context == context);
        let shuffles = dependencies.iter().filter_map(Dependency::shuffle);
        let is_own = |shuffle: &Arc<Shuffle>| !shuffle.is_taken.swap(true, Ordering::Relaxed);
        let (own, fitting) = shuffles.fold((true, true), |(own, fitting), shuffle| {
            (own & is_own(shuffle), fitting && shuffle.layout.partitions == self.node.partitions)
        });
        let checked = self
            .require(own, || "a shuffle belongs to its own RDD; depend on that RDD".into())
            .require(fitting, || "a shuffle must have as many partitions as its RDD".into());
        let Self { mut node } = checked.limit_partitions().require(same_context, || {
            "the RDDs belong to different contexts; make all of them from one".into()
        });
        (node.id, node.context) = (driver.next_rdd_id(), context);
        node.order_varies |=
            dependencies.iter().any(|it| it.shuffle().is_none() && it.parent.order_varies);
        node.used_parents = Mutex::new(start_using(&dependencies));
        Arc::new(node)
    }
}
