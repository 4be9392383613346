//! The algorithms give what their definitions say.

use rdd::graph::Graph;
use rdd::prelude::*;
use rdd::{ErrorKind, Result};

use crate::model::Model;
use crate::{assert_close, by_key, processes, threads};

fn assert_agrees(model: &Model, graph: &Graph<String, (), f64>) {
    // It reads the edges at first, and later the index.
    assert_eq!(by_key(graph.connected_components()), model.components());
    let hops = model.distances("0", |_| 1.0);
    assert_eq!(by_key(graph.bfs("0".into())), model.each(|it| hops[it].map(|hops| hops as u64)));
    assert_eq!(by_key(graph.shortest_paths("0".into())), model.distances("0", |weight| weight));
    assert_eq!(by_key(graph.connected_components()), model.components());
    assert_eq!(by_key(graph.strongly_connected_components()), model.strong_components());
    assert_close(&by_key(graph.page_rank(0.85, 4)), &model.page_rank(0.85, 4));
    assert_eq!(by_key(graph.label_propagation(3)), model.labels(3));
    assert_eq!(by_key(graph.triangle_counts()), model.triangles());
    assert_close(&by_key(graph.clustering_coefficients()), &model.clustering());
}

fn assert_agrees_both_ways(ctx: &Context, seed: u64) {
    println!("seed {seed}");
    let model = Model::random(seed);
    let graph = model.graph(ctx);
    assert_agrees(&model, &graph);
    assert_agrees(&model.reversed(), &graph.reverse());
}

#[test]
fn random_graphs_on_threads() {
    for seed in 0..9 {
        assert_agrees_both_ways(&threads(1 + seed as usize % 3).build().unwrap(), seed);
    }
}

#[test]
fn random_graphs_across_processes() {
    assert_agrees_both_ways(&processes().build().unwrap(), 9);
}

#[test]
fn a_random_graph_with_checkpoints_and_no_memory() {
    let folder = tempfile::tempdir().unwrap();
    let ctx = threads(2).memory(64).checkpoint_dir(folder.path()).build().unwrap();
    let model = Model::random(10);
    assert_agrees(&model, &model.graph(&ctx));
}

#[test]
fn no_rounds_leave_the_start() {
    let (ctx, model) = (threads(2).build().unwrap(), Model::random(1));
    assert_close(&by_key(model.graph(&ctx).page_rank(0.85, 0)), &model.page_rank(0.85, 0));
    assert_eq!(by_key(model.graph(&ctx).label_propagation(0)), model.labels(0));
}

#[test]
fn an_empty_graph_has_empty_results() {
    let ctx = threads(2).build().unwrap();
    for edges in [ctx.parallelize(Vec::<(String, String, f64)>::new(), 2), ctx.union([])] {
        let graph = Graph::from_edges(&edges);
        assert!(by_key(Ok(graph.degrees())).is_empty());
        assert!(by_key(graph.connected_components()).is_empty());
        assert!(by_key(graph.strongly_connected_components()).is_empty());
        assert!(by_key(graph.page_rank(0.85, 3)).is_empty());
        assert!(by_key(graph.label_propagation(3)).is_empty());
        assert!(by_key(graph.clustering_coefficients()).is_empty());
        assert_refused(graph.bfs("a".into()), "the source is not a vertex");
    }
}

#[track_caller]
fn assert_refused<T>(result: Result<Rdd<T>>, cause: &str) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
    assert!(error.to_string().contains(cause) && error.to_string().contains(file!()), "{error}");
}

#[test]
fn wrong_arguments_are_errors_that_name_the_caller() {
    let ctx = threads(2).build().unwrap();
    let graph = |weight| {
        let edges = [("a", "b", 1.0), ("c", "d", weight)].map(|(a, b, w)| (a.into(), b.into(), w));
        Graph::<String, (), f64>::from_edges(&ctx.parallelize(edges, 2))
    };
    assert_refused(graph(1.0).bfs("x".into()), "the source is not a vertex");
    assert_refused(graph(1.0).shortest_paths("x".into()), "the source is not a vertex");
    assert_refused(graph(-0.5).shortest_paths("a".into()), "the weight -0.5");
    assert_refused(graph(f64::NAN).shortest_paths("a".into()), "the weight NaN");
    assert_refused(graph(1.0).page_rank(85.0, 1), "the damping is 85");
    assert_refused(graph(1.0).page_rank(f64::NAN, 1), "the damping is NaN");
}
