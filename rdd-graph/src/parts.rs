//! RDDs whose partitions are whole arrays, and the shuffles between them.

use std::ops::Deref;
use std::sync::Arc;

use rdd_core::{
    Batches, Broadcast, CallSite, Data, Dependency, Driver, Error, Job, Partition, Partitioner,
    Rdd, RddBuilder, Result, StorageLevel,
};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A large record, which its readers share with the cache or the shuffle that holds it.
pub(crate) struct Part<T>(Arc<T>);

/// An RDD with one record in each partition.
pub(crate) type PartRdd<T> = Rdd<Part<T>>;

impl<T: 'static> Part<T> {
    pub fn new(value: T) -> Self {
        Self(Arc::new(value))
    }

    /// The same partition of the parent behind `dependency`.
    pub fn read(partition: &Partition, dependency: usize) -> Result<Self> {
        Self::only(partition.parent(dependency, partition.index())?)
    }

    pub fn only(records: Batches<Self>) -> Result<Self> {
        let mut only = None;
        for batch in records {
            only = batch?.pop().or(only);
        }
        only.ok_or_else(|| Error::other("a partition of a graph is empty"))
    }
}

impl<T> Clone for Part<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Deref for Part<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Serialize> Serialize for Part<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        T::serialize(self, serializer)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Part<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        T::deserialize(deserializer).map(|value| Self(Arc::new(value)))
    }
}

/// Makes the RDDs of one operator on one graph. All have the same number of partitions.
#[derive(Clone)]
pub(crate) struct GraphLayout {
    pub ctx: Driver,
    pub site: CallSite,
    pub partitions: usize,
    /// About the most memory that the arrays of one task take.
    pub task_bytes: Broadcast<u64>,
}

impl GraphLayout {
    /// An RDD whose partitions `compute` makes whole, once the cache has made room for it.
    pub fn define<T: Send + 'static>(
        &self,
        reading: Vec<Dependency>,
        compute: impl Fn(&Partition) -> Result<Vec<T>> + Clone + Send + Sync + 'static,
    ) -> RddBuilder<T> {
        let bytes = self.task_bytes.clone();
        self.stream(reading, move |partition| {
            let _room = partition.task().reserve(*bytes);
            Ok(Batches::from_vec(compute(partition)?))
        })
    }

    /// An RDD whose partitions `compute` makes bit by bit.
    pub fn stream<T: Send + 'static>(
        &self,
        reading: Vec<Dependency>,
        compute: impl Fn(&Partition) -> Result<Batches<T>> + Clone + Send + Sync + 'static,
    ) -> RddBuilder<T> {
        self.ctx.define_fn(self.site.clone(), self.partitions, compute).reading(reading)
    }

    /// Parts that are computed when they are first read, and then kept.
    pub fn keep<T: Data>(
        &self,
        reading: Vec<Dependency>,
        compute: impl Fn(&Partition) -> Result<Part<T>> + Clone + Send + Sync + 'static,
    ) -> PartRdd<T> {
        let parts = self.define(reading, move |partition| Ok(vec![compute(partition)?]));
        parts.build().persist(StorageLevel::MemoryAndDisk)
    }

    /// A shuffle of records that come with the number of their partition.
    pub fn deliver<T: Data>(&self, records: &Rdd<(u32, T)>) -> Dependency {
        Dependency::by_key(records, ByNumber(self.partitions))
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct ByNumber(usize);

impl Partitioner<u32> for ByNumber {
    fn num_partitions(&self) -> usize {
        self.0
    }

    fn partition(&self, number: &u32) -> usize {
        *number as usize
    }
}

/// An RDD that passes each partition of `parent` through `f`.
pub(crate) fn narrow<T: 'static, U: Send + 'static>(
    parent: &Rdd<T>,
    f: impl Fn(Batches<T>) -> Batches<U> + Clone + Send + Sync + 'static,
) -> RddBuilder<U> {
    let (site, partitions) = (parent.call_site().clone(), parent.num_partitions());
    let compute = move |it: &Partition| Ok(f(it.parent(0, it.index())?));
    parent.context().define_fn(site, partitions, compute).reading([Dependency::one_to_one(parent)])
}

/// Has the partitions of a persisted RDD computed now.
pub(crate) fn fill<T: 'static>(job: &Job, rdd: &Rdd<T>) -> Result<()> {
    job.run(rdd, |_, records| records.try_for_each_slice(|_| Ok(()))).map(drop)
}
