//! The RDDs of a stage, cut down to a size that can be drawn.

use std::collections::{BTreeSet, HashMap, HashSet};

use rdd_core::events::{RddFigures, RddInfo};
use rdd_core::{CallSite, RddId, ShuffleId, StorageLevel};
use serde::Serialize;

use super::shortened;
use crate::clock::{Micros, micros};

/// A stage with more RDDs shows only its ends and its landmarks.
const MAX_WHOLE: usize = 16;
const KEPT_AT_EACH_END: usize = 3;
const MAX_LANDMARKS: usize = 4;

/// Parents come before children.
#[derive(Default, Serialize)]
pub struct Graph(Vec<GraphNode>);

/// One RDD, or a run of them that is described by its first.
#[derive(Serialize)]
struct GraphNode {
    rdd: RddId,
    rdds: usize,
    name: Option<String>,
    site: CallSite,
    partitions: usize,
    storage_level: Option<StorageLevel>,
    computed: bool,
    /// Known once an attempt has ended. The records of a run are those of its last RDD.
    records: Option<u64>,
    time_us: Micros,
    #[serde(skip)]
    members: Vec<RddId>,
    /// Places in the graph.
    parents: BTreeSet<usize>,
    shuffles: BTreeSet<ShuffleId>,
}

impl Graph {
    pub fn new(rdds: &[RddInfo], computed: &[bool]) -> Self {
        let mut nodes: Vec<GraphNode> = Vec::new();
        let mut places = HashMap::new();
        let mut in_run = false;
        for ((rdd, &computed), alone) in rdds.iter().zip(computed).zip(stands_alone(rdds)) {
            if alone || !in_run {
                nodes.push(GraphNode::empty(rdd));
            }
            in_run = !alone;
            let place = nodes.len() - 1;
            let parents = rdd.parents.iter().filter_map(|parent| places.get(parent).copied());
            let node = &mut nodes[place];
            node.rdds += 1;
            node.members.push(rdd.rdd);
            node.computed |= computed;
            node.parents.extend(parents.filter(|&parent| parent != place));
            node.shuffles.extend(&rdd.shuffles);
            places.insert(rdd.rdd, place);
        }
        Self(nodes)
    }

    pub fn add(&mut self, figures: &[RddFigures]) {
        let figures: HashMap<_, _> = figures.iter().map(|it| (it.rdd, it)).collect();
        for node in &mut self.0 {
            for member in node.members.iter().filter_map(|rdd| figures.get(rdd)) {
                node.records = Some(member.records);
                node.time_us = node.time_us.saturating_add(micros(member.time));
            }
        }
    }
}

impl GraphNode {
    fn empty(rdd: &RddInfo) -> Self {
        Self {
            rdd: rdd.rdd,
            rdds: 0,
            name: rdd.name.as_deref().map(shortened),
            site: rdd.site.clone(),
            partitions: rdd.partitions,
            storage_level: rdd.storage_level,
            computed: false,
            records: None,
            time_us: 0,
            members: Vec::new(),
            parents: BTreeSet::new(),
            shuffles: BTreeSet::new(),
        }
    }
}

/// Which RDDs get a node to themselves.
fn stands_alone(rdds: &[RddInfo]) -> Vec<bool> {
    let count = rdds.len();
    let is_at_an_end = |index| index < KEPT_AT_EACH_END || index + KEPT_AT_EACH_END >= count;
    let mut alone: Vec<_> = (0..count).map(|i| count <= MAX_WHOLE || is_at_an_end(i)).collect();
    let is_landmark = |&i: &usize| rdds[i].storage_level.is_some() || rdds[i].name.is_some();
    for index in (0..count).rev().filter(is_landmark).take(MAX_LANDMARKS) {
        alone[index] = true;
    }
    alone
}

/// Which RDDs a stage's tasks need: not those that only lead to one that is cached in full.
pub fn computed(rdds: &[RddInfo], is_cached: impl Fn(&RddInfo) -> bool) -> Vec<bool> {
    let mut needed: HashSet<_> = rdds.last().map(|last| last.rdd).into_iter().collect();
    for rdd in rdds.iter().rev() {
        if needed.contains(&rdd.rdd) && !is_cached(rdd) {
            needed.extend(&rdd.parents);
        }
    }
    rdds.iter().map(|rdd| needed.contains(&rdd.rdd)).collect()
}

/// The operator that decides a stage's partitions: a source, a shuffle, a `coalesce` or the like.
pub fn origin(rdds: &[RddInfo]) -> Option<&CallSite> {
    let mut origin = rdds.last()?;
    for rdd in rdds.iter().rev() {
        if origin.parents.first() == Some(&rdd.rdd) && rdd.partitions == origin.partitions {
            origin = rdd;
        }
    }
    Some(&origin.site)
}
