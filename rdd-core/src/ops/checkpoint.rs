//! Replaces a lineage with its stored records. How they are stored is up to the caller.

use crate::driver::Preparation;
use crate::lineage::{Checkpoint, Contents};
use crate::partitioner::Partitioning;
use crate::protocol::ShuffleLayout;
use crate::ship::executable_id;
use crate::{Error, Job, Rdd, RddBuilder, Result};

impl<T: Send + 'static> Rdd<T> {
    /// Whether a checkpoint has been stored and has replaced the lineage.
    pub fn is_checkpointed(&self) -> bool {
        self.node.read(|state| state.checkpoint == Checkpoint::Stored)
    }

    /// Marks the RDD: the next job that uses it first calls `store`, and the RDD that this
    /// returns, which has the same partitions, takes the place of the lineage. `checkpoint` is
    /// built on this.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let squares = ctx.range(1..4, 1).map(|n| n * n).checkpoint_with(|job, rdd| {
    ///     let parts = job.run(rdd, |_, batches| Ok(Vec::from_iter(batches.records())))?;
    ///     Ok(job.context().parallelize(parts.concat(), 1))
    /// });
    /// assert_eq!(squares.collect()?, [1, 4, 9]);
    /// assert!(squares.is_checkpointed() && squares.dependencies().is_empty());
    /// # Ok::<(), rdd::Error>(())
    /// ```
    pub fn checkpoint_with(
        &self,
        store: impl Fn(&Job, &Self) -> Result<Self> + Send + Sync + 'static,
    ) -> Self {
        let truncate = Preparation::once(&self.driver, move |job, node| {
            let stored = store(job, &job.rdd(node))?;
            if stored.num_partitions() != node.partitions {
                return Err(Error::other("a checkpoint has other partitions than its RDD"));
            }
            let (stored, provenance) = (stored.node.state(), node.provenance());
            node.update(|state| {
                state.dependencies = stored.dependencies;
                state.compute = stored.compute;
                state.hosts = stored.hosts;
                state.guards = stored.guards;
                state.contents = match stored.contents {
                    Contents::Closures => Contents::Unknown,
                    contents => contents,
                };
                state.is_lost = None;
                state.provenance = provenance;
                state.preparations.clear();
                state.checkpoint = Checkpoint::Stored;
            });
            node.stop_using(0..usize::MAX);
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
}

/// Says that an RDD reads a checkpoint, for [`Rdd::is_checkpointed`] and for plans.
pub fn as_checkpoint<T>(mut rdd: RddBuilder<T>) -> RddBuilder<T> {
    rdd.spec.state().checkpoint = Checkpoint::Stored;
    rdd
}

/// Text to store beside an RDD's records, by which a later run can give them their partitioner
/// back. Only a hash partitioner has one.
pub fn partitioner_token<T: 'static>(rdd: &Rdd<T>) -> Option<String> {
    matches!(rdd.partitioning()?, Partitioning::Hash(_)).then(hash_token::<T>)?
}

/// Says that the records were stored, partition by partition, from an RDD that had this
/// [`partitioner_token`]. They get that partitioner if it is sure to place keys as it did then.
pub fn partitioned_as_stored<T: Send + 'static>(rdd: RddBuilder<T>, token: &str) -> RddBuilder<T> {
    let hash = Partitioning::hash(rdd.spec.node.partitions);
    rdd.partitioned((hash_token::<T>().as_deref() == Some(token)).then_some(hash))
}

/// Equal only for the very same type in the very same executable. Anything else may hash a key
/// differently, however alike serde finds it.
fn hash_token<T: 'static>() -> Option<String> {
    let executable = blake3::Hash::from(executable_id().ok()?);
    Some(format!("{executable}-{:016x}", ShuffleLayout::type_of::<T>()))
}
