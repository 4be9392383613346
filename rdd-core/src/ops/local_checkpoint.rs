//! Cuts a lineage, and keeps the records on the executors alone.

use std::sync::Arc;

use super::NodeSpec;
use super::narrow::Keys;
use crate::lineage::Checkpoint;
use crate::protocol::{CacheKey, Grain};
use crate::task::routine;
use crate::{Batches, CallSite, Data, Dependency, Error, Partition, Rdd, StorageLevel};

impl<T> Rdd<T> {
    /// Marks the RDD: the next job that uses it computes it once, keeps it in the executors' memory
    /// or scratch folders, and cuts its lineage. That is quicker than `checkpoint` and needs no
    /// folder, but if an executor is lost, so is the RDD: its actions then fail.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let sums = ctx.range(0..10, 2).map(|n| (n % 2, n)).reduce_by_key(|a, b| a + b).local_checkpoint();
    /// assert_eq!(sums.count()?, 2);
    /// assert!(sums.is_checkpointed() && sums.plan().stage_count() == 1);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn local_checkpoint(&self) -> Self
    where
        T: Data,
    {
        let site = CallSite::here("local_checkpoint");
        self.checkpoint_with(move |job, rdd| {
            // The copy has an RDD of its own, which `persist` and `unpersist` cannot reach.
            let compute = routine((), |_, partition| partition.input::<T>());
            let copy =
                NodeSpec::new("LocalCheckpointRDD", site.clone(), rdd.num_partitions(), compute)
                    .reading(&[Dependency::one_to_one(rdd)])
                    .grain(Grain::Record)
                    .build::<T>(&rdd.driver);
            copy.persist_unlisted(StorageLevel::MemoryAndDisk);
            job.run(&copy, |_, records| records.count_records())?;
            copy.node.update(|state| {
                state.dependencies = Arc::default();
                state.compute = routine((), |_, partition| Err::<Batches<T>, _>(lost(partition)));
                state.checkpoint = Checkpoint::Stored;
            });
            copy.node.stop_using(0..usize::MAX);
            Ok(copy.narrow(site.clone(), Keys::Changed, (), |_, _, records| Ok(records)))
        })
    }
}

fn lost(partition: &Partition) -> Error {
    let damage = partition.step().cache.as_ref().and_then(|cache| {
        let key = CacheKey::whole(cache.id, partition.index());
        partition.task().worker().cache().damage(key)
    });
    let how =
        damage.map_or(", with its executor or its file".into(), |damage| format!(": {damage}"));
    Error::other(format!("the only copy of this partition was lost{how}"))
        .advice("use `checkpoint`, which outlives executors")
}
