//! Decides how much of a lineage a round plans with, so that a loop which never cuts its lineage
//! costs the same in every round.
//!
//! A round needs what lies between its RDD and the shuffles and caches that exist. It also takes a
//! little of what lies behind those, for recovery. Anything further back is a stub. A task that
//! reaches a stub has the round planned again, whole.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::{Checkpoint, Dependency, Link, Node, NodeState, Persist, Union};
use crate::protocol::{TaskFailure, TaskOutput};
use crate::task::routine;
use crate::worker::Failure;
use crate::{Error, Result};

/// How many RDDs behind the existing shuffles and caches a round plans with.
const RDDS_FOR_RECOVERY: usize = 64;

pub(crate) struct Horizon<'a> {
    /// The latest stamp. An RDD that was last planned under another may be void without knowing.
    pub stamp: u64,
    /// Whether all of so many partitions are cached.
    pub is_cached: &'a dyn Fn(&Persist, usize) -> bool,
}

impl Horizon<'_> {
    /// The state of each RDD that the round plans with, stubs aside.
    pub(super) fn survey(&self, root: &Arc<Node>) -> HashMap<*const Node, NodeState> {
        let mut states = HashMap::new();
        let (mut needed, mut behind) = (vec![root.clone()], VecDeque::new());
        while let Some(node) = needed.pop() {
            if states.contains_key(&Arc::as_ptr(&node)) {
                continue;
            }
            let state = flattened(&node);
            let is_cached =
                state.persist.as_ref().is_some_and(|it| (self.is_cached)(it, node.partitions));
            for (position, dependency) in state.dependencies.iter().enumerate() {
                let is_written =
                    dependency.shuffle().is_some_and(|it| it.is_written.load(Ordering::Relaxed));
                if is_written {
                    node.stop_using(position..position + 1);
                }
                match is_cached || is_written {
                    true => behind.push_back(dependency.parent.clone()),
                    false => needed.push(dependency.parent.clone()),
                }
            }
            states.insert(Arc::as_ptr(&node), state);
        }
        let mut room = RDDS_FOR_RECOVERY;
        while let Some(node) = behind.pop_front() {
            let can_be_stub = room == 0 && node.planned_under.load(Ordering::SeqCst) == self.stamp;
            if can_be_stub || states.contains_key(&Arc::as_ptr(&node)) {
                continue;
            }
            room = room.saturating_sub(1);
            let state = flattened(&node);
            if state.was_unpersisted && state.persist.is_none() {
                node.stop_using(0..usize::MAX);
            }
            behind.extend(state.dependencies.iter().map(|dependency| dependency.parent.clone()));
            states.insert(Arc::as_ptr(&node), state);
        }
        states
    }
}

/// An RDD without its ancestry. Only its cached partitions can be read.
pub(super) fn stub(node: &Node) -> NodeState {
    let compute = routine((), |_, partition| -> Result<TaskOutput> {
        partition.task().journal().fail(|| Failure::Report(TaskFailure::BeyondPlan));
        Err(Error::other("a partition is needed that the round has no plan for"))
    });
    let (dependencies, preparations) = Default::default();
    NodeState { dependencies, compute, preparations, is_stub: true, ..node.state() }
}

/// The state of an RDD. A union of unions gets their parents as its own, so that its tasks need
/// not pass through them.
pub(super) fn flattened(node: &Node) -> NodeState {
    let mut state = node.state();
    let Some(union) = node.union.filter(|_| state.checkpoint != Checkpoint::Stored) else {
        return state;
    };
    let is_plain = |state: &NodeState| {
        state.persist.is_none() && state.defect.is_none() && state.checkpoint == Checkpoint::No
    };
    let mut pending = Vec::from_iter(state.dependencies.iter().rev().map(|it| it.parent.clone()));
    let (mut dependencies, mut start) = (Vec::new(), 0);
    while let Some(parent) = pending.pop() {
        if parent.union == Some(union) && parent.partitions > 0 && parent.read(is_plain) {
            parent.read(|it| {
                pending.extend(it.dependencies.iter().rev().map(|it| it.parent.clone()))
            });
            continue;
        }
        let link = match union {
            Union::EndToEnd => Link::Range { parent_start: 0, start, length: parent.partitions },
            Union::SideBySide => Link::OneToOne,
        };
        start += parent.partitions;
        dependencies.push(Dependency { parent, link });
    }
    state.dependencies = dependencies.into();
    state
}
