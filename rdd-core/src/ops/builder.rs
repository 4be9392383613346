//! Everything that an operator from outside this crate can say about its RDD.

use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::NodeSpec;
use crate::driver::Preparation;
use crate::lineage::Contents;
use crate::partitioner::Partitioning;
use crate::protocol::InputOrder;
use crate::task::{Routine, routine};
use crate::{
    Batches, Broadcast, CallSite, Dependency, Driver, Error, IntoPartitioner, Job, Partition, Rdd,
    RddImpl, Result,
};

/// Describes an RDD of your own. [`Driver::define`] starts one.
///
/// This operator has a shuffle of its own, keeps its partitioner, and makes a first pass:
///
/// ```
/// use rdd::prelude::*;
/// use rdd::{Batches, CallSite, Dependency, Partition, RddImpl, Result};
///
/// /// Each value as a share of the sum of all values.
/// #[derive(serde::Serialize, serde::Deserialize)]
/// struct Shares {
///     total: f64,
/// }
///
/// impl RddImpl for Shares {
///     type Item = (char, f64);
///
///     fn num_partitions(&self) -> usize {
///         4
///     }
///
///     fn compute(&self, partition: &Partition) -> Result<Batches<(char, f64)>> {
///         let (total, pairs) = (self.total, partition.shuffled::<char, f64>(0)?.records());
///         Ok(Batches::from_records(pairs.map(move |(key, value)| Ok((key, value / total)))))
///     }
/// }
///
/// let ctx = Context::local(2)?;
/// let pairs = ctx.parallelize([('a', 1.0), ('b', 3.0)], 2);
/// let values = pairs.values();
/// let shares = ctx
///     .define(CallSite::here("shares"), Shares { total: 0.0 })
///     .reading([Dependency::by_key(&pairs, 4)])
///     .partitioned_by(4)
///     .first_pass(move |job| {
///         let sums = job.run(&values, |_, values| Ok(values.records().sum::<f64>()))?;
///         Ok(Shares { total: sums.iter().sum() })
///     })
///     .build();
/// assert_eq!(shares.lookup(&'b')?, [0.75]);
/// # Ok::<(), rdd::Error>(())
/// ```
#[must_use = "call `build`"]
pub struct RddBuilder<T> {
    driver: Driver,
    pub(super) spec: NodeSpec,
    records: PhantomData<fn() -> T>,
}

impl Driver {
    /// Starts to describe an RDD that `rdd` computes. Errors and plans name it by `site`.
    pub fn define<R: RddImpl>(&self, site: CallSite, rdd: R) -> RddBuilder<R::Item> {
        let rdd = Broadcast::new(rdd);
        let mut spec =
            NodeSpec::new(kind_of(type_name::<R>()), site, rdd.num_partitions(), computing(&rdd));
        spec.state().hosts = Some(Arc::new(move |partition| rdd.preferred_hosts(partition)));
        self.builder(spec)
    }

    /// As [`define`](Self::define), for an operator that takes a closure from its user. `compute`
    /// travels as any closure does, so it captures values with [`capture!`](crate::capture).
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let site = rdd::CallSite::here("indexes");
    /// let indexes = ctx.define_fn(site, 3, |it| Ok(rdd::Batches::from_vec(vec![it.index()])));
    /// assert_eq!(indexes.build().collect()?, [0, 1, 2]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    pub fn define_fn<T: Send + 'static>(
        &self,
        site: CallSite,
        partitions: usize,
        compute: impl Fn(&Partition) -> Result<Batches<T>> + Clone + Send + Sync + 'static,
    ) -> RddBuilder<T> {
        let compute = routine(compute, |compute, partition| compute(partition));
        self.builder(NodeSpec::new("CustomRDD", site, partitions, compute))
    }

    fn builder<T>(&self, spec: NodeSpec) -> RddBuilder<T> {
        RddBuilder { driver: self.clone(), spec: spec.by_position(), records: PhantomData }
    }
}

fn kind_of(type_name: &'static str) -> &'static str {
    let path = type_name.split('<').next().unwrap_or_default();
    path.rsplit("::").next().unwrap_or_default()
}

fn computing<R: RddImpl>(rdd: &Broadcast<R>) -> Routine {
    routine(rdd.clone(), |rdd, partition| rdd.compute(partition))
}

impl<T: Send + 'static> RddBuilder<T> {
    /// The RDDs that it reads. [`Partition::parent`] and [`Partition::shuffled`] name them by their
    /// positions here.
    pub fn reading(self, dependencies: impl IntoIterator<Item = Dependency>) -> Self {
        Self { spec: self.spec.reading(&Vec::from_iter(dependencies)), ..self }
    }

    /// Says that the records which it makes do not depend on the order of those that it reads.
    /// Without this, aggregations and joins before it pay for a fixed order.
    pub fn in_any_order(self) -> Self {
        Self { spec: self.spec.input_order(InputOrder::PassedOn), ..self }
    }

    /// Has the first job that needs the RDD call `pass`, and compute it with what that returns.
    /// It is called again if recovery changes the RDD's parents.
    pub fn first_pass<R: RddImpl<Item = T>>(
        mut self,
        pass: impl Fn(&Job) -> Result<R> + Send + Sync + 'static,
    ) -> Self {
        let preparation = Preparation::per_input(&self.driver, move |job, node| {
            let rdd = Broadcast::new(pass(job)?);
            if rdd.num_partitions() != node.partitions {
                let problem = "a first pass cannot change the number of partitions";
                return Err(Error::invalid_input(problem).context(&node.site));
            }
            let compute = computing(&rdd);
            node.update(|state| state.compute = compute);
            Ok(())
        });
        self.spec.state().contents = Contents::Unknown;
        Self { spec: self.spec.prepared_by(preparation), ..self }
    }

    /// Says that each partition has the keys of the same partition of `other`, so that the RDD has
    /// the same partitioner, if `other` has one.
    pub fn partitioned_as<U>(self, other: &Rdd<U>) -> Self {
        self.partitioned(other.partitioning())
    }

    pub(super) fn partitioned(self, partitioning: Option<Partitioning>) -> Self {
        let own = self.spec.node.partitions;
        let other = partitioning.as_ref().map_or(own, Partitioning::partitions);
        let mismatch = || format!("it has {own} partitions, but its partitioner has {other}");
        Self { spec: self.spec.placed(partitioning).require(own == other, mismatch), ..self }
    }

    /// Keeps `guard` on the driver for as long as the RDD can be computed, and then drops it.
    pub fn keeping(mut self, guard: impl Send + Sync + 'static) -> Self {
        self.spec.state().guards.push(Arc::new(guard));
        self
    }

    /// The RDD. Any misuse of this builder is an error from its first action.
    pub fn build(self) -> Rdd<T> {
        self.spec.build(&self.driver)
    }
}

impl<K: Send + 'static, V: Send + 'static> RddBuilder<(K, V)> {
    /// Says that each key is in the partition that `partitioner` gives it, so that operators with
    /// that partitioner need no shuffle. Nothing checks this.
    pub fn partitioned_by<M>(self, partitioner: impl IntoPartitioner<K, M>) -> Self {
        self.partitioned(Some(partitioner.into_partitioner().partitioning))
    }
}

impl<T> fmt::Debug for RddBuilder<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RddBuilder").field(&self.spec.node.site).finish()
    }
}
