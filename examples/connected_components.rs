//! Finds the connected components of a graph, and prints the largest as `SIZE VERTEX` lines,
//! where the vertex is the component's least.
//!
//! ```sh
//! cargo run --release --example connected_components -- examples/data/links.txt [--top 10]
//! ```
//!
//! Each line has the two ends of an edge, separated by tabs or spaces; `#` starts a comment. Every
//! vertex starts as its own label and takes on the least label of its neighbours, until none changes.

use std::path::PathBuf;

use clap::Parser;
use rdd::prelude::*;

/// Prints the largest connected components of a graph.
#[derive(Parser)]
struct Arguments {
    /// A file, a folder or a glob
    edges: PathBuf,
    /// How many to print
    #[arg(long, default_value_t = 10)]
    top: usize,
}

/// An edge, in both directions.
fn parse_edge(line: String) -> Result<Vec<(String, String)>, String> {
    let text = line.split('#').next().unwrap_or_default();
    match Vec::from_iter(text.split_whitespace())[..] {
        [] => Ok(Vec::new()),
        [a, b] => Ok(vec![(a.into(), b.into()), (b.into(), a.into())]),
        _ => Err(format!("expected two vertices, separated by tabs or spaces: {line:?}")),
    }
}

fn main() -> rdd::Result<()> {
    let ctx = Context::from_env()?;
    let Arguments { edges, top } = Arguments::parse();

    // With one partitioner throughout, only the offers are shuffled.
    let partitioner = HashPartitioner::new(ctx.default_parallelism());
    let edges = ctx.text_file(edges)?.try_flat_map(parse_edge);
    let neighbours = edges.group_by_key_with(partitioner).cache();

    // Each vertex has its label, and whether its neighbours have yet to hear of it.
    let mut labels = neighbours.map_partitions_preserving(|_, vertices| {
        vertices.map(|(vertex, _)| (vertex.clone(), (vertex, true)))
    });
    loop {
        let news = labels.filter(|(_, (_, is_new))| *is_new);
        if news.is_empty()? {
            break;
        }
        let offers = neighbours
            .join(&news)
            .flat_map(|(_, (neighbours, (label, _)))| {
                neighbours.into_iter().map(move |to| (to, label.clone()))
            })
            .reduce_by_key_with(partitioner, Ord::min);
        // Cutting the lineage frees the earlier rounds. On a cluster that loses executors, use
        // `checkpoint` instead.
        labels = labels
            .left_outer_join(&offers)
            .map_values(|((label, _), offer)| match offer {
                Some(offer) if offer < label => (offer, true),
                _ => (label, false),
            })
            .local_checkpoint();
    }

    let sizes = labels.map(|(_, (label, _))| (label, 1_u64)).reduce_by_key(|a, b| a + b);
    for (label, size) in sizes.top_by(top, |a, b| a.1.cmp(&b.1).then(b.0.cmp(&a.0)))? {
        println!("{size} {label}");
    }
    Ok(())
}
