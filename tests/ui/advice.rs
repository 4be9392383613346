//! Each finding names a line of the program, and following its advice there makes it go away.
//!
//! The jobs are real. The times in their logs are replaced by a model, so that no finding depends
//! on the machine.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::time::Duration;

use rdd::prelude::*;
use serde_json::{Value, json};

use crate::answers;

const MICROS_PER_RECORD: u64 = 500;

/// The log as if its tasks had run one by one, and each record that a task reads, or that an RDD
/// named `costly` or a part of `sort_by` gives, had taken the same time.
fn retimed(log: &str) -> String {
    let time_of = |records: &Value| records.as_u64().unwrap() * MICROS_PER_RECORD;
    let mut lines = log.lines();
    let mut text = format!("{}\n", lines.next().unwrap());
    let mut add = |now, event| text += &format!("{}\n", json!({ "time_us": now, "event": event }));
    let (mut now, mut costly, mut started) = (0, HashSet::new(), HashMap::new());
    for line in lines {
        let mut event = serde_json::from_str::<Value>(line).unwrap()["event"].take();
        if let Some(task) = event.get("task_started") {
            started.insert(task["task"].clone(), event);
            continue;
        } else if let Some(end) = event.get_mut("task_ended") {
            add(now, started.remove(&end["info"]["task"]).unwrap());
            let time = time_of(&end["metrics"]["records_read"]);
            end["metrics"]["duration"] = json!(Duration::from_micros(time));
            now += time;
        } else if let Some(rdds) = event["stage_started"]["rdds"].as_array() {
            let is_costly =
                |it: &&Value| it["name"] == "costly" || it["site"]["operator"] == "sort_by";
            costly.extend(rdds.iter().filter(is_costly).map(|rdd| rdd["rdd"].clone()));
        } else if let Some(Value::Array(costs)) = event.pointer_mut("/stage_ended/costs") {
            for cost in costs {
                let time = if costly.contains(&cost[0]) { time_of(&cost[1]["records"]) } else { 0 };
                cost[1]["duration"] = json!(Duration::from_micros(time));
            }
        }
        add(now, event);
    }
    text
}

/// What a program returns, and its findings of one kind.
fn findings<R>(kind: &str, program: impl FnOnce(&Context) -> R) -> (R, Vec<Value>) {
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("events.jsonl");
    let result = program(&Context::builder().master("local[2]").event_log(&log).build().unwrap());
    fs::write(&log, retimed(&fs::read_to_string(&log).unwrap())).unwrap();
    let all = answers(&log)["jobs"]["findings"].take();
    (result, all.as_array().unwrap().iter().filter(|it| it["kind"] == kind).cloned().collect())
}

/// Runs a program as it is, and then with the advice followed. It returns the line to be named.
#[track_caller]
fn check(kind: &str, words: &[&str], program: impl Fn(&Context, bool) -> u32) {
    let (line, found) = findings(kind, |ctx| program(ctx, false));
    assert!(found.len() == 1 && found[0]["site"]["line"] == line, "not line {line}: {found:#?}");
    let text = format!("{} {}", found[0]["problem"], found[0]["advice"]);
    assert!(words.iter().all(|word| text.contains(word)), "{text}");
    assert_eq!(findings(kind, |ctx| program(ctx, true)).1, [] as [Value; 0]);
}

fn cached_if(follow: bool, rdd: Rdd<i64>) -> Rdd<i64> {
    if follow { rdd.cache() } else { rdd }
}

/// The key 7 has half of the records.
pub fn hot_pairs(ctx: &Context) -> Rdd<(i64, i64)> {
    ctx.range(0..4000, 2).map(|n| (if n % 2 == 0 { 7 } else { n }, n))
}

#[test]
fn a_costly_map_that_two_jobs_read() {
    check("recomputed", &["2 times", "cache()"], |ctx, follow| {
        let (costly, line) = (ctx.range(0..1000, 2).map(|n| n + 1).set_name("costly"), line!());
        let costly = cached_if(follow, costly);
        costly.sort_by(|n| -n).count().unwrap();
        costly.count().unwrap();
        line
    });
}

#[test]
fn an_rdd_that_one_stage_computes_three_times() {
    check("recomputed", &["3 times"], |ctx, follow| {
        let (costly, line) = (ctx.range(0..600, 2).map(|n| n + 1).set_name("costly"), line!());
        let costly = cached_if(follow, costly);
        costly.union(&costly).union(&costly).count().unwrap();
        line
    });
}

#[test]
fn nothing_is_told_where_no_cache_could_help() {
    let ((), found) = findings("recomputed", |ctx| {
        ctx.range(0..1000, 2).sort_by(|&n| n).count().unwrap();
        let trivial = ctx.range(0..1000, 2).map(|n| n + 1);
        for _ in 0..2 {
            trivial.map(|n| n + 1).set_name("costly").count().unwrap();
        }
    });
    assert_eq!(found, [] as [Value; 0]);
}

#[test]
fn a_hot_key_in_the_first_of_two_joins() {
    check(
        "skew",
        &["The key 7 ", "divided among tasks, as glom at ", "broadcast_join"],
        |ctx, follow| {
            let hot = ctx.range(0..4000, 2).map(|n| (if n % 2 == 0 { 7 } else { n / 2 % 200 }, n));
            let few = ctx.range(0..200, 2).map(|n| (n, ()));
            let line = line!() + 1;
            let first = if follow { hot.broadcast_join(&few) } else { hot.join(&few) };
            let rest = few.filter(|(n, _)| *n < 10);
            if follow {
                first.glom().count().unwrap();
            } else {
                first.left_outer_join(&rest).glom().count().unwrap();
            }
            line
        },
    );
}

#[test]
fn a_hot_key_in_one_of_two_groups() {
    check("skew", &["The key 7 ", "reduce_by_key"], |ctx, follow| {
        let sum = |values: Vec<i64>| values.into_iter().sum::<i64>();
        let (groups, line) = (hot_pairs(ctx).group_by_key(), line!());
        let sums = match follow {
            false => groups.map_values(sum),
            true => hot_pairs(ctx).reduce_by_key(|a, b| a + b),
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
        sorted.count().unwrap();
        line
    });
}

#[test]
fn too_few_partitions_after_a_coalesce() {
    check("few_partitions", &["4 partitions"], |ctx, follow| {
        let numbers = ctx.range(0..600, 8);
        let (few, line) = (numbers.coalesce(if follow { 4 } else { 1 }), line!());
        few.count().unwrap();
        line
    });
}
