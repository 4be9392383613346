//! Brings the records of each key into one partition: the step that all keyed operators share.

use std::sync::Arc;

use super::NodeSpec;
use crate::lineage::{Link, Node, Shuffle, Writing};
use crate::partitioner::Partitioning;
use crate::protocol::{Cut, Grain, InputOrder, ShuffleLayout};
use crate::ship::State;
use crate::shuffle::write_by_key;
use crate::task::{Routine, routine};
use crate::{Batches, CallSite, Data, Dependency, Driver, Key, Partition, Rdd, Result};

/// Builds an RDD that reads its parents by key, shuffling those that are not placed right yet.
pub(crate) struct Keyed {
    driver: Driver,
    site: CallSite,
    partitioning: Partitioning,
    lanes: usize,
    dependencies: Vec<Dependency>,
    input_order: InputOrder,
    is_ordered: bool,
    grain: Grain,
    writing: Writing,
}

impl Keyed {
    /// For an operator that reads each partition of its input as one stream, in the order of the
    /// map tasks.
    pub fn whole(driver: &Driver, site: CallSite, partitioning: Partitioning) -> Self {
        let (driver, dependencies) = (driver.clone(), Vec::new());
        let input_order = InputOrder::PassedOn;
        let (grain, writing) = (Grain::Partition, Writing::Records);
        Self {
            driver,
            site,
            partitioning,
            lanes: 1,
            dependencies,
            input_order,
            is_ordered: true,
            grain,
            writing,
        }
    }

    /// For an operator that works lane by lane.
    pub fn in_lanes(driver: &Driver, site: CallSite, partitioning: Partitioning) -> Self {
        let lanes = driver.lanes(partitioning.partitions());
        Self { lanes, ..Self::whole(driver, site, partitioning) }.cutting([Cut::Never; 2])
    }

    /// For an operator in lanes that can do with some of a key's records from an input.
    pub fn cutting(self, cuts: [Cut; 2]) -> Self {
        let is_hashed = matches!(self.partitioning, Partitioning::Hash(_));
        Self { grain: Grain::Key { lanes: self.lanes, is_hashed, cuts }, ..self }
    }

    /// For an operator that passes the records of its shuffle on as they come.
    pub fn passing_on(self) -> Self {
        Self { grain: Grain::Record, ..self }
    }

    /// Says what the map side does. It must come before the parents are added.
    pub fn writing(self, writing: Writing) -> Self {
        Self { writing, ..self }
    }

    /// For an operator that gives the same records whatever order its input has. Like
    /// [`merging`](Self::merging), it must come before the parents are added.
    pub fn ignoring_order(self) -> Self {
        Self { input_order: InputOrder::Ignored, ..self.merging() }
    }

    /// For an operator whose map tasks write each key once, in no particular order.
    pub fn merging(self) -> Self {
        Self { is_ordered: false, ..self }
    }

    pub fn is_placed(&self, parent: &Node) -> bool {
        parent.partitioning().as_ref() == Some(&self.partitioning)
    }

    /// Adds a parent, with a shuffle if it needs one.
    pub fn input<K: Key, V: Data>(mut self, parent: &Rdd<(K, V)>) -> Self {
        if self.is_placed(&parent.node) {
            self.dependencies.push(Dependency::one_to_one(parent));
            return self;
        }
        self.shuffled(parent, (), |_, _, records| Ok(records))
    }

    /// Adds a parent whose records pass through `before` and are then shuffled.
    pub fn shuffled<T: 'static, S: Clone + Send + Sync + 'static, K: Key, V: Data>(
        self,
        parent: &Rdd<T>,
        state: S,
        before: impl Fn(&State<S>, &Partition, Batches<T>) -> Result<Batches<(K, V)>>
        + Clone
        + Send
        + Sync
        + 'static,
    ) -> Self {
        let router = self.partitioning.router::<K>();
        let write = routine(state, move |state, partition| {
            write_by_key(partition, before(state, partition, partition.input()?)?, &router)
        });
        self.add_shuffle(&parent.node, write, ShuffleLayout::type_of::<(K, V)>())
    }

    fn add_shuffle(mut self, parent: &Arc<Node>, write: Routine, records: u64) -> Self {
        let layout = self.driver.new_shuffle(self.partitioning.partitions(), self.lanes, records);
        let layout = ShuffleLayout { is_ordered: self.is_ordered, ..layout };
        let shuffle = Shuffle::new(
            layout,
            self.site.clone(),
            (write, self.writing),
            self.partitioning.preparation(),
        );
        self.dependencies.push(Dependency { parent: parent.clone(), link: Link::Shuffle(shuffle) });
        self
    }

    /// The dependency on the parent that was added last.
    pub fn into_dependency(mut self) -> Dependency {
        self.dependencies.pop().expect("a parent has been added")
    }

    /// `compute` reads the parents with [`Lanes`](crate::shuffle::Lanes), in the order added.
    pub fn build<T>(self, compute: Routine) -> Rdd<T> {
        let (spec, driver) = self.into_spec(compute);
        spec.build(&driver)
    }

    /// As [`build`](Self::build), for records that no longer have the keys.
    pub fn build_unplaced<T>(self, compute: Routine) -> Rdd<T> {
        let (spec, driver) = self.into_spec(compute);
        spec.placed(None).build(&driver)
    }

    fn into_spec(self, compute: Routine) -> (NodeSpec, Driver) {
        let kind = match &self.dependencies[..] {
            [only] if only.shuffle().is_some() => "ShuffledRDD",
            [_] => "MapPartitionsRDD",
            _ => "CoGroupedRDD",
        };
        let spec = NodeSpec::new(kind, self.site, self.partitioning.partitions(), compute)
            .reading(&self.dependencies)
            .placed(Some(self.partitioning))
            .grain(self.grain)
            .order_varies(matches!(self.grain, Grain::Key { .. }))
            .input_order(self.input_order);
        (spec.require_partitions(), self.driver)
    }
}
