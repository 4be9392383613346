//! Random pipelines that only move rows about, while executors are killed at random tasks.

use std::hash::{BuildHasher, RandomState};
use std::process;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use rdd::prelude::*;

use crate::support::*;

const ROWS: i64 = 2000;
const STEPS: usize = 6;
const KILLS: usize = 2;

/// Has the first task that computes one of the partitions kill its executor.
fn with_a_kill(rows: &Rdd<i64>, cluster: &Cluster, random: &mut Pcg64) -> Rdd<i64> {
    let notes = cluster.notes.clone();
    let kill = cluster.broadcast((random.random_range(0..rows.num_partitions()), unique_number()));
    rows.map_partitions_with_index(move |index, rows| {
        let (partition, number) = *kill;
        if index == partition && notes.first(&format!("kill {number}")) {
            Fault::Kill.strike(process::id());
            sleep_for_ever();
        }
        rows
    })
}

/// The same rows, elsewhere or in another order.
fn mixed(rows: &Rdd<i64>, random: &mut Pcg64) -> Rdd<i64> {
    let partitions = random.random_range(1..8);
    match random.random_range(0..8) {
        0 => rows.repartition(partitions),
        1 | 2 => {
            let keyed = rows.map(|n| (RandomState::new().hash_one(n) as i64, n));
            keyed.partition_by(partitions).values()
        }
        3 => rows.cache(),
        4 => rows.map(|n| (n % 50, n)).sort_by_key_with(partitions).values(),
        5 => {
            // An index that came twice would merge two rows.
            let indexed = rows.zip_with_index().map(|(n, index)| (index as i64, n));
            indexed.reduce_by_key_with(partitions, |a, b| a + b).values()
        }
        6 => {
            let pairs = rows.map(|n| (n, n));
            pairs.join_with(partitions, &pairs.map(|pair| pair)).keys()
        }
        _ => rows.filter(|n| n % 2 == 0).union(&rows.filter(|n| n % 2 == 1)).coalesce(partitions),
    }
}

/// `TEST_SEEDS=N` tries more.
#[test]
fn no_row_is_lost_or_doubled() {
    let cluster = Cluster::new(3);
    let seeds = std::env::var("TEST_SEEDS").map_or(6, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        let mut random = Pcg64::seed_from_u64(seed);
        let kills: [usize; KILLS] = std::array::from_fn(|_| random.random_range(1..STEPS));
        let (mut rows, losses) = (cluster.range(0..ROWS, 5), cluster.log.losses().len());
        for step in 0..STEPS {
            rows = mixed(&rows, &mut random);
            if kills.contains(&step) {
                rows = with_a_kill(&rows, &cluster, &mut random);
            }
            if random.random_ratio(1, 4) {
                assert_eq!(rows.count().unwrap(), ROWS as u64, "seed {seed}, step {step}");
            }
        }
        assert!(sorted(rows.collect().unwrap()).into_iter().eq(0..ROWS), "seed {seed}");
        wait_until("the loss is known", || cluster.log.losses().len() > losses);
    }
}
