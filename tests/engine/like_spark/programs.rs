//! Replays random programs that were recorded on real Spark.

use std::sync::Arc;

use rdd::prelude::*;
use rdd::{AnyPartitioner, IntoPartitioner, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::common::{Portions, sorted, threads, with_each_shuffle};
use crate::like_spark::recordings::{assert_shape, rows, shape};

type Pair = (i64, i64);
type Pairs = Rdd<Pair>;

const ABSENT: i64 = -99;

#[test]
fn on_threads() {
    with_each_shuffle(threads, replay_all);
}

#[test]
#[cfg(feature = "cluster")]
fn across_processes() {
    with_each_shuffle(crate::common::processes, replay_all);
}

#[test]
fn with_every_partition_divided() -> Result<()> {
    let portions = Arc::new(Portions::default());
    replay_all(&threads().divide_all().listener(portions.clone()).build()?)?;
    assert!(portions.count() > 1000);
    Ok(())
}

#[test]
#[cfg(feature = "cluster")]
fn across_processes_with_every_partition_divided() -> Result<()> {
    // A task for each record is slow here, and the test above covers every program.
    replay_every(4, &crate::common::processes().divide_all().build()?)
}

#[test]
fn the_tiny_budget_really_spills() -> Result<()> {
    let ctx = threads().memory(crate::common::TINY_BUDGET).build()?;
    ctx.range(0..8, 1).map(|n| (n, n)).group_by_key().count()?;
    assert!(ctx.last_job().unwrap().spilled_bytes > 0);
    Ok(())
}

fn replay_all(ctx: &Context) -> Result<()> {
    replay_every(1, ctx)
}

/// `SPARK_PROGRAMS` names a recording of other programs to replay in place of the stored one.
fn replay_every(nth: usize, ctx: &Context) -> Result<()> {
    let other = std::env::var_os("SPARK_PROGRAMS").map(std::fs::read_to_string).transpose()?;
    let programs = rows(other.as_deref().unwrap_or(include_str!("../../spark/programs.jsonl")));
    assert!(!programs.is_empty());
    programs.iter().step_by(nth).try_for_each(|program| replay(ctx, program))
}

fn replay(ctx: &Context, program: &Value) -> Result<()> {
    let mut rdds: Vec<Pairs> = Vec::new();
    for step in program["steps"].as_array().unwrap() {
        let inputs: Vec<usize> = parse::<Option<_>>(&step["in"]).unwrap_or_default();
        let rdd = match inputs[..] {
            [] => ctx.parallelize(parse::<Vec<Pair>>(&step["data"]), parse(&step["n"])),
            [a] => unary(ctx, step, &rdds[a]),
            _ => binary(step, &rdds[inputs[0]], &rdds[inputs[1]]),
        };
        let what = format!("step {step} of program {}", program["id"]);
        assert_shape(&shape(&rdd, rdd.partitioner().is_some()), &step["shape"], &what);
        rdds.push(rdd);
    }
    for action in program["actions"].as_array().unwrap() {
        // Where Spark refuses an empty RDD it records no result, and we answer `None`.
        let ours = act(ctx, action, rdds.last().unwrap())?;
        assert_eq!(ours, action["result"], "{} of program {}", action["op"], program["id"]);
    }
    Ok(())
}

fn parse<T: serde::de::DeserializeOwned>(value: &Value) -> T {
    T::deserialize(value).unwrap()
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Modulo(pub usize);

impl Partitioner<i64> for Modulo {
    fn num_partitions(&self) -> usize {
        self.0
    }

    fn partition(&self, key: &i64) -> usize {
        key.rem_euclid(self.0 as i64) as usize
    }
}

fn partitioner(step: &Value) -> Option<AnyPartitioner<i64>> {
    parse::<Option<(String, usize)>>(&step["by"]).map(|(kind, count)| match &*kind {
        "mod" => Modulo(count).into_partitioner(),
        _ => HashPartitioner::new(count).into_partitioner(),
    })
}

fn mix(a: i64, b: i64) -> i64 {
    7 * a + b
}

fn digest(values: Vec<i64>) -> i64 {
    let count = values.len() as i64;
    sorted(values).iter().fold(count, |hash, value| (31 * hash + value).rem_euclid(9973))
}

/// The function's name travels as a broadcast, since a closure may capture nothing else.
fn merge(ctx: &Context, name: &Value) -> impl Fn(i64, i64) -> i64 + Clone + use<> {
    let name = ctx.broadcast(parse::<String>(name));
    move |a, b| match name.as_str() {
        "sum" => a + b,
        "min" => a.min(b),
        _ => a.max(b),
    }
}

fn map_partition(name: &str, index: usize, pairs: impl Iterator<Item = Pair>) -> Vec<Pair> {
    let mut sum = 0;
    match name {
        "tag" => pairs.map(|(k, v)| (k, mix(v, index as i64))).collect(),
        "total" => vec![(index as i64, pairs.map(|(_, v)| v).sum())],
        _ => Vec::from_iter(pairs.map(|(k, v)| {
            sum += v;
            (k, sum)
        })),
    }
}

/// Calls `op_with` if the step names a partitioner or a count, and else `op`.
macro_rules! either {
    ($choice:expr, $rdd:ident.$op:ident / $op_with:ident ($($argument:expr),*)) => {
        match $choice {
            Some(choice) => $rdd.$op_with(choice, $($argument),*),
            None => $rdd.$op($($argument),*),
        }
    };
}

fn unary(ctx: &Context, step: &Value, a: &Pairs) -> Pairs {
    let (by, n) = (partitioner(step), parse::<Option<usize>>(&step["n"]));
    let zero = || parse::<i64>(&step["zero"]);
    let swap = |&(k, v): &Pair| (v, k);
    match (step["op"].as_str().unwrap(), step["fn"].as_str().unwrap_or_default()) {
        ("map", "swap") => a.map_ref(swap),
        ("map", "key_mod3") => a.map(|(k, v)| (k.rem_euclid(3), v)),
        ("map", "shift") => a.map(|(k, v)| (k + 1, v - k)),
        ("map", "rekey") => a.map(|(k, v)| ((k + v).rem_euclid(7) - 2, v)),
        ("filter", "even_value") => a.filter(|(_, v)| v.rem_euclid(2) == 0),
        ("filter", "odd_key") => a.filter(|(k, _)| k.rem_euclid(2) == 1),
        ("filter", "key_lt_value") => a.filter(|(k, v)| k < v),
        ("flatMap", "spread") => a.flat_map(|(k, v)| (0..v.rem_euclid(3)).map(move |i| (k + i, v))),
        ("flatMap", "mirror") => a.flat_map_into(|&(k, v), out| out.extend([(k, v), (v, k)])),
        ("mapValues", "double") => a.map_values(|v| 2 * v),
        ("mapValues", "mod5") => a.map_values(|v| v.rem_euclid(5)),
        ("mapValues", "negate") => a.map_values(|v| -v),
        ("flatMapValues", "count_up") => a.flat_map_values(|v| v..v + v.rem_euclid(3)),
        ("flatMapValues", "twice") => a.flat_map_values(|v| [v, v]),
        ("mapPartitionsWithIndex", name) => {
            let name = ctx.broadcast(name.to_owned());
            let f = move |index, pairs| map_partition(&name, index, pairs);
            match parse(&step["preserves"]) {
                true => a.map_partitions_preserving(f),
                false => a.map_partitions_with_index(f),
            }
        }
        ("cache", _) => a.cache(),
        ("zipWithIndex", _) => a.zip_with_index().map(|((k, v), i)| (k, mix(v, i as i64))),
        ("zipWithUniqueId", _) => a.zip_with_unique_id().map(|((k, v), i)| (k, mix(v, i as i64))),
        ("coalesce", _) => a.coalesce(n.unwrap()),
        ("repartition", _) => a.repartition(n.unwrap()),
        ("distinct", _) => either!(n, a.distinct / distinct_with()),
        ("sortByKey", _) if parse(&step["asc"]) => either!(n, a.sort_by_key / sort_by_key_with()),
        ("sortByKey", _) => either!(n, a.sort_by_key_desc / sort_by_key_desc_with()),
        ("sortBy", _) if parse(&step["asc"]) => either!(n, a.sort_by / sort_by_with(swap)),
        ("sortBy", _) => either!(n, a.sort_by_desc / sort_by_desc_with(swap)),
        ("partitionBy", _) => a.partition_by(by.unwrap()),
        ("repartitionAndSortWithinPartitions", _) => {
            a.repartition_and_sort_within_partitions(by.unwrap())
        }
        ("reduceByKey", _) => {
            either!(by, a.reduce_by_key / reduce_by_key_with(merge(ctx, &step["fn"])))
        }
        ("foldByKey", _) => {
            either!(by, a.fold_by_key / fold_by_key_with(zero(), merge(ctx, &step["fn"])))
        }
        ("aggregateByKey", _) => {
            let (add, merge) = (merge(ctx, &step["seq"]), merge(ctx, &step["comb"]));
            either!(by, a.aggregate_by_key / aggregate_by_key_with(zero(), add, merge))
        }
        ("combineByKey", _) => {
            let create = |v| (v, 1);
            let add = |(sum, count): Pair, v| (sum + v, count + 1);
            let merge = |a: Pair, b: Pair| (a.0 + b.0, a.1 + b.1);
            either!(by, a.combine_by_key / combine_by_key_with(create, add, merge))
                .map_values(|(sum, count)| mix(sum, count))
        }
        ("groupByKey", _) => either!(by, a.group_by_key / group_by_key_with()).map_values(digest),
        _ => panic!("unknown step {step}"),
    }
}

fn binary(step: &Value, a: &Pairs, b: &Pairs) -> Pairs {
    let (by, n) = (partitioner(step), parse::<Option<usize>>(&step["n"]));
    match step["op"].as_str().unwrap() {
        "union" => a.union(b),
        "cartesian" => a.cartesian(b).map(|((ka, va), (kb, vb))| (ka - kb, mix(va, vb))),
        "subtract" => either!(n, a.subtract / subtract_with(b)),
        "intersection" => either!(n, a.intersection / intersection_with(b)),
        "subtractByKey" => either!(by, a.subtract_by_key / subtract_by_key_with(b)),
        "cogroup" => either!(by, a.cogroup / cogroup_with(b))
            .map_values(|(vs, ws)| mix(digest(vs), digest(ws))),
        "join" => either!(by, a.join / join_with(b)).map_values(|(v, w)| mix(v, w)),
        "leftOuterJoin" => either!(by, a.left_outer_join / left_outer_join_with(b))
            .map_values(|(v, w)| mix(v, w.unwrap_or(ABSENT))),
        "rightOuterJoin" => either!(by, a.right_outer_join / right_outer_join_with(b))
            .map_values(|(v, w)| mix(v.unwrap_or(ABSENT), w)),
        "fullOuterJoin" => either!(by, a.full_outer_join / full_outer_join_with(b))
            .map_values(|(v, w)| mix(v.unwrap_or(ABSENT), w.unwrap_or(ABSENT))),
        _ => panic!("unknown step {step}"),
    }
}

fn act(ctx: &Context, action: &Value, rdd: &Pairs) -> Result<Value> {
    let n = || parse::<usize>(&action["n"]);
    let zero = || parse::<i64>(&action["zero"]);
    let normal = |mut pairs: Vec<Pair>| {
        match action["order"].as_str() {
            Some("any") => pairs.sort_unstable(),
            Some("keys") => pairs.chunk_by_mut(|a, b| a.0 == b.0).for_each(<[Pair]>::sort_unstable),
            _ => {}
        }
        pairs
    };
    Ok(match action["op"].as_str().unwrap() {
        "collect" => json!(normal(rdd.collect()?)),
        "glom" => json!(Vec::from_iter(rdd.glom().collect()?.into_iter().map(normal))),
        "count" => json!(rdd.count()?),
        "first" => json!(rdd.first()?),
        "take" => json!(rdd.take(n())?),
        "top" => json!(rdd.top(n())?),
        "takeOrdered" => json!(rdd.take_ordered(n())?),
        "reduce" => json!(rdd.reduce(|a, b| (a.0.max(b.0), a.1 + b.1))?),
        "fold" => json!(rdd.values().fold(zero(), merge(ctx, &action["fn"]))?),
        "aggregate" => {
            let add = merge(ctx, &action["seq"]);
            json!(rdd.aggregate(
                zero(),
                move |total, (_, v)| add(total, v),
                merge(ctx, &action["comb"])
            )?)
        }
        "countByKey" => json!(sorted(Vec::from_iter(rdd.count_by_key()?))),
        "lookup" => {
            let values = rdd.lookup(&parse(&action["key"]))?;
            json!(if action["order"] == "exact" { values } else { sorted(values) })
        }
        _ => panic!("unknown action {action}"),
    })
}
