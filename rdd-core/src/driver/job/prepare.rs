//! What a job does with a lineage before it plans a round.

use std::sync::Arc;

use super::Job;
use crate::graph::{Dependency, Lineage, Node};
use crate::task::Routine;
use crate::{CallSite, Error, Result};

impl Job {
    /// Checks the lineage of `node`, and does the sampling, counting and checkpointing that it is
    /// waiting for. Returns it as it is after that.
    pub(crate) fn prepare(&self, node: &Arc<Node>) -> Result<Lineage> {
        if node.context != self.driver.token() {
            return Err(Error::invalid_input("an RDD or partitioner belongs to another context"));
        }
        let lineage = Lineage::of(node);
        lineage.check()?;
        let computes = lineage.rdds.iter().map(|rdd| (&rdd.node.site, &rdd.state.compute));
        let shuffles = lineage.shuffles().filter_map(Dependency::shuffle);
        self.check_captures(
            computes.chain(shuffles.map(|shuffle| (&shuffle.site, &shuffle.write))),
        )?;

        let mut is_outdated = false;
        for rdd in &lineage.rdds {
            for preparation in rdd.preparations() {
                preparation.ensure(self, &rdd.node, rdd.stamp)?;
                // Another job may have done the work, after the snapshot was taken.
                is_outdated |= rdd.is_outdated();
            }
        }
        Ok(if is_outdated { Lineage::of(node) } else { lineage })
    }

    /// Refuses code that could not travel, before any task has run.
    pub(super) fn check_captures<'a>(
        &self,
        routines: impl IntoIterator<Item = (&'a CallSite, &'a Routine)>,
    ) -> Result<()> {
        if self.driver.0.config.check_captures {
            for (site, routine) in routines {
                routine.pack(None).map_err(|error| error.context(site))?;
            }
        }
        Ok(())
    }
}
