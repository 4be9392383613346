//! The components of as many edges as fit in one task, by union and find.

use rdd_core::{Batches, Key, TaskContext};

use crate::index::{Dictionary, indexed_bytes};

/// Edges are numbered in groups of this many. It is fixed, so that a task which runs again
/// starts its new forests at the same edges.
const GROUP: usize = 1024;

/// Pairs that join the same vertices as `edges` do: each vertex with the least of its component.
/// Once a forest takes `room` bytes, the next begins, so a vertex may come more than once.
pub(super) fn span<K: Key + Ord>(edges: Batches<(K, K)>, room: u64) -> Batches<(K, K)> {
    let (mut edges, mut group) = (edges.records().fuse(), Vec::new());
    Batches::from_fn(move |_| {
        let (mut keys, mut forest) = (Dictionary::new(), Forest::default());
        let mut ends = [Vec::new(), Vec::new()];
        let (task, mut bytes, mut reserved) = (TaskContext::get(), 0, Vec::new());
        while bytes < room {
            group.clear();
            group.extend(edges.by_ref().take(GROUP));
            if group.is_empty() {
                break;
            }
            let known = keys.keys.len();
            ends.iter_mut().for_each(Vec::clear);
            keys.number(&group, |edge| &edge.0, &mut ends[0]);
            keys.number(&group, |edge| &edge.1, &mut ends[1]);
            forest.join(keys.keys.len(), &ends);
            let more = indexed_bytes(&keys.keys[known..]);
            reserved.extend(task.as_ref().map(|task| task.reserve(more)));
            bytes += more;
        }
        Ok((!keys.keys.is_empty()).then(|| with_least(&keys.keys, &forest.into_roots())))
    })
}

fn with_least<K: Ord + Clone>(keys: &[K], roots: &[u32]) -> Vec<(K, K)> {
    let mut least = Vec::from_iter(0..keys.len() as u32);
    for (vertex, &root) in (0..).zip(roots) {
        let least = &mut least[root as usize];
        if keys[vertex as usize] < keys[*least as usize] {
            *least = vertex;
        }
    }
    let labels = roots.iter().map(|&root| keys[least[root as usize] as usize].clone());
    Vec::from_iter(keys.iter().cloned().zip(labels))
}

/// A tree for each component. No vertex has a greater number than its children.
#[derive(Default)]
struct Forest {
    parents: Vec<u32>,
}

impl Forest {
    /// Adds the edges between these ends, which are all below `vertices`.
    fn join(&mut self, vertices: usize, [sources, targets]: &[Vec<u32>; 2]) {
        self.parents.extend(self.parents.len() as u32..vertices as u32);
        for (&source, &target) in sources.iter().zip(targets) {
            // In a large component most ends have the root as their parent.
            if self.parents[source as usize] != self.parents[target as usize] {
                let (a, b) = (self.root(source), self.root(target));
                self.parents[a.max(b) as usize] = a.min(b);
            }
        }
    }

    /// Halves the way there as it goes.
    fn root(&mut self, mut vertex: u32) -> u32 {
        while self.parents[vertex as usize] != vertex {
            let grandparent = self.parents[self.parents[vertex as usize] as usize];
            self.parents[vertex as usize] = grandparent;
            vertex = grandparent;
        }
        vertex
    }

    fn into_roots(mut self) -> Vec<u32> {
        for vertex in 0..self.parents.len() {
            self.parents[vertex] = self.parents[self.parents[vertex] as usize];
        }
        self.parents
    }
}
