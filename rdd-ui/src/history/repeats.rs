//! Notices an RDD that more than one stage computes.

use std::collections::HashMap;

use rdd_core::events::{RddInfo, StageInfo};
use rdd_core::{CallSite, RddId, StageId};

use super::shortened;

/// Beyond this many RDDs, counting starts afresh.
const MAX_RDDS: usize = 100_000;

/// For each RDD that is not cached: how many stages computed it, and the latest.
#[derive(Default)]
pub struct Repeats(HashMap<RddId, (u64, StageId)>);

/// An RDD that a stage computes again.
pub struct Repeat {
    pub name: Option<String>,
    pub site: CallSite,
    pub times: u64,
    pub earlier: StageId,
}

impl Repeats {
    /// Counts a new stage. Returns the last of its RDDs that is a repeat: the one to cache.
    pub fn observe(&mut self, stage: &StageInfo, computed: &[bool]) -> Option<Repeat> {
        // The rounds of a `take` compute different partitions, and repeat nothing.
        if stage.tasks < stage.rdds.last()?.partitions {
            return None;
        }
        if self.0.len() > MAX_RDDS {
            self.0.clear();
        }
        let mut last = None;
        for (rdd, &computed) in stage.rdds.iter().zip(computed) {
            if computed && could_be_cached(rdd) {
                let (times, latest) = self.0.entry(rdd.rdd).or_default();
                *times += 1;
                if *times > 1 {
                    last = Some((rdd, *times, *latest));
                }
                *latest = stage.stage;
            }
        }
        last.map(|(rdd, times, earlier)| {
            let name = rdd.name.as_deref().map(shortened);
            Repeat { name, site: rdd.site.clone(), times, earlier }
        })
    }
}

fn could_be_cached(rdd: &RddInfo) -> bool {
    let is_free = matches!(rdd.site.operator(), "parallelize" | "range");
    rdd.storage_level.is_none() && !is_free
}
