//! Operators that work on whole partitions, and the inspection of what is stored.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rdd::Result;
use rdd::prelude::*;

use crate::common::{TINY_BUDGET, assert_fails, everywhere, local, threads};
use crate::support::trace::Trace;
use crate::support::waiting::wait_until;

#[test]
fn partitions_are_zipped_by_index() {
    everywhere(|ctx| {
        let [a, b, c, d] = [2, 4, 6, 8].map(|length| ctx.range(0..length, 2));
        let sums = a.zip_partitions3(&b, &c, |a, b, c| [a.chain(b).chain(c).sum::<i64>()]);
        assert_eq!(sums.collect()?, [4, 18]);
        let lasts = a.zip_partitions4(&b, &c, &d, |a, b, c, d| [a, b, c, d].map(Iterator::last));
        assert_eq!(lasts.collect()?, [0, 1, 2, 3, 1, 3, 5, 7].map(Some));
        assert_fails(a.zip_partitions3(&b, &c.coalesce(1), |a, _, _| a).count(), &["2 and 1"]);
        Ok(())
    });
}

#[test]
fn numbering_input_that_changes_fails() -> Result<()> {
    let (ctx, passes) = (threads().build()?, Arc::new(AtomicUsize::new(0)));
    let shrinking = ctx.range(0..100, 2).map_partitions_with_index(move |index, numbers| {
        numbers.skip(if index == 0 { passes.fetch_add(1, Ordering::Relaxed) } else { 0 })
    });
    let numbered = shrinking.zip_with_index();
    assert_eq!(numbered.count()?, 100);
    assert_fails(numbered.count(), &["zip_with_index at", "were counted"]);
    Ok(())
}

#[test]
fn a_product_has_one_order_whether_or_not_its_right_side_is_kept() -> Result<()> {
    let expected = Vec::from_iter((0..3).flat_map(|a| (0..2000).map(move |b| (a, (b, b)))));
    for (memory, reads) in [(1 << 30, 1), (TINY_BUDGET, 4)] {
        let (ctx, trace) = (threads().memory(memory).build()?, Trace::default());
        let product =
            ctx.range(0..3, 1).cartesian(&trace.of(&ctx.range(0..2000, 1).key_by(|n| *n)));
        assert_eq!(trace.during(|| product.count())?.len(), reads);
        assert_eq!(product.collect()?, expected);
    }
    Ok(())
}

#[test]
fn a_key_range_is_the_same_whatever_the_partitioner() {
    everywhere(|ctx| {
        let pairs = ctx.range(0..1000, 4).key_by(|n| n * 7 % 1000);
        for placed in
            [pairs.clone(), pairs.partition_by(3), pairs.sort_by_key(), pairs.sort_by_key_desc()]
        {
            for (lower, upper, count) in [(100, 600, 501), (-5, 0, 1), (999, 2000, 1), (9, 3, 0)] {
                assert_eq!(placed.filter_by_range(lower, upper).count()?, count);
            }
        }
        Ok(())
    });
}

#[test]
fn a_key_range_of_a_sorted_rdd_reads_only_its_partitions() -> Result<()> {
    let (ctx, trace) = (threads().build()?, Trace::default());
    let pairs = ctx.range(0..1000, 4).key_by(|n| *n);
    for (sorted, partitions) in
        [(pairs.sort_by_key_with(5), [0, 1]), (pairs.sort_by_key_desc_with(5), [3, 4])]
    {
        let jobs = ctx.last_job().map(|job| job.job);
        let range = trace.of(&sorted).filter_by_range(100, 300);
        assert_eq!(ctx.last_job().map(|job| job.job), jobs);
        assert_eq!(trace.during(|| range.count())?, partitions);
    }
    Ok(())
}

#[test]
fn a_stepped_range_reaches_the_ends_of_i64() {
    everywhere(|ctx| {
        assert_eq!(
            ctx.range_step(i64::MIN, i64::MAX, i64::MAX, 2).collect()?,
            [i64::MIN, -1, i64::MAX - 1]
        );
        assert_eq!(ctx.range_step(i64::MAX, i64::MIN, i64::MIN, 3).collect()?, [i64::MAX, -1]);
        assert_eq!(ctx.range_step(3, 3, -1, 2).count()?, 0);
        Ok(())
    });
}

#[test]
fn a_job_runs_on_the_partitions_asked_for() {
    everywhere(|ctx| {
        let numbers = ctx.range(0..8, 4);
        assert_eq!(ctx.run_job_with(&numbers, [3, 1, 3], Iterator::sum::<i64>)?, [13, 5, 13]);
        assert_eq!(ctx.last_job().unwrap().tasks_run, 2);
        assert_fails(ctx.run_job_with(&numbers, [4], Iterator::count), &["no partition 4"]);

        let total = ctx.accumulator(0);
        let adder = total.clone();
        numbers.for_each_partition(move |numbers| adder.add(numbers.count()))?;
        assert_eq!(total.value(), 8);
        Ok(())
    });
}

