//! Laziness, reuse, and lineages of any depth.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rdd::Result;
use rdd::prelude::*;

use crate::common::{everywhere, local, sorted, threads};

/// Prints the RDD in every way, and checks that no text is out of proportion.
fn describe<T>(rdd: &Rdd<T>, rdds: usize) {
    let plan = rdd.plan();
    for text in [rdd.to_debug_string(), plan.to_string(), plan.to_dot(), plan.to_mermaid()] {
        assert!((rdds..rdds * 400).contains(&text.len()), "{} bytes", text.len());
    }
}

#[test]
fn twenty_thousand_maps() {
    everywhere(|ctx| {
        let chain = (0..20_000).fold(ctx.range(0..4, 2), |rdd, _| rdd.map(|n| n + 1));
        describe(&chain, 20_000);
        assert_eq!(chain.collect()?, [20_000, 20_001, 20_002, 20_003]);
        assert_eq!(chain.first()?, Some(20_000));
        Ok(())
    });
}

#[test]
fn five_hundred_shuffles() {
    everywhere(|ctx| {
        let step =
            |rdd: Rdd<(i64, i64)>, _| rdd.map(|(k, v)| (k + 1, v)).reduce_by_key(|a, b| a + b);
        let chain = (0..500).fold(ctx.parallelize([(0, 1), (0, 2), (1, 5)], 2), step);
        describe(&chain, 1000);
        assert_eq!(chain.plan().stage_count(), 501);
        assert_eq!(sorted(chain.collect()?), [(500, 3), (501, 5)]);
        Ok(())
    });
}

#[test]
fn a_long_chain_of_sorts_is_dropped_without_recursion() {
    let chain = (0..20_000).fold(local().range(0..4, 2), |rdd, _| rdd.sort_by(|n| *n));
    assert_eq!(chain.plan().stage_count(), 20_001);
}

#[test]
fn diamonds_of_forty_levels() -> Result<()> {
    let ctx = local();
    let narrow = (0..40).fold(ctx.range(0..4, 2), |rdd, _| rdd.zip(&rdd).map(|(a, b)| a + b));
    describe(&narrow, 80);
    assert_eq!(narrow.plan().stage_count(), 1);

    let step = |rdd: Rdd<(i64, i64)>, _| rdd.join(&rdd).map(|(k, (a, b))| (k, a + b));
    let shuffled = (0..40).fold(ctx.parallelize([(7, 1)], 2), step);
    describe(&shuffled, 80);
    assert_eq!(shuffled.collect()?, [(7, 1 << 40)]);
    assert_eq!(ctx.last_job().unwrap().stages_run, 81);
    Ok(())
}

#[test]
fn transformations_run_no_job() -> Result<()> {
    let ctx = local();
    let lazy = ctx.range(0..8, 4).sort_by_desc(|n| *n).zip_with_index().sort_by_key().cache();
    describe(&lazy, 5);
    assert!(ctx.last_job().is_none());
    assert_eq!(lazy.take(2)?, [(0, 7), (1, 6)]);
    assert_eq!(ctx.last_job().unwrap().job, rdd::JobId(0));
    Ok(())
}

#[test]
fn jobs_that_start_together_all_see_what_one_of_them_prepared() {
    let ctx = local();
    for _ in 0..20 {
        let numbered = ctx.range(0..9, 3).zip_with_index().local_checkpoint().zip_with_index();
        for job in [(); 4].map(|()| numbered.collect_async()) {
            let expected = (0..9).map(|n| ((n as i64, n), n));
            assert_eq!(job.wait().unwrap(), Vec::from_iter(expected));
        }
    }
}

#[test]
fn endless_input_is_read_only_as_far_as_needed() -> Result<()> {
    let ctx = threads().build()?;
    assert_eq!(ctx.range(0..2, 1).flat_map(|n| n..).take(3)?, [0, 1, 2]);
    assert_eq!(ctx.range(0..2, 1).map_partitions(|_| 5_i64..).take(2)?, [5, 6]);
    assert_eq!(ctx.range(i64::MIN..i64::MAX, 3).first()?, Some(i64::MIN));
    Ok(())
}

#[test]
fn co_partitioned_input_is_not_shuffled_again() {
    everywhere(|ctx| {
        let links = ctx.range(0..100, 3).map(|n| (n % 10, n)).group_by_key_with(4).cache();
        links.count()?;
        let sizes = links.map_values(|targets| targets.len()).filter(|_| true);
        let joined = links.join(&sizes).union(&links.join(&sizes)).map_values(|(_, size)| size);
        assert_eq!(joined.reduce_by_key(|a, b| a + b).values().sum()?, 200);
        let job = ctx.last_job().unwrap();
        assert_eq!((job.stages_run, job.stages_skipped, job.shuffle_bytes_written), (1, 1, 0));
        Ok(())
    });
}

