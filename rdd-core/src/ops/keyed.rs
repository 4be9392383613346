//! Brings the records of each key into one partition: the step that all keyed operators share.

use std::sync::Arc;

use crate::engine::InputOrder;
use crate::graph::{Link, Node, NodeSpec, Shuffle};
use crate::partitioner::Placement;
use crate::ship::State;
use crate::shuffle::ShuffleWriter;
use crate::task::{Routine, routine};
use crate::{Batches, CallSite, Data, Dependency, Driver, Key, Partition, Rdd, Result};

/// Builds an RDD that reads its parents by key, shuffling those that are not placed right yet.
pub(crate) struct Keyed {
    driver: Driver,
    site: CallSite,
    placement: Placement,
    lanes: usize,
    dependencies: Vec<Dependency>,
    input_order: InputOrder,
}

impl Keyed {
    /// For an operator that reads each partition of its input as one stream.
    pub fn whole<T>(first: &Rdd<T>, site: CallSite, placement: Placement) -> Self {
        let (driver, dependencies) = (first.driver.clone(), Vec::new());
        Self { driver, site, placement, lanes: 1, dependencies, input_order: InputOrder::PassedOn }
    }

    /// For an operator that works lane by lane. A parent that is not shuffled has no lanes, so
    /// then the others get none either.
    pub fn in_lanes<T>(
        first: &Rdd<T>,
        others: &[&Arc<Node>],
        site: CallSite,
        placement: Placement,
    ) -> Self {
        let mut keyed = Self::whole(first, site, placement);
        if !others.iter().any(|other| keyed.is_placed(other)) && !keyed.is_placed(&first.node) {
            keyed.lanes = keyed.driver.lanes(keyed.placement.partitions());
        }
        keyed
    }

    /// For an operator that gives the same records whatever order its input has.
    pub fn in_any_order(self) -> Self {
        Self { input_order: InputOrder::Ignored, ..self }
    }

    pub fn is_placed(&self, parent: &Node) -> bool {
        parent.read(|state| state.placement.clone()).as_ref() == Some(&self.placement)
    }

    /// Adds a parent, with a shuffle if it needs one.
    pub fn input<K: Key, V: Data>(mut self, parent: &Rdd<(K, V)>) -> Self {
        if self.is_placed(&parent.node) {
            self.dependencies.push(Dependency::one_to_one(parent));
            return self;
        }
        self.shuffled(parent, (), |_, _, records| records)
    }

    /// Adds a parent whose records pass through `before` and are then shuffled.
    pub fn shuffled<T: 'static, S: Clone + Send + Sync + 'static, K: Key, V: Data>(
        mut self,
        parent: &Rdd<T>,
        state: S,
        before: impl Fn(&State<S>, &Partition, Batches<T>) -> Batches<(K, V)>
        + Clone
        + Send
        + Sync
        + 'static,
    ) -> Self {
        let router = self.placement.router::<K>();
        let write = routine(state, move |state, partition| {
            let records = before(state, partition, partition.input()?);
            write_by_key(partition, records, &router.call(&())?)
        });
        let layout = self.driver.new_shuffle(self.placement.partitions(), self.lanes);
        let shuffle = Shuffle::new(layout, self.site.clone(), write, self.placement.preparation());
        self.dependencies
            .push(Dependency { parent: parent.node.clone(), link: Link::Shuffle(shuffle) });
        self
    }

    /// `compute` reads the parents with [`Lanes`](crate::shuffle::Lanes), in the order added.
    pub fn build<T>(self, compute: Routine) -> Rdd<T> {
        let kind = match &self.dependencies[..] {
            [only] if only.shuffle().is_some() => "ShuffledRDD",
            [_] => "MapPartitionsRDD",
            _ => "CoGroupedRDD",
        };
        NodeSpec::new(kind, self.site, self.placement.partitions(), compute)
            .reading(self.dependencies)
            .placed(Some(self.placement))
            .input_order(self.input_order)
            .require_partitions()
            .build(&self.driver)
    }
}

fn write_by_key<K: Key, V: Data>(
    partition: &Partition,
    records: Batches<(K, V)>,
    router: &crate::partitioner::KeyRouter<K>,
) -> Result<crate::engine::TaskOutput> {
    let mut writer = ShuffleWriter::new(partition)?;
    let layout = writer.layout();
    writer.write(records, |batch, buckets| router.route(batch, layout, buckets))?;
    writer.finish()
}
