//! Losing an executor costs only what it held, and never changes the answer.

use std::hash::{BuildHasher, RandomState};
use std::process;

use rand::{RngExt, SeedableRng};
use rdd::prelude::*;

use crate::support::*;

const ROWS: i64 = 6000;
const PARTITIONS: usize = 6;

fn partition() -> u32 {
    TaskContext::get().unwrap().partition_id() as u32
}

/// The numbers below [`ROWS`]. Each computation of a partition is noted under `computed`, and
/// under the id of its process.
fn noted_rows(cluster: &Cluster) -> Rdd<i64> {
    let notes = cluster.notes.clone();
    cluster.range(0..ROWS, PARTITIONS).map_partitions(move |rows| {
        notes.add("computed", partition());
        notes.add(&process::id().to_string(), partition());
        notes.add("processes", process::id());
        rows
    })
}

fn assert_recomputed_only_what_was_on(victim: u32, cluster: &Cluster) {
    let mut expected = cluster.notes.read(&victim.to_string());
    assert!(!expected.is_empty());
    expected.extend(0..PARTITIONS as u32);
    assert_eq!(cluster.notes.read("computed"), sorted(expected));
    // A failed fetch may have got the job going again before the driver missed the heartbeats.
    wait_until("the loss is known", || !cluster.log.losses().is_empty());
    assert_eq!(cluster.log.losses().len(), 1);
}

fn sums_by_last_digit(rows: &Rdd<i64>) -> Rdd<(i64, i64)> {
    rows.map(|n| (n % 10, n)).reduce_by_key(|a, b| a + b)
}

fn assert_sums(sums: &Rdd<(i64, i64)>) {
    let expected = (0..10).map(|digit| (digit, (digit..ROWS).step_by(10).sum()));
    assert_eq!(sorted(sums.collect().unwrap()), Vec::from_iter(expected));
}

/// The executor of the last partition suffers the fault, once, while it computes that.
fn striking_itself<T: Send + 'static>(rdd: &Rdd<T>, cluster: &Cluster, fault: Fault) -> Rdd<T> {
    let (notes, fault) = (cluster.notes.clone(), cluster.broadcast(fault));
    rdd.map_partitions_with_index(move |index, rows| {
        if index == PARTITIONS - 1 && notes.first("struck") {
            notes.add("victim", process::id());
            fault.strike(process::id());
            sleep_for_ever();
        }
        rows
    })
}

fn during_a_map_stage(fault: Fault) {
    let cluster = Cluster::with(3, |builder| fault.noticed_soon(builder));
    assert_sums(&sums_by_last_digit(&striking_itself(&noted_rows(&cluster), &cluster, fault)));
    assert_recomputed_only_what_was_on(cluster.notes.read("victim")[0], &cluster);
}

#[test]
fn killed_during_a_map_stage() {
    during_a_map_stage(Fault::Kill);
}

#[test]
fn frozen_during_a_map_stage() {
    during_a_map_stage(Fault::Freeze);
}

fn during_a_fetch(fault: Fault) {
    // A small budget allows few bytes in flight, so most are still with the victim.
    let cluster = Cluster::with(3, |builder| fault.noticed_soon(builder).memory(8 << 20));
    let padded = noted_rows(&cluster).map(|n| {
        let mut random = rand_pcg::Pcg64::seed_from_u64(n as u64);
        (n, (0..100).map(|_| random.random()).collect::<Vec<u64>>())
    });
    let (notes, fault) = (cluster.notes.clone(), cluster.broadcast(fault));
    let rows = padded.partition_by(1).map_partitions(move |mut rows| {
        let first = rows.next();
        if notes.first("struck") {
            // Not the holder of the first map output, all of which may have arrived by now.
            let is_unread =
                |&p: &u32| p != process::id() && !notes.read(&p.to_string()).contains(&0);
            let victim = notes.read("processes").into_iter().find(is_unread).unwrap();
            notes.add("victim", victim);
            fault.strike(victim);
        }
        first.into_iter().chain(rows).map(|(n, _)| n)
    });

    assert_eq!(sorted(rows.collect().unwrap()), Vec::from_iter(0..ROWS));
    assert!(cluster.last_job().unwrap().tasks_failed > 0);
    assert_recomputed_only_what_was_on(cluster.notes.read("victim")[0], &cluster);
}

