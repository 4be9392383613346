//! Recovery for records that have no lineage, but a recipe.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::NodeSpec;
use crate::driver::Preparation;
use crate::task::routine;
use crate::{Dependency, Error, Job, Rdd, Result};

impl<T: Send + 'static> Rdd<T> {
    /// The same records, for an RDD whose partitions can fail with [`ErrorKind::Lost`]. A job that
    /// meets that error starts again, and reads the RDD that `remake` gives in the place of this one.
    /// That must have the same partitions.
    ///
    /// It suits the result of a loop that has cut its lineage, and can be run again.
    ///
    /// ```
    /// use rdd::{Batches, CallSite, Error, ErrorKind};
    ///
    /// # let ctx = rdd::Context::local(2)?;
    /// let lost = |_: &_| Err::<Batches<i64>, _>(Error::new(ErrorKind::Lost, "it is gone"));
    /// let lost = ctx.define_fn(CallSite::here("lost"), 1, lost).build();
    /// assert_eq!(lost.restored_by(|job| Ok(job.context().range(0..3, 1))).sum()?, 3);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    ///
    /// [`ErrorKind::Lost`]: crate::ErrorKind::Lost
    pub fn restored_by(
        &self,
        remake: impl Fn(&Job) -> Result<Self> + Send + Sync + 'static,
    ) -> Self {
        let is_lost = Arc::new(AtomicBool::new(false));
        let mark = is_lost.clone();
        let restore = Preparation::per_input(&self.driver, move |job, node| {
            if mark.load(Ordering::SeqCst) {
                let remade = remake(job)?;
                if remade.num_partitions() != node.partitions {
                    return Err(Error::other("an RDD was restored with other partitions"));
                }
                node.update(|state| state.dependencies = [Dependency::one_to_one(&remade)].into());
                mark.store(false, Ordering::SeqCst);
            }
            Ok(())
        });
        let compute = routine((), |_, partition| partition.input::<T>());
        let restored: Self =
            NodeSpec::new("RestoredRDD", self.node.site.clone(), self.num_partitions(), compute)
                .reading(&[Dependency::one_to_one(self)])
                .placed(self.partitioning())
                .prepared_by(restore)
                .build(&self.driver);
        restored.node.update(|state| state.is_lost = Some(is_lost));
        restored
    }
}
