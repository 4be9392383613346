//! Stages whose tasks meet.

use rdd::prelude::*;
use rdd::{Records, Result};

use crate::common::{assert_fails, everywhere, local, threads};

fn task() -> TaskContext {
    TaskContext::get().unwrap()
}

/// Each partition's record becomes the sum of all records.
fn summed_together(numbers: &Rdd<i64>) -> Rdd<i64> {
    let all_reduce = |numbers: Records<i64>| {
        [task().all_gather(numbers.sum::<i64>()).map(|sums| sums.iter().sum())]
    };
    numbers.barrier().map_partitions(all_reduce).try_map(|sum| sum)
}

#[test]
fn tasks_exchange_messages_round_after_round() {
    everywhere(|ctx| {
        let agreed = ctx.range(0..2, 2).barrier().map_partitions_with_index(|index, _| {
            (0..50).map(move |round| {
                task().barrier().unwrap();
                task().all_gather((round, index)).unwrap() == [(round, 0), (round, 1)]
            })
        });
        assert_eq!(agreed.collect()?, [true; 100]);
        let twice = summed_together(&summed_together(&ctx.range(0..5, 2)));
        assert_eq!(twice.repartition(5).collect()?, [20, 20]);
        Ok(())
    });
}

#[test]
fn actions_that_need_only_some_partitions_still_run_all_tasks() -> Result<()> {
    let ctx = local();
    let sums = summed_together(&ctx.range(0..5, 2));
    assert_eq!(sums.take(1)?, [10]);
    assert_eq!(sums.zip_with_index().collect()?, [(10, 0), (10, 1)]);
    assert_fails(ctx.run_job_with(&sums, [0], Iterator::count), &["only some"]);
    Ok(())
}

fn retry_together(ctx: &Context) -> Result<()> {
    let attempts = ctx.range(0..2, 2).barrier().map_partitions_with_index(|index, _| {
        let fails = index == 1 && task().attempt() == 0;
        [if fails { Err(rdd::Error::other("once")) } else { task().all_gather(task().attempt()) }]
    });
    assert_eq!(attempts.try_map(|attempts| attempts).collect()?, [[1, 1], [1, 1]]);
    Ok(())
}

#[test]
fn one_failure_retries_all_tasks() -> Result<()> {
    #[cfg(feature = "cluster")]
    retry_together(&crate::common::processes().build()?)?;
    retry_together(&threads().max_task_attempts(2).build()?)
}

#[test]
fn a_partly_cached_result_is_computed_by_all_tasks() -> Result<()> {
    let ctx = threads().memory(64 << 10).build()?;
    // The second partition never fits. The first is empty, so it fits whatever the other holds.
    let lopsided = summed_together(&ctx.range(0..5, 2))
        .map_partitions_with_index(|index, sums| {
            sums.flat_map(move |sum| vec![sum; index * 50_000])
        })
        .cache();
    assert_eq!(lopsided.count()?, 50_000);
    assert_eq!(ctx.rdd_storage_info().first().map(|stored| stored.cached_partitions), Some(1));
    assert_eq!(lopsided.sum()?, 500_000);
    Ok(())
}

#[test]
fn misuse_is_an_error_and_never_a_hang() {
    everywhere(|ctx| {
        let numbers = ctx.range(0..4, 2);
        let alone = numbers
            .barrier()
            .map_partitions_with_index(|index, _| (index == 0).then(|| task().barrier()));
        assert_fails(alone.try_map(|met| met).count(), &["partition 1 ended without reaching"]);
        assert_fails(numbers.try_map(|_| task().barrier()).count(), &["not in a barrier stage"]);
        assert_fails(summed_together(&ctx.range(0..4, 3)).count(), &["3 tasks", "cores"]);
        assert_fails(summed_together(&numbers).coalesce(1).count(), &["coalesce at", "regroup"]);
        Ok(())
    });
}
