//! What is computed twice on threads comes out the same, or no job mixes the two.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use rdd::Result;
use rdd::prelude::*;

use crate::common::{sorted, threads};

/// Every operator whose order a spill could change, each with its records as numbers.
fn keyed_results(ctx: &Context) -> Vec<Rdd<i64>> {
    let pairs = ctx.range(0..6000, 3).map(|n| (n * 7919 % 2000, n));
    let hot = ctx.range(0..300, 2).map(|n| (n % 3 * 1000, n));
    let sums = pairs.reduce_by_key(|a, b| a + b);
    let both = |(key, (a, b)): (i64, (Option<i64>, Option<i64>))| {
        key << 40 | a.unwrap_or(9999) << 20 | b.unwrap_or(9999)
    };
    vec![
        sums.keys(),
        sums.repartition(2).keys(),
        sums.map(|(key, sum)| (sum % 5, key)).group_by_key().flat_map(|(_, keys)| keys),
        sums.sort_by_with(1, |(_, sum)| sum % 5).keys(),
        pairs.reduce_by_key(|a, b| a + b).keys().cache(),
        pairs.fold_by_key(0, |a, b| a + b).keys(),
        pairs.keys().distinct(),
        pairs.partition_by(3).distinct().values(),
        pairs.cogroup(&hot).keys(),
        pairs.full_outer_join(&hot).map(both),
        hot.full_outer_join(&hot).map(both),
        pairs.values().subtract(&hot.values()),
    ]
}

/// What each operator that depends on positions makes of each of them.
fn by_position(memory: u64) -> Result<Vec<Vec<(i64, u64)>>> {
    let ctx = threads().memory(memory).build()?;
    type Reader = fn(&Rdd<i64>) -> Result<Vec<(i64, u64)>>;
    let readers: [Reader; 4] = [
        |rows| rows.zip_with_index().collect(),
        |rows| rows.zip_with_unique_id().collect(),
        |rows| rows.sample(false, 0.5, 7).map(|row| (row, 0)).collect(),
        |rows| Ok(rows.take_sample(false, 50, 7)?.into_iter().zip(0..).collect()),
    ];
    let read = |reader: Reader| keyed_results(&ctx).iter().map(reader).collect::<Vec<_>>();
    readers.into_iter().flat_map(read).collect()
}

#[test]
fn positions_do_not_depend_on_the_budget() -> Result<()> {
    let (roomy, tight) = (by_position(1 << 30)?, by_position(64 << 10)?);
    let differing = (0..roomy.len()).filter(|&case| roomy[case] != tight[case]);
    assert_eq!(Vec::from_iter(differing), [0_usize; 0]);
    Ok(())
}

#[test]
fn two_views_of_one_aggregation_zip_together() -> Result<()> {
    let ctx = threads().memory(256 << 10).build()?;
    let groups = ctx.range(0..30_000, 2).key_by(|n| n / 3).partition_by(2).group_by_key();
    let zipped = groups.keys().zip(&groups.values());
    assert_eq!(zipped.filter(|(key, values)| values[0] == key * 3).count()?, 10_000);
    Ok(())
}

#[test]
fn a_job_joins_one_version_of_a_cache_that_does_not_fit() -> Result<()> {
    for level in [StorageLevel::MemoryOnly, StorageLevel::MemoryOnlySer] {
        let ctx = threads().memory(100 << 10).build()?;
        let ids =
            ctx.range(0..20_000, 8).map(|n| (RandomState::new().hash_one(n), n)).persist(level);
        ids.count()?;
        assert_eq!(ids.join(&ids.map_values(|n| -n)).count()?, 20_000);
    }
    Ok(())
}

#[test]
fn random_split_needs_no_order_and_shares_out_equal_records() -> Result<()> {
    for memory in [1 << 30, 16 << 10] {
        let ctx = threads().memory(memory).build()?;
        let unordered = ctx.range(0..5000, 2).map_partitions(HashSet::<i64>::from_iter);
        for input in [unordered.map(|n| n % 2), unordered.map(|n| n % 2).cache()] {
            let splits = input.random_split([1.0, 1.0], 3);
            let (first, second) = (splits[0].collect()?, splits[1].collect()?);
            assert!((1100..1400).contains(&first.iter().sum::<i64>()));
            assert_eq!(sorted([first, second].concat()), [[0; 2500], [1; 2500]].concat());
        }
    }
    Ok(())
}
