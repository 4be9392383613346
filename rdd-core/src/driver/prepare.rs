//! What a job does with a lineage before it plans a round.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::{Job, Preparation};
use crate::lineage::{Horizon, Lineage, Node, Persist};
use crate::ship::Refusal;
use crate::task::Routine;
use crate::{Dependency, Error, Result};

/// How much of a lineage a round plans with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    /// Up to the [`Horizon`].
    Near,
    Whole,
}

impl Job {
    /// Checks the lineage of `node`, and does the sampling, counting and checkpointing that it is
    /// waiting for. Returns it as it is after that.
    pub(crate) fn prepare(
        &self,
        node: &Arc<Node>,
        action: Option<&Routine>,
        reach: Reach,
    ) -> Result<Lineage> {
        if node.context != self.context().token() {
            return Err(Error::invalid_input("an RDD or partitioner belongs to another context"));
        }
        let stamp = self.services().stamp.load(Ordering::SeqCst);
        let is_cached =
            |persist: &Persist, partitions| self.services().cached.is_whole(persist.id, partitions);
        let horizon = (reach == Reach::Near).then_some(Horizon { stamp, is_cached: &is_cached });
        let lineage = Lineage::for_round(node, horizon.as_ref());
        lineage.check()?;
        if self.context().0.config.check_captures {
            self.check_captures(&lineage, action)?;
        }

        lineage.settle_order(&|key| self.services().cached.holders(key));
        let mut is_outdated = false;
        for rdd in &lineage.rdds {
            for preparation in rdd.preparations().filter_map(|it| it.downcast_ref::<Preparation>())
            {
                preparation.ensure(self, &rdd.node, rdd.stamp)?;
                // Another job may have done the work, after the snapshot was taken.
                is_outdated |= rdd.is_outdated();
            }
        }
        lineage.rdds.iter().for_each(|rdd| rdd.node.planned_under.store(stamp, Ordering::SeqCst));
        // The horizon may have moved, and what has come into view has not been checked.
        if is_outdated { self.prepare(node, action, reach) } else { Ok(lineage) }
    }

    /// Refuses code that could not travel, before any task has run.
    fn check_captures(&self, lineage: &Lineage, action: Option<&Routine>) -> Result<()> {
        let mut refusal = Refusal::default();
        for rdd in &lineage.rdds {
            for shuffle in rdd.state.dependencies.iter().filter_map(Dependency::shuffle) {
                refusal.check(&shuffle.site, &shuffle.write)?;
            }
            refusal.check(&rdd.node.site, &rdd.state.compute)?;
        }
        action.map_or(Ok(()), |action| refusal.check(self.site(), action))?;
        refusal.into_result()
    }
}
