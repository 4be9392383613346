//! Samples and splits.

use std::collections::{BTreeSet, HashMap, HashSet};

use rdd::Result;

use crate::common::{assert_fails, everywhere, local, sorted};

#[test]
fn take_sample_has_the_size_asked_for_and_follows_its_seed() {
    everywhere(|ctx| {
        let numbers = ctx.range(0..5000, 7).filter(|n| n % 1000 < 600);
        let sample = numbers.take_sample(false, 100, 1)?;
        assert_eq!(BTreeSet::from_iter(&sample).len(), 100);
        assert!(sample.iter().all(|n| n % 1000 < 600) && !sample.is_sorted());
        assert_eq!(sample, numbers.take_sample(false, 100, 1)?);
        assert_ne!(sample, numbers.take_sample(false, 100, 2)?);
        assert_eq!(sorted(numbers.take_sample(false, usize::MAX, 1)?), numbers.collect()?);
        assert!(numbers.take_sample(true, 0, 1)?.is_empty());
        assert_fails(numbers.take_sample(true, usize::MAX, 1), &["over the limit"]);
        Ok(())
    });
}

/// Asserts that each of `0..values` is about equally frequent.
#[track_caller]
fn assert_even(draws: &[i64], values: i64) {
    let expected = draws.len() as f64 / values as f64;
    for value in 0..values {
        let seen = draws.iter().filter(|&&draw| draw == value).count() as f64;
        assert!(
            (seen - expected).abs() < 4.5 * expected.sqrt(),
            "{value} came {seen} times, not {expected}"
        );
    }
}

#[test]
fn exact_samples_favour_no_partition_and_no_position() -> Result<()> {
    let ctx = local();
    let uneven = ctx.range(0..1, 1).union(&ctx.range(1..10, 2));
    for with_replacement in [false, true] {
        let (mut taken, mut by_key) = (Vec::new(), Vec::new());
        for seed in 0..300 {
            taken.extend(uneven.take_sample(with_replacement, 3, seed)?);
            let pairs =
                uneven.key_by(|_| 0_i64).sample_by_key_exact(with_replacement, [(0, 0.25)], seed);
            by_key.extend(pairs.values().collect()?);
        }
        assert_eq!((taken.len(), by_key.len()), (900, 900));
        assert_even(&taken, 10);
        assert_even(&by_key, 10);
    }
    Ok(())
}

#[test]
fn splits_are_disjoint_complete_and_in_proportion() {
    everywhere(|ctx| {
        let numbers = ctx.range(0..6000, 3);
        // Each computation of this gives another order.
        let unordered = numbers.repartition(4).map_partitions(HashSet::<i64>::from_iter);
        for input in [numbers, unordered] {
            let splits = input.random_split([1.0, 0.0, 3.0, 2.0], 7);
            let splits: Vec<_> =
                splits.iter().map(|split| split.collect()).collect::<Result<_>>()?;
            for (split, expected) in splits.iter().zip([1000_usize, 0, 3000, 2000]) {
                assert!(split.len().abs_diff(expected) <= expected / 8, "{}", split.len());
            }
            assert_eq!(sorted(splits.concat()), Vec::from_iter(0..6000));
        }
        Ok(())
    });
}

#[test]
fn each_key_is_sampled_at_its_own_rate() {
    everywhere(|ctx| {
        let pairs = ctx.range(0..9003, 5).key_by(|n| n % 3);
        for (with_replacement, high) in [(false, 0.9), (true, 2.5)] {
            let fractions = HashMap::from([(0, 0.1), (1, high), (2, 0.0), (3, 0.5)]);
            let expected = [(0, 301), (1, (3001.0_f64 * high).ceil() as u64)];

            let exact = pairs.sample_by_key_exact(with_replacement, fractions.clone(), 3);
            assert_eq!(exact.count_by_key()?, expected.into());
            let records = exact.collect()?;
            assert_eq!(records, exact.collect()?);
            assert_eq!(BTreeSet::from_iter(&records).len() < records.len(), with_replacement);

            let counts = pairs.sample_by_key(with_replacement, fractions, 3).count_by_key()?;
            assert_eq!(counts.len(), 2);
            for (key, count) in expected {
                assert!(counts[&key].abs_diff(count) < 5 * count.isqrt(), "{counts:?}");
            }
        }
        Ok(())
    });
}

#[test]
fn bad_weights_and_fractions_fail_in_the_action() {
    let ctx = local();
    let pairs = ctx.range(0..10, 2).key_by(|n| n % 2);
    for weights in [[0.0, 0.0], [2.0, -1.0], [1.0, f64::NAN], [1.0, f64::INFINITY]] {
        assert_fails(pairs.random_split(weights, 1)[0].count(), &["random_split at", "weights"]);
    }
    assert_fails(pairs.sample_by_key(false, [(0, 0.5)], 1).count(), &["no fraction"]);
    assert_fails(pairs.sample_by_key_exact(false, [(0, 0.5)], 1).count(), &["no fraction"]);
    assert_fails(pairs.sample_by_key(false, [(0, 1.5)], 1).count(), &["1.5"]);
    assert_fails(pairs.sample_by_key_exact(true, [(0, -1.0)], 1).count(), &["-1"]);
}

#[test]
fn an_exact_sample_of_input_that_changes_fails() -> Result<()> {
    let ctx = crate::common::threads().build()?;
    let passes = std::sync::Arc::new(std::sync::atomic::AtomicUsize::new(0));
    let shrinking = ctx.range(0..100, 1).key_by(|_| 0_i64).map_partitions(move |pairs| {
        pairs.skip(passes.fetch_add(1, std::sync::atomic::Ordering::Relaxed))
    });
    assert_fails(shrinking.take_sample(false, 100, 1), &["were counted"]);
    assert_fails(shrinking.sample_by_key_exact(false, [(0, 0.5)], 1).count(), &["were counted"]);
    Ok(())
}
