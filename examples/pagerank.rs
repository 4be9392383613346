//! Ranks the vertices of an edge list, and prints the ten highest as `RANK VERTEX` lines.
//!
//! ```sh
//! cargo run --release --example pagerank -- examples/data/links.txt [ITERATIONS]
//! ```
//!
//! Each line has a source and a target, separated by tabs or spaces; `#` starts a comment. As in
//! the RDD paper, ranks start at 1, and a vertex without links passes its rank to nobody.

use rdd::prelude::*;

const DAMPING: f64 = 0.85;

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
    let usage = || rdd::Error::other("usage: pagerank EDGES [ITERATIONS]");
    let mut arguments = std::env::args_os().skip(1);
    let input = arguments.next().ok_or_else(usage)?;
    let iterations = match arguments.next() {
        Some(count) => count.to_string_lossy().parse().map_err(|_| usage())?,
        None => 10_u32,
    };

    // Every vertex gets a list, also one that is only ever a target.
    let links = ctx
        .text_file(input)?
        .try_map(parse_edge)
        .flat_map(|edge| edge)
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
        ranks = shares
            .reduce_by_key_with(partitioner, |a, b| a + b)
            .map_values(|received| 1.0 - DAMPING + DAMPING * received);
    }

    for (vertex, rank) in ranks.top_by(10, |a, b| a.1.total_cmp(&b.1).then(b.0.cmp(&a.0)))? {
        println!("{rank:.6} {vertex}");
    }
    Ok(())
}
