//! Loads the error lines of some logs into memory once, and then answers queries about them.
//!
//! ```sh
//! cargo run --release --example log_mining -- LOGS [--load ERROR] [--shown 3]
//! ```
//!
//! Each line that you type is looked for in the loaded lines. The answer is how many have it, and
//! the first few of them.

use std::path::PathBuf;

use clap::Parser;
use rdd::prelude::*;
use regex::Regex;

/// Answers queries about the errors in some logs.
#[derive(Parser)]
struct Arguments {
    /// A file, a folder or a glob
    logs: PathBuf,
    /// The regular expression that the lines to load have a match of
    #[arg(long, default_value = "ERROR")]
    load: String,
    /// How many lines of each answer to print
    #[arg(long, default_value_t = 3)]
    shown: usize,
}

fn main() -> rdd::Result<()> {
    let ctx = Context::from_env()?;
    let Arguments { logs, load, shown } = Arguments::parse();
    let load = ctx.per_executor(load, |load| Regex::new(load));

    // Logs often have stray bytes, which should not stop the search.
    let lines = ctx.text_file_with(logs, rdd::TextOptions::default().lossy(true))?;
    let errors = lines.filter(move |line| load.is_match(line)).set_name("errors").cache();
    println!("{} errors are loaded; type some text to look for", errors.count()?);

    for query in std::io::stdin().lines() {
        let query = query?.trim().to_owned();
        if query.is_empty() {
            continue;
        }
        ctx.set_job_description(format!("look for {query:?}"));
        let matches = errors.filter(rdd::capture!([query] move |line| line.contains(query)));
        println!("{} with {query:?}", matches.count()?);
        for line in matches.take(shown)? {
            println!("  {line}");
        }
    }
    Ok(())
}
