//! A partitioner with its key type erased as well, as the lineage keeps it.

use std::any::{Any, type_name};
use std::hash::Hash;
use std::sync::Arc;

use super::{HashPartitioner, Partitioner, RangeBounds, hash_key, spread};
use crate::protocol::{ShuffleLayout, Ticket};
use crate::ship::{Closure, Deferred};
use crate::{Broadcast, Data, Error, Result};

/// No user's partitioner has this name, as theirs begin with a path.
const RANGE_PARTITIONER: &str = "RangePartitioner";

#[derive(Clone)]
pub(crate) enum Partitioning {
    Hash(HashPartitioner),
    Custom(Arc<Custom>),
}

pub(crate) struct Custom {
    name: &'static str,
    partitions: usize,
    value: Box<dyn Any + Send + Sync>,
    equals: fn(&dyn Any, &dyn Any) -> bool,
    /// A [`RouterSource`] for the key type.
    router: Box<dyn Any + Send + Sync>,
    /// What a job must do before the partitioner can place keys.
    preparation: Option<Arc<Ticket>>,
}

/// Makes the router of one task. It is a handle, so that a task's closure can capture it.
pub(crate) type RouterSource<K> = Closure<(), Result<KeyRouter<K>>>;

/// Places keys in a task. The hash, which nearly every shuffle uses, is inlined.
pub(crate) enum KeyRouter<K> {
    Hash,
    Custom(Box<dyn Fn(&K) -> usize>),
}

impl Partitioning {
    pub fn hash(partitions: usize) -> Self {
        Self::Hash(HashPartitioner::new(partitions))
    }

    pub(super) fn of<K: 'static, P: Partitioner<K>>(partitioner: P) -> Self {
        if let Some(hash) = (&partitioner as &dyn Any).downcast_ref() {
            return Self::Hash(*hash);
        }
        let shared = Broadcast::new(partitioner.clone());
        let router: RouterSource<K> = Closure::new(move |()| {
            let shared = shared.clone();
            Ok(KeyRouter::Custom(Box::new(move |key| shared.partition(key))))
        });
        Self::Custom(Arc::new(Custom {
            name: type_name::<P>(),
            partitions: partitioner.num_partitions(),
            value: Box::new(partitioner),
            equals: |a, b| a.downcast_ref::<P>() == b.downcast_ref::<P>(),
            router: Box::new(router),
            preparation: None,
        }))
    }

    /// Ranges of keys, at the bounds that `preparation` sets. It is equal only to itself.
    pub fn range<K: Data + Ord>(
        bounds: &Deferred<RangeBounds<K>>,
        partitions: usize,
        preparation: Option<Arc<Ticket>>,
    ) -> Self {
        let router: RouterSource<K> = Closure::bind(bounds.clone(), |bounds, ()| {
            let bounds = bounds.clone();
            Ok(KeyRouter::Custom(Box::new(move |key| bounds.get().partition(key))))
        });
        Self::Custom(Arc::new(Custom {
            name: RANGE_PARTITIONER,
            partitions,
            value: Box::new(()),
            equals: |_, _| false,
            router: Box::new(router),
            preparation,
        }))
    }

    pub fn partitions(&self) -> usize {
        match self {
            Self::Hash(hash) => hash.num_partitions(),
            Self::Custom(custom) => custom.partitions,
        }
    }

    /// Whether it comes from a sort, so that each partition has a range of the keys.
    pub fn is_range(&self) -> bool {
        self.name() == RANGE_PARTITIONER
    }

    pub fn preparation(&self) -> Option<Arc<Ticket>> {
        match self {
            Self::Hash(_) => None,
            Self::Custom(custom) => custom.preparation.clone(),
        }
    }

    pub fn router<K: 'static>(&self) -> RouterSource<K> {
        match self {
            Self::Hash(_) => Closure::new(|()| Ok(KeyRouter::Hash)),
            Self::Custom(custom) => custom.router.downcast_ref().cloned().unwrap_or_else(|| {
                Closure::new(|()| Err(Error::invalid_input("the partitioner is for other keys")))
            }),
        }
    }

    pub fn as_any(&self) -> &dyn Any {
        match self {
            Self::Hash(hash) => hash,
            Self::Custom(custom) => &*custom.value,
        }
    }

    pub(super) fn name(&self) -> &str {
        match self {
            Self::Hash(_) => "HashPartitioner",
            Self::Custom(custom) => custom.name,
        }
    }
}

impl PartialEq for Partitioning {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Hash(a), Self::Hash(b)) => a == b,
            (Self::Custom(a), Self::Custom(b)) => {
                Arc::ptr_eq(a, b)
                    || a.partitions == b.partitions && (a.equals)(&*a.value, &*b.value)
            }
            _ => false,
        }
    }
}

impl<K: Hash> KeyRouter<K> {
    pub fn partition(&self, key: &K, partitions: usize) -> Result<usize> {
        let partition = match self {
            Self::Hash => spread(hash_key(key), partitions),
            Self::Custom(partition) => partition(key),
        };
        if partition >= partitions {
            return Err(Error::invalid_input(format!(
                "the partitioner answered {partition}, which is out of range: \
                 it has {partitions} partitions, numbered from 0"
            )));
        }
        Ok(partition)
    }

    /// Appends the bucket of each record.
    pub fn route<V>(
        &self,
        records: &[(K, V)],
        layout: ShuffleLayout,
        buckets: &mut Vec<usize>,
    ) -> Result<()> {
        if let Self::Hash = self {
            let count = layout.buckets();
            buckets.extend(records.iter().map(|(key, _)| spread(hash_key(key), count)));
            return Ok(());
        }
        for (key, _) in records {
            let lane = if layout.lanes > 1 { spread(hash_key(key), layout.lanes) } else { 0 };
            buckets.push(self.partition(key, layout.partitions)? * layout.lanes + lane);
        }
        Ok(())
    }
}
