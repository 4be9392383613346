//! Jobs with a hot key or a single partition, beside the same jobs on even partitions.
//!
//! With the yardstick's arguments, it runs one job that computes. With none, it runs jobs that wait
//! instead, so that 16 tasks run at once on any machine, and fails if an uneven one is too slow.
//! It then does the same for tiny tasks on executors, beside those on threads:
//!
//! `cargo run --release -p rdd-benchmarks --features mimalloc --bin uneven`

use std::path::Path;
use std::process::ExitCode;
use std::thread;
use std::time::{Duration, Instant};

use rdd::prelude::*;
use rdd::{Error, Result};
use rdd_benchmarks::uneven::{PARTITIONS, compute, join, reduce};
use rdd_benchmarks::{median, serve, tasks};

const COMPUTED_ROWS: i64 = 3_000_000;
const RUNS: usize = 3;
const MOST_SLOWDOWN: f64 = 1.5;
const MOST_TINY_SLOWDOWN: f64 = 3.0;

fn main() -> Result<ExitCode> {
    if std::env::args().len() > 1 {
        return Ok(serve(&[
            ("even-join", |ctx, _, _| Ok(join(ctx, COMPUTED_ROWS, 0, compute)?.to_string())),
            ("hot-join", |ctx, _, _| Ok(join(ctx, COMPUTED_ROWS, 7, compute)?.to_string())),
            ("even-reduce", |ctx, _, _| {
                Ok(reduce(ctx, COMPUTED_ROWS, PARTITIONS, compute)?.to_string())
            }),
            ("single-reduce", |ctx, _, _| Ok(reduce(ctx, COMPUTED_ROWS, 1, compute)?.to_string())),
        ]));
    }
    let mut worst: f64 = 0.0;
    for master in ["local-cluster[4,4]", "local[16]"] {
        let ctx = Context::builder().master(master).build()?;
        let joins = [0, 7].map(|hot_tenths| seconds(|| join(&ctx, 30_000, hot_tenths, wait)));
        let sums =
            [PARTITIONS, 1].map(|partitions| seconds(|| reduce(&ctx, 20_000, partitions, wait)));
        for (name, [even, uneven]) in [("join", joins), ("reduce_by_key", sums)] {
            let (even, uneven) = (even?, uneven?);
            println!("{master:18} {name:13} even {even:.2} s, uneven {uneven:.2} s");
            worst = worst.max(uneven / even);
        }
    }
    if worst > MOST_SLOWDOWN {
        return Err(Error::other(format!("an uneven job took {worst:.2} times as long")));
    }
    compare_tiny_tasks().map(|()| ExitCode::SUCCESS)
}

fn compare_tiny_tasks() -> Result<()> {
    let mut times = Vec::new();
    for master in ["local-cluster[2,1]", "local[2]"] {
        let ctx = Context::builder().master(master).build()?;
        let one_job = seconds(|| ctx.range(0..10_000, 10_000).map(|n| n * n).sum())?;
        let with_jobs = seconds(|| tasks::run(&ctx, Path::new(""), Path::new("")).map(|_| 0))?;
        println!("{master:18} 10,000 tasks {one_job:.3} s, with 200 small jobs {with_jobs:.3} s");
        times.push(one_job);
    }
    match times[0] / times[1] {
        slowdown if slowdown <= MOST_TINY_SLOWDOWN => Ok(()),
        slowdown => Err(Error::other(format!("tiny tasks took {slowdown:.1} times as long"))),
    }
}

fn wait(n: i64) -> i64 {
    thread::sleep(Duration::from_millis(1));
    n
}

fn seconds(job: impl Fn() -> Result<i64>) -> Result<f64> {
    let run = |_| {
        let start = Instant::now();
        job().map(|_| start.elapsed().as_secs_f64())
    };
    Ok(median((0..RUNS).map(run).collect::<Result<_>>()?, |&seconds| seconds))
}
