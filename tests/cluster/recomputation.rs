//! What is computed twice comes out the same, or no job mixes the two.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::process;
use std::sync::Arc;

use rdd::events::Event;
use rdd::prelude::*;

use crate::common::assert_fails;
use crate::joining::{executor, listening_on, own_address};
use crate::support::*;

const ROWS: i64 = 6000;
const PARTITIONS: usize = 6;

type Pairs = Rdd<(i64, i64)>;

fn random_id(row: i64) -> u64 {
    RandomState::new().hash_one(row)
}

/// The rows. Each process that computes some is noted under `processes`.
fn rows(cluster: &Cluster) -> Rdd<i64> {
    let notes = cluster.notes.clone();
    cluster.range(0..ROWS, PARTITIONS).map_partitions(move |rows| {
        notes.add("processes", process::id());
        rows
    })
}

fn kill_one(cluster: &Cluster) {
    Fault::Kill.strike(cluster.notes.read("processes")[0]);
    wait_until("the loss is known", || !cluster.log.losses().is_empty());
}

fn cache_warnings(cluster: &Cluster) -> usize {
    let is_about_cache =
        |event: &Event| matches!(event, Event::Warning(text) if text.contains("cached partition"));
    cluster.log.select(|event| is_about_cache(event).then_some(())).len()
}

#[test]
fn executors_with_unequal_budgets_number_records_alike() {
    let (address, log) = (own_address(), Arc::<Log>::default());
    let _executors = ["256KiB", "1GiB"]
        .map(|memory| start(executor(address).env("RDD_EXECUTOR_MEMORY", memory)));
    let ctx = listening_on(address).listener(log.clone()).build().unwrap();
    wait_until("both have joined", || log.joined().len() == 2);
    // A partitioned parent has no lanes, so the small executor has to spill.
    let pairs = ctx.range(0..20_000, 2).map(|n| (format!("key {n}"), 1)).partition_by(1);
    let ids = pairs.reduce_by_key(|a, b| a + b).keys().zip_with_index();
    let mut spilled = HashSet::new();
    let runs = distinct(Vec::from_iter((0..4).map(|_| {
        let ids = ids.collect().unwrap();
        spilled.insert(log.tasks().last().unwrap().metrics.spilled_bytes > 0);
        ids
    })));
    assert_eq!((runs.len(), spilled.len()), (1, 2));
}

/// Has one executor write a shuffle, and die under the last task that reads it. One with another
/// budget then has to make the same map outputs, or the job fails, as its effects cannot be taken back.
fn survives_a_change_of_budget(sums: fn(&Rdd<i64>) -> Pairs) {
    survives_with(sums, "1GiB", "256KiB");
    survives_with(sums, "256KiB", "1GiB");
}

fn survives_with(sums: fn(&Rdd<i64>) -> Pairs, first_budget: &str, second_budget: &str) {
    let (address, log, folder) = (own_address(), Arc::<Log>::default(), Folder::new());
    let start_with = |memory| start(executor(address).env("RDD_EXECUTOR_MEMORY", memory));
    let _first = start_with(first_budget);
    let ctx = listening_on(address).listener(log.clone()).build().unwrap();
    wait_until("it has joined", || log.joined().len() == 1);
    let notes = ctx.broadcast(Notes(folder.to_path_buf()));
    let (sums, shared) = (sums(&ctx.range(0..120_000, 2)), notes.clone());
    let job = std::thread::spawn(move || {
        sums.for_each_partition(move |sums| {
            let partition = TaskContext::get().unwrap().partition_id();
            if partition == 1 && shared.first("struck") {
                wait_until("the other has had its effect", || !shared.read("sums").is_empty());
                shared.add("doomed", process::id());
                sleep_for_ever();
            }
            shared.add("sums", sums.map(|(_, sum)| sum as u32).sum());
        })
    });
    let results = || log.tasks().iter().filter(|it| it.main_shuffle.is_some()).count();
    wait_until("the last task runs", || !notes.read("doomed").is_empty() && results() > 0);
    let _second = start_with(second_budget);
    Fault::Kill.strike(notes.read("doomed")[0]);
    job.join().unwrap().unwrap();
    assert_eq!(notes.read("sums").iter().sum::<u32>(), 120_000);
    assert!(log.tasks().iter().any(|task| task.metrics.spilled_bytes > 0));
}

fn repeated_keys(numbers: &Rdd<i64>) -> Pairs {
    numbers.map(|n| (n / 2 * 7919 % 10_000, 1))
}

#[test]
fn a_reduction_survives_a_change_of_budget() {
    survives_a_change_of_budget(|numbers| repeated_keys(numbers).reduce_by_key(|a, b| a + b));
}

#[test]
fn a_reduction_of_a_reduction_survives_a_change_of_budget() {
    survives_a_change_of_budget(|numbers| {
        let ones = numbers.map(|n| (n, 1)).partition_by(1).reduce_by_key(|a, b| a + b);
        // These keys repeat late if the first reduction does not spill, and early if it does.
        ones.map(|(n, one)| (n % 50_000, one)).reduce_by_key_with(2, |a, b| a + b)
    });
}

