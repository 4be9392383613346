//! Each finding names a line of the program, and following its advice there makes it go away.
//!
//! Closures sleep, so a busy machine only makes the problems larger.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use rdd::prelude::*;
use serde_json::Value;

use crate::page::{api, serving};
use crate::wait_until;

fn slowly<T>(record: T) -> T {
    thread::sleep(Duration::from_micros(500));
    record
}

fn findings(address: SocketAddr, kind: &str) -> Vec<Value> {
    let jobs = api(address, "jobs");
    jobs["findings"].as_array().unwrap().iter().filter(|it| it["kind"] == kind).cloned().collect()
}

/// Runs a program as it is, and then with the advice followed. It returns the line to be named.
#[track_caller]
fn check(kind: &str, words: &[&str], program: impl Fn(&Context, bool) -> u32) {
    let (ctx, address) = serving();
    let line = program(&ctx, false);
    let found = findings(address, kind);
    assert!(found.len() == 1 && found[0]["site"]["line"] == line, "not line {line}: {found:#?}");
    let text = format!("{} {}", found[0]["problem"], found[0]["advice"]);
    assert!(words.iter().all(|word| text.contains(word)), "{text}");

    let (ctx, address) = serving();
    program(&ctx, true);
    assert_eq!(findings(address, kind), [] as [Value; 0]);
}

fn cached_if(follow: bool, rdd: Rdd<i64>) -> Rdd<i64> {
    if follow { rdd.cache() } else { rdd }
}

/// The key 7 has half of the records.
fn hot_pairs(ctx: &Context) -> Rdd<(i64, i64)> {
    ctx.range(0..4000, 2).map(|n| (if n % 2 == 0 { 7 } else { n }, n))
}

#[test]
fn a_costly_map_before_a_sort() {
    check("recomputed", &["2 times", "cache()"], |ctx, follow| {
        let (costly, line) = (ctx.range(0..1000, 2).map(slowly), line!());
        cached_if(follow, costly).sort_by(|n| -n).count().unwrap();
        line
    });
}

#[test]
fn an_rdd_that_one_stage_computes_three_times() {
    check("recomputed", &["3 times"], |ctx, follow| {
        let (costly, line) = (ctx.range(0..600, 2).map(slowly), line!());
        let costly = cached_if(follow, costly);
        costly.union(&costly).union(&costly).count().unwrap();
        line
    });
}

#[test]
fn nothing_is_told_where_no_cache_could_help() {
    let (ctx, address) = serving();
    ctx.range(0..1000, 2).sort_by(|&n| slowly(n)).count().unwrap();
    let trivial = ctx.range(0..4, 2).map(|n| n + 1);
    for _ in 0..2 {
        trivial.map(|_| thread::sleep(Duration::from_millis(400))).count().unwrap();
    }
    assert_eq!(findings(address, "recomputed"), [] as [Value; 0]);
}

#[test]
fn a_hot_key_in_the_first_of_two_joins() {
    check("skew", &["The key 7 ", "broadcast_join"], |ctx, follow| {
        let hot = ctx.range(0..4000, 2).map(|n| (if n % 2 == 0 { 7 } else { n / 2 % 200 }, n));
        let few = ctx.range(0..200, 2).map(|n| (n, ()));
        let line = line!() + 1;
        let first = if follow { hot.broadcast_join(&few) } else { hot.join(&few) };
        let rest = few.filter(|(n, _)| *n < 10);
        if follow {
            first.map(slowly).count().unwrap();
        } else {
            first.left_outer_join(&rest).map(slowly).count().unwrap();
        }
        line
    });
}

#[test]
fn a_hot_key_in_one_of_two_groups() {
    check("skew", &["The key 7 ", "reduce_by_key"], |ctx, follow| {
        let sum = |values: Vec<i64>| values.into_iter().map(slowly).sum::<i64>();
        let (groups, line) = (hot_pairs(ctx).group_by_key(), line!());
        let sums = match follow {
            false => groups.map_values(sum),
            true => hot_pairs(ctx).reduce_by_key(|a, b| a + slowly(b)),
        };
        assert_eq!(sums.values().sum().unwrap(), (0..4000).sum::<i64>());
        line
    });
}

#[test]
fn a_hot_key_in_a_sort() {
    check("skew", &["second field"], |ctx, follow| {
        let key = move |&(key, n): &(i64, i64)| (key, if follow { n } else { 0 });
        let (sorted, line) = (hot_pairs(ctx).sort_by_with(8, key), line!());
        sorted.map(slowly).count().unwrap();
        line
    });
}

#[test]
fn too_few_partitions_after_a_coalesce() {
    check("few_partitions", &["4 partitions"], |ctx, follow| {
        let numbers = ctx.range(0..600, 8);
        let (few, line) = (numbers.coalesce(if follow { 4 } else { 1 }), line!());
        few.map(slowly).count().unwrap();
        line
    });
}

#[test]
fn a_hot_task_is_named_while_it_runs() {
    let (ctx, address) = serving();
    let gate = Arc::new(Mutex::new(()));
    thread::scope(|scope| {
        let _closed = gate.lock();
        let gate = gate.clone();
        let groups = hot_pairs(&ctx).group_by_key_with(8);
        let stuck = groups.filter(move |(key, _)| *key != 7 || gate.lock().is_ok());
        scope.spawn(move || stuck.count());
        wait_until(|| api(address, "app")["totals"]["succeeded"] == 2 + 7);
        wait_until(|| !findings(address, "skew").is_empty());
        let found = &findings(address, "skew")[0];
        let problem = found["problem"].as_str().unwrap();
        assert!(problem.contains("still running") && problem.contains("The key 7 "), "{problem}");
        let stage = api(address, &format!("stages/{}", found["stage"]));
        assert_eq!(stage["running"].as_array().unwrap().len(), 1);
    });
}
