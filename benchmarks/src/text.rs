//! The workloads on lines of text.

use std::path::Path;

use compact_str::CompactString;
use rdd::Result;
use rdd::prelude::*;

use crate::Summary;

/// Counts each word.
pub fn wordcount(ctx: &Context, data: &Path, _out: &Path) -> Result<String> {
    let words = ctx.text_file_flat_map(data, |line, words| {
        for word in line.split_ascii_whitespace() {
            words.push((CompactString::new(word), 1));
        }
    })?;
    let counts = words.reduce_by_key(|a, b| a + b);
    Ok(counts.map(|(word, count)| Summary::of_word(&word, count)).sum()?.to_string())
}

/// Sorts lines, which start with their keys, and saves them.
pub fn sort(ctx: &Context, data: &Path, out: &Path) -> Result<String> {
    let written = ctx.accumulator(0_u64);
    let counter = written.clone();
    ctx.text_file(data)?
        .map(|line| (line, ()))
        .sort_by_key()
        .map(move |(line, ())| {
            counter.add(1);
            line
        })
        .save_as_text_file(out)?;
    Ok(written.value().to_string())
}
