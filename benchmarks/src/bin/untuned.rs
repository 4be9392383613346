//! The yardstick's word count as a first attempt would be: `String` keys, a `Vec` for each line
//! and the system allocator.

use std::path::Path;
use std::process::ExitCode;

use rdd::prelude::*;
use rdd_benchmarks::{Summary, serve};

fn wordcount(ctx: &Context, data: &Path, _out: &Path) -> rdd::Result<String> {
    let counts = ctx
        .text_file(data)?
        .flat_map(|line| line.split_whitespace().map(String::from).collect::<Vec<_>>())
        .map(|word| (word, 1))
        .reduce_by_key(|a, b| a + b);
    Ok(counts.map(|(word, count)| Summary::of_word(&word, count)).sum()?.to_string())
}

fn main() -> ExitCode {
    serve(&[("wordcount", wordcount)])
}
