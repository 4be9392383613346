//! RDDs that can be made again when the only copy of a partition has been lost.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::Job;
use crate::lineage::{Lineage, Node};

/// The guard that marks such an RDD.
#[derive(Default)]
pub(crate) struct Restorable {
    pub is_lost: AtomicBool,
}

impl Job {
    /// Has the restorable RDDs in the lineage of `node` made again, and voids what was made from
    /// them. Returns whether there are any.
    pub(super) fn mark_lost(&self, node: &Arc<Node>) -> bool {
        let mut found = false;
        for rdd in &Lineage::of(node).rdds {
            for mark in rdd.state.guards.iter().filter_map(|it| it.downcast_ref::<Restorable>()) {
                mark.is_lost.store(true, Ordering::SeqCst);
                rdd.node.stamp.fetch_max(self.services().next_stamp(), Ordering::SeqCst);
                found = true;
            }
        }
        found
    }
}
