//! The textbook examples, against what Spark gives for them.

use rdd::Result;
use rdd::prelude::*;
use serde_json::{Value, json};

use crate::common::{threads, with_each_shuffle};
use crate::like_spark::recordings::{assert_shape, rows, shape};

#[test]
fn on_threads() {
    with_each_shuffle(threads, check_every_row);
}

#[test]
#[cfg(feature = "cluster")]
fn across_processes() {
    with_each_shuffle(crate::common::processes, check_every_row);
}

fn check_every_row(ctx: &Context) -> Result<()> {
    for row in rows(include_str!("../../spark/textbook.jsonl")) {
        let id = row["id"].as_str().unwrap();
        let (ours, shape) = run(ctx, id)?;
        if let Some(shape) = shape {
            assert_shape(&shape, &row["shape"], id);
        }
        let flat = || Vec::from_iter(list(&ours).iter().flat_map(list).cloned());
        let unordered = |mut records: Vec<Value>| {
            records.sort_by_key(Value::to_string);
            records
        };
        match row["compare"].as_str().unwrap() {
            "partitions" | "value" => assert_eq!(ours, row["result"], "{id}"),
            "ordered" => assert_eq!(flat(), *list(&row["result"]), "{id}"),
            _ => assert_eq!(unordered(flat()), unordered(list(&row["result"]).clone()), "{id}"),
        }
    }
    Ok(())
}

fn list(value: &Value) -> &Vec<Value> {
    value.as_array().unwrap()
}

/// The partitions and shape of an RDD, or a plain value.
type Outcome = Result<(Value, Option<Value>)>;

fn plain<T: Data>(rdd: Rdd<T>) -> Outcome {
    Ok((json!(rdd.glom().collect()?), Some(shape(&rdd, false))))
}

fn keyed<K: Data, V: Data>(rdd: Rdd<(K, V)>) -> Outcome {
    Ok((json!(rdd.glom().collect()?), Some(shape(&rdd, rdd.partitioner().is_some()))))
}

fn run(ctx: &Context, id: &str) -> Outcome {
    let numbers = |numbers: &[i64], slices| ctx.parallelize(numbers.to_vec(), slices);
    let pairs = |keys: &str, values: &[i64]| {
        ctx.parallelize(keys.split(' ').map(String::from).zip(values.iter().copied()), 2)
    };
    let ones = pairs("A A B A C B C", &[1; 7]);
    let digits = pairs("A B C", &[1, 2, 3]);
    let letters =
        ctx.parallelize(["A", "B", "C"].map(|key| (key.to_owned(), key.to_lowercase())), 2);
    match id {
        "map" => plain(ctx.range(1..11, 2).map(|n| n * 2)),
        "mapPartitions" => plain(ctx.range(1..11, 2).map_partitions(|ns| ns.map(|n| n * 2))),
        "mapPartitions-calls" => {
            let (per_record, per_partition) = (ctx.accumulator(0), ctx.accumulator(0));
            let (records, partitions) = (per_record.clone(), per_partition.clone());
            let counted =
                ctx.range(1..11, 2).map(move |_| records.add(1)).map_partitions(move |all| {
                    partitions.add(1);
                    all
                });
            counted.count()?;
            Ok((json!([per_record.value(), per_partition.value()]), None))
        }
        "mapPartitionsWithIndex" => keyed(
            ctx.range(1..9, 2)
                .map_partitions_with_index(|i, ns| ns.map(move |n| (n, format!("分区{i}")))),
        ),
        "flatMap" => plain(ctx.parallelize([[1_i64, 2, 3], [4, 5, 6]], 2).flat_map(|ns| ns)),
        "filter" => plain(numbers(&[1, 2, 3, 4], 2).filter(|n| n % 2 == 0)),
        "groupBy" => keyed(numbers(&[1, 2, 3, 4], 2).group_by(|n| n % 2)),
        "sortBy" => plain(numbers(&[2, 3, 5, 1, 6, 7], 2).sort_by(|n| *n)),
        "partitionBy" => {
            keyed(pairs("aaa bbb bbb", &[1, 2, 3]).partition_by(HashPartitioner::new(2)))
        }
        "groupByKey" => keyed(ones.group_by_key()),
        "reduceByKey" => keyed(ones.reduce_by_key(|a, b| a + b)),
        "aggregateByKey" => keyed(pairs("a a c b c c", &[3, 2, 4, 3, 6, 8]).aggregate_by_key(
            0,
            i64::max,
            |a, b| a + b,
        )),
        "cogroup" => keyed(digits.cogroup(&letters)),
        "join" => keyed(digits.join(&letters)),
        "coalesce" => plain(ctx.range(1..7, 3).coalesce(2)),
        "repartition" => plain(ctx.range(1..7, 3).repartition(2)),
        "union" => plain(ctx.range(1..6, 2).union(&ctx.range(6..11, 2))),
        "dependencies" => {
            let kinds = json!({
                "map": kinds(&ones.map(|pair| pair)),
                "flatMap": kinds(&ones.flat_map(Some)),
                "filter": kinds(&ones.filter(|_| true)),
                "union": kinds(&ones.union(&digits)),
                "groupByKey": kinds(&ones.group_by_key()),
                "sortByKey": kinds(&ones.sort_by_key()),
                "join": kinds(&digits.join(&letters)),
                "join, left side partitioned": kinds(&digits.partition_by(2).join(&letters)),
            });
            Ok((kinds, None))
        }
        _ => panic!("no program for the row {id}"),
    }
}

fn kinds<T>(rdd: &Rdd<T>) -> Vec<String> {
    rdd.dependencies().iter().map(|parent| format!("{:?}Dependency", parent.kind())).collect()
}
