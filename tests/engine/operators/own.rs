//! Operators that are built outside the engine, on its public API.

use rdd::prelude::*;
use rdd::{Batches, CallSite, Dependency, Partition, RddImpl, Result};

use crate::common::{assert_fails, everywhere, local, sorted};

/// Each value less the least of all, by key.
#[derive(serde::Serialize, serde::Deserialize)]
struct Above {
    least: i64,
    partitions: usize,
}

impl RddImpl for Above {
    type Item = (i64, i64);

    fn num_partitions(&self) -> usize {
        self.partitions
    }

    fn compute(&self, partition: &Partition) -> Result<Batches<(i64, i64)>> {
        let (least, pairs) = (self.least, partition.shuffled::<i64, i64>(0)?.records());
        Ok(Batches::from_records(pairs.map(move |(key, value)| Ok((key, value - least)))))
    }
}

fn define(ctx: &rdd::Driver, partitions: usize) -> rdd::RddBuilder<(i64, i64)> {
    ctx.define(CallSite::here("above"), Above { least: 0, partitions })
}

fn above_least(pairs: &Rdd<(i64, i64)>) -> Rdd<(i64, i64)> {
    let values = pairs.values();
    let rdd = define(pairs.context(), 3).reading([Dependency::by_key(pairs, 3)]).partitioned_by(3);
    let first_pass = move |job: &rdd::Job| {
        let least = job.run(&values, |_, values| Ok(values.records().min()))?;
        Ok(Above { least: least.into_iter().flatten().min().unwrap_or(0), partitions: 3 })
    };
    rdd.first_pass(first_pass).build()
}

#[test]
fn an_operator_owns_a_shuffle_keeps_its_partitioner_and_makes_one_first_pass() {
    everywhere(|ctx| {
        let pairs = ctx.range(10..16, 2).key_by(|n| n % 2);
        let above = above_least(&pairs);
        assert!(ctx.last_job().is_none());
        let sums = above.reduce_by_key(|a, b| a + b);
        assert_eq!(sums.plan().stage_count(), 2);
        assert_eq!(sorted(sums.collect()?), [(0, 6), (1, 9)]);
        assert_eq!(ctx.last_job().unwrap().stages_run, 3);
        assert_eq!(above.lookup(&1)?, [1, 3, 5]);
        assert_eq!(ctx.last_job().unwrap().tasks_run, 1);
        assert_eq!(above_least(&above).plan().stage_count(), 2);
        Ok(())
    });
}

#[test]
fn misuse_of_the_builder_is_an_error_from_the_action() {
    let ctx = local();
    let pairs = ctx.range(0..4, 2).key_by(|n| n % 2);
    let reading = |partitions, dependency| define(&ctx, partitions).reading([dependency]);
    let shuffle = || Dependency::by_key(&pairs, 3);
    assert_fails(reading(2, shuffle()).build().count(), &["above at", "as many partitions"]);
    assert_fails(reading(3, shuffle()).partitioned_by(4).build().count(), &["partitioner has 4"]);
    let texts = Dependency::by_key(&pairs.map_values(|n| n.to_string()), 3);
    assert_fails(reading(3, texts).build().count(), &["read as (i64, i64)"]);
    let fewer = reading(3, shuffle()).first_pass(|_| Ok(Above { least: 0, partitions: 2 }));
    assert_fails(fewer.build().count(), &["cannot change the number of partitions"]);
    let shared = shuffle();
    assert_eq!(reading(3, shared.clone()).build().count().unwrap(), 4);
    assert_fails(reading(3, shared).build().count(), &["belongs to its own RDD"]);
}
