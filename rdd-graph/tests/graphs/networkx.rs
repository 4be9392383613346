//! The algorithms agree with NetworkX. `record_networkx.py` writes the recording.

use std::collections::BTreeMap;

use rdd::graph::Graph;
use serde::Deserialize;

use crate::{assert_close, by_key, threads};

#[derive(Deserialize)]
struct Recording {
    edges: Vec<(u64, u64, f64)>,
    hops: Vec<Option<u64>>,
    distances: Vec<Option<f64>>,
    components: Vec<u64>,
    strong_components: Vec<u64>,
    ranks: Vec<f64>,
    triangles: Vec<u64>,
    undirected_clustering: Vec<f64>,
}

fn numbered<T>(values: Vec<T>) -> BTreeMap<u64, T> {
    (0..).zip(values).collect()
}

#[test]
fn a_random_graph() {
    let recorded: Recording = serde_json::from_str(include_str!("networkx.json")).unwrap();
    let ctx = threads(2).build().unwrap();
    let vertices = ctx.parallelize((0..recorded.ranks.len() as u64).map(|key| (key, ())), 2);
    let graph = Graph::new(&vertices, &ctx.parallelize(recorded.edges, 3), ());
    assert_eq!(by_key(graph.bfs(0)), numbered(recorded.hops));
    assert_eq!(by_key(graph.shortest_paths(0)), numbered(recorded.distances));
    assert_eq!(by_key(graph.connected_components()), numbered(recorded.components));
    assert_eq!(by_key(graph.strongly_connected_components()), numbered(recorded.strong_components));
    assert_close(&by_key(graph.page_rank(0.85, 200)), &numbered(recorded.ranks));
    assert_eq!(by_key(graph.triangle_counts()), numbered(recorded.triangles));
    let undirected = Graph::new(&vertices, &graph.edges().union(&graph.reverse().edges()), ());
    let clustering = by_key(undirected.clustering_coefficients());
    assert_close(&clustering, &numbered(recorded.undirected_clustering));
}
