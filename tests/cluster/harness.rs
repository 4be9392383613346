//! A cluster starts from wherever a program or a test builds its context.

use std::time::Duration;
use std::{env, fs, process, thread};

use rdd::prelude::*;

use crate::support::{Cluster, assert_mentions, distinct, processes, this_test};

/// Set in a process that [`assert_passes_alone`] has started.
const ALONE: &str = "TEST_ALONE";

/// Runs the calling test in a process of its own, with these variables.
fn assert_passes_alone(variables: &[(&str, &str)]) {
    let mut alone = this_test();
    assert!(alone.env(ALONE, "1").envs(variables.iter().copied()).status().unwrap().success());
}

fn assert_runs_on_children(master: &str, children: usize) {
    let ctx = Context::builder().master(master).build().unwrap();
    let processes = distinct(processes(&ctx, 2 * children));
    assert_eq!(processes.len(), children);
    assert!(!processes.contains(&process::id()));
}

#[test]
fn tasks_spread_over_all_executors() {
    assert_runs_on_children("local-cluster[3,1]", 3);
}

#[test]
fn spawned_thread_builds_a_cluster() {
    thread::spawn(|| assert_runs_on_children("local-cluster[1,1]", 1)).join().unwrap();
}

#[tokio::test]
async fn async_test_builds_and_drops_a_cluster() {
    assert_runs_on_children("local-cluster[1,1]", 1);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn tokio_worker_builds_a_cluster() {
    // Its executors run every test that is running, so it gets a process to itself.
    if env::var_os(ALONE).is_none() {
        return assert_passes_alone(&[]);
    }
    tokio::spawn(async { assert_runs_on_children("local-cluster[1,1]", 1) }).await.unwrap();
}

#[test]
fn a_cluster_inside_a_task_is_an_error() {
    let cluster = Cluster::new(1);
    let nested =
        cluster.range(0..1, 1).try_map(|_| Context::builder().master("local-cluster[1,1]").build());
    assert_mentions(&nested.count().unwrap_err(), &["inside a task"]);
}

#[test]
fn several_threads_build_clusters_at_once() {
    thread::scope(|scope| {
        scope.spawn(|| assert_runs_on_children("local-cluster[1,2]", 1));
        scope.spawn(|| assert_runs_on_children("local-cluster[2,1]", 2));
    });
}

#[test]
fn executors_take_their_settings_from_their_own_driver() {
    assert_eq!(Context::local(1).unwrap().range(0..4, 2).sum().unwrap(), 6);
    let first = Cluster::with(1, |builder| builder.memory(64 << 20));
    let second = Cluster::with(1, |builder| builder.master("local-cluster[1,2]").memory(96 << 20));
    let resources = |cluster: &Cluster| {
        let executor = &cluster.log.joined()[0];
        (executor.cores, executor.memory)
    };
    assert_eq!(resources(&first), (1, 64 << 20));
    assert_eq!(resources(&second), (2, 96 << 20));
    assert_ne!(processes(&first, 1), processes(&second, 1));
}

#[test]
fn executors_share_the_default_budget() {
    let (one, two) = (Cluster::new(1), Cluster::new(2));
    assert_eq!(two.log.joined()[0].memory, one.log.joined()[0].memory / 2);
}

#[test]
fn a_malformed_master_is_explained() {
    for master in ["local-cluster", "local-cluster[2]", "local-cluster[0,1]", "local-cluster[a,b]"]
    {
        let error = Context::builder().master(master).build().err().unwrap();
        assert_mentions(&error, &[master, "local-cluster[EXECUTORS,CORES]"]);
    }
}

#[test]
fn a_bad_variable_does_not_matter_where_code_makes_the_setting() {
    if env::var_os(ALONE).is_none() {
        let overridden = [
            "RDD_EXECUTORS",
            "RDD_EXECUTOR_CORES",
            "RDD_LOCALITY_WAIT",
            "RDD_MAX_TASK_ATTEMPTS",
            "RDD_SPECULATION",
        ];
        return assert_passes_alone(&overridden.map(|name| (name, "nonsense")));
    }
    let cluster = Cluster::with(1, |builder| {
        builder.locality_wait(Duration::ZERO).max_task_attempts(2).speculation(false)
    });
    assert_eq!(cluster.range(0..4, 2).sum().unwrap(), 6);
}

#[test]
fn children_get_the_drivers_variables_but_not_its_secrets() {
    const PRIVATE: &str = "for the driver alone";
    if env::var_os(ALONE).is_none() {
        let secrets = [
            "RDD_SECRET",
            "AWS_SECRET_ACCESS_KEY",
            "AZURE_STORAGE_ACCOUNT_KEY",
            "GOOGLE_BEARER_TOKEN",
        ];
        return assert_passes_alone(&secrets.map(|name| (name, PRIVATE)));
    }
    let cluster = Cluster::new(1);
    let variables = cluster.range(0..1, 1).try_map(|_| fs::read_to_string("/proc/self/environ"));
    let variables = variables.collect().unwrap().concat();
    assert!(variables.contains(ALONE) && !variables.contains(PRIVATE));
}

#[test]
fn executors_that_never_build_a_context_are_explained() {
    if env::var_os("RDD_PARENT_DRIVER").is_some() {
        println!("the input is used up");
        process::exit(7);
    }
    let error = Context::builder().master("local-cluster[1,1]").build().err().unwrap();
    assert_mentions(&error, &["no executor arrived", "exit status: 7", "the input is used up"]);
}
