//! Connected components, by contraction.
//!
//! Each task replaces its edges with a [`forest`], which joins the same vertices. If all forests fit
//! in one task, that task finishes the work. If not, each vertex merges into the first in a random
//! order among itself and its neighbours. That leaves at most three quarters of those that have a
//! neighbour, on average, so the rounds grow with the logarithm of their number, whatever the shape.

mod forest;

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use rdd_core::{Broadcast, CallSite, Data, Job, Key, Rdd, Result, StorageLevel};

use crate::Graph;
use crate::cuts::{detach, settle};
use crate::index::{indexed_bytes, task_room};
use crate::parts::narrow;

/// Each vertex with a vertex that stands for its component, or the two ends of each edge.
type Pairs<K> = Rdd<(K, K)>;

impl<K: Key + Ord, V: Data, E: Data> Graph<K, V, E> {
    /// For each vertex, the least vertex that it reaches if edges go both ways.
    ///
    /// ```
    /// # use rdd::graph::Graph;
    /// # let ctx = rdd::Context::local(2)?;
    /// let graph = Graph::from_edges(&ctx.parallelize([(2, 1, ()), (2, 3, ()), (4, 4, ())], 2));
    /// assert_eq!(graph.connected_components()?.sort_by_key().values().collect()?, [1, 1, 1, 4]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn connected_components(&self) -> Result<Rdd<(K, K)>> {
        let (graph, site) = (self.clone(), CallSite::here("connected_components"));
        self.job(&site.clone(), |job| {
            let (graph, site) = (graph.clone(), site.clone());
            detach(job, move |job| settle(job, components(job, graph.links(&site))?))
        })
    }
}

fn components<K: Key + Ord>(job: &Job, mut edges: Pairs<K>) -> Result<Pairs<K>> {
    let cores = job.context().default_parallelism();
    let (room, mut merges) = (room(job, cores)?, Vec::new());
    let mut labels = loop {
        let forests = spanned(&edges, room).persist(StorageLevel::MemoryAndDisk);
        let sizes = job.run(&forests, |_, pairs| {
            pairs.map(|batch| Ok(indexed_bytes(&batch?))).sum::<Result<u64>>()
        })?;
        if sizes.iter().sum::<u64>() <= room {
            break spanned(&forests.coalesce(1), u64::MAX);
        }
        let leaders;
        (leaders, edges) = contract(&forests, merges.len() as u64, cores);
        merges.push(leaders);
    };
    if merges.is_empty() {
        return Ok(labels.partition_by(cores));
    }
    while let Some(leaders) = merges.pop() {
        let followers = leaders.map(|(vertex, leader)| (leader, vertex));
        let joined = followers.left_outer_join_with(cores, &labels);
        labels = joined.map(|(leader, (vertex, label))| (vertex, label.unwrap_or(leader)));
    }
    Ok(named_by_least(&labels).partition_by(cores))
}

/// The memory that a forest may take, on the executor that has the least.
fn room(job: &Job, cores: usize) -> Result<u64> {
    let shares = job.run(&job.context().range(0..0, cores), |task, _| Ok(task.memory_share()))?;
    Ok(task_room(shares.into_iter().min().unwrap_or(0)))
}

fn spanned<K: Key + Ord>(edges: &Pairs<K>, room: u64) -> Pairs<K> {
    let room = Broadcast::new(room);
    narrow(edges, move |edges| forest::span(edges, *room)).build()
}

/// The leader that each vertex merges into, and the edges between different leaders.
fn contract<K: Key + Ord>(edges: &Pairs<K>, round: u64, cores: usize) -> (Pairs<K>, Pairs<K>) {
    let round = Broadcast::new(round);
    let offers = edges.flat_map(move |(a, b)| {
        let rank = |key: &K| (FixedState::with_seed(*round).hash_one(key), key.clone());
        let first = rank(&a).min(rank(&b));
        [(a, first.clone()), (b, first)]
    });
    let leaders = offers.reduce_by_key_with(cores, Ord::min).map_values(|(_, leader)| leader);
    let to_leader = |edges: Pairs<K>| edges.join_with(cores, &leaders).values();
    let between = to_leader(to_leader(edges.filter(|(a, b)| a != b))).filter(|(a, b)| a != b);
    (leaders, between)
}

/// Gives each vertex the least of those that have its label.
pub(super) fn named_by_least<K: Key + Ord>(labels: &Pairs<K>) -> Pairs<K> {
    let members = labels.map(|(vertex, label)| (label, vertex));
    members.join(&members.reduce_by_key(K::min)).values()
}
