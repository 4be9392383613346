//! CPU time for ten times the work, as medians of interleaved runs.

use rdd::Result;
use rdd::prelude::*;
use rdd_benchmarks::median;
use rdd_benchmarks::process::{cpu_seconds, in_child, peak_mib, report};
use serde::{Deserialize, Serialize};

use crate::{expect, find};

const MOST_TIMES_AS_LONG: f64 = 15.0;
const RUNS: usize = 3;

/// The clock has a hundred ticks a second, so a shorter job counts as this long.
const SHORTEST_SECONDS: f64 = 0.05;

type Job = fn(&Context, i64) -> Result<()>;

/// Each with its smaller size.
const CASES: [(&str, (i64, Job)); 6] = [
    ("rounds of join, `cache`, `count` and `unpersist`", (200, joins)),
    ("rounds of shortest paths", (200, shortest_paths)),
    ("chained unions", (1000, unions)),
    ("map tasks and as many reducers", (1000, wide_shuffle)),
    ("chained sorts", (100, sorts)),
    ("chained `zip_with_index`", (5000, numberings)),
];

fn joins(ctx: &Context, rounds: i64) -> Result<()> {
    let links = ctx.range(0..1000, 2).map(|key| (key, (key + 1) % 1000)).cache();
    let mut steps = links.map_values(|_| 0_u64);
    for _ in 0..rounds {
        let next = links.join(&steps).map(|(_, (to, steps))| (to, steps + 1)).cache();
        next.count()?;
        std::mem::replace(&mut steps, next).unpersist();
    }
    expect(steps.values().sum()?, 1000 * rounds)
}

/// Along a path, so that each round reaches one more vertex. The lineage is never cut.
fn shortest_paths(ctx: &Context, rounds: i64) -> Result<()> {
    const FAR: u64 = 1 << 40;
    let vertices = ctx.range(0..3000, 2);
    let edges = vertices.map(|from| (from, from + 1)).cache();
    let mut distances = vertices.map(|vertex| (vertex, if vertex == 0 { 0 } else { FAR }));
    for _ in 0..rounds {
        let reached = edges.join(&distances).map(|(_, (to, distance))| (to, distance + 1));
        let next = distances.union(&reached).reduce_by_key_with(2, u64::min).cache();
        next.count()?;
        std::mem::replace(&mut distances, next).unpersist();
    }
    expect(distances.values().filter(|&steps| steps < FAR).sum()?, rounds * (rounds + 1) / 2)
}

fn unions(ctx: &Context, count: i64) -> Result<()> {
    let all = (1..count).fold(ctx.range(0..1, 1), |all, n| all.union(&ctx.range(n..n + 1, 1)));
    expect(all.count()?, count)
}

/// Gives a map task one block for each record. By hash, a narrow shuffle's records share blocks,
/// and ten times the width makes fifteen times as many.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct InTurn(usize);

impl Partitioner<i64> for InTurn {
    fn num_partitions(&self) -> usize {
        self.0
    }

    fn partition(&self, key: &i64) -> usize {
        *key as usize % self.0
    }
}

fn wide_shuffle(ctx: &Context, width: i64) -> Result<()> {
    let rows = ctx.range(0..1000 * width, width as usize).map(|n| (n, 1_u64));
    expect(rows.reduce_by_key_with(InTurn(width as usize), |a, b| a + b).count()?, 1000 * width)
}

fn sorts(ctx: &Context, count: i64) -> Result<()> {
    let last = (0..count).fold(ctx.range(0..1000, 2), |rows, _| rows.map(|n| -n).sort_by(|n| *n));
    expect(last.count()?, 1000)
}

fn numberings(ctx: &Context, count: i64) -> Result<()> {
    let first = ctx.range(0..1000, 2).map(|_| 0);
    let last = (0..count).fold(first, |rows, _| rows.zip_with_index().map(|(sum, at)| sum + at));
    expect(last.sum()?, count * 999 * 500)
}

pub fn check() -> Result<bool> {
    let mut all_met = true;
    println!("| Job | CPU time | Ten times as many | Its peak RSS |\n|---|--:|--:|--:|");
    for (case, (size, _)) in CASES {
        let run = |size: i64| in_child::<(f64, u64)>(&["time", case, &size.to_string()], "8GiB");
        let (mut small, mut large) = (Vec::new(), Vec::new());
        for _ in 0..RUNS {
            small.push(run(size)?);
            large.push(run(10 * size)?);
        }
        let [(short, _), (long, peak)] = [small, large].map(|runs| median(runs, |run| run.0));
        println!("| {size} {case} | {short:.2} s | {long:.2} s | {peak} MiB |");
        all_met &= long <= MOST_TIMES_AS_LONG * short.max(SHORTEST_SECONDS);
    }
    Ok(all_met)
}

pub fn measure(case: &str, size: i64) -> Result<()> {
    find(&CASES, case)?.1(&Context::local(2)?, size)?;
    report(&(cpu_seconds()?, peak_mib()?))
}
