//! Statistics, trees and approximations.

use std::collections::HashMap;
use std::time::Duration;

use rdd::prelude::*;
use rdd::{Estimate, Result};

use crate::common::{assert_fails, everywhere, local};
use crate::support::waiting::{PATIENCE, hang};

#[test]
fn statistics_stay_accurate_far_from_zero() {
    everywhere(|ctx| {
        let n = 10_001.0;
        let numbers = ctx.range(0..10_001, 7).map(|n| 1e12 + n as f64);
        let is_close = |a: f64, b: f64| (a / b - 1.0).abs() < 1e-6;
        assert!((numbers.mean()? - 1e12 - 5000.0).abs() < 0.01);
        assert!(is_close(numbers.variance()?, (n * n - 1.0) / 12.0));
        assert!(is_close(numbers.sample_stdev()?.powi(2), n * (n + 1.0) / 12.0));
        let stats = ctx.parallelize([200_u8, 255, 100], 5).stats()?;
        assert_eq!((stats.sum(), stats.min(), stats.max()), (555.0, 100.0, 255.0));
        Ok(())
    });
}

#[test]
fn a_histogram_counts_each_number_once() {
    everywhere(|ctx| {
        let data = Vec::from_iter((0..1000).map(|n| f64::from(n * n % 997) / 10.0));
        let (bounds, counts) = ctx.parallelize(data.clone(), 3).histogram(7)?;
        let within = |pair: &[f64]| {
            data.iter().filter(|&&n| pair[0] <= n && (n < pair[1] || pair[1] == bounds[7])).count()
                as u64
        };
        assert_eq!(counts, Vec::from_iter(bounds.windows(2).map(within)));
        assert_eq!((counts.len(), counts.iter().sum()), (7, 1000));

        let extremes = ctx.parallelize([f64::MIN, 1.0, f64::MAX], 2);
        assert_eq!(extremes.histogram(2)?, (vec![f64::MIN, 0.0, f64::MAX], vec![1, 2]));
        assert_fails(extremes.histogram(usize::MAX), &["buckets"]);
        assert_fails(extremes.histogram_with([2.0, 1.0]), &["ascend"]);
        assert_fails(extremes.histogram_with([0.0, f64::NAN]), &["NaN"]);
        Ok(())
    });
}

#[test]
fn trees_merge_in_partition_order() {
    everywhere(|ctx| {
        let text = String::from_iter('0'..='z');
        for (partitions, depth, stages) in
            [(1, 2, 1), (25, 1, 1), (25, 2, 2), (100, 3, 3), (40, 50, 4)]
        {
            let letters = ctx.parallelize(text.chars().map(String::from), partitions);
            assert_eq!(letters.tree_reduce_with(depth, |a, b| a + &b)?.unwrap(), text);
            assert_eq!(ctx.last_job().unwrap().stages_run, stages);
            assert_eq!(
                letters.tree_aggregate_with(depth, 0, |n, _| n + 1, |a, b| a + b)?,
                text.len()
            );
        }
        assert_fails(ctx.range(0..3, 1).tree_reduce_with(0, i64::max), &["depth"]);
        Ok(())
    });
}

#[test]
fn reducing_locally_needs_no_shuffle() {
    everywhere(|ctx| {
        let sums = ctx.range(0..1000, 4).key_by(|n| n % 7).reduce_by_key_locally(|a, b| a + b)?;
        assert_eq!(sums, HashMap::from_iter((0..7).map(|key| (key, (key..1000).step_by(7).sum()))));
        assert_eq!(ctx.last_job().unwrap().stages_run, 1);
        Ok(())
    });
}

#[test]
fn distinct_counts_are_within_their_error() {
    everywhere(|ctx| {
        for distinct in [0, 1, 20, 700, 3000, 40_000] {
            let twice = ctx.range(0..2 * distinct, 3).map(|n| n / 2);
            for relative_sd in [0.2, 0.05, 0.01] {
                let error = twice.count_approx_distinct(relative_sd)?.abs_diff(distinct as u64);
                assert!(
                    error as f64 <= 3.5 * relative_sd * distinct as f64,
                    "{error} of {distinct}"
                );
            }
        }
        let pairs =
            ctx.range(0..30_000, 4).map(|n| (n % 3, n / 3 % [1, 100, 10_000][n as usize % 3]));
        let counts = pairs.count_approx_distinct_by_key(0.02).collect_as_map()?;
        assert_eq!((counts[&0], counts[&1]), (1, 100));
        assert!(counts[&2].abs_diff(10_000) < 700, "{counts:?}");
        assert_fails(pairs.count_approx_distinct(0.0), &["relative standard deviation"]);
        assert_fails(pairs.count_approx_distinct_by_key(f64::NAN).count(), &["NaN"]);
        Ok(())
    });
}

