//! Reads what real Spark was recorded to do. `tests/spark/README.md` describes the files.

use rdd::prelude::*;
use serde_json::{Value, json};

pub fn rows(jsonl: &str) -> Vec<Value> {
    jsonl.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The partition count, whether there is a partitioner, and the number of shuffles.
pub fn shape<T>(rdd: &Rdd<T>, has_partitioner: bool) -> Value {
    json!([rdd.num_partitions(), has_partitioner, rdd.plan().stage_count() - 1])
}

/// Spark's partition count is `null` where it depends on its sample.
#[track_caller]
pub fn assert_shape(ours: &Value, spark: &Value, what: &str) {
    let mut expected = spark.clone();
    if expected[0].is_null() {
        expected[0] = ours[0].clone();
    }
    assert_eq!(*ours, expected, "[partitions, partitioner, shuffles] of {what}");
}
