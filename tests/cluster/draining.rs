//! Executors that get SIGTERM, and clusters whose size follows the work.

use std::process;
use std::time::Duration;

use rdd::ContextBuilder;
use rdd::prelude::*;
use rustix::process::Signal;

use crate::support::*;

const DRAINED: &str = "it was drained";

fn unhurried(builder: ContextBuilder) -> ContextBuilder {
    builder.executor_grace(Duration::from_secs(600)).max_task_attempts(1)
}

fn drain(cluster: &Cluster, executor: u32) {
    signal(executor, Signal::TERM);
    wait_until("it has left", || !is_running(executor));
    assert_eq!(distinct(cluster.log.losses()), [DRAINED]);
}

/// Notes the process of each computation under "computed".
fn noted_rows(cluster: &Cluster) -> Rdd<(i64, i64)> {
    let notes = cluster.notes.clone();
    cluster.range(0..20_000, 4).map_partitions(move |rows| {
        notes.add("computed", process::id());
        rows.map(|n| (n % 5000, n))
    })
}

fn assert_nothing_is_computed_again(cluster: &Cluster, level: StorageLevel) {
    let sums = noted_rows(cluster).reduce_by_key(|a, b| a + b);
    let (cached, cut) =
        (noted_rows(cluster).persist(level), noted_rows(cluster).local_checkpoint());
    let read = || [&sums, &cached, &cut].map(|rows| sorted(rows.collect().unwrap()));
    let (before, computed) = (read(), cluster.notes.read("computed"));
    // The second to leave has to pass on what it got from the first.
    for executor in distinct(computed.clone()) {
        drain(cluster, executor);
        assert!(read() == before);
    }
    assert_eq!(cluster.notes.read("computed"), computed);
}

#[test]
fn outputs_caches_and_local_checkpoints_move_to_the_others() {
    assert_nothing_is_computed_again(&Cluster::with(2, unhurried), StorageLevel::MemoryOnly);
}

#[test]
fn the_only_executor_hands_what_is_on_its_disk_to_its_replacement() {
    let cluster = Cluster::with(1, |builder| unhurried(builder).memory(256 << 10));
    assert_nothing_is_computed_again(&cluster, StorageLevel::DiskOnly);
}

#[test]
fn a_loop_gives_the_same_answer_while_its_executors_are_drained_under_it() {
    let cluster = Cluster::with(2, unhurried);
    let (notes, mut rows) = (cluster.notes.clone(), noted_rows(&cluster));
    for _ in 0..3 {
        let notes = notes.clone();
        let summed = rows.reduce_by_key(|a, b| a + b);
        rows = summed.map_partitions_with_index(move |index, rows| {
            notes.add("summed", process::id());
            if index == 1 {
                signal(process::id(), Signal::TERM);
            }
            rows.map(|(key, sum)| (key / 2, sum))
        });
    }
    let sum_of = |key: i64| (0..20_000).filter(|n| n % 5000 / 8 == key).sum::<i64>();
    let sums = sorted(rows.reduce_by_key(|a, b| a + b).collect().unwrap());
    assert!(sums == Vec::from_iter((0..625).map(|key| (key, sum_of(key)))));
    assert_eq!((notes.read("computed").len(), notes.read("summed").len()), (4, 12));
    assert_eq!(cluster.last_job().unwrap().tasks_failed, 0);
    wait_until("one has left", || cluster.log.losses().contains(&DRAINED.into()));
}

#[test]
fn a_task_that_outlasts_the_grace_period_is_not_charged() {
    let cluster =
        Cluster::with(1, |builder| builder.executor_grace(Duration::ZERO).max_task_attempts(1));
    let notes = cluster.notes.clone();
    let stubborn = cluster.range(0..1, 1).map(move |n| {
        notes.add("tries", 0);
        // More than the executors that may die under one task.
        if notes.read("tries").len() <= 4 {
            signal(process::id(), Signal::TERM);
            sleep_for_ever();
        }
        n
    });
    assert_eq!(stubborn.collect().unwrap(), [0]);
}

#[test]
fn the_cluster_grows_for_waiting_tasks_and_shrinks_to_none_once_nothing_is_cached() {
    let cluster = Cluster::with(1, |builder| {
        builder.executors_between(0, 2).executor_idle_time(Duration::from_millis(300))
    });
    let (notes, log) = (cluster.notes.clone(), &cluster.log);
    let meeting = cluster.range(0..2, 2).map(move |n| {
        notes.add("started", process::id());
        wait_until("both run at once", || notes.read("started").len() >= 2);
        n
    });
    let cut = meeting.local_checkpoint();
    assert_eq!(cut.collect().unwrap(), [0, 1]);
    wait_until("one is left", || log.joined().len() == log.losses().len() + 1);
    assert_eq!(cut.collect().unwrap(), [0, 1]);
    assert_eq!(cluster.notes.read("started").len(), 2);

    drop((cut, meeting));
    wait_until("none is left", || log.joined().len() == log.losses().len());
    wait_until("they have exited", || !cluster.notes.read("started").into_iter().any(is_running));
    assert_shuffles(&cluster);
    assert_eq!(distinct(log.losses()), [DRAINED]);
}

#[test]
fn a_range_that_runs_backwards_is_refused() {
    let builder = Context::builder().master("local-cluster[1,1]").executors_between(3, 2);
    assert_mentions(&builder.build().err().unwrap(), &["RDD_EXECUTORS", "3..2"]);
}

#[test]
fn a_killed_executor_is_reported_with_its_signal() {
    let cluster = Cluster::new(1);
    Fault::Kill.strike(processes(&cluster, 1)[0]);
    wait_until("the loss is known", || !cluster.log.losses().is_empty());
    assert_mentions(&cluster.log.losses()[0], &["SIGKILL"]);
}
