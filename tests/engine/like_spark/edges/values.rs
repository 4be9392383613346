//! The rows about results, partition counts and partitioners.

use rdd::Result;
use rdd::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Modulo, Pairs, numbers, pairs, tree};
use crate::common::sorted;
use crate::like_spark::recordings::shape;

pub fn observe(ctx: &Context, family: &str, case: &str) -> Result<Value> {
    let n = numbers(case);
    let ints = |length: usize, slices| ctx.parallelize(0..length as i64, slices);
    Ok(match (family, case) {
        ("debug", _) => debug(ctx, case)?,
        ("localCheckpoint", _) => truncation(&summed(ctx).local_checkpoint())?,
        ("parallelize", _) => parts(&ints(n[0], n[1]))?,
        ("range", _) => {
            let n = Vec::from_iter(case.split(',').map(|number| number.parse().unwrap()));
            parts(&ctx.range_step(n[0], n[1], n[2], 3))?
        }
        ("coalesce", "shuffle-grows") => keyed_shape(&pairs(ctx, 3).repartition(8)),
        ("coalesce", _) => parts(&ints(n[0], n[0]).coalesce(n[1]))?,
        ("repartition", _) => {
            json!(sorted(ctx.run_job(&ints(10, 1).repartition(4), Iterator::count)?))
        }
        ("sortByKey", _) => json!(ints(n[0], 2).key_by(|i| *i).sort_by_key_with(5).glom().count()?),
        ("union", "co-partitioned-contents") => {
            let keys = input(ctx, "mod(3)").union(&input(ctx, "mod(3)")).keys();
            json!(Vec::from_iter(keys.glom().collect()?.into_iter().map(sorted)))
        }
        ("union", _) => {
            let (a, b) = case.split_once('+').unwrap();
            let both = input(ctx, a).union(&input(ctx, b));
            json!([both.num_partitions(), both.partitioner().is_some()])
        }
        ("defaultPartitioner", _) => {
            let (a, b) = case.split_once('+').unwrap();
            let chosen = input(ctx, a).join(&input(ctx, b)).partitioner().unwrap();
            let is_modulo = chosen.downcast_ref::<Modulo>().is_some();
            json!([if is_modulo { "mod" } else { "hash" }, chosen.num_partitions()])
        }
        ("keeps", _) => keeps(ctx, case),
        ("partitionBy", "out-of-range") => json!(pairs(ctx, 1).partition_by(OffTheEnd).count()?),
        ("empty", _) => empty(ctx, case)?,
        ("zip", "equal") => json!(ints(4, 2).zip(&ints(4, 2)).collect()?),
        ("zip", "unequal-partitions") => json!(ints(4, 2).zip(&ints(4, 3)).collect()?),
        ("zip", "unequal-lengths") => json!(ints(4, 2).zip(&ints(5, 2)).collect()?),
        ("zipPartitions", _) => json!(
            ints(4, 2).zip_partitions(&ints(5, 2), |a, b| [(a.count(), b.count())]).collect()?
        ),
        ("zipWithUniqueId", _) => parts(&ints(7, 3).zip_with_unique_id().map(|(_, id)| id as i64))?,
        ("stats", _) => stats(ctx, case)?,
        ("histogram", _) => match case.split_once("-in-") {
            Some((data, buckets)) => {
                json!(ctx.parallelize(floats(data), 2).histogram(buckets.parse().unwrap())?)
            }
            None => {
                let data = ctx.parallelize(floats("[-1,0,5,9.5,10,11,NaN,Infinity]"), 2);
                json!(data.histogram_with(floats(&case["bounds-".len()..]))?)
            }
        },
        ("sample", "extremes") => json!([
            ints(100, 2).sample(false, 0.0, 1).count()?,
            ints(100, 2).sample(false, 1.0, 1).count()?
        ]),
        ("sample", "above-one") => json!(ints(8, 2).sample(false, 1.5, 1).count()?),
        ("takeSample", _) => json!([
            ints(3, 2).take_sample(false, 5, 1)?.len(),
            ints(3, 2).take_sample(true, 5, 1)?.len()
        ]),
        _ => panic!("{family}/{case} is not ported"),
    })
}

