//! What losing one of three executors midway costs PageRank, and what it costs to have one
//! drained and replaced every two seconds.
//!
//! `cargo run --release -p rdd-benchmarks --features mimalloc --bin executor_loss [PAGES]`

use std::process::{self, Command};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use rdd::events::Event;
use rdd::prelude::*;
use rdd::{Error, Listener, Result};
use rdd_benchmarks::median;

const DEFAULT_PAGES: i64 = 1_000_000;
const LINKS_PER_PAGE: i64 = 8;
const PARTITIONS: usize = 12;
const ITERATIONS: usize = 10;
const RUNS: usize = 3;
const DRAIN_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq)]
enum Trouble {
    None,
    OneKilled,
    Drains,
}

struct Run {
    time: Duration,
    /// Of the ranks.
    digest: f64,
    drained: usize,
}

fn main() -> Result<()> {
    let pages = std::env::args().nth(1).map_or(Ok(DEFAULT_PAGES), |text| text.parse());
    let pages = pages.map_err(|error| Error::other(error).context("the number of pages"))?;
    let (mut calm, mut killed, mut drained) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..RUNS {
        calm.push(run(pages, Trouble::None)?);
        killed.push(run(pages, Trouble::OneKilled)?);
        drained.push(run(pages, Trouble::Drains)?);
    }
    let expected = calm[0].digest;
    let differs = |run: &&Run| (run.digest - expected).abs() > 1e-9 * expected;
    if let Some(Run { digest, .. }) = killed.iter().chain(&drained).find(differs) {
        return Err(Error::other(format!("a loss changed {expected} into {digest}")));
    }
    if drained.iter().any(|run| run.drained == 0) {
        return Err(Error::other("no executor was drained in time").advice("use more pages"));
    }
    let [calm, killed, drained] =
        [calm, killed, drained].map(|runs| median(runs, |run| run.time.as_secs_f64()));
    println!("PageRank, {pages} pages, {ITERATIONS} iterations, median of {RUNS}");
    println!("undisturbed        {:.2?}", calm.time);
    let drains = format!("{} drained", drained.drained);
    for (name, Run { time, .. }) in [("one executor lost", killed), (&drains, drained)] {
        println!("{name:18} {time:.2?}, {:.2} times as long", time.div_duration_f64(calm.time));
    }
    Ok(())
}

fn run(pages: i64, trouble: Trouble) -> Result<Run> {
    let (drains, drained) = mpsc::channel();
    let ctx = Context::builder().master("local-cluster[3,1]").listener(Drains(drains)).build()?;
    let victim = ctx.range(0..1, 1).map(|_| process::id()).collect()?[0];
    let (running, ended) = mpsc::channel();
    let drainer = (trouble == Trouble::Drains).then(|| thread::spawn(move || drain_until(&ended)));
    let start = Instant::now();
    let digest = page_rank(&ctx, pages, (trouble == Trouble::OneKilled).then_some(victim))?;
    let time = start.elapsed();
    drop(running);
    drainer.map_or(Ok(()), |drainer| drainer.join().expect("it does not panic"))?;
    Ok(Run { time, digest, drained: drained.try_iter().count() })
}

/// Reports each executor that left after it had handed its data on.
struct Drains(mpsc::Sender<()>);

impl Listener for Drains {
    fn on_event(&self, event: &Event) {
        if matches!(event, Event::ExecutorRemoved(removal) if removal.reason == "it was drained") {
            let _ = self.0.send(());
        }
    }
}

/// Sends SIGTERM to one executor after another.
fn drain_until(ended: &mpsc::Receiver<()>) -> Result<()> {
    let mut signalled = Vec::new();
    let mut pause = DRAIN_INTERVAL / 2;
    while ended.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
        if let Some(next) = executors()?.into_iter().find(|it| !signalled.contains(it)) {
            signal(next, "TERM")?;
            signalled.push(next);
        }
        pause = DRAIN_INTERVAL;
    }
    Ok(())
}

/// The children of this process, by id.
fn executors() -> Result<Vec<u32>> {
    let found = Command::new("pgrep").args(["-P", &process::id().to_string()]).output();
    let found = found.map_err(|error| Error::from(error).context("running pgrep"))?;
    Ok(String::from_utf8_lossy(&found.stdout).lines().flat_map(str::parse).collect())
}

/// A digest of the ranks. The `victim` is killed midway.
fn page_rank(ctx: &Context, pages: i64, victim: Option<u32>) -> Result<f64> {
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
            // In every kind of run, so that they differ in nothing but the loss.
            ranks.count()?;
            victim.map_or(Ok(()), |victim| signal(victim, "KILL"))?;
        }
    }
    ranks.map(|(page, rank)| rank * (page % 100) as f64).sum()
}

/// A page that looks randomly chosen.
fn target(edge: i64, pages: i64) -> i64 {
    let mixed = (edge as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mixed = (mixed ^ (mixed >> 32)).wrapping_mul(0xd6e8_feb8_6659_fd93);
    (mixed >> 16) as i64 % pages
}

fn signal(process: u32, name: &str) -> Result<()> {
    let status = Command::new("sh").args(["-c", &format!("kill -{name} {process}")]).status()?;
    if status.success() { Ok(()) } else { Err(Error::other("an executor could not be signalled")) }
}
