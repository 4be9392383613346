//! Runs random jobs on a simulated cluster whose executors have unequal budgets. It loses
//! executors, outputs and cached partitions, cuts links one way, and delays, repeats and reorders
//! reports. Executors are given notice, and some clusters follow the work. Partitions are
//! divided, and tiny tasks are sent ahead.
//! `SIMULATION_RUNS=N` sets the number of runs, and `SIMULATION_SEED=N` replays one run
//! and prints its trace.

mod audit;
mod caches;
mod cluster;
mod program;

use std::collections::BTreeMap;
use std::panic::catch_unwind;

use self::cluster::Simulation;

const RUNS: u64 = 2_000;

#[test]
fn random_jobs_end_with_consistent_results_and_leave_no_state() {
    if let Ok(seed) = std::env::var("SIMULATION_SEED") {
        Simulation::new(seed.parse().unwrap(), |line| println!("{line}")).run();
        return;
    }
    let mut seen = BTreeMap::<_, usize>::new();
    let runs = std::env::var("SIMULATION_RUNS").map_or(RUNS, |runs| runs.parse().unwrap());
    for seed in 0..runs {
        let Ok(happenings) = catch_unwind(|| Simulation::new(seed, |_| {}).run()) else {
            panic!("replay this failure with SIMULATION_SEED={seed}");
        };
        for happening in happenings {
            *seen.entry(happening).or_default() += 1;
        }
    }
    println!("of {runs} runs, so many had each happening: {seen:?}");
    for happening in audit::HAPPENINGS {
        assert!(seen.get(happening) >= Some(&20), "too few runs had {happening:?}: {seen:?}");
    }
}

#[test]
fn a_seed_replays_exactly() {
    let trace = |seed| {
        let mut lines = Vec::new();
        Simulation::new(seed, |line| lines.push(line.to_string())).run();
        lines
    };
    for seed in 0..50 {
        assert_eq!(trace(seed), trace(seed), "seed {seed}");
    }
    assert_ne!(trace(0), trace(1));
}
