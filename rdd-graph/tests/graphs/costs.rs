//! What a run spends, in counts that do not depend on the machine.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rdd::graph::{Direction, Graph, Pregel, Vertex};
use rdd::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{by_key, threads};

fn path(ctx: &Context, edges: i64) -> Rdd<(u64, u64, f64)> {
    ctx.range(0..edges, 2).map(|n| (n as u64, n as u64 + 1, 1.0))
}

#[test]
fn a_thousand_rounds_along_a_path() {
    let ctx = threads(2).build().unwrap();
    let hops = by_key(Graph::from_edges(&path(&ctx, 1000)).bfs(0));
    assert!(hops.into_iter().eq((0..=1000).map(|n| (n, Some(n)))));
}

static MADE: AtomicU64 = AtomicU64::new(0);
static DROPPED: AtomicU64 = AtomicU64::new(0);
static MOST_ALIVE: AtomicU64 = AtomicU64::new(0);

#[derive(Serialize, Deserialize)]
struct Counted;

impl Counted {
    fn new() -> Self {
        let dropped = DROPPED.load(Relaxed);
        MOST_ALIVE.fetch_max(MADE.fetch_add(1, Relaxed) - dropped, Relaxed);
        Self
    }
}

impl Clone for Counted {
    fn clone(&self) -> Self {
        Self::new()
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        DROPPED.fetch_add(1, Relaxed);
    }
}

/// Passes a token on from vertex 0.
#[derive(Clone, Serialize, Deserialize)]
struct Relay {
    rounds: usize,
}

impl Pregel<u64, (), f64> for Relay {
    type State = Counted;
    type Message = ();

    fn start(&self, vertex: &mut Vertex<u64>, (): ()) -> (Counted, Option<()>) {
        (Counted::new(), (*vertex.key() == 0).then_some(()))
    }
    fn merge(&self, (): (), (): ()) {}
    fn update(&self, _: &mut Vertex<u64>, _: &mut Counted, token: Option<()>) -> Option<()> {
        token
    }
    fn max_rounds(&self) -> usize {
        self.rounds
    }
}

#[test]
fn a_round_with_one_active_vertex_neither_copies_nor_keeps_the_others() {
    let (ctx, vertices) = (threads(2).build().unwrap(), 50_000);
    Graph::from_edges(&path(&ctx, vertices as i64)).pregel(Relay { rounds: 1000 }).unwrap();
    assert!(MADE.load(Relaxed) < 15 * vertices, "{MADE:?}");
    assert!(MOST_ALIVE.load(Relaxed) < 4 * vertices, "{MOST_ALIVE:?}");
}

/// Keeps all vertices active. Each one's result is the most files that it has seen in a folder.
#[derive(Clone, Serialize, Deserialize)]
struct CountFiles(PathBuf);

fn files(folder: &Path) -> usize {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| if entry.path().is_dir() { files(&entry.path()) } else { 1 }).sum()
}

impl Pregel<u64, (), f64> for CountFiles {
    type State = usize;
    type Message = ();

    fn start(&self, _: &mut Vertex<u64>, (): ()) -> (usize, Option<()>) {
        (0, Some(()))
    }
    fn merge(&self, (): (), (): ()) {}
    fn update(&self, _: &mut Vertex<u64>, most: &mut usize, _: Option<()>) -> Option<()> {
        *most = files(&self.0).max(*most);
        Some(())
    }
    fn max_rounds(&self) -> usize {
        300
    }
}

#[test]
fn files_do_not_pile_up_over_the_rounds() {
    let folder = tempfile::tempdir().unwrap();
    let builder = threads(2).memory(64).scratch_dir(folder.path().join("scratch"));
    let ctx = builder.checkpoint_dir(folder.path().join("checkpoints")).build().unwrap();
    let seen = by_key(Graph::from_edges(&path(&ctx, 3)).pregel(CountFiles(folder.path().into())));
    assert!(seen.values().all(|files| (1..100).contains(files)), "{seen:?}");
}

static EDGES_BY_TASK: Mutex<[u64; 4]> = Mutex::new([0; 4]);

#[derive(Clone, Serialize, Deserialize)]
struct CountEdges;

impl Pregel<u64, (), f64> for CountEdges {
    type State = u64;
    type Message = u64;

    fn start(&self, vertex: &mut Vertex<u64>, (): ()) -> (u64, Option<u64>) {
        (0, (*vertex.key() != 0).then_some(1))
    }
    fn along(&self, one: &u64, _: &f64) -> Option<u64> {
        EDGES_BY_TASK.lock().unwrap()[TaskContext::get().unwrap().partition_id()] += 1;
        Some(*one)
    }
    fn merge(&self, a: u64, b: u64) -> u64 {
        a + b
    }
    fn update(&self, _: &mut Vertex<u64>, count: &mut u64, got: Option<u64>) -> Option<u64> {
        *count = got?;
        None
    }
    fn direction(&self) -> Direction {
        Direction::Both
    }
}

#[test]
fn the_edges_of_a_hub_are_spread_over_the_partitions() {
    let ctx = threads(4).build().unwrap();
    let spokes = ctx.range(1..40_001, 2).map(|n| n as u64);
    for star in [
        spokes.map(|n| (0, n, 1.0)),
        spokes.map(|n| (n, 0, 1.0)),
        spokes.map(|_| (0_u64, 1_u64, 1.0)),
    ] {
        let counts = Graph::from_edges(&star).pregel(CountEdges).unwrap();
        assert_eq!(counts.lookup(&0).unwrap(), [40_000]);
        let by_task = std::mem::take(&mut *EDGES_BY_TASK.lock().unwrap());
        assert!(by_task.iter().all(|&edges| edges < 12_000), "{by_task:?}");
    }
}

#[test]
fn the_index_is_made_once_and_goes_with_the_graph() {
    let ctx = threads(2).build().unwrap();
    let reads = ctx.accumulator(0_u64);
    let graph = Graph::from_edges(&path(&ctx, 9).map(rdd::capture!([reads] move |edge| {
        reads.add(1);
        edge
    })));
    let hops = graph.bfs(0).unwrap();
    graph.reverse().connected_components().unwrap();
    graph.page_rank(0.85, 2).unwrap();
    assert_eq!(reads.value(), 9);
    drop(graph);
    assert_eq!(ctx.persistent_rdds().len(), 1);
    assert_eq!(hops.unpersist().lookup(&9).unwrap(), [Some(9)]);
}

#[test]
fn a_graph_of_eight_times_the_budget() {
    const BUDGET: u64 = 1 << 20;
    const EDGES: u64 = 8 * BUDGET / size_of::<(u64, u64, f64)>() as u64;
    let ctx = threads(1).memory(BUDGET).build().unwrap();
    let tree = ctx.range(1..EDGES as i64 + 1, 1).map(|n| ((n as u64 - 1) / 100, n as u64, 1.0));
    let hops = Graph::from_edges(&tree).bfs(0).unwrap();
    assert!(ctx.last_job().unwrap().spilled_bytes > 8 * BUDGET && hops.num_partitions() >= 8);
    let counts = hops.values().count_by_value().unwrap();
    assert_eq!([0, 1, 2, 3].map(|hops| counts[&Some(hops)]), [1, 100, 10_000, EDGES - 10_100]);
}
