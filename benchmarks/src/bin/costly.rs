//! Checks the operators for costly records against their targets, and fails if one is missed.
//!
//! `cargo run --release -p rdd-benchmarks --features mimalloc --bin costly`

use std::time::{Duration, Instant};

use rdd::prelude::*;
use rdd::{Error, Result};
use rdd_benchmarks::{median, process};
use serde::{Deserialize, Serialize};

const CALLS: usize = 64;
const CALL_TIME: Duration = Duration::from_millis(50);
const LEAST_SHARE_OF_RATE: f64 = 0.9;

const VISITS: i64 = 20_000_000;
const PARTITIONS: usize = 8;
const LONGEST_PAUSE: i64 = 3;
const BUDGET: &str = "64MiB";

/// The share of the rate that so many calls at once allow, which two tasks reach.
fn share_of_rate(map: fn(&Rdd<i64>) -> Rdd<()>) -> Result<f64> {
    const WAVES: usize = 40;
    let (ctx, start) = (Context::local(2)?, Instant::now());
    map(&ctx.range(0..(2 * CALLS * WAVES) as i64, 2)).count()?;
    Ok(WAVES as f64 * CALL_TIME.div_duration_f64(start.elapsed()))
}

/// The time and the page.
type Visit = (i64, u32);

fn sessions_by_operator(visits: &Rdd<(i64, Visit)>) -> Rdd<(i64, u64)> {
    visits.flat_map_sorted_groups(
        |(time, _)| *time,
        |user, visits| {
            let mut visits = visits.peekable();
            std::iter::from_fn(move || {
                let ((mut end, _), mut length) = (visits.next()?, 1);
                while let Some((time, _)) = visits.next_if(|(time, _)| time - end <= LONGEST_PAUSE)
                {
                    (end, length) = (time, length + 1);
                }
                Some((user, length))
            })
        },
    )
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct ByUser;

impl Partitioner<(i64, i64)> for ByUser {
    fn num_partitions(&self) -> usize {
        PARTITIONS
    }

    fn partition(&self, (user, _): &(i64, i64)) -> usize {
        *user as usize % PARTITIONS
    }
}

/// With a partitioner, a composite key and a state machine.
fn sessions_by_hand(visits: &Rdd<(i64, Visit)>) -> Rdd<(i64, u64)> {
    let keyed = visits.map(|(user, (time, page))| ((user, time), page));
    keyed.repartition_and_sort_within_partitions(ByUser).map_partitions(|visits| {
        let mut visits = visits.peekable();
        std::iter::from_fn(move || {
            let (((user, mut end), _), mut length) = (visits.next()?, 1);
            while let Some(((_, time), _)) =
                visits.next_if(|((next, time), _)| *next == user && time - end <= LONGEST_PAUSE)
            {
                (end, length) = (time, length + 1);
            }
            Some((user, length))
        })
    })
}

#[derive(Serialize, Deserialize)]
struct Sessions {
    seconds: f64,
    peak_mib: u64,
    /// The sum of the squares of their lengths.
    digest: u64,
}

fn measure_sessions(way: &str, users: i64) -> Result<()> {
    let (ctx, start) = (Context::local(2)?, Instant::now());
    let visits = ctx.range(0..VISITS, PARTITIONS).map(rdd::capture!([users] move |n| {
        let mixed = (n as u64).wrapping_mul(0x2545_f491_4f6c_dd1d);
        let mixed = ((mixed ^ mixed >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 1) as i64;
        ((mixed >> 32) % users, (mixed % (VISITS / users * 2 + 1), n as u32))
    }));
    let sessions = if way == "by hand" { sessions_by_hand } else { sessions_by_operator };
    let digest = sessions(&visits).map(|(_, length)| length * length).sum()?;
    let seconds = start.elapsed().as_secs_f64();
    process::report(&Sessions { seconds, peak_mib: process::peak_mib()?, digest })
}

fn check_sessions(users: &str) -> Result<bool> {
    let (mut ours, mut by_hand) = (Vec::new(), Vec::new());
    for _ in 0..3 {
        ours.push(process::in_child::<Sessions>(&["operator", users], BUDGET)?);
        by_hand.push(process::in_child::<Sessions>(&["by hand", users], BUDGET)?);
    }
    let [ours, by_hand] = [ours, by_hand].map(|runs| median(runs, |run| run.seconds));
    println!(
        "sessions of {users} users under {BUDGET}: {:.2} s and {} MiB; by hand {:.2} s and {} MiB",
        ours.seconds, ours.peak_mib, by_hand.seconds, by_hand.peak_mib
    );
    if ours.digest != by_hand.digest {
        return Err(Error::other("the two ways give different sessions"));
    }
    Ok(ours.seconds <= by_hand.seconds)
}

fn main() -> Result<()> {
    if let [_, way, users] = &Vec::from_iter(std::env::args())[..] {
        return measure_sessions(way, users.parse().map_err(Error::other)?);
    }
    let blocking = share_of_rate(|it| it.map_concurrent(CALLS, |_| std::thread::sleep(CALL_TIME)))?;
    let futures = share_of_rate(|it| it.map_async(CALLS, |_| tokio::time::sleep(CALL_TIME)))?;
    println!("share of the possible rate: map_concurrent {blocking:.3}, map_async {futures:.3}");
    let mut all_met = blocking.min(futures) >= LEAST_SHARE_OF_RATE;
    for users in ["1", "1000", "1000000"] {
        all_met &= check_sessions(users)?;
    }
    if all_met { Ok(()) } else { Err(Error::other("a target was missed")) }
}