#[test]
fn killed_during_a_fetch() {
    during_a_fetch(Fault::Kill);
}

#[test]
fn frozen_during_a_fetch() {
    during_a_fetch(Fault::Freeze);
}

fn between_iterations_over_cached_data(fault: Fault) {
    let cluster = Cluster::with(3, |builder| fault.noticed_soon(builder));
    let cached = noted_rows(&cluster).cache();
    assert_sums(&sums_by_last_digit(&cached));
    let victim = cluster.notes.read("processes")[0];
    fault.strike(victim);
    for _ in 0..3 {
        assert_sums(&sums_by_last_digit(&cached));
    }
    assert_recomputed_only_what_was_on(victim, &cluster);
}

#[test]
fn killed_between_iterations_over_cached_data() {
    between_iterations_over_cached_data(Fault::Kill);
}

#[test]
fn frozen_between_iterations_over_cached_data() {
    between_iterations_over_cached_data(Fault::Freeze);
}

#[test]
fn losing_every_executor_at_once_is_survived() {
    let cluster = Cluster::new(2);
    let sums = sums_by_last_digit(&noted_rows(&cluster));
    assert_sums(&sums);
    distinct(cluster.notes.read("processes")).into_iter().for_each(|p| Fault::Kill.strike(p));
    assert_sums(&sums);
    assert_eq!(cluster.log.losses().len(), 2);
}

#[test]
fn a_barrier_stage_that_needs_every_core_waits_for_a_replacement() {
    let cluster = Cluster::with(2, |builder| builder.master("local-cluster[2,3]"));
    let together = cluster.range(0..ROWS, PARTITIONS).barrier().map_partitions(|rows| rows);
    assert_eq!(collect_through_a_loss(&cluster, &together), Vec::from_iter(0..ROWS));
}

/// Collects the rows while an executor is killed in the last task, when others have delivered.
fn collect_through_a_loss<T: Data>(cluster: &Cluster, rows: &Rdd<T>) -> Vec<T> {
    let rows = striking_itself(rows, cluster, Fault::Kill).collect().unwrap();
    assert_eq!(cluster.log.losses().len(), 1);
    rows
}

fn shuffled_rows(cluster: &Cluster) -> Rdd<i64> {
    let groups = noted_rows(cluster).map(|n| (n % 97, n)).group_by_key();
    groups.flat_map(|(_, rows)| rows)
}

fn by_random_key(rows: &Rdd<i64>) -> Rdd<i64> {
    rows.map(|n| (RandomState::new().hash_one(n) as i64, n)).partition_by(PARTITIONS).values()
}

fn assert_each_row_survives_once(pipeline: impl FnOnce(&Rdd<i64>) -> Rdd<i64>) {
    let cluster = Cluster::new(3);
    let rows = collect_through_a_loss(&cluster, &pipeline(&shuffled_rows(&cluster)));
    assert_eq!(sorted(rows), Vec::from_iter(0..ROWS));
}

#[test]
fn repartition_after_a_shuffle_keeps_each_row_once() {
    assert_each_row_survives_once(|rows| rows.repartition(7).repartition(PARTITIONS));
}

#[test]
fn a_random_key_after_a_shuffle_keeps_each_row_once() {
    assert_each_row_survives_once(by_random_key);
}

#[test]
fn a_random_key_keeps_each_row_once_through_later_shuffles() {
    assert_each_row_survives_once(|rows| by_random_key(rows).repartition(PARTITIONS));
}

#[test]
fn a_random_key_keeps_each_row_once_through_a_cache() {
    assert_each_row_survives_once(|rows| by_random_key(rows).cache().repartition(PARTITIONS));
}