fn parts(rdd: &Rdd<i64>) -> Result<Value> {
    Ok(json!(rdd.glom().collect()?))
}

fn keyed_shape<K, V>(rdd: &Rdd<(K, V)>) -> Value {
    shape(rdd, rdd.partitioner().is_some())
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct OffTheEnd;

impl Partitioner<i64> for OffTheEnd {
    fn num_partitions(&self) -> usize {
        2
    }

    fn partition(&self, _: &i64) -> usize {
        2
    }
}

fn input(ctx: &Context, name: &str) -> Pairs {
    match name.split_once('(') {
        Some(("mod", count)) => pairs(ctx, 2).partition_by(Modulo(numbers(count)[0])),
        Some(("hash", count)) => pairs(ctx, 2).partition_by(numbers(count)[0]),
        Some((_, count)) => pairs(ctx, numbers(count)[0]),
        None => ctx.empty_rdd(),
    }
}

pub fn summed(ctx: &Context) -> Pairs {
    let pairs = pairs(ctx, 2).map_partitions_with_index(|_, pairs| pairs);
    pairs.reduce_by_key_with(3, |a, b| a + b).map_values(|sum| sum + 1)
}

fn debug(ctx: &Context, case: &str) -> Result<Value> {
    let text = match case {
        "chain" => summed(ctx).to_debug_string(),
        "join" => pairs(ctx, 2).join(&pairs(ctx, 3)).to_debug_string(),
        "union" => pairs(ctx, 2).union(&pairs(ctx, 3)).to_debug_string(),
        _ => {
            let keys = pairs(ctx, 2).keys().set_name("keys").cache();
            keys.count()?;
            assert!(keys.to_debug_string().contains("[MemoryOnly]"));
            keys.to_debug_string()
        }
    };
    Ok(tree(text.lines()))
}

/// An RDD that is marked for a checkpoint, before and after a job.
pub fn truncation(rdd: &Pairs) -> Result<Value> {
    let state = || json!({"isCheckpointed": rdd.is_checkpointed(), "shape": keyed_shape(rdd)});
    let before = state();
    rdd.count()?;
    let mut after = state();
    after["debug"] = tree(rdd.to_debug_string().lines());
    Ok(json!({"before": before, "after": after}))
}

fn keeps(ctx: &Context, operator: &str) -> Value {
    let (a, b) = (input(ctx, "mod(3)"), input(ctx, "mod(3)"));
    let add = |a, b| a + b;
    let of_one = match operator {
        "map" => keyed_shape(&a.map(|pair| pair)),
        "flatMap" => keyed_shape(&a.flat_map(|pair| [pair])),
        "filter" => keyed_shape(&a.filter(|_| true)),
        "mapValues" => keyed_shape(&a.map_values(|value| value + 1)),
        "flatMapValues" => keyed_shape(&a.flat_map_values(|value| [value])),
        "mapPartitions" => keyed_shape(&a.map_partitions(|pairs| pairs)),
        "mapPartitions(preserves)" => keyed_shape(&a.map_partitions_preserving(|_, pairs| pairs)),
        // Only an RDD of pairs can have a partitioner.
        "glom" => shape(&a.glom(), false),
        "keys" => shape(&a.keys(), false),
        "values" => shape(&a.values(), false),
        "keyBy" => keyed_shape(&a.key_by(|pair| pair.0)),
        "sample" => keyed_shape(&a.sample(false, 0.5, 1)),
        "randomSplit" => keyed_shape(&a.random_split([1.0, 1.0], 1)[0]),
        "sampleByKey" => keyed_shape(&a.sample_by_key(false, (0..8).map(|key| (key, 0.5)), 1)),
        "filterByRange" => keyed_shape(&a.filter_by_range(1, 3)),
        "distinct" => keyed_shape(&a.distinct()),
        "distinct(2)" => keyed_shape(&a.distinct_with(2)),
        "coalesce(3)" => keyed_shape(&a.coalesce(3)),
        "repartition(3)" => keyed_shape(&a.repartition(3)),
        "zipWithIndex" => keyed_shape(&a.zip_with_index()),
        "zipWithUniqueId" => keyed_shape(&a.zip_with_unique_id()),
        "partitionBy(mod(3))" => keyed_shape(&a.partition_by(Modulo(3))),
        "reduceByKey" => keyed_shape(&a.reduce_by_key(add)),
        "reduceByKey(3)" => keyed_shape(&a.reduce_by_key_with(3, add)),
        "groupByKey" => keyed_shape(&a.group_by_key()),
        "groupBy" => keyed_shape(&a.group_by(|pair| pair.0)),
        "repartitionAndSortWithinPartitions(mod(3))" => {
            keyed_shape(&a.repartition_and_sort_within_partitions(Modulo(3)))
        }
        "sortByKey(1)" => keyed_shape(&a.sort_by_key_with(1)),
        "sortBy(1)" => keyed_shape(&a.sort_by_with(1, |pair| pair.0)),
        _ => return without_shuffles(2, keeps_of_two(&a, &b, operator)),
    };
    without_shuffles(1, of_one)
}

fn keeps_of_two(a: &Pairs, b: &Pairs, operator: &str) -> Value {
    match operator {
        "zip" => keyed_shape(&a.zip(b)),
        "cartesian" => keyed_shape(&a.cartesian(b)),
        "union" => keyed_shape(&a.union(b)),
        "join" => keyed_shape(&a.join(b)),
        "cogroup" => keyed_shape(&a.cogroup(b)),
        "subtractByKey" => keyed_shape(&a.subtract_by_key(b)),
        "subtract" => keyed_shape(&a.subtract(b)),
        "intersection" => keyed_shape(&a.intersection(b)),
        _ => panic!("keeps/{operator} is not ported"),
    }
}

/// The rows leave out the shuffles that placed the inputs.
fn without_shuffles(inputs: u64, mut shape: Value) -> Value {
    shape[2] = json!(shape[2].as_u64().unwrap() - inputs);
    shape
}

fn empty(ctx: &Context, case: &str) -> Result<Value> {
    let (kind, action) = case.split_once('/').unwrap();
    let rdd: Rdd<i64> = if kind == "emptyRDD" { ctx.empty_rdd() } else { ctx.parallelize([], 3) };
    let add = |a, b| a + b;
    Ok(match action {
        "getNumPartitions" => json!(rdd.num_partitions()),
        "reduce" => json!(rdd.reduce(add)?),
        "treeReduce" => json!(rdd.tree_reduce(add)?),
        "first" => json!(rdd.first()?),
        "max" => json!(rdd.max()?),
        "min" => json!(rdd.min()?),
        "take(1)" => json!(rdd.take(1)?),
        "top(1)" => json!(rdd.top(1)?),
        "isEmpty" => json!(rdd.is_empty()?),
        "takeSample(2)" => json!(rdd.take_sample(true, 2, 1)?),
        "fold(1,+)" => json!(rdd.fold(1, add)?),
        "aggregate(1,+,+)" => json!(rdd.aggregate(1, add, add)?),
        "treeAggregate(1,+,+)" => json!(rdd.tree_aggregate(1, add, add)?),
        "sum" => json!(rdd.sum()?),
        "distinct.count" => json!(rdd.distinct().count()?),
        "sortBy.count" => json!(rdd.sort_by(|n| *n).count()?),
        _ => panic!("empty/{case} is not ported"),
    })
}

fn floats(list: &str) -> Vec<f64> {
    list.trim_matches(['[', ']'])
        .split_terminator(',')
        .map(|number| number.parse().unwrap())
        .collect()
}

fn stats(ctx: &Context, data: &str) -> Result<Value> {
    let stats = ctx.parallelize(floats(data), 2).stats()?;
    let shown = |number: f64| match number.is_finite() {
        true => json!(number),
        false => json!(number.to_string().replace("inf", "Infinity")),
    };
    Ok(json!({
        "count": stats.count(),
        "sum": shown(stats.sum()),
        "mean": shown(stats.mean()),
        "min": shown(stats.min()),
        "max": shown(stats.max()),
        "variance": shown(stats.variance()),
        "sampleVariance": shown(stats.sample_variance()),
        "stdev": shown(stats.stdev()),
    }))
}
