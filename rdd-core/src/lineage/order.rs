//! Works out which retained data must be computed in a fixed order.
//!
//! Within a stage, each step asks its parents for the order that it needs. A shuffle or a cache
//! outlives its job and must come back the same, so its order is settled once and for all.

use super::{Holders, Lineage};
use crate::protocol::CacheKey;

impl Lineage {
    /// Call it before any stage of the lineage runs.
    pub fn settle_order(&self, holders: Holders) {
        let mut is_needed = vec![false; self.rdds.len()];
        for (position, rdd) in self.rdds.iter().enumerate().rev() {
            let mut is_fixed = is_needed[position];
            if let Some(persist) = &rdd.state.persist {
                if is_fixed {
                    let is_cached = |&partition: &usize| {
                        let key = CacheKey::whole(persist.id, partition);
                        !holders(key).is_empty()
                    };
                    let cached = || (0..rdd.node.partitions).filter(is_cached).collect();
                    persist.fixed_order.get_or_init(cached);
                }
                is_fixed = persist.fixed_order.get().is_some();
            }
            let wanted = rdd.node.input_order.is_needed(is_fixed);
            for dependency in &*rdd.state.dependencies {
                let settled = dependency.shuffle().map(|it| *it.fixed_order.get_or_init(|| wanted));
                is_needed[self.position(dependency)] |= settled.unwrap_or(wanted);
            }
        }
    }
}
