//! Tells which RDDs a later job could compute, and which only a recovery could.
//!
//! An RDD is in use while a handle to it exists, or while an RDD that is in use would read it. One
//! that has its shuffle written would not.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::{Dependency, Node};

/// Counts as one use of an RDD until it is dropped.
pub(crate) struct Use(Arc<Node>);

impl Use {
    pub fn of(node: &Arc<Node>) -> Self {
        node.uses.fetch_add(1, Ordering::Relaxed);
        Self(node.clone())
    }
}

impl Drop for Use {
    fn drop(&mut self) {
        end_uses(vec![self.0.clone()]);
    }
}

/// For a new node: its parents, each with one more use.
pub(crate) fn start_using(dependencies: &[Dependency]) -> Vec<Option<Arc<Node>>> {
    let start = |Dependency { parent, .. }: &Dependency| {
        parent.uses.fetch_add(1, Ordering::Relaxed);
        Some(parent.clone())
    };
    dependencies.iter().map(start).collect()
}

impl Node {
    /// Ends its use of the parents at these positions, unless it has done so.
    pub fn stop_using(&self, positions: Range<usize>) {
        end_uses(self.take_parents(positions));
    }

    fn take_parents(&self, positions: Range<usize>) -> Vec<Arc<Self>> {
        let mut parents = self.used_parents.lock();
        parents
            .iter_mut()
            .take(positions.end)
            .skip(positions.start)
            .filter_map(Option::take)
            .collect()
    }
}

fn end_uses(mut nodes: Vec<Arc<Node>>) {
    while let Some(node) = nodes.pop() {
        if node.uses.fetch_sub(1, Ordering::AcqRel) == 1 {
            let dependencies = node.read(|state| state.dependencies.clone());
            for shuffle in dependencies.iter().filter_map(Dependency::shuffle) {
                shuffle.retainer.users().iter().for_each(|user| user.is_spare(shuffle));
            }
            nodes.append(&mut node.take_parents(0..usize::MAX));
        }
    }
}
