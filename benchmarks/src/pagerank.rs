//! PageRank as the RDD paper has it: links cached once, and one shuffle in each iteration.

use std::path::Path;

use rdd::Result;
use rdd::prelude::*;

use crate::ITERATIONS;

fn edge(line: &str) -> Option<(u32, u32)> {
    let (source, target) = line.split_once(' ')?;
    source.parse().ok().zip(target.parse().ok())
}

/// Ranks the vertices of an edge list.
pub fn run(ctx: &Context, data: &Path, _out: &Path) -> Result<String> {
    let edges = ctx.text_file_map(data, edge)?.try_map(|edge| edge.ok_or("expected two vertices"));
    let partitioner = HashPartitioner::new(edges.num_partitions());
    let links = edges.group_by_key_with(partitioner).cache();
    let mut ranks = links.map_values(|_| 1.0);
    for _ in 0..ITERATIONS {
        let shares = links.join(&ranks).flat_map_into(|(_, (targets, rank)), shares| {
            let share = rank / targets.len() as f64;
            shares.extend(targets.iter().map(|&target| (target, share)));
        });
        ranks = shares
            .reduce_by_key_with(partitioner, |a, b| a + b)
            .map_values(|received| 0.15 + 0.85 * received);
    }
    let totals = ranks.map(|(vertex, rank)| (1_u64, rank, rank * f64::from(vertex % 100)));
    let (vertices, highest, weighted) =
        totals.fold((0, 0.0, 0.0), |a, b| (a.0 + b.0, a.1.max(b.1), a.2 + b.2))?;
    Ok(format!("{vertices} {highest:.6} {weighted:.6}"))
}
