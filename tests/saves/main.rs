//! Writers and readers of one table in a simulated store, with stalls, kills and failed requests,
//! against a model in which the jobs run in turn.
//!
//! `SAVE_SEEDS=100000 cargo test --release --test saves` runs more schedules, and `SAVE_SEED=N` one,
//! with its requests.

#![cfg(feature = "shuffle-sort")]

mod jobs;
mod model;
mod schedule;
mod store;

use std::env;
use std::ops::Range;

const SEEDS: u64 = 900;

/// Schedules of which there is one in tens of thousands: a listing misses a whole commit, a late
/// writer deletes `_SUCCESS`, and a reader fails to release an upload.
const RARE_SEEDS: [u64; 3] = [35_027, 77_278, 98_299];

fn seeds() -> Range<u64> {
    let number = |name| env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    number("SAVE_SEED").map_or(0..number("SAVE_SEEDS").unwrap_or(SEEDS), |seed| seed..seed + 1)
}

#[test]
fn the_table_is_always_as_if_the_successful_jobs_had_run_in_turn() {
    let cast = schedule::Cast::new();
    let outcomes = Vec::from_iter(seeds().flat_map(|seed| cast.play(seed)));
    if seeds().count() as u64 >= SEEDS {
        // Or the schedules would prove little.
        for expected in ["Ok", "Conflict", "Failed", "Unknown"] {
            let count = outcomes.iter().filter(|it| format!("{it:?}") == expected).count();
            println!("{expected}: {count}");
            assert!(count > 0, "no job ended as {expected}");
        }
    }
}

#[test]
fn so_it_is_in_the_rare_schedules() {
    let cast = schedule::Cast::new();
    for seed in RARE_SEEDS {
        assert!(cast.play(seed).contains(&model::Outcome::Ok));
    }
}
