//! What a checkpoint needs of the core in order to be filled by several runs of a program.

use std::sync::Arc;

use rdd_codec::Digester;

use super::job::{open_all, result_of};
use crate::base::catch;
use crate::driver::{Action, Effects};
use crate::lineage::{Contents, Lineage, Recipe, SourceFiles};
use crate::partitioner::hash_key;
use crate::protocol::TaskOutput;
use crate::task::routine;
use crate::{Batches, Data, Job, Partition, Rdd, RddBuilder, Result, TaskContext};

/// Says which files a source reads, for its [`Recipe`].
pub fn reading_files<T>(mut source: RddBuilder<T>, files: SourceFiles) -> RddBuilder<T> {
    source.spec.state().contents = Contents::Files(Arc::new(files));
    source
}

/// Fails if a part of the lineage cannot be compared with another run's.
pub fn recipe_of<T>(rdd: &Rdd<T>) -> Result<Recipe> {
    catch(|| Lineage::of(&rdd.node).recipe())
}

/// Runs all that the last stage of `rdd` needs, and gives a digest of what that stage will read.
/// `None` if its tasks cannot be mixed with those of any other run.
pub fn settle_basis<T>(job: &Job, rdd: &Rdd<T>) -> Result<Option<String>> {
    // Once a task could have read a shuffle, any change to it makes the job start over.
    let idle = routine((), |_, partition| result_of(partition.task(), ()));
    let first = Vec::from_iter(0..rdd.node.partitions.min(1));
    job.undivided(|| job.results(&rdd.node, first, Action::whole(idle)))?;
    let (lineage, mut caches) = (Lineage::of(&rdd.node), Vec::new());
    for rdd in lineage.shared_in_last_stage() {
        if let Some(digest) = rdd.state.persist.as_ref().and_then(|it| it.digest.clone()) {
            let all = (0..rdd.node.partitions).collect();
            caches.extend(open_all::<u64>(job.results(&rdd.node, all, Action::whole(digest)))?);
        }
    }
    lineage.basis(&caches)
}

/// The action by which two runs compare a cached partition.
pub(super) fn digest_input<T: Data>(partition: &Partition) -> Result<TaskOutput> {
    let (mut digester, mut all) = (Digester::default(), 0);
    partition.input::<T>()?.try_for_each_slice(|records| {
        for record in records {
            all = hash_key(&(all, digester.digest(record)?));
        }
        Ok(())
    })?;
    result_of(partition.task(), all)
}

/// As [`Job::run`], on the given partitions, which ascend.
pub fn run_on_some<T: 'static, U: Data>(
    job: &Job,
    rdd: &Rdd<T>,
    partitions: Vec<usize>,
    task: impl Fn(&TaskContext, Batches<T>) -> Result<U> + Clone + Send + Sync + 'static,
) -> Result<Vec<U>> {
    job.run_on(rdd, partitions, Effects::None, task)
}
