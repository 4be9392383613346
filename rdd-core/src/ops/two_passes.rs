//! Has an operator that reads its input twice compute it once.

use std::any::type_name;
use std::sync::Arc;

use super::NodeSpec;
use crate::cache::read_through;
use crate::lineage::{Node, Persist};
use crate::protocol::Grain;
use crate::task::{Routine, routine};
use crate::{CallSite, Data, Dependency, Rdd, StorageLevel};

impl<T: Data> Rdd<T> {
    /// The same records. What [`first_pass`](crate::Partition::first_pass) reads of them is kept at
    /// `level` for the next reader.
    pub(super) fn kept_between_passes(&self, site: &CallSite, level: StorageLevel) -> Self {
        if is_at_hand(&self.node) {
            return self.clone();
        }
        let compute = routine((), |_, partition| partition.input::<T>());
        let kept: Self = copy_of(Dependency::one_to_one(self), site, compute).build(&self.driver);
        let read = routine((), |_, partition| read_through::<T>(partition));
        mark(&kept.node, Persist::new(self.driver.next_cache_id(), level, read));
        kept
    }
}

fn is_at_hand(node: &Node) -> bool {
    matches!(node.kind, "ParallelCollectionRDD" | "RangeRDD")
        || node.read(|state| state.persist.is_some())
}

fn copy_of(input: Dependency, site: &CallSite, compute: Routine) -> NodeSpec {
    let spec = NodeSpec::new("KeptRDD", site.clone(), input.parent.partitions, compute);
    spec.reading(&[input]).grain(Grain::Record).keeping_counts()
}

fn mark(node: &Node, mut persist: Persist) {
    persist.is_transient = true;
    node.update(|state| state.persist = Some(Arc::new(persist)));
}

/// For an operator that encodes nothing by itself: the disk only if that cannot change a record.
/// A type of the user's own may have a field that serde skips, and nothing tells whether it has.
pub(super) fn lossless_level<T>() -> StorageLevel {
    level_by_name(type_name::<T>())
}

fn level_by_name(name: &str) -> StorageLevel {
    let paths = name.split(|c: char| !c.is_alphanumeric() && c != '_' && c != ':');
    let mut crates = paths.filter_map(|path| Some(path.split_once("::")?.0));
    match crates.all(|name| ["core", "alloc", "std", "chrono", "serde_json"].contains(&name)) {
        true => StorageLevel::MemoryAndDisk,
        false => StorageLevel::MemoryOnly,
    }
}
