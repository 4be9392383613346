//! Loads the error lines of some logs into memory once, and then answers queries about them.
//!
//! ```sh
//! cargo run --release --example log_mining -- LOGS
//! ```
//!
//! `LOGS` is a file, a folder or a glob. Each line that you type is looked for in the lines that
//! contain `ERROR`; the answer is how many have it, and the first few of them.

use rdd::prelude::*;

const SHOWN: usize = 3;

fn main() -> rdd::Result<()> {
    let ctx = Context::from_env()?;
    let path =
        std::env::args_os().nth(1).ok_or_else(|| rdd::Error::other("usage: log_mining LOGS"))?;

    // Logs often have stray bytes, which should not stop the search.
    let lines = ctx.text_file_with(path, rdd::TextOptions::default().lossy(true))?;
    let errors = lines.filter(|line| line.contains("ERROR")).set_name("errors").cache();
    println!("{} errors are loaded; type some text to look for", errors.count()?);

    for query in std::io::stdin().lines() {
        let query = query?.trim().to_owned();
        if query.is_empty() {
            continue;
        }
        ctx.set_job_description(format!("look for {query:?}"));
        let wanted = ctx.broadcast(query.clone());
        let matches = errors.filter(move |line| line.contains(wanted.as_str()));
        println!("{} with {query:?}", matches.count()?);
        for line in matches.take(SHOWN)? {
            println!("  {line}");
        }
    }
    Ok(())
}
