//! What a job does with a lineage before it plans a round.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::Job;
use crate::lineage::{Horizon, Lineage, Node, Persist};
use crate::task::Routine;
use crate::{Error, Result};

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
        let foreign = || Error::invalid_input("an RDD or partitioner belongs to another context");
        if node.context != self.context().token() {
            return Err(foreign());
        }
        let stamp = self.services().stamp.load(Ordering::SeqCst);
        let is_cached =
            |persist: &Persist, partitions| self.services().cached.is_whole(persist.id, partitions);
        let horizon = (reach == Reach::Near).then_some(Horizon { stamp, is_cached: &is_cached });
        let lineage = Lineage::for_round(node, horizon.as_ref());
        lineage.check()?;
        if self.context().0.config.check_captures {
            // Code that could not travel is refused before any task has run.
            let mut refusal = lineage.check_captures()?;
            action.map_or(Ok(()), |action| refusal.check(self.site(), action))?;
            refusal.into_result()?;
        }

        lineage.settle_order(&|key| self.services().cached.holders(key));
        let mut is_outdated = false;
        for rdd in &lineage.rdds {
            for ticket in rdd.preparations() {
                let preparation = self.context().0.preparations.get(ticket).ok_or_else(foreign)?;
                preparation.ensure(self, &rdd.node, rdd.stamp)?;
                // Another job may have done the work, after the snapshot was taken.
                is_outdated |= rdd.is_outdated();
            }
        }
        lineage.rdds.iter().for_each(|rdd| rdd.node.planned_under.store(stamp, Ordering::SeqCst));
        // The horizon may have moved, and what has come into view has not been checked.
        if is_outdated { self.prepare(node, action, reach) } else { Ok(lineage) }
    }

    /// Has the restorable RDDs in the lineage of `node` made again, and voids what was made from
    /// them. Returns whether there are any.
    pub(super) fn mark_lost(&self, node: &Arc<Node>) -> bool {
        let mut found = false;
        for rdd in &Lineage::of(node).rdds {
            if let Some(is_lost) = &rdd.state.is_lost {
                is_lost.store(true, Ordering::SeqCst);
                rdd.node.stamp.fetch_max(self.services().next_stamp(), Ordering::SeqCst);
                found = true;
            }
        }
        found
    }
}