#[test]
fn a_partly_lost_cache_after_a_random_key_keeps_each_row_once() {
    let cluster = Cluster::new(3);
    let cached = by_random_key(&shuffled_rows(&cluster)).cache();
    assert_eq!(cached.count().unwrap(), ROWS as u64);
    Fault::Kill.strike(cluster.notes.read("processes")[0]);
    for _ in 0..2 {
        assert_eq!(sorted(cached.collect().unwrap()), Vec::from_iter(0..ROWS));
    }
}

#[test]
fn zip_with_index_after_a_shuffle_gives_each_row_and_index_once() {
    for mix in [Rdd::clone, by_random_key] {
        let cluster = Cluster::new(3);
        let indexed = mix(&shuffled_rows(&cluster)).zip_with_index().repartition(PARTITIONS);
        let (rows, indexes) = collect_through_a_loss(&cluster, &indexed).into_iter().unzip();
        assert_eq!(sorted(rows), Vec::from_iter(0..ROWS));
        assert_eq!(sorted(indexes), Vec::from_iter(0..ROWS as u64));
    }
}

#[test]
fn a_sample_after_a_shuffle_is_the_same_with_and_without_a_loss() {
    let cluster = Cluster::new(3);
    let sample = || shuffled_rows(&cluster).sample(false, 0.5, 7).repartition(PARTITIONS);
    let undisturbed = sample().collect().unwrap();
    assert!((2500..3500).contains(&undisturbed.len()));
    assert_eq!(collect_through_a_loss(&cluster, &sample()), undisturbed);
}

fn counting(rows: &Rdd<i64>, counter: &Accumulator<i64>) -> Rdd<i64> {
    let counter = counter.clone();
    rows.map(move |n| {
        counter.add(1);
        n
    })
}

#[test]
fn accumulators_stay_exact_through_a_loss() {
    for mix in [Rdd::clone, by_random_key] {
        let cluster = Cluster::new(3);
        let (before, after) = (cluster.accumulator(0), cluster.accumulator(0));
        let shuffled = mix(&counting(&noted_rows(&cluster), &before)).repartition(PARTITIONS);
        collect_through_a_loss(&cluster, &counting(&shuffled, &after));
        assert!(cluster.notes.read("computed").len() > PARTITIONS);
        assert_eq!((before.value(), after.value()), (ROWS, ROWS));
    }
}

#[test]
fn accumulators_stay_exact_over_cached_partitions_that_are_lost() {
    let cluster = Cluster::new(3);
    let counter = cluster.accumulator(0);
    let cached = counting(&noted_rows(&cluster), &counter).cache();
    let twice = cached.repartition(PARTITIONS).zip(&cached.repartition(PARTITIONS));
    collect_through_a_loss(&cluster, &twice);
    assert!(cluster.notes.read("computed").len() > PARTITIONS);
    assert_eq!(counter.value(), ROWS);
}

#[test]
fn a_task_that_always_fails_ends_its_job_after_four_attempts() {
    let cluster = Cluster::new(2);
    let failing = noted_rows(&cluster).try_map(|n| if n == 0 { Err("a bad row") } else { Ok(n) });
    let error = failing.count().unwrap_err();
    assert_mentions(&error, &["a bad row", "partition 0", "4 attempts", "executor", "recovery.rs"]);
    assert_eq!(cluster.notes.read("computed").iter().filter(|&&index| index == 0).count(), 4);
    assert_eq!(cluster.log.losses().len(), 0);
}

#[test]
fn a_task_that_always_kills_its_executor_ends_its_job_and_no_other() {
    let cluster = Cluster::new(2);
    let error = cluster.range(0..1, 1).for_each(|_| process::exit(3)).unwrap_err();
    assert_mentions(&error, &["partition 0", "4 attempts", "executor", "crashing its process"]);
    assert_sums(&sums_by_last_digit(&noted_rows(&cluster)));
}
