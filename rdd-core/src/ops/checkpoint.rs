//! Replaces a lineage with its stored records. How they are stored is up to the caller.

use crate::driver::Preparation;
use crate::lineage::Checkpoint;
use crate::{Error, Job, Rdd, Result};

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
        let truncate = Preparation::once(move |job, node| {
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