#[test]
fn a_reduction_of_a_join_survives_a_change_of_budget() {
    survives_a_change_of_budget(|numbers| {
        let ones = numbers.map(|n| (n, 1)).partition_by(1);
        let rekeyed = ones.join(&ones).map(|(n, (one, _))| (n % 50_000, one));
        rekeyed.reduce_by_key_with(2, |a, b| a + b)
    });
}

#[test]
fn a_fold_survives_a_change_of_budget() {
    survives_a_change_of_budget(|numbers| repeated_keys(numbers).fold_by_key(0, |a, b| a + b));
}

#[test]
fn a_sort_and_a_numbering_compute_each_partition_once() {
    let cluster = Cluster::new(3);
    let sorted = rows(&cluster).sort_by(|row| -row).collect().unwrap();
    assert!(sorted.into_iter().eq((0..ROWS).rev()));
    let numbered = rows(&cluster).zip_with_index().collect().unwrap();
    assert!(numbered.into_iter().eq((0..ROWS).zip(0..)));
    assert_eq!(cluster.notes.read("processes").len(), 2 * PARTITIONS);
}

fn joins_one_version_of_a_cache(cluster: &Cluster) {
    let ids = rows(cluster).map(|row| (random_id(row), row)).cache();
    assert_eq!(ids.count().unwrap(), ROWS as u64);
    let quick = ids.partition_by(PARTITIONS);
    quick.count().unwrap();
    kill_one(cluster);
    let slow = ids.map_values(|row| -row);
    assert_eq!(slow.join(&quick).count().unwrap(), ROWS as u64);
    assert_eq!(cache_warnings(cluster), 1);
}

#[test]
fn a_job_joins_one_version_of_a_lost_cache() {
    joins_one_version_of_a_cache(&Cluster::new(3));
}

#[test]
#[cfg(feature = "storage-local")]
fn a_job_joins_one_version_of_a_lost_cache_though_the_shuffle_survives() {
    let folder = Folder::new();
    let shuffle = rdd::shuffle::StorageShuffle::new(folder.to_str().unwrap());
    joins_one_version_of_a_cache(&Cluster::with(3, |builder| builder.shuffle(shuffle)));
}

#[test]
fn executors_that_fill_a_cache_at_once_agree_on_one_version() {
    let cluster = Cluster::new(2);
    let notes = cluster.notes.clone();
    let ids = cluster.range(0..ROWS, 1).map_partitions(move |rows| {
        notes.add("started", process::id());
        wait_until("both stages compute it", || notes.read("started").len() >= 2);
        rows.map(|row| (random_id(row), row))
    });
    let ids = ids.cache();
    assert_eq!(ids.join_with(2, &ids.map_values(|row| -row)).count().unwrap(), ROWS as u64);
    assert_eq!((cluster.notes.read("started").len(), cache_warnings(&cluster)), (2, 0));
}

#[test]
fn a_later_job_that_sees_another_version_only_warns() {
    let cluster = Cluster::new(3);
    let (random, plain) = (rows(&cluster).map(random_id).cache(), rows(&cluster).cache());
    let (before, _) = (random.collect().unwrap(), plain.count().unwrap());
    kill_one(&cluster);
    plain.for_each(drop).unwrap();
    assert_eq!(cache_warnings(&cluster), 0);
    random.for_each(drop).unwrap();
    assert_eq!(cache_warnings(&cluster), 1);
    let kept = random.collect().unwrap().iter().zip(&before).filter(|(a, b)| a == b).count();
    assert!((1..ROWS as usize).contains(&kept), "{kept}");
}

#[test]
fn random_split_shares_out_each_row_once_through_a_loss() {
    let cluster = Cluster::new(3);
    let unordered = rows(&cluster).map_partitions(HashSet::<i64>::from_iter);
    let shuffled = unordered.key_by(|row| row % 97).partition_by(PARTITIONS).values();
    let splits = shuffled.random_split([0.5, 0.5], 7);
    let first = splits[0].collect().unwrap();
    kill_one(&cluster);
    assert_eq!(sorted([first, splits[1].collect().unwrap()].concat()), Vec::from_iter(0..ROWS));
}

#[test]
fn random_split_fails_if_a_lost_partition_comes_back_with_other_rows() {
    let cluster = Cluster::new(3);
    let unordered = rows(&cluster).map_partitions(HashSet::<i64>::from_iter);
    let splits = unordered.repartition(PARTITIONS).random_split([0.5, 0.5], 7);
    splits[0].count().unwrap();
    kill_one(&cluster);
    assert_fails(splits[1].count(), &["random_split at", "would overlap", "checkpoint"]);
}

#[test]
fn hash_maps_in_records_do_not_make_a_job_look_random() {
    let cluster = Cluster::new(3);
    let with_maps = rows(&cluster).map(|row| {
        (row, HashMap::<i64, HashSet<i64>>::from_iter((0..5).map(|n| (n, (0..n).collect()))))
    });
    let notes = cluster.notes.clone();
    let result = with_maps.partition_by(PARTITIONS).for_each_partition(move |rows| {
        let partition = TaskContext::get().unwrap().partition_id();
        if partition == PARTITIONS - 1 && notes.first("struck") {
            Fault::Kill.strike(process::id());
        }
        rows.for_each(drop);
    });
    result.unwrap();
    assert!(cluster.notes.read("processes").len() > PARTITIONS);
}
