//! The handle to a dataset, and what it tells about itself.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use crate::lineage::{Lineage, Node, Use, debug_string};
use crate::partitioner::Partitioning;
use crate::protocol::Location;
use crate::{AnyPartitioner, CallSite, Dependency, Driver, Plan, RddId};

/// An immutable, partitioned collection of records that is computed when an action asks for it.
///
/// Transformations such as [`map`](Self::map) and [`join`](Self::join) only note how a new RDD
/// follows from others. Actions such as [`collect`](Self::collect) run a job. A clone is another
/// handle to the same RDD; with its last handle, and that of every RDD made from it, its cached
/// partitions and shuffle outputs are freed.
pub struct Rdd<T> {
    pub(crate) node: Arc<Node>,
    pub(crate) driver: Driver,
    _use: Use,
    records: PhantomData<fn() -> T>,
}

impl<T> Rdd<T> {
    pub(crate) fn from_node(node: Arc<Node>, driver: Driver) -> Self {
        Self { _use: Use::of(&node), node, driver, records: PhantomData }
    }

    pub(crate) fn partitioning(&self) -> Option<Partitioning> {
        self.node.partitioning()
    }

    pub(crate) fn all_partitions(&self) -> Vec<usize> {
        (0..self.node.partitions).collect()
    }

    /// The context that the RDD belongs to.
    pub fn context(&self) -> &Driver {
        &self.driver
    }

    /// Its id, which is unique within its context.
    pub fn id(&self) -> RddId {
        self.node.id
    }

    /// Names the RDD for debug strings, logs and pages. Returns another handle to it.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let lines = ctx.range(0..3, 1).set_name("lines");
    /// assert_eq!(lines.name().unwrap(), "lines");
    /// assert!(lines.to_string().starts_with("lines RangeRDD"));
    /// # Ok::<(), rdd::Error>(())
    /// ```
    pub fn set_name(&self, name: impl AsRef<str>) -> Self {
        let name = Some(name.as_ref().into());
        self.node.update(|state| state.name = name);
        self.clone()
    }

    /// The name that it was given.
    pub fn name(&self) -> Option<String> {
        self.node.read(|state| state.name.as_deref().map(str::to_owned))
    }

    /// The operator that made it, and where that was called.
    pub fn call_site(&self) -> &CallSite {
        &self.node.site
    }

    /// The number of partitions.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// assert_eq!(ctx.range(0..10, 3).num_partitions(), 3);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    pub fn num_partitions(&self) -> usize {
        self.node.partitions
    }

    /// How it depends on each of its parents.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let shuffled = ctx.parallelize([(1, 'a')], 1).group_by_key();
    /// assert_eq!(shuffled.dependencies()[0].kind(), rdd::DependencyKind::Shuffle);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    pub fn dependencies(&self) -> Vec<Dependency> {
        self.node.read(|state| state.dependencies.to_vec())
    }

    /// Where a partition's input is now: hosts by name, and executors as `executor 3`.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let cached = ctx.range(0..4, 2).cache();
    /// assert!(cached.preferred_locations(0).is_empty());
    /// cached.count()?;
    /// assert_eq!(cached.preferred_locations(0), ["executor 0"]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    pub fn preferred_locations(&self, partition: usize) -> Vec<String> {
        let name = |location| match location {
            Location::Executor(id) => format!("executor {id}"),
            Location::Host(host) => host,
        };
        let locations =
            self.node.locations(partition, &|key| self.driver.holders(key), &Node::state);
        locations.into_iter().map(name).collect()
    }

    /// Its lineage as text, with a step to the right at each shuffle.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let text = ctx.range(0..10, 2).repartition(3).to_debug_string();
    /// assert!(text.starts_with("(3) ShuffledRDD[1] from repartition at "));
    /// assert!(text.contains(" +-(2) RangeRDD[0] from range at "));
    /// # Ok::<(), rdd::Error>(())
    /// ```
    pub fn to_debug_string(&self) -> String {
        debug_string(&Lineage::of(&self.node))
    }

    /// The stages that would compute it. This runs nothing.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let plan = ctx.range(0..10, 2).map(|n| (n % 3, n)).group_by_key().plan();
    /// assert_eq!(plan.stage_count(), 2);
    /// assert!(plan.to_dot().starts_with("digraph"));
    /// # Ok::<(), rdd::Error>(())
    /// ```
    pub fn plan(&self) -> Plan {
        Plan::new(&Lineage::of(&self.node))
    }
}

impl<K, V> Rdd<(K, V)> {
    /// The partitioner that placed its keys, if it is known that one did.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let pairs = ctx.parallelize([(1, 'a'), (2, 'b')], 1);
    /// assert!(pairs.partitioner().is_none());
    /// assert_eq!(pairs.partition_by(4).partitioner().unwrap().num_partitions(), 4);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    pub fn partitioner(&self) -> Option<AnyPartitioner<K>> {
        self.partitioning().map(AnyPartitioner::new)
    }
}

impl<T> Clone for Rdd<T> {
    fn clone(&self) -> Self {
        Self::from_node(self.node.clone(), self.driver.clone())
    }
}

impl<T> fmt::Debug for Rdd<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl<T> fmt::Display for Rdd<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(name) = self.name() {
            write!(f, "{name} ")?;
        }
        write!(f, "{}[{}] from {}", self.node.kind, self.node.id, self.node.site)
    }
}
