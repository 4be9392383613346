//! Chains, cliques and hubs cost no more than their size calls for.

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rdd::graph::Graph;
use rdd::prelude::*;

use crate::{by_key, threads};

/// A task has room for about 15,000 vertices.
const LITTLE_MEMORY: u64 = 4 << 20;

/// The stages that it takes to find the components of a path.
fn stages_for_path(ctx: &Context, vertices: i64) -> u64 {
    let graph = Graph::from_edges(&ctx.range(1..vertices, 2).map(|n| (n - 1, n, ())));
    let labels = graph.connected_components().unwrap();
    let stages = ctx.last_job().unwrap().stages_run;
    assert!(by_key(Ok(labels)).into_iter().eq((0..vertices).map(|n| (n, 0))));
    stages
}

#[test]
fn the_stages_for_a_path_grow_with_the_logarithm_of_its_length() {
    assert!(stages_for_path(&threads(2).build().unwrap(), 30_000) < 10);
    let ctx = threads(2).memory(LITTLE_MEMORY).build().unwrap();
    let [short, long] = [25_000, 100_000].map(|vertices| stages_for_path(&ctx, vertices));
    assert!(10 < short && short < long && long < short + 30, "{short} and {long}");
}

#[test]
fn components_that_do_not_fit_in_a_task_are_contracted() {
    let mut random = rand_pcg::Pcg64::seed_from_u64(1);
    let mut keys = Vec::from_iter((0..30_000).map(|n| n.to_string()));
    keys.shuffle(&mut random);
    let (mut rest, mut edges, mut expected) = (&keys[..], Vec::new(), Vec::new());
    while !rest.is_empty() {
        let size = (1 << random.random_range(0..13)).min(rest.len());
        let members = rest.split_off(..size).unwrap();
        // A path, a star or a tree.
        let shape = random.random_range(0..3);
        for at in 1..size {
            let earlier = [at - 1, 0, random.random_range(0..at)][shape];
            edges.push((members[at].clone(), members[earlier].clone(), ()));
        }
        let least = members.iter().min().unwrap();
        expected.extend(members.iter().map(|key| (key.clone(), least.clone())));
    }
    edges.shuffle(&mut random);

    let ctx = threads(2).memory(LITTLE_MEMORY).build().unwrap();
    let vertices = ctx.parallelize(keys.clone(), 3).map(|key| (key, ()));
    let labels = Graph::new(&vertices, &ctx.parallelize(edges, 5), ()).connected_components();
    assert!(ctx.last_job().unwrap().stages_run > 10);
    assert_eq!(by_key(labels), expected.into_iter().collect());
}

/// Gives the result's values, and the shuffled bytes for each edge, with those of the index.
fn measure<V: Data>(
    ctx: &Context,
    edges: &Rdd<(i64, i64, ())>,
    run: impl Fn(&Graph<i64, (), ()>) -> rdd::Result<Rdd<(i64, V)>>,
) -> (Vec<V>, u64) {
    let shuffled = || ctx.last_job().unwrap().shuffle_bytes_written;
    let (results, indexing) = (run(&Graph::from_edges(edges)), shuffled());
    let (values, counting) = (by_key(results).into_values().collect(), shuffled());
    (values, (indexing + counting) / edges.count().unwrap())
}

#[test]
fn triangles_shuffle_little_for_each_edge_of_a_clique() {
    const VERTICES: i64 = 300;
    for partitions in [2, 32] {
        let ctx = threads(partitions).build().unwrap();
        let clique = ctx.range(0..VERTICES, 2).flat_map(|a| (0..a).map(move |b| (a, b, ())));
        let (counts, bytes) = measure(&ctx, &clique, Graph::triangle_counts);
        assert_eq!(counts, [299 * 298 / 2; VERTICES as usize]);
        assert!(bytes < 400, "{bytes} bytes in {partitions} partitions");
        let (coefficients, bytes) = measure(&ctx, &clique, Graph::clustering_coefficients);
        assert_eq!(coefficients, [0.5; VERTICES as usize]);
        assert!(bytes < 400, "{bytes} bytes in {partitions} partitions");
    }
}

#[test]
fn triangles_shuffle_little_for_each_edge_of_a_hub() {
    const RIM: i64 = 20_000;
    let ctx = threads(2).memory(LITTLE_MEMORY).build().unwrap();
    let wheel = ctx.range(1..RIM + 1, 2).flat_map(|n| [(0, n, ()), (n, n % RIM + 1, ())]);
    let (counts, bytes) = measure(&ctx, &wheel, Graph::triangle_counts);
    assert_eq!((counts[0], &counts[1..]), (RIM as u64, &[2; RIM as usize][..]));
    assert!(bytes < 400, "{bytes}");
}

/// It is long and wide enough for far vertices to wait. All lanes leave vertex 0, and each vertex
/// has a road to three of the next row.
#[test]
fn distances_along_a_wide_road_are_those_of_a_sweep() {
    const LANES: usize = 3000;
    const ROWS: usize = 40;
    let mut random = rand_pcg::Pcg64::seed_from_u64(2);
    let mut edges = Vec::from_iter((1..=LANES).map(|lane| (0, lane, 0.0)));
    for from in 1..=LANES * ROWS {
        for to in [from + LANES - 1, from + LANES, from + LANES + 1] {
            edges.push((from, to, f64::from(random.random_range(0..1000_u32)) / 7.0));
        }
    }
    let mut expected = vec![f64::INFINITY; LANES * (ROWS + 1) + 2];
    expected[0] = 0.0;
    for &(from, to, weight) in &edges {
        expected[to] = expected[to].min(expected[from] + weight);
    }

    let ctx = threads(2).build().unwrap();
    let found = by_key(Graph::from_edges(&ctx.parallelize(edges, 2)).shortest_paths(0));
    assert!(found.into_values().eq(expected.into_iter().map(Some)));
}
