//! The graph workloads on this engine. `benchmarks/yardstick/README.md` defines them.

use std::path::Path;
use std::process::ExitCode;

use rdd::Result;
use rdd::graph::Graph;
use rdd::prelude::*;
use rdd_benchmarks::serve;

fn edge(line: &str) -> Option<(u32, u32, ())> {
    let (source, target) = line.split_once(' ')?;
    Some((source.parse().ok()?, target.parse().ok()?, ()))
}

fn edges(ctx: &Context, data: &Path) -> Result<Rdd<(u32, u32, ())>> {
    Ok(ctx.text_file_map(data, edge)?.try_map(|edge| edge.ok_or("expected two vertices")))
}

fn load(ctx: &Context, data: &Path) -> Result<Graph<u32, (), ()>> {
    Ok(Graph::from_edges(&edges(ctx, data)?))
}

fn pagerank(ctx: &Context, data: &Path, _out: &Path) -> Result<String> {
    // The yardstick's ranks start at 1, and not at 1/n.
    float_digest(&load(ctx, data)?.page_rank(0.85, 10)?, f64::from)
}

fn components(ctx: &Context, data: &Path, _out: &Path) -> Result<String> {
    digest(&load(ctx, data)?.connected_components()?.map_values(u64::from))
}

fn bfs(ctx: &Context, data: &Path, _out: &Path) -> Result<String> {
    digest(&load(ctx, data)?.bfs(0)?.filter_map(|(vertex, hops)| Some((vertex, hops?))))
}

fn paths(ctx: &Context, data: &Path, _out: &Path) -> Result<String> {
    let weighted = load(ctx, data)?.map_edges(|a, b, ()| f64::from(1 + (a + b) % 9));
    digest(&weighted.shortest_paths(0)?.filter_map(|(vertex, sum)| Some((vertex, sum? as u64))))
}

fn labels(ctx: &Context, data: &Path, _out: &Path) -> Result<String> {
    digest(&load(ctx, data)?.label_propagation(5)?.map_values(u64::from))
}

fn triangles(ctx: &Context, data: &Path, _out: &Path) -> Result<String> {
    digest(&load(ctx, data)?.triangle_counts()?)
}

fn clustering(ctx: &Context, data: &Path, _out: &Path) -> Result<String> {
    let both_ways = edges(ctx, data)?.flat_map(|(a, b, ())| [(a, b, ()), (b, a, ())]);
    float_digest(&Graph::from_edges(&both_ways).clustering_coefficients()?, |_| 1.0)
}

fn strong(ctx: &Context, data: &Path, _out: &Path) -> Result<String> {
    digest(&load(ctx, data)?.strongly_connected_components()?.map_values(u64::from))
}

/// `scale` is told the number of vertices, and gives what to multiply the scores by.
fn float_digest(scores: &Rdd<(u32, f64)>, scale: fn(u32) -> f64) -> Result<String> {
    let totals = scores.map(|(vertex, score)| (1, score, score * f64::from(vertex % 100)));
    let (vertices, highest, weighted) =
        totals.fold((0, 0.0, 0.0), |a, b| (a.0 + b.0, a.1.max(b.1), a.2 + b.2))?;
    Ok(format!("{vertices} {:.6} {:.6}", highest * scale(vertices), weighted * scale(vertices)))
}

fn digest(pairs: &Rdd<(u32, u64)>) -> Result<String> {
    let totals = pairs.map(|(vertex, n)| (1_u64, n, (n + 1) * u64::from(vertex % 100)));
    let (count, sum, weighted) =
        totals.fold((0, 0, 0), |a, b| (a.0 + b.0, a.1 + b.1, a.2 + b.2))?;
    Ok(format!("{count} {sum} {weighted}"))
}

fn main() -> ExitCode {
    serve(&[
        ("pagerank", pagerank),
        ("components", components),
        ("bfs", bfs),
        ("paths", paths),
        ("labels", labels),
        ("triangles", triangles),
        ("clustering", clustering),
        ("strong", strong),
    ])
}