#[test]
fn estimates_are_exact_if_there_is_time() {
    everywhere(|ctx| {
        let numbers = ctx.range(0..100, 4);
        let exact = |estimate: Estimate| estimate.is_exact().then_some(estimate.mean);
        assert_eq!(exact(numbers.count_approx(Duration::MAX, 0.9)?), Some(100.0));
        assert_eq!(exact(numbers.sum_approx(PATIENCE, 0.9)?), Some(4950.0));
        assert_eq!(exact(numbers.mean_approx(PATIENCE, 0.9)?), Some(49.5));
        assert_eq!(
            exact(numbers.key_by(|n| n % 3).count_by_key_approx(PATIENCE, 0.9)?[&0]),
            Some(34.0)
        );
        assert_eq!(exact(ctx.empty_rdd::<i64>().count_approx(PATIENCE, 0.9)?), Some(0.0));
        assert_fails(numbers.count_approx(PATIENCE, 95.0), &["confidence"]);
        Ok(())
    });
}

/// The estimate from the shortest timeout in which some tasks finish.
fn soonest(estimate: impl Fn(Duration) -> Result<Option<Estimate>>) -> Result<Estimate> {
    for timeout in (0..10).map(|doublings| Duration::from_millis(200 << doublings)) {
        if let Some(estimate) = estimate(timeout)?.filter(|estimate| estimate.confidence > 0.0) {
            return Ok(estimate);
        }
    }
    panic!("no task finished");
}

#[test]
fn a_timeout_gives_bounds_from_the_partitions_that_finished() {
    everywhere(|ctx| {
        let digits = ctx.range(0..8000, 8).map_partitions_with_index(|index, numbers| {
            if index == 7 {
                hang();
            }
            numbers.map(|n| n % 10)
        });
        let estimates = [
            (8000.0, soonest(|timeout| digits.count_approx(timeout, 0.95).map(Some))?),
            (36_000.0, soonest(|timeout| digits.sum_approx(timeout, 0.95).map(Some))?),
            (4.5, soonest(|timeout| digits.mean_approx(timeout, 0.95).map(Some))?),
            (
                800.0,
                soonest(|timeout| Ok(digits.count_by_value_approx(timeout, 0.95)?.remove(&3)))?,
            ),
        ];
        for (truth, estimate) in estimates {
            assert!(
                !estimate.is_exact() && (estimate.mean / truth - 1.0).abs() < 1e-9,
                "{estimate:?}"
            );
            assert!((0.8 * truth..truth).contains(&estimate.low), "{estimate:?}");
            assert!(truth < estimate.high && estimate.high < 1.2 * truth, "{estimate:?}");
        }
        Ok(())
    });
}

#[test]
fn a_timeout_also_ends_the_sampling_for_a_sort() -> Result<()> {
    let ctx = local();
    let stuck: Rdd<i64> = ctx.range(0..4, 2).filter(|_| {
        hang();
        true
    });
    let count = stuck.sort_by(|n| *n).count_approx(Duration::from_millis(20), 0.95)?;
    assert_eq!((count.confidence, count.low, count.high), (0.0, 0.0, f64::INFINITY));
    assert_eq!(ctx.range(0..4, 2).count()?, 4);
    Ok(())
}

#[test]
fn an_accumulator_that_overflows_fails_the_action() {
    everywhere(|ctx| {
        // With one slice it overflows in the task, and with two on the driver.
        for slices in [1, 2] {
            let total = ctx.accumulator(0_i32);
            let big = ctx.parallelize([1_500_000_000; 2], slices);
            assert_fails(big.for_each(move |n| total.add(n)), &["accumulator overflows `i32`"]);
        }
        Ok(())
    });
}

#[test]
fn a_sum_is_exact_or_says_that_it_overflows() {
    everywhere(|ctx| {
        for slices in [1, 3] {
            let big = 1_500_000_000_i32;
            assert_fails(ctx.parallelize([big, big], slices).sum(), &["sum at", "overflows `i32`"]);
            assert_eq!(ctx.parallelize([big, big, -big, -big, -big], slices).sum()?, -big);
            assert_fails(ctx.parallelize([u128::MAX, 1], slices).sum(), &["overflows `u128`"]);
            assert_fails(ctx.parallelize([i128::MIN, -1], slices).sum(), &["overflows `i128`"]);
            assert_eq!(ctx.parallelize([i128::MIN, -1, 1], slices).sum()?, i128::MIN);
            assert_fails(ctx.parallelize([Some(200_u8), Some(56)], slices).sum(), &["overflows"]);
            assert_eq!(ctx.parallelize([Some(200_u8), None], slices).sum()?, None);

            assert_eq!(ctx.parallelize([16_777_216_f32, 1.0, 1.0], slices).sum()?, 16_777_218.0);
            assert_fails(ctx.parallelize([f32::MAX; 2], slices).sum(), &["overflows `f32`"]);
            let cancelling = ctx.parallelize([1e100, 1.0, -1e100], slices);
            assert_eq!((cancelling.sum()?, cancelling.stats()?.sum()), (1.0, 1.0));
            assert_eq!(ctx.parallelize([f64::INFINITY, 1.0], slices).sum()?, f64::INFINITY);
        }
        Ok(())
    });
}
