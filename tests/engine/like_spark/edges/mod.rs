//! Behaviour at the edges, against what Spark was recorded to do, row by row.

#[cfg(all(feature = "parquet", feature = "storage-local"))]
mod files;
mod runs;
mod values;

use rdd::Result;
use rdd::prelude::*;
use serde_json::{Value, json};

use crate::common::{everywhere, threads};
use crate::like_spark::programs::Modulo;
use crate::like_spark::recordings::rows;

/// The families that need files.
const FILES: [&str; 4] = ["textFile", "wholeTextFiles", "saveAsTextFile", "checkpoint"];

/// The families that watch tasks run, from the driver's own memory.
const RUNS: [&str; 7] = ["take", "eager", "reuse", "lookup", "accumulator", "failure", "persist"];

/// A negative count cannot be written as a `usize`.
const INEXPRESSIBLE: &str = "partitionBy/hash--1";

#[test]
fn values_and_shapes() {
    everywhere(|ctx| {
        check_rows(
            |family| !RUNS.contains(&family) && !FILES.contains(&family),
            |family, case, _| values::observe(ctx, family, case),
        );
        Ok(())
    });
}

#[test]
fn what_runs_and_how_often() {
    let ctx = threads().max_task_attempts(2).build().unwrap();
    check_rows(
        |family| RUNS.contains(&family),
        |family, case, _| runs::observe(&ctx, family, case),
    );
}

fn check_rows(
    is_wanted: impl Fn(&str) -> bool,
    observe: impl Fn(&str, &str, &Value) -> Result<Value>,
) {
    let mut checked = 0;
    for row in rows(include_str!("../../../spark/edges.jsonl")) {
        let id = row["id"].as_str().unwrap();
        let (family, case) = id.split_once('/').unwrap();
        if !is_wanted(family) || row["informative"] == true || id == INEXPRESSIBLE {
            continue;
        }
        match (observe(family, case, &row), expected(family, case, &row)) {
            (Ok(ours), Some(spark)) => assert!(agree(&ours, &spark), "{id}: {ours}, not {spark}"),
            // A panic would be a failure too, but not the refusal that is meant.
            (Err(error), None) => {
                assert_ne!(error.kind(), rdd::ErrorKind::Panicked, "{id}: {error}")
            }
            (ours, spark) => panic!("{id}: {ours:?}, not {spark:?}"),
        }
        checked += 1;
    }
    assert!(checked > 30, "only {checked} rows were checked");
}

/// Spark's result, or ours where `docs/from-spark.md` lists a difference. `None` for an error.
fn expected(family: &str, case: &str, row: &Value) -> Option<Value> {
    let mut spark = row.get("result").cloned();
    match family {
        // What may not exist is an `Option`.
        "empty" if row["message"] == "empty collection" => return Some(Value::Null),
        // Transformations never run a job.
        "eager" if case != "toLocalIterator.next" => {
            return Some(json!({"jobs": 0, "partitions": 0}));
        }
        // A later level replaces an earlier one.
        "persist" => return Some(json!("DiskOnly")),
        // One action is one job.
        "take" if case != "pulls-lazily" => spark.as_mut()?["jobs"] = json!(1),
        "debug" => return Some(sparks_tree(spark.as_ref()?)),
        "checkpoint" if case != "truncates" => return checkpoint(case, spark),
        "textFile" => return text_file(case, spark),
        "saveAsTextFile" if case == "existing-folder" => return Some(json!("ok")),
        "checkpoint" | "localCheckpoint" => {
            let after = &mut spark.as_mut()?["after"];
            after["debug"] = sparks_tree(&after["debug"]);
            if family == "checkpoint" {
                // The RDD reads its files itself, and not through a parent.
                after["debug"].as_array_mut()?.pop();
            }
        }
        _ => {}
    }
    spark
}

/// The next job that uses a marked RDD computes it once and stores it.
fn checkpoint(case: &str, spark: Option<Value>) -> Option<Value> {
    match case {
        "computed-cache-false" => Some(json!([[0, 1], []])),
        "after-action" => Some(json!(true)),
        "parent-and-child" => Some(json!([true, true])),
        _ => spark,
    }
}

fn text_file(case: &str, spark: Option<Value>) -> Option<Value> {
    match case {
        "comma-repeated" => Some(json!(["1"])),
        "subfolder-d" => Some(json!(["1", "2"])),
        "missing-is-lazy" => None,
        // Files are cut elsewhere than in Spark, so only the order of the lines counts.
        _ => {
            let lines = |part: &Value| part.as_array().cloned().unwrap_or(vec![part.clone()]);
            Some(spark?.as_array()?.iter().flat_map(lines).collect())
        }
    }
}

/// Spark builds a join of three RDDs, and we of one.
fn sparks_tree(lines: &Value) -> Value {
    let lines = lines.as_array().unwrap().iter().filter_map(Value::as_str);
    tree(lines.filter(|line| !(line.starts_with(" |") && line.contains("at join"))))
}

/// The drawing, partition counts and names in a debug string, without the kinds of RDD.
fn tree<'a>(lines: impl Iterator<Item = &'a str>) -> Value {
    lines.map(|line| line.split(char::is_uppercase).next()).collect()
}

fn agree(ours: &Value, spark: &Value) -> bool {
    match (ours, spark) {
        (Value::Number(a), Value::Number(b)) => {
            let (a, b) = (a.as_f64().unwrap(), b.as_f64().unwrap());
            (a - b).abs() <= 1e-12 * b.abs()
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| agree(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.keys().eq(b.keys()) && a.iter().all(|(key, a)| agree(a, &b[key]))
        }
        _ => ours == spark,
    }
}

type Pairs = Rdd<(i64, i64)>;

fn pairs(ctx: &Context, slices: usize) -> Pairs {
    ctx.parallelize((0..8).map(|key| (key, key)), slices)
}

/// The numbers in the name of a case, such as 10 and 3 in `10-in-3`.
fn numbers(case: &str) -> Vec<usize> {
    case.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
}
