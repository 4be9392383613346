//! The operators on a graph's vertices and edges.

use std::collections::BTreeMap;

use rdd::graph::Graph;
use rdd::prelude::*;

use crate::model::Model;
use crate::{by_key, processes, threads};

fn sorted<T: Data + PartialOrd>(mut records: Vec<T>) -> Vec<T> {
    records.sort_by(|a, b| a.partial_cmp(b).unwrap());
    records
}

fn number(key: &str) -> f64 {
    key.parse().unwrap()
}

fn assert_agrees(model: &Model, graph: &Graph<String, (), f64>) {
    assert_eq!(by_key(Ok(graph.vertices())), model.each(|_| ()));
    assert_eq!(sorted(graph.edges().collect().unwrap()), sorted(model.edges.clone()));
    let outs = model.each(|vertex| model.targets(vertex).count() as u64);
    let ins = model.each(|vertex| model.sources(vertex).count() as u64);
    assert_eq!(by_key(Ok(graph.out_degrees())), outs);
    assert_eq!(by_key(Ok(graph.in_degrees())), ins);
    assert_eq!(by_key(Ok(graph.degrees())), model.each(|vertex| outs[vertex] + ins[vertex]));

    let numbered = graph.map_vertices(|key, ()| number(key));
    let triplets = numbered.triplets().map(|it| (it.source_value, it.target_value, it.value));
    let expected = model.edges.iter().map(|(a, b, weight)| (number(a), number(b), *weight));
    assert_eq!(sorted(triplets.collect().unwrap()), sorted(expected.collect()));

    let sums = numbered.aggregate_messages(
        |it| {
            ((it.source < it.target).then_some(*it.target_value), Some(it.source_value * it.value))
        },
        |a, b| a + b,
    );
    let mut expected = BTreeMap::new();
    for (a, b, weight) in &model.edges {
        *expected.entry(b.clone()).or_default() += number(a) * weight;
        if a < b {
            *expected.entry(a.clone()).or_default() += number(b);
        }
    }
    assert_eq!(by_key(sums), expected);
}

fn assert_agrees_when_changed(ctx: &Context, seed: u64) {
    let mut model = Model::random(seed);
    let graph = model.graph(ctx);
    assert_agrees(&model, &graph);
    assert_agrees(&model.reversed(), &graph.reverse());

    let changed = graph.reverse().map_edges(|source, _, weight| weight + number(source));
    model = model.reversed();
    model.edges.iter_mut().for_each(|edge| edge.2 += number(&edge.0));
    assert_agrees(&model, &changed);

    let part = changed.subgraph(|key, ()| !key.ends_with('3'), |edge| edge.value < 60.0);
    model.vertices.retain(|key| !key.ends_with('3'));
    model.edges.retain(|(a, b, weight)| !a.ends_with('3') && !b.ends_with('3') && *weight < 60.0);
    assert_agrees(&model, &part);
}

#[test]
fn random_graphs_on_threads() {
    (0..4).for_each(|seed| assert_agrees_when_changed(&threads(3).build().unwrap(), seed));
}

#[test]
fn random_graphs_across_processes() {
    assert_agrees_when_changed(&processes().build().unwrap(), 4);
}

#[test]
fn the_first_value_of_a_vertex_counts_and_the_default_fills_in() {
    let ctx = threads(2).build().unwrap();
    let pairs = |pairs: [(&str, f64); 4]| ctx.parallelize(pairs.map(|(k, v)| (k.to_owned(), v)), 3);
    let edges =
        ctx.parallelize([("a", "b"), ("b", "a")].map(|(a, b)| (a.into(), b.into(), 0.0)), 1);
    let graph = Graph::new(&pairs([("a", 1.0), ("z", 2.0), ("a", 3.0), ("a", 4.0)]), &edges, 9.0);
    let values = |pairs| Vec::from_iter(by_key(pairs).into_values());
    assert_eq!(values(Ok(graph.vertices())), [1.0, 9.0, 2.0]);
    assert_eq!(
        values(graph.aggregate_messages(|it| (Some(*it.source_value), None), f64::max)),
        [1.0, 9.0]
    );

    let other = pairs([("b", 10.0), ("x", 20.0), ("b", 30.0), ("z", 40.0)]);
    let joined = graph.join_vertices(&other, |_, own, other| own + other.unwrap_or(0.5));
    assert_eq!(values(Ok(joined.vertices())), [1.5, 19.0, 42.0]);
}
