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

fn load(ctx: &Context, data: &Path) -> Result<Graph<u32, (), ()>> {
    let edges = ctx.text_file_map(data, edge)?.try_map(|edge| edge.ok_or("expected two vertices"));
    Ok(Graph::from_edges(&edges))
}

fn pagerank(ctx: &Context, data: &Path, _out: &Path) -> Result<String> {
    let ranks = load(ctx, data)?.page_rank(0.85, 10)?;
    let totals = ranks.map(|(vertex, rank)| (1_u32, rank, rank * f64::from(vertex % 100)));
    let (vertices, highest, weighted) =
        totals.fold((0, 0.0, 0.0), |a, b| (a.0 + b.0, a.1.max(b.1), a.2 + b.2))?;
    // The yardstick's ranks start at 1, and not at 1/n.
    let scale = f64::from(vertices);
    Ok(format!("{vertices} {:.6} {:.6}", highest * scale, weighted * scale))
}

fn components(ctx: &Context, data: &Path, _out: &Path) -> Result<String> {
    digest(&load(ctx, data)?.connected_components()?.map_values(u64::from))
}

fn bfs(ctx: &Context, data: &Path, _out: &Path) -> Result<String> {
    digest(&load(ctx, data)?.bfs(0)?.filter_map(|(vertex, hops)| Some((vertex, hops?))))
}

fn digest(pairs: &Rdd<(u32, u64)>) -> Result<String> {
    let totals = pairs.map(|(vertex, n)| (1_u64, n, (n + 1) * u64::from(vertex % 100)));
    let (count, sum, weighted) =
        totals.fold((0, 0, 0), |a, b| (a.0 + b.0, a.1 + b.1, a.2 + b.2))?;
    Ok(format!("{count} {sum} {weighted}"))
}

fn main() -> ExitCode {
    serve(&[("pagerank", pagerank), ("components", components), ("bfs", bfs)])
}