#[test]
fn a_local_iterator_is_one_job_and_ends_at_its_first_error() {
    everywhere(|ctx| {
        let numbers = ctx.range(0..50, 9).filter(|n| !(10..30).contains(n)).sort_by_desc(|n| *n);
        assert_eq!(numbers.to_local_iterator()?.collect::<Result<Vec<_>>>()?, numbers.collect()?);
        assert_eq!(ctx.last_job().unwrap().job.0, 1);

        let failing = ctx.range(0..4, 4).try_map(|n| if n == 2 { Err("two") } else { Ok(n) });
        let mut records = Vec::from_iter(failing.to_local_iterator()?);
        assert_fails(records.pop().unwrap(), &["to_local_iterator at", "two"]);
        assert_eq!((records.len(), ctx.active_jobs().len()), (2, 0));
        assert_fails(ctx.range(0..4, 0).to_local_iterator(), &["partitions"]);
        Ok(())
    });
}

/// Deletes all that the context has put on disk.
fn lose_files(scratch: &std::path::Path) {
    for folder in std::fs::read_dir(scratch).unwrap() {
        std::fs::remove_dir_all(folder.unwrap().path()).unwrap();
    }
}

#[test]
fn a_local_iterator_survives_a_loss_only_if_its_input_comes_out_the_same() -> Result<()> {
    use std::hash::{BuildHasher, RandomState};
    let keys: [fn(&i64) -> i64; 2] = [|n| *n, |n| RandomState::new().hash_one(n) as i64];
    let outcomes = keys.map(|key| {
        let scratch = tempfile::tempdir()?;
        let ctx = threads().memory(TINY_BUDGET).scratch_dir(&scratch).build()?;
        let mut records = ctx.range(0..300, 2).key_by(key).partition_by(3).to_local_iterator()?;
        let first = records.next().unwrap()?.1;
        lose_files(scratch.path());
        records.try_fold(first, |sum, pair| pair.map(|pair| sum + pair.1))
    });
    let [repeatable, random] = outcomes;
    assert_eq!(repeatable?, (0..300).sum::<i64>());
    assert_fails(random, &["cannot be taken back"]);
    Ok(())
}

#[test]
fn a_local_checkpoint_is_computed_once_whatever_is_persisted_later() {
    everywhere(|ctx| {
        let calls = ctx.accumulator(0);
        let counter = calls.clone();
        let kept = ctx.range(0..100, 4).map(move |n| {
            counter.add(1);
            n
        });
        assert_eq!(kept.local_checkpoint().first()?, Some(0));
        assert_eq!(kept.cache().unpersist().coalesce(1).collect()?, Vec::from_iter(0..100));
        assert_eq!(calls.value(), 100);
        Ok(())
    });
}

#[test]
fn a_lost_local_checkpoint_is_an_error() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let ctx = threads().memory(TINY_BUDGET).scratch_dir(&scratch).build()?;
    let kept = ctx.range(0..1000, 2).local_checkpoint();
    assert_eq!(kept.count()?, 1000);
    lose_files(scratch.path());
    assert_fails(kept.count(), &["local_checkpoint at", "was lost", "`checkpoint`"]);
    Ok(())
}

#[test]
fn the_context_lists_what_is_persisted() {
    everywhere(|ctx| {
        let in_memory = ctx.range(0..100, 4).set_name("numbers").cache();
        let on_disk = in_memory.filter(|n| n % 2 == 0).persist(StorageLevel::DiskOnly);
        assert_eq!(
            Vec::from_iter(ctx.persistent_rdds().into_keys()),
            [in_memory.id(), on_disk.id()]
        );
        assert!(ctx.rdd_storage_info().is_empty());

        on_disk.count()?;
        let stored = ctx.rdd_storage_info();
        let places =
            stored.iter().map(|it| (it.cached_partitions, it.memory_bytes > 0, it.disk_bytes > 0));
        assert_eq!(Vec::from_iter(places), [(4, true, false), (4, false, true)]);

        drop(on_disk);
        ctx.persistent_rdds()[&in_memory.id()].unpersist();
        wait_until(|| ctx.persistent_rdds().is_empty());
        assert_eq!(ctx.is_local(), ctx.master() == "local[2]");
        Ok(())
    });
}

#[test]
fn the_checkpoint_folder_is_set_once() -> Result<()> {
    let ctx = local();
    ctx.set_checkpoint_dir("here")?;
    assert_fails(ctx.set_checkpoint_dir("there"), &["here", "already"]);
    Ok(())
}
