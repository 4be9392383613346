//! Which partition a key belongs to.

mod hash;
mod partitioning;
mod prefix;
mod range;

use std::fmt;
use std::hash::Hash;
use std::marker::PhantomData;

use serde::{Deserialize, Serialize};

use crate::Data;
pub(crate) use hash::{hash_key, spread};
pub(crate) use partitioning::{KeyRouter, Partitioning, RouterSource};
pub(crate) use prefix::{SPARE_BITS, Stretch, leading_texts, prefix};
pub(crate) use range::{Order, RangeBounds};

/// Places keys into partitions.
///
/// Equal partitioners must place keys alike: the engine skips the shuffle of an RDD that already
/// has a partitioner equal to the one that an operator needs.
///
/// ```
/// # use rdd::prelude::*;
/// # let ctx = Context::local(2)?;
/// #[derive(Clone, PartialEq, serde::Serialize, serde::Deserialize)]
/// struct BySign;
///
/// impl Partitioner<i32> for BySign {
///     fn num_partitions(&self) -> usize {
///         2
///     }
///     fn partition(&self, key: &i32) -> usize {
///         usize::from(*key >= 0)
///     }
/// }
///
/// let placed = ctx.parallelize([(1, 'a'), (-2, 'b')], 1).partition_by(BySign);
/// assert_eq!(placed.glom().collect()?, [[(-2, 'b')], [(1, 'a')]]);
/// # Ok::<(), rdd::Error>(())
/// ```
pub trait Partitioner<K>: Data + PartialEq {
    /// The number of partitions.
    fn num_partitions(&self) -> usize;

    /// The partition of `key`, below [`num_partitions`](Self::num_partitions).
    fn partition(&self, key: &K) -> usize;
}

/// Spreads keys evenly by their hash, which is the same in all processes of one executable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HashPartitioner {
    partitions: usize,
}

impl HashPartitioner {
    /// A hash over `partitions` partitions.
    pub fn new(partitions: usize) -> Self {
        Self { partitions }
    }

    /// The number of partitions.
    pub fn num_partitions(&self) -> usize {
        self.partitions
    }
}

impl<K: Hash> Partitioner<K> for HashPartitioner {
    fn num_partitions(&self) -> usize {
        self.partitions
    }

    fn partition(&self, key: &K) -> usize {
        spread(hash_key(key), self.partitions)
    }
}

/// The partitioner of an RDD, whatever its type. Pass it to an operator to place keys alike.
pub struct AnyPartitioner<K> {
    pub(crate) partitioning: Partitioning,
    key: PhantomData<fn(&K)>,
}

impl<K> AnyPartitioner<K> {
    pub(crate) fn new(partitioning: Partitioning) -> Self {
        Self { partitioning, key: PhantomData }
    }

    /// The number of partitions.
    pub fn num_partitions(&self) -> usize {
        self.partitioning.partitions()
    }

    /// The partitioner as its own type, if that is `P`.
    pub fn downcast_ref<P: Partitioner<K>>(&self) -> Option<&P> {
        self.partitioning.as_any().downcast_ref()
    }
}

impl<K> Clone for AnyPartitioner<K> {
    fn clone(&self) -> Self {
        Self::new(self.partitioning.clone())
    }
}

impl<K> PartialEq for AnyPartitioner<K> {
    fn eq(&self, other: &Self) -> bool {
        self.partitioning == other.partitioning
    }
}

impl<K> fmt::Debug for AnyPartitioner<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}({})", self.partitioning.name(), self.num_partitions())
    }
}

/// What an operator takes as its partitioner: any [`Partitioner`], a `usize` for a hash over that
/// many partitions, or the [`AnyPartitioner`] of another RDD.
///
/// `M` only keeps the implementations apart, and is always inferred.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot place keys of type `{K}`",
    note = "pass a `usize`, a `HashPartitioner`, another RDD's partitioner or your own `Partitioner<{K}>`"
)]
pub trait IntoPartitioner<K, M> {
    /// Erases the partitioner's type.
    fn into_partitioner(self) -> AnyPartitioner<K>;
}

/// The markers of [`IntoPartitioner`].
mod by {
    pub struct Value;
    pub struct Count;
    pub struct Erased;
}

impl<K: 'static, P: Partitioner<K>> IntoPartitioner<K, by::Value> for P {
    fn into_partitioner(self) -> AnyPartitioner<K> {
        AnyPartitioner::new(Partitioning::of(self))
    }
}

impl<K> IntoPartitioner<K, by::Count> for usize {
    fn into_partitioner(self) -> AnyPartitioner<K> {
        AnyPartitioner::new(Partitioning::hash(self))
    }
}

impl<K> IntoPartitioner<K, by::Erased> for AnyPartitioner<K> {
    fn into_partitioner(self) -> Self {
        self
    }
}

impl<K> IntoPartitioner<K, by::Erased> for &AnyPartitioner<K> {
    fn into_partitioner(self) -> AnyPartitioner<K> {
        self.clone()
    }
}
