//! Where tasks run.

use std::process;
use std::time::Duration;

use rdd::prelude::*;

use crate::support::*;

/// Each partition holds the id of the process that computed it.
fn cached_processes(ctx: &Context, partitions: usize) -> Rdd<u32> {
    ctx.range(0..partitions as i64, partitions).map(|_| process::id()).cache()
}

#[test]
fn tasks_go_where_their_input_is_cached() {
    let cluster = Cluster::with(3, |builder| builder.locality_wait(Duration::from_secs(600)));
    let cached = cached_processes(&cluster, 9);
    let holders = cached.collect().unwrap();
    for _ in 0..3 {
        assert_eq!(cached.map(|_| process::id()).collect().unwrap(), holders);
    }
}

#[test]
fn a_task_that_cannot_wait_reads_the_cache_of_a_busy_executor() {
    let cluster = Cluster::with(2, |builder| builder.locality_wait(Duration::from_millis(10)));
    let cached = cached_processes(&cluster, 1);
    let holder = cached.collect().unwrap()[0];
    let notes = cluster.notes.clone();
    let readers = cached.union(&cached).map(move |holder| {
        notes.add("reading", process::id());
        wait_until("both tasks run", || notes.read("reading").len() == 2);
        (holder, process::id())
    });
    let (holders, readers): (Vec<_>, Vec<_>) = readers.collect().unwrap().into_iter().unzip();
    assert_eq!(holders, [holder, holder]);
    assert_ne!(readers[0], readers[1]);
}

#[test]
fn a_straggler_is_run_twice_and_counted_once() {
    let cluster = Cluster::with(2, |builder| builder.speculation(true));
    let (notes, counter) = (cluster.notes.clone(), cluster.accumulator(0));
    let counted = counter.clone();
    let rows = cluster.range(0..8, 8).map(move |n| {
        counted.add(1);
        if n == 7 && notes.first("straggling") {
            sleep_for_ever();
        }
        n
    });
    assert_eq!(rows.sum().unwrap(), 28);
    assert_eq!(counter.value(), 8);
    assert!(cluster.log.tasks().iter().any(|task| task.info.speculative));
}

#[test]
fn an_executor_that_keeps_failing_is_set_aside() {
    let cluster = Cluster::new(2);
    let broken = cluster.broadcast(processes(&cluster, 1)[0]);
    let notes = cluster.notes.clone();
    let rows = cluster.range(0..20, 20).try_map(move |n| {
        if process::id() == *broken {
            notes.add("failed", n as u32);
            return Err("a broken disk");
        }
        // Or a fast executor might leave the broken one too few tasks to show what it is.
        wait_until("three tasks have failed", || distinct(notes.read("failed")).len() >= 3);
        Ok(n)
    });
    assert_eq!(rows.sum().unwrap(), 190);
    assert!(cluster.last_job().unwrap().tasks_failed > 0);
    assert_eq!(rows.sum().unwrap(), 190);
    assert_eq!(cluster.last_job().unwrap().tasks_failed, 0);
}

#[test]
fn a_failed_job_frees_the_cores_of_its_other_tasks() {
    let cluster = Cluster::with(2, |builder| builder.max_task_attempts(1));
    let notes = cluster.notes.clone();
    let endless = cluster.range(0..2, 2).flat_map(move |n| {
        notes.add("started", 0);
        wait_until("both tasks run", || notes.read("started").len() == 2);
        std::iter::repeat(n)
    });
    let failing = endless.try_map(|n| if n == 0 { Err("a bad row") } else { Ok(n) });
    assert_mentions(&failing.count().unwrap_err(), &["a bad row"]);
    wait_until("the endless task has ended", || cluster.log.tasks().len() == 2);
    assert_eq!(distinct(processes(&cluster, 2)).len(), 2);
}
