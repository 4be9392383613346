//! Replaces a lineage with its stored records. How they are stored is up to `rdd-io`, which is
//! what the hidden methods are for.

use std::any::Any;
use std::sync::Arc;

use crate::driver::Job;
use crate::graph::{Checkpoint, Preparation};
use crate::partitioner::Placement;
use crate::{Error, Rdd, Result};

impl<T: Send + 'static> Rdd<T> {
    /// Whether a checkpoint has been stored and has replaced the lineage.
    pub fn is_checkpointed(&self) -> bool {
        self.node.read(|state| state.checkpoint == Checkpoint::Stored)
    }

    /// Marks the RDD: the next job that uses it first calls `store`, and the RDD that this
    /// returns, which has the same partitions, takes the place of the lineage.
    #[doc(hidden)]
    pub fn truncate_with(
        &self,
        store: impl Fn(&Job, &Self) -> Result<Self> + Send + Sync + 'static,
    ) -> Self {
        let truncate = Preparation::once(move |job, node| {
            let stored = store(job, &Self::from_node(node.clone(), job.driver().clone()))?;
            if stored.num_partitions() != node.partitions {
                return Err(Error::other("a checkpoint has other partitions than its RDD"));
            }
            let stored = stored.node.state();
            node.update(|state| {
                state.dependencies = stored.dependencies;
                state.compute = stored.compute;
                state.hosts = stored.hosts;
                state.guards = stored.guards;
                state.preparations.clear();
                state.checkpoint = Checkpoint::Stored;
            });
            Ok(())
        });
        self.node.update(|state| {
            if state.checkpoint == Checkpoint::No {
                state.checkpoint = Checkpoint::Marked;
                state.preparations.push(truncate);
            }
        });
        self.clone()
    }

    /// Marks a source as one that reads a checkpoint.
    #[doc(hidden)]
    pub fn assume_checkpointed(&self) -> Self {
        self.node.update(|state| state.checkpoint = Checkpoint::Stored);
        self.clone()
    }

    /// Keeps `guard` on the driver for as long as the RDD can be computed.
    #[doc(hidden)]
    pub fn keeping(&self, guard: impl Any + Send + Sync) -> Self {
        self.node.update(|state| state.guards.push(Arc::new(guard)));
        self.clone()
    }

    /// The number of partitions, if a `HashPartitioner` placed the keys.
    #[doc(hidden)]
    pub fn hash_partitions(&self) -> Option<usize> {
        self.placement().filter(|p| matches!(p, Placement::Hash(_))).map(|hash| hash.partitions())
    }

    /// Declares that a `HashPartitioner` of this executable placed the keys.
    #[doc(hidden)]
    pub fn assume_hash_partitioned(&self) -> Self {
        self.node.update(|state| state.placement = Some(Placement::hash(self.num_partitions())));
        self.clone()
    }

    /// Declares that each partition has the keys of the same partition of `other`.
    #[doc(hidden)]
    pub fn assume_partitioned_as(&self, other: &Self) -> Self {
        let placement = other.placement();
        self.node.update(|state| state.placement = placement);
        self.clone()
    }
}
