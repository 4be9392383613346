//! Divided partitions and tiny tasks, on executors that fail.

use std::process;

use rdd::prelude::*;

use crate::support::*;

const ROWS: i64 = 6000;

/// Two thirds of the rows have one key. The executor that meets `fatal` first is killed.
fn joined(cluster: &Cluster, fatal: i64) -> (Rdd<(i64, i64)>, Accumulator<i64>) {
    let facts = cluster.range(0..ROWS, 12).map(|n| (if n % 3 > 0 { 0 } else { n }, n));
    let names = cluster.range(0..ROWS + 1, 2).map(|n| (n, ()));
    let (notes, rows) = (cluster.notes.clone(), cluster.accumulator(0));
    let (counter, fatal) = (rows.clone(), cluster.broadcast(fatal));
    let joined = names.left_outer_join(&facts).map(move |(_, ((), fact))| {
        counter.add(1);
        if fact == Some(*fatal) && notes.first("struck") {
            Fault::Kill.strike(process::id());
        }
        (fact.map_or(-1, |n| n % 10), 1)
    });
    (joined, rows)
}

fn assert_counts(counts: Vec<(i64, i64)>, rows: &Accumulator<i64>, cluster: &Cluster) {
    let unmatched = ROWS / 3 * 2 + 1;
    let expected = [(-1, unmatched)].into_iter().chain((0..10).map(|digit| (digit, ROWS / 10)));
    assert_eq!((sorted(counts), rows.value()), (expected.collect(), ROWS + unmatched));
    assert!(cluster.log.tasks().iter().filter(|task| task.info.portion.is_some()).count() > 4);
}

#[test]
fn an_executor_dies_between_the_portions_of_a_map_stage() {
    let cluster = Cluster::new(3);
    let (joined, rows) = joined(&cluster, ROWS - 2);
    assert_counts(joined.reduce_by_key(|a, b| a + b).collect().unwrap(), &rows, &cluster);
    assert_eq!(cluster.log.losses().len(), 1);
}

#[test]
fn an_executor_dies_with_portions_of_a_cache() {
    let cluster = Cluster::new(3);
    let (joined, rows) = joined(&cluster, ROWS - 2);
    let first = joined.cache().collect().unwrap();
    assert_eq!(joined.collect().unwrap(), first);
    assert_counts(joined.reduce_by_key(|a, b| a + b).collect().unwrap(), &rows, &cluster);
}

#[test]
fn a_cache_takes_its_portions_from_other_executors() {
    let cluster = Cluster::new(3);
    let keys = cluster.range(0..ROWS, 1).distinct();
    let makers = keys.map(|_| (process::id(), TaskContext::get().unwrap().portion().is_some()));
    let makers = distinct(makers.cache().collect().unwrap());
    assert!(makers.len() == 3 && makers.iter().all(|&(_, is_helper)| is_helper), "{makers:?}");
}

#[test]
fn a_lost_portion_is_made_again_after_its_rdd_was_cached_or_checkpointed() {
    let folder = Folder::new();
    let cluster = Cluster::with(3, |builder| builder.checkpoint_dir(&*folder));
    for is_checkpointed in [false, true] {
        let (joined, rows) = joined(&cluster, -1);
        let counts = joined.reduce_by_key(|a, b| a + b);
        assert_counts(counts.collect().unwrap(), &rows, &cluster);
        let kept = if is_checkpointed { joined.checkpoint().unwrap() } else { joined.cache() };
        kept.count().unwrap();
        let (losses, before) = (cluster.log.losses().len(), rows.value());
        Fault::Kill.strike(processes(&cluster, 3)[0]);
        wait_until("the loss is known", || cluster.log.losses().len() > losses);
        let again = counts.collect().unwrap();
        assert_eq!((again.iter().map(|it| it.1).sum::<i64>(), rows.value()), (before / 2, before));
    }
}

#[test]
fn tiny_tasks_do_not_wait_behind_a_slow_one() {
    const TASKS: usize = 400;
    let cluster = Cluster::new(2);
    let notes = cluster.notes.clone();
    let attempts = cluster.range(0..TASKS as i64, TASKS).map(move |n| {
        match n {
            100 => wait_until("all others have run", || notes.read("ran").len() == TASKS - 1),
            _ => notes.add("ran", n as u32),
        }
        TaskContext::get().unwrap().attempt()
    });
    assert_eq!(attempts.collect().unwrap(), [0; TASKS]);
    assert_eq!((cluster.last_job().unwrap().tasks_run, cluster.log.tasks().len()), (400, TASKS));
}
