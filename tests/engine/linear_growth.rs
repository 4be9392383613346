//! What a job plans, holds and writes grows no faster than the job.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use rdd::Result;
use rdd::prelude::*;

use crate::common::everywhere;
use crate::support::bounded::{Bounded, Computed};

/// Moves each count to the next key, and adds one.
fn next_round(counts: &Rdd<(i64, i64)>) -> Rdd<(i64, i64)> {
    counts.map(|(key, count)| ((key + 1) % 10, count + 1)).reduce_by_key(|a, b| a + b)
}

#[test]
fn a_late_round_of_a_loop_plans_as_much_as_an_earlier_one() {
    everywhere(|ctx| {
        let (mut counts, mut skipped) = (ctx.range(0..10, 2).map(|key| (key, 0)), Vec::new());
        for _ in 0..150 {
            let next = next_round(&counts).cache();
            next.count()?;
            skipped.push(ctx.last_job().unwrap().stages_skipped);
            std::mem::replace(&mut counts, next).unpersist();
        }
        assert_eq!(skipped[149], skipped[75]);
        assert_eq!(counts.values().collect()?, [150; 10]);
        Ok(())
    });
}

#[test]
fn a_loop_keeps_only_the_latest_of_its_old_map_outputs() -> Result<()> {
    let ctx = Bounded::new(64 << 10);
    let step = |rows: &Rdd<i64>| rows.map(|n| n + 1).repartition(2);
    let (mut rows, mut most_files) = (ctx.range(0..20_000, 2), 0);
    for _ in 0..60 {
        rows = step(&rows);
        rows.count()?;
        most_files = most_files.max(ctx.files().len());
    }
    assert!(most_files < 60, "{most_files} files");
    assert_eq!(rows.min()?, Some(60));
    Ok(())
}

#[test]
fn chained_unions_keep_their_order_and_their_caches() {
    everywhere(|ctx| {
        let one = |n: i64| ctx.range(n..n + 1, 1);
        let early = (1..500).fold(one(0), |all, n| all.union(&one(n))).cache();
        let all = (500..1000).fold(early.clone(), |all, n| all.union(&one(n)));
        assert_eq!(all.collect()?, Vec::from_iter(0..1000));
        assert_eq!(ctx.persistent_rdds().len(), 1);
        assert_eq!(one(-1).union(&all).union(&all).count()?, 2001);
        Ok(())
    });
}

#[test]
fn a_chain_of_zip_with_index_counts_once() -> Result<()> {
    let (ctx, computed) = (Context::local(2)?, Computed::default());
    let first = computed.records(&ctx, 100, 2).map(|_| 0);
    let last = (0..50).fold(first, |rdd, _| rdd.zip_with_index().map(|(sum, index)| sum + index));
    assert_eq!(last.collect()?, Vec::from_iter((0..100).map(|index| index * 50)));
    assert_eq!(computed.take(), 100);
    Ok(())
}

#[test]
fn flat_map_makes_its_records_as_they_are_taken() -> Result<()> {
    let waiting = Arc::new(AtomicI64::new(0));
    let made = waiting.clone();
    let ctx = Context::local(1)?;
    let many = ctx.range(0..2, 1).flat_map(move |_| {
        let made = made.clone();
        (0..200_000_i64).inspect(move |_| _ = made.fetch_add(1, Ordering::Relaxed))
    });
    let backlog = many.map(move |_| waiting.fetch_sub(1, Ordering::Relaxed));
    assert!(backlog.max()? < Some(10_000));
    Ok(())
}

#[cfg(feature = "shuffle-hash")]
#[test]
fn the_hash_shuffle_makes_a_bounded_number_of_files() -> Result<()> {
    let builder = crate::common::threads().memory(64 << 10);
    let ctx = Bounded::with(builder.shuffle(rdd::shuffle::HashShuffle::new()));
    let shuffled = ctx.range(0..20_000, 2).repartition(2000);
    assert_eq!(shuffled.sum()?, 19_999 * 10_000);
    assert!((1..=2 * 256).contains(&ctx.files().len()), "{} files", ctx.files().len());
    Ok(())
}
