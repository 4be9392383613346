//! What losing one of three executors midway costs PageRank.
//!
//! `cargo run --release -p rdd-benchmarks --features mimalloc --bin executor_loss [PAGES]`

use std::process::{self, Command};
use std::time::{Duration, Instant};

use rdd::prelude::*;
use rdd::{Error, Result};

const DEFAULT_PAGES: i64 = 1_000_000;
const LINKS_PER_PAGE: i64 = 8;
const PARTITIONS: usize = 12;
const ITERATIONS: usize = 10;
const RUNS: usize = 3;

fn main() -> Result<()> {
    let pages = std::env::args().nth(1).map_or(Ok(DEFAULT_PAGES), |text| text.parse());
    let pages = pages.map_err(|error| Error::other(error).context("the number of pages"))?;
    let (mut undisturbed, mut disturbed) = (Vec::new(), Vec::new());
    for _ in 0..RUNS {
        let (calm_time, expected) = run(pages, None)?;
        let (time, digest) = run(pages, Some(ITERATIONS / 2))?;
        if (digest - expected).abs() > 1e-9 * expected {
            return Err(Error::other(format!("the loss changed {expected} into {digest}")));
        }
        undisturbed.push(calm_time);
        disturbed.push(time);
    }
    let (undisturbed, disturbed) = (median(undisturbed), median(disturbed));
    println!("PageRank, {pages} pages, {ITERATIONS} iterations, median of {RUNS}");
    println!("undisturbed        {undisturbed:.2?}");
    println!("one executor lost  {disturbed:.2?}");
    println!("ratio              {:.2}", disturbed.div_duration_f64(undisturbed));
    Ok(())
}

/// The time that it takes, and a digest of the ranks.
fn run(pages: i64, kill_after: Option<usize>) -> Result<(Duration, f64)> {
    let ctx = Context::builder().master("local-cluster[3,1]").build()?;
    let victim = ctx.range(0..1, 1).map(|_| process::id()).collect()?[0];
    let start = Instant::now();

    let size = ctx.broadcast(pages);
    let edges = ctx.range(0..pages * LINKS_PER_PAGE, PARTITIONS);
    let edges = edges.map(move |edge| (edge / LINKS_PER_PAGE, target(edge, *size)));
    let links = edges.group_by_key_with(PARTITIONS).cache();
    let mut ranks = links.map_values(|_| 1.0);
    for iteration in 1..=ITERATIONS {
        let shares = links.join(&ranks).flat_map(|(_, (targets, rank))| {
            let share = rank / targets.len() as f64;
            targets.into_iter().map(move |target| (target, share))
        });
        ranks = shares.reduce_by_key(|a, b| a + b).map_values(|sum| 0.15 + 0.85 * sum);
        if iteration == ITERATIONS / 2 {
            // In both kinds of run, so that they differ in nothing but the loss.
            ranks.count()?;
        }
        if kill_after == Some(iteration) {
            kill(victim)?;
        }
    }
    let digest = ranks.map(|(page, rank)| rank * (page % 100) as f64).sum()?;
    Ok((start.elapsed(), digest))
}

/// A page that looks randomly chosen.
fn target(edge: i64, pages: i64) -> i64 {
    let mixed = (edge as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mixed = (mixed ^ (mixed >> 32)).wrapping_mul(0xd6e8_feb8_6659_fd93);
    (mixed >> 16) as i64 % pages
}

fn kill(process: u32) -> Result<()> {
    let status = Command::new("sh").args(["-c", &format!("kill -9 {process}")]).status()?;
    if status.success() { Ok(()) } else { Err(Error::other("the executor could not be killed")) }
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}
