//! Two jobs in which one partition has most of the work, and the same jobs with even partitions.
//! The caller says what is done to each record after the shuffle.

use rdd::Result;
use rdd::prelude::*;

/// The number of partitions of an even input.
pub const PARTITIONS: usize = 32;

/// Joins `rows` facts with a table of as many keys. `hot_tenths` of the facts have the first key.
pub fn join(
    ctx: &Context,
    rows: i64,
    hot_tenths: i64,
    work: impl Fn(i64) -> i64 + Clone + Send + Sync + 'static,
) -> Result<i64> {
    let hot = ctx.broadcast(hot_tenths);
    let facts = ctx.range(0..rows, PARTITIONS).map(move |n| (if n % 10 < *hot { 0 } else { n }, n));
    let table = ctx.range(0..rows, PARTITIONS).map(|n| (n, n % 7));
    facts.join(&table).map(move |(_, (n, code))| work(n + code)).sum()
}

/// Adds up two values for each of `keys` keys, from an input of so many partitions.
pub fn reduce(
    ctx: &Context,
    keys: i64,
    partitions: usize,
    work: impl Fn(i64) -> i64 + Clone + Send + Sync + 'static,
) -> Result<i64> {
    let pairs = ctx.range(0..2 * keys, partitions).map(|n| (n / 2, n));
    pairs.reduce_by_key(|a, b| a + b).map(move |(_, sum)| work(sum)).sum()
}

/// About a microsecond of arithmetic.
pub fn compute(seed: i64) -> i64 {
    let step = |n: i64, _| (n ^ n >> 29).wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
    (0..500).fold(seed, step) & 0xffff
}
