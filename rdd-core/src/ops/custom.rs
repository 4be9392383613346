//! RDDs of the user's own kind.

use std::any::type_name;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::graph::NodeSpec;
use crate::task::routine;
use crate::{Batches, Broadcast, CallSite, Dependency, Driver, Partition, Rdd, Result};

/// A kind of RDD: its partitions, and how to compute one.
///
/// The value is serialised to each executor, so it describes the data and holds no RDD. Parents
/// are given to [`Driver::rdd_with`] and read through [`Partition::parent`].
pub trait RddImpl: Serialize + DeserializeOwned + Send + Sync + 'static {
    /// The type of its records.
    type Item: Send + 'static;

    /// The number of partitions.
    fn num_partitions(&self) -> usize;

    /// The records of one partition. It may be asked for again, after a failure or by a later job.
    fn compute(&self, partition: &Partition) -> Result<Batches<Self::Item>>;

    /// The machines on which a partition is quickest to compute.
    fn preferred_hosts(&self, _partition: usize) -> Vec<String> {
        Vec::new()
    }
}

impl Driver {
    /// An RDD of the user's own kind, with no parents.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// #[derive(serde::Serialize, serde::Deserialize)]
    /// struct Squares(usize);
    ///
    /// impl rdd::RddImpl for Squares {
    ///     type Item = usize;
    ///     fn num_partitions(&self) -> usize {
    ///         self.0
    ///     }
    ///     fn compute(&self, partition: &rdd::Partition) -> rdd::Result<rdd::Batches<usize>> {
    ///         Ok(rdd::Batches::from_vec(vec![partition.index().pow(2)]))
    ///     }
    /// }
    ///
    /// assert_eq!(ctx.rdd(Squares(4)).collect()?, [0, 1, 4, 9]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn rdd<R: RddImpl>(&self, rdd: R) -> Rdd<R::Item> {
        self.rdd_at(CallSite::here("rdd"), rdd)
    }

    /// An RDD of the user's own kind that reads other RDDs.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// #[derive(serde::Serialize, serde::Deserialize)]
    /// struct Backwards(usize);
    ///
    /// impl rdd::RddImpl for Backwards {
    ///     type Item = i64;
    ///     fn num_partitions(&self) -> usize {
    ///         self.0
    ///     }
    ///     fn compute(&self, partition: &rdd::Partition) -> rdd::Result<rdd::Batches<i64>> {
    ///         partition.parent(0, self.0 - 1 - partition.index())
    ///     }
    /// }
    ///
    /// let reads = rdd::Dependency::narrow(&ctx.range(0..4, 2), |index| vec![1 - index]);
    /// assert_eq!(ctx.rdd_with(Backwards(2), [reads]).collect()?, [2, 3, 0, 1]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn rdd_with<R: RddImpl>(
        &self,
        rdd: R,
        dependencies: impl IntoIterator<Item = Dependency>,
    ) -> Rdd<R::Item> {
        let dependencies = Vec::from_iter(dependencies);
        let narrow = dependencies.iter().all(|dependency| dependency.shuffle().is_none());
        let spec = custom_spec(CallSite::here("rdd_with"), rdd).reading(dependencies);
        spec.require(narrow, || "a shuffle belongs to its own RDD; depend on that RDD".into())
            .build(self)
    }

    #[doc(hidden)]
    pub fn rdd_at<R: RddImpl>(&self, site: CallSite, rdd: R) -> Rdd<R::Item> {
        custom_spec(site, rdd).build(self)
    }

    /// A source whose code may capture users' closures and `Broadcast` constants.
    #[doc(hidden)]
    pub fn source<T: Send + 'static>(
        &self,
        site: CallSite,
        partitions: usize,
        compute: impl Fn(&Partition) -> Result<Batches<T>> + Clone + Send + Sync + 'static,
    ) -> Rdd<T> {
        let compute = routine(compute, |compute, partition| compute(partition));
        NodeSpec::new("SourceRDD", site, partitions, compute).build(self)
    }
}

fn custom_spec<R: RddImpl>(site: CallSite, rdd: R) -> NodeSpec {
    let path = type_name::<R>().split('<').next().unwrap_or_default();
    let kind = path.rsplit("::").next().unwrap_or_default();
    let rdd = Broadcast::new(rdd);
    let compute = routine(rdd.clone(), |rdd, partition| rdd.compute(partition));
    NodeSpec::new(kind, site, rdd.num_partitions(), compute)
        .by_position()
        .hosted(Arc::new(move |partition| rdd.preferred_hosts(partition)))
}
