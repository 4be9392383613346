//! A consistent copy of an RDD's ancestry, for one round to plan with.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use foldhash::HashMap;

use super::horizon::{flattened, stub};
use super::{Checkpoint, Dependency, Horizon, Node, NodeState};
use crate::Result;
use crate::protocol::Ticket;
use crate::ship::Refusal;

/// An RDD as it was when a round was planned.
pub(crate) struct Snapshot {
    pub node: Arc<Node>,
    pub state: NodeState,
    /// The highest stamp of any shuffle or cache upstream.
    pub stamp: u64,
    /// The stamp of its own cache.
    pub cache_stamp: u64,
}

impl Snapshot {
    /// Whether computing it makes a stage a barrier stage.
    pub fn is_barrier(&self) -> bool {
        self.node.barrier && self.state.checkpoint != Checkpoint::Stored
    }

    /// The stamp of what is made from it, which also rises when its cache changes.
    pub fn readers_stamp(&self) -> u64 {
        self.stamp.max(self.cache_stamp)
    }

    /// Whether the RDD has changed since.
    pub fn is_outdated(&self) -> bool {
        self.node.read(|state| state.revision) != self.state.revision
    }

    /// The work that must be done before the RDD is computed, in order.
    pub fn preparations(&self) -> impl Iterator<Item = &Arc<Ticket>> {
        let shuffles = self.state.dependencies.iter().filter_map(Dependency::shuffle);
        shuffles.filter_map(|shuffle| shuffle.preparation.as_ref()).chain(&self.state.preparations)
    }
}

pub(crate) struct Lineage {
    /// Parents first; the last is the RDD itself.
    pub rdds: Vec<Arc<Snapshot>>,
    /// By address, since the RDDs of two contexts may have equal ids.
    positions: HashMap<*const Node, usize>,
}

impl Lineage {
    /// The whole lineage, as the user built it.
    pub fn of(root: &Arc<Node>) -> Self {
        Self::with(root, &mut |node| node.state())
    }

    /// What a round plans with: up to the horizon, if there is one.
    pub fn for_round(root: &Arc<Node>, horizon: Option<&Horizon>) -> Self {
        let Some(mut states) = horizon.map(|horizon| horizon.survey(root)) else {
            return Self::with(root, &mut |node| flattened(node));
        };
        Self::with(root, &mut |node| {
            states.remove(&Arc::as_ptr(node)).unwrap_or_else(|| stub(node))
        })
    }

    /// `state_of` is asked once for each RDD.
    fn with(root: &Arc<Node>, state_of: &mut dyn FnMut(&Arc<Node>) -> NodeState) -> Self {
        let mut lineage = Self { rdds: Vec::new(), positions: HashMap::default() };
        let mut path = vec![(root.clone(), state_of(root), 0)];
        while let Some((_, state, next)) = path.last_mut() {
            if let Some(Dependency { parent, .. }) = state.dependencies.get(*next) {
                *next += 1;
                if !lineage.positions.contains_key(&Arc::as_ptr(parent)) {
                    let visit = (parent.clone(), state_of(parent), 0);
                    path.push(visit);
                }
            } else if let Some((node, state, _)) = path.pop() {
                lineage.push(node, state);
            }
        }
        lineage
    }

    fn push(&mut self, node: Arc<Node>, state: NodeState) {
        let stamps = state.dependencies.iter().map(|dependency| {
            let stamp = dependency.shuffle().map(|s| s.stamp.load(Ordering::SeqCst));
            self.parent(dependency).readers_stamp().max(stamp.unwrap_or(0))
        });
        // It never falls, not even when a checkpoint cuts off the shuffle that raised it.
        let stamp = stamps.max().unwrap_or(0);
        let stamp = node.stamp.fetch_max(stamp, Ordering::SeqCst).max(stamp);
        self.positions.insert(Arc::as_ptr(&node), self.rdds.len());
        let cache_stamp =
            state.persist.as_ref().map_or(0, |persist| persist.stamp.load(Ordering::SeqCst));
        self.rdds.push(Arc::new(Snapshot { node, state, stamp, cache_stamp }));
    }

    pub fn position(&self, dependency: &Dependency) -> usize {
        self.positions[&Arc::as_ptr(&dependency.parent)]
    }

    pub fn parent(&self, dependency: &Dependency) -> &Arc<Snapshot> {
        &self.rdds[self.position(dependency)]
    }

    /// The stamp of the RDD itself.
    pub fn stamp(&self) -> u64 {
        self.rdds.last().map_or(0, |rdd| rdd.readers_stamp())
    }

    /// Reports the first misuse in the lineage.
    pub fn check(&self) -> Result<()> {
        self.rdds.iter().find_map(|rdd| rdd.state.defect.clone()).map_or(Ok(()), Err)
    }

    /// Finds the closures that could not travel.
    pub fn check_captures(&self) -> Result<Refusal> {
        let mut refusal = Refusal::default();
        for rdd in &self.rdds {
            for shuffle in rdd.state.dependencies.iter().filter_map(Dependency::shuffle) {
                refusal.check(&shuffle.site, &shuffle.write)?;
            }
            refusal.check(&rdd.node.site, &rdd.state.compute)?;
        }
        Ok(refusal)
    }

    /// The positions of the RDD at `last` and of all that it reads without a shuffle, ascending.
    pub fn stage_members(&self, last: usize) -> Vec<usize> {
        let mut members = vec![last];
        let mut seen = HashSet::from([last]);
        let mut next = 0;
        while let Some(&member) = members.get(next) {
            let dependencies = self.rdds[member].state.dependencies.iter();
            let narrow = dependencies.filter(|dependency| dependency.shuffle().is_none());
            members.extend(narrow.map(|d| self.position(d)).filter(|&parent| seen.insert(parent)));
            next += 1;
        }
        members.sort_unstable();
        members
    }

    /// The shuffle dependencies, each after all that it needs.
    pub fn shuffles(&self) -> impl Iterator<Item = &Dependency> {
        let dependencies = self.rdds.iter().flat_map(|rdd| rdd.state.dependencies.iter());
        dependencies.filter(|dependency| dependency.shuffle().is_some())
    }
}