#[test]
fn a_sorted_rdd_lends_its_partitioner() {
    everywhere(|ctx| {
        let by_range = ctx.range(0..1000, 4).map(|n| (n, n)).sort_by_key();
        let other = ctx.range(0..1000, 2).map(|n| (n, -n));
        // This job does not read `by_range`, yet it has to sample it.
        let placed = other.partition_by(by_range.partitioner().unwrap());
        assert_eq!(placed.lookup(&700)?, [-700]);
        let joined = by_range.join(&placed);
        assert_eq!(joined.plan().stage_count(), 3);
        assert_eq!(joined.filter(|(_, (a, b))| a + b == 0).count()?, 1000);
        Ok(())
    });
}

#[test]
fn cached_records_are_read_in_place() -> Result<()> {
    #[derive(serde::Serialize, serde::Deserialize)]
    struct Counted(u8, #[serde(skip)] Arc<AtomicUsize>);
    impl Clone for Counted {
        fn clone(&self) -> Self {
            self.1.fetch_add(1, Ordering::SeqCst);
            Self(self.0, self.1.clone())
        }
    }
    let ctx = threads().build()?;
    let clones = Arc::new(AtomicUsize::new(0));
    let counter = clones.clone();
    let cached = ctx.range(0..100, 2).map(move |_| Counted(0, counter.clone())).cache();
    assert_eq!(cached.count()?, 100);
    assert_eq!(cached.map_ref(|_| 1_u64).sum()?, 100);
    assert_eq!(cached.aggregate_ref(0, |count, _| count + 1, |a, b| a + b)?, 100);
    assert_eq!(cached.filter(|_| false).count()?, 0);
    assert_eq!(clones.load(Ordering::SeqCst), 0);
    Ok(())
}

#[test]
fn an_accumulator_counts_each_partition_once_per_job() {
    everywhere(|ctx| {
        let total = ctx.accumulator(0_u64);
        let counter = total.clone();
        let counted = ctx.range(0..100, 4).map(move |n| {
            counter.add(1);
            n
        });
        let mut expected = 0;
        for rdd in [
            counted.sort_by(|n| -n),
            counted.zip_with_index().keys(),
            counted.union(&counted),
            counted.cartesian(&ctx.range(0..3, 3)).keys(),
        ] {
            rdd.count()?;
            expected += 100;
            assert_eq!(total.value(), expected, "{rdd:?}");
        }
        counted.cache().count()?;
        counted.count()?;
        assert_eq!(total.value(), expected + 100);
        Ok(())
    });
}

#[test]
fn an_accumulator_survives_a_failure_after_its_partition_was_cached() -> Result<()> {
    let ctx = threads().max_task_attempts(2).build()?;
    let total = ctx.accumulator(0_u64);
    let counter = total.clone();
    let cached = ctx.range(0..10, 2).map(move |_| counter.add(1)).cache();
    cached
        .try_map(
            |()| {
                if TaskContext::get().unwrap().attempt() == 0 { Err("flaky") } else { Ok(()) }
            },
        )
        .count()?;
    assert_eq!(total.value(), 10);
    Ok(())
}

#[test]
fn an_accumulator_takes_additions_from_a_closures_own_threads() {
    everywhere(|ctx| {
        let total = ctx.accumulator(0_i64);
        let counter = total.clone();
        ctx.range(1..5, 2).for_each(move |n| {
            std::thread::scope(|scope| {
                scope.spawn(|| counter.add(if TaskContext::get().is_none() { n } else { 0 }));
            });
        })?;
        assert_eq!(total.value(), 10);
        Ok(())
    });
}

#[test]
fn an_rdd_outlives_its_context() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let is_empty = || scratch.path().read_dir().unwrap().next().is_none();
    let ctx = threads().memory(1).scratch_dir(&scratch).build()?;
    let sums = ctx.range(0..100, 2).map(|n| (n % 2, n)).reduce_by_key(|a, b| a + b);
    assert_eq!(sums.count()?, 2);
    assert!(!is_empty());
    drop(ctx);
    assert!(is_empty());
    assert_eq!(sums.lookup(&0)?, [2450]);
    drop(sums);
    assert!(is_empty());
    Ok(())
}

#[test]
fn names_stay_text_in_diagrams() {
    let named = local().range(0..1, 1).set_name("a \"<b>\"\n");
    assert!(named.plan().to_dot().contains(r#"a \"<b>\"\n"#));
    assert!(named.plan().to_mermaid().contains("a #34;#60;b#62;#34;#10;"));
}
