//! Prints the ten most frequent words of a file, a folder or a glob.
//!
//! ```sh
//! cargo run --release --example wordcount -- README.md [OUTPUT_FOLDER]
//! ```
//!
//! With a second argument it also saves all counts to that folder, as `COUNT WORD` lines.

use std::cmp::Reverse;

use rdd::prelude::*;

fn main() -> rdd::Result<()> {
    let ctx = Context::from_env()?;
    let mut arguments = std::env::args_os().skip(1);
    let Some(input) = arguments.next() else {
        return Err(rdd::Error::other("usage: wordcount INPUT [OUTPUT_FOLDER]"));
    };

    let counts = ctx
        .text_file(input)?
        .flat_map_into(|line, words| words.extend(line.split_whitespace().map(String::from)))
        .map(|word| (word, 1_u64))
        .reduce_by_key(|a, b| a + b);

    if let Some(output) = arguments.next() {
        let lines = counts.map(|(word, count)| format!("{count} {word}"));
        lines.save_as_text_file(output)?;
    }
    // Of equally frequent words, the first in the alphabet wins.
    let ranked = counts.map(|(word, count)| (Reverse(count), word));
    for (Reverse(count), word) in ranked.take_ordered(10)? {
        println!("{count} {word}");
    }
    Ok(())
}
