//! Ranks the vertices of an edge list, and prints the ten highest as `RANK VERTEX` lines.
//!
//! ```sh
//! cargo run --release --example pagerank -- examples/data/links.txt [ITERATIONS] [--damping 0.85]
//! ```
//!
//! Each line has a source and a target, separated by tabs or spaces; `#` starts a comment. As in
//! the RDD paper, ranks start at 1, and a vertex without links passes its rank to nobody.

use std::path::PathBuf;

use clap::Parser;
use rdd::prelude::*;

/// Prints the ten vertices with the highest PageRank.
#[derive(Parser)]
struct Arguments {
    /// A file, a folder or a glob
    edges: PathBuf,
    /// The number of rounds
    #[arg(default_value_t = 10)]
    iterations: u32,
    /// The share of its rank that a vertex passes on
    #[arg(long, default_value_t = 0.85)]
    damping: f64,
}

fn parse_edge(line: String) -> Result<Option<(String, String)>, String> {
    let mut fields = line.split_whitespace().take_while(|field| !field.starts_with('#'));
    match (fields.next(), fields.next(), fields.next()) {
        (None, ..) => Ok(None),
        (Some(source), Some(target), None) => Ok(Some((source.to_owned(), target.to_owned()))),
        _ => Err(format!("expected a source and a target, separated by tabs or spaces: {line:?}")),
    }
}

fn main() -> rdd::Result<()> {
    let ctx = Context::from_env()?;
    let Arguments { edges, iterations, damping } = Arguments::parse();

    // Every vertex gets a list, also one that is only ever a target.
    let links = ctx
        .text_file(edges)?
        .try_flat_map(parse_edge)
        .flat_map(|(source, target)| [(source, Some(target.clone())), (target, None)])
        .group_by_key()
        .map_values(|targets| targets.into_iter().flatten().collect::<Vec<_>>())
        .cache();
    let partitioner = HashPartitioner::new(links.num_partitions());

    let mut ranks = links.map_values(|_| 1.0);
    for _ in 0..iterations {
        // Links and ranks have the same partitioner, so only the shares are shuffled.
        let shares = links.join(&ranks).flat_map(|(vertex, (targets, rank))| {
            let share = rank / targets.len() as f64;
            targets.into_iter().map(move |target| (target, share)).chain([(vertex, 0.0)])
        });
        ranks = shares.reduce_by_key_with(partitioner, |a, b| a + b).map_values(
            rdd::capture!([damping] move |received| 1.0 - damping + damping * received),
        );
    }

    for (vertex, rank) in ranks.top_by(10, |a, b| a.1.total_cmp(&b.1).then(b.0.cmp(&a.0)))? {
        println!("{rank:.6} {vertex}");
    }
    Ok(())
}
