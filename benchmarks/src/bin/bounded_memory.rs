//! Runs four workloads on about 1 GB of records, in memory and under `RDD_MEMORY=128MiB`.
//!
//! `cargo run --release -p rdd-benchmarks --bin bounded_memory [RECORDS]`
//!
//! Each run is a process of its own, with the system's allocator, so that its peak is its own.

use std::env;
use std::time::Instant;

use rdd::prelude::*;
use rdd::{Error, Result};
use rdd_benchmarks::median;
use rdd_benchmarks::process::{in_child, peak_mib, report};
use serde::{Deserialize, Serialize};

const WORKLOADS: [&str; 4] = ["sort", "group_by_key", "reduce_by_key", "join"];
const PARTITIONS: usize = 4;
const BOUNDED: &str = "128MiB";
const UNBOUNDED: &str = "64GiB";
const RUNS: usize = 3;

#[derive(Serialize, Deserialize)]
struct Measurement {
    digest: u64,
    seconds: f64,
    peak_mib: u64,
    spilled_mib: u64,
}

fn main() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let records = arguments.first().map_or(Ok(10_000_000), |text| text.parse());
    let records = records.map_err(|error| Error::other(error).context("the number of records"))?;
    match arguments.get(1) {
        None => compare(records),
        Some(workload) => report(&measure(workload, records)?),
    }
}

fn compare(records: i64) -> Result<()> {
    println!("| Workload | In memory | With {BOUNDED} | Ratio | Peak RSS | Spilled |");
    println!("|---|---|---|---|---|---|");
    for workload in WORKLOADS {
        let free = median_of_runs(workload, records, UNBOUNDED)?;
        let bounded = median_of_runs(workload, records, BOUNDED)?;
        if free.digest != bounded.digest {
            return Err(Error::other(format!("{workload} gave another answer with {BOUNDED}")));
        }
        println!(
            "| `{workload}` | {:.2} s | {:.2} s | {:.2} | {} MiB | {} MiB |",
            free.seconds,
            bounded.seconds,
            bounded.seconds / free.seconds,
            bounded.peak_mib,
            bounded.spilled_mib,
        );
    }
    Ok(())
}

/// The run with the median time, but with the highest peak of all.
fn median_of_runs(workload: &str, records: i64, memory: &str) -> Result<Measurement> {
    let run = |_| in_child(&[&records.to_string(), workload], memory);
    let runs = (0..RUNS).map(run).collect::<Result<Vec<Measurement>>>()?;
    let peak_mib = runs.iter().map(|run| run.peak_mib).max().unwrap_or(0);
    Ok(Measurement { peak_mib, ..median(runs, |run| run.seconds) })
}

fn measure(workload: &str, records: i64) -> Result<Measurement> {
    let ctx = Context::from_env()?;
    let numbers = ctx.range(0..records, PARTITIONS).map(|n| n as u64);
    let start = Instant::now();
    let digests = match workload {
        "sort" => {
            let sorted = numbers.map(|n| (mix(n), payload(n))).sort_by_key();
            sorted.map(|(key, value)| key ^ u64::from(value[0]))
        }
        "group_by_key" => {
            let groups = numbers.map(|n| (mix(n) % 1_000_000, payload(n))).group_by_key();
            groups.map(|(key, values)| mix(key + values.len() as u64))
        }
        "reduce_by_key" => {
            let pairs = numbers.map(|n| (text(n), n));
            pairs.reduce_by_key(u64::wrapping_add).map(|(key, sum)| mix(sum) ^ key.len() as u64)
        }
        "join" => {
            let left = numbers.map(|n| (mix(n), payload(n)));
            let right = numbers.map(|n| (mix(n), payload(!n)));
            left.join(&right).map(|(key, (left, right))| key ^ u64::from(left[0] ^ right[0]))
        }
        _ => return Err(Error::other(format!("there is no workload {workload}"))),
    };
    Ok(Measurement {
        digest: digests.fold(0, u64::wrapping_add)?,
        seconds: start.elapsed().as_secs_f64(),
        peak_mib: peak_mib()?,
        spilled_mib: ctx.last_job().map_or(0, |job| job.spilled_bytes >> 20),
    })
}

/// SplitMix64's finaliser: distinct numbers stay distinct.
fn mix(n: u64) -> u64 {
    let n = (n ^ (n >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let n = (n ^ (n >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    n ^ (n >> 31)
}

/// 92 bytes that do not compress, which make 100 with a number.
fn payload(n: u64) -> Vec<u8> {
    let words: [_; 12] = std::array::from_fn(|i| mix(n.wrapping_mul(12) ^ i as u64).to_le_bytes());
    words.as_flattened()[..92].to_vec()
}

fn text(n: u64) -> String {
    let ascii = payload(n).into_iter().map(|byte| b'0' + byte % 64).collect();
    String::from_utf8(ascii).unwrap_or_default()
}
