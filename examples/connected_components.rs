//! Finds the connected components of a graph, and prints the largest as `SIZE VERTEX` lines,
//! where the vertex is the component's least.
//!
//! ```sh
//! cargo run --release --features graph --example connected_components -- examples/data/links.txt [--top 10]
//! ```
//!
//! Each line has the two ends of an edge, separated by tabs or spaces; `#` starts a comment.

use std::path::PathBuf;

use clap::Parser;
use rdd::graph::Graph;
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

fn parse_edge(line: String) -> Result<Option<(String, String, ())>, String> {
    let text = line.split('#').next().unwrap_or_default();
    match Vec::from_iter(text.split_whitespace())[..] {
        [] => Ok(None),
        [a, b] => Ok(Some((a.into(), b.into(), ()))),
        _ => Err(format!("expected two vertices, separated by tabs or spaces: {line:?}")),
    }
}

fn main() -> rdd::Result<()> {
    let ctx = Context::from_env()?;
    let Arguments { edges, top } = Arguments::parse();

    let edges = ctx.text_file(edges)?.try_flat_map(parse_edge);
    let components = Graph::from_edges(&edges).connected_components()?;

    let sizes = components.map(|(_, label)| (label, 1_u64)).reduce_by_key(|a, b| a + b);
    for (label, size) in sizes.top_by(top, |a, b| a.1.cmp(&b.1).then(b.0.cmp(&a.0)))? {
        println!("{size} {label}");
    }
    Ok(())
}
