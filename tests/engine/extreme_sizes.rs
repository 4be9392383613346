//! No partitions or far too many, and records or blocks whose sizes are far from the usual.

use rdd::Result;

use crate::common::{assert_fails, everywhere, local};
use crate::support::bounded::Bounded;

#[test]
fn subtracting_from_an_rdd_without_partitions_leaves_nothing() -> Result<()> {
    let ctx = local();
    let (none, some) = (ctx.empty_rdd(), ctx.parallelize([(1_i64, 1_i64)], 2));
    assert_eq!(none.subtract(&some).count()?, 0);
    assert_eq!(none.subtract_by_key(&some).count()?, 0);
    assert_eq!(none.partition_by(0).subtract_by_key(&some).count()?, 0);
    Ok(())
}

#[test]
fn an_absurd_number_of_partitions_is_refused() {
    let ctx = local();
    for count in [1 << 40, usize::MAX] {
        let (expected, numbers) = (format!("partitions is {count}"), ctx.range(0..9, count));
        assert_fails(numbers.count(), &[&expected, "at most"]);
        assert_fails(numbers.union(&numbers).coalesce(1).first(), &[&expected]);
        assert_fails(ctx.range(0..9, 1).repartition(count).count(), &[&expected]);
    }
}

#[test]
fn coalescing_to_one_keeps_the_order_wherever_the_partitions_are() {
    everywhere(|ctx| {
        let numbers = ctx.range(0..8, 8).cache();
        numbers.count()?;
        assert_eq!(numbers.coalesce(1).collect()?, Vec::from_iter(0..8));
        Ok(())
    });
}

#[test]
fn coalescing_on_threads_joins_neighbours_whatever_is_cached() -> Result<()> {
    let ctx = local();
    let parts = [0, 1, 2, 3].map(|n| ctx.range(n..n + 1, 1));
    parts[0].cache().count()?;
    parts[2].cache().count()?;
    assert_eq!(ctx.union(parts).coalesce(2).collect()?, [0, 1, 2, 3]);
    Ok(())
}

#[test]
fn large_records_after_many_small_ones_count_against_the_budget() -> Result<()> {
    let ctx = Bounded::new(32 << 20);
    let text = |n| "x".repeat(if n < 200_000 { 0 } else { 16 << 10 });
    let texts = ctx.range(0..202_100, 1).map(text).repartition(1);
    assert_eq!(texts.map_ref(String::len).sum()?, 2100 * (16 << 10));
    assert!(ctx.spilled() > 0);
    Ok(())
}

#[test]
fn a_shuffle_with_a_record_for_each_bucket_takes_little_more_than_its_records() -> Result<()> {
    for (budget, spills) in [(512 << 10, false), (96 << 10, true)] {
        let ctx = Bounded::new(budget);
        assert_eq!(ctx.range(0..8000, 16).repartition(500).sum()?, 7999 * 4000);
        assert_eq!(ctx.spilled() > 0, spills);
    }
    Ok(())
}

#[cfg(feature = "cluster")]
#[test]
fn a_sort_does_not_send_all_of_its_large_keys_to_the_driver() -> Result<()> {
    let builder = crate::common::processes().memory(4 << 20);
    let ctx = builder.max_result_size(3 << 20).build()?;
    let key = |n: &i64| format!("{n:03}").repeat(5000);
    let sorted = ctx.range(0..400, 2).sort_by_desc(key).collect()?;
    assert_eq!(sorted, Vec::from_iter((0..400).rev()));
    Ok(())
}
