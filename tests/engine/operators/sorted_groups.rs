//! `flat_map_sorted_groups`.

use std::collections::BTreeMap;

use rand::{RngExt, SeedableRng};
use rdd::Result;
use rdd::prelude::*;

use crate::common::{assert_fails, everywhere, local, threads, with_each_shuffle};
use crate::support::keys::{Colliding, TestKey};

/// One key has half of the values. Times repeat, so that ties show the order of the input.
fn visits(count: u32) -> Vec<(u16, (String, u32))> {
    let mut random = rand_pcg::Pcg64::seed_from_u64(31);
    let visit = |n| {
        let user = if random.random() { 0 } else { random.random_range(1..200) };
        (user, (format!("{:03}", random.random_range(0..300)), n))
    };
    (0..count).map(visit).collect()
}

fn matches_a_stable_sort(ctx: &Context) -> Result<()> {
    let mut model = BTreeMap::<_, Vec<_>>::new();
    visits(6000).into_iter().for_each(|(user, visit)| model.entry(user).or_default().push(visit));
    model.values_mut().for_each(|visits| visits.sort_by_key(|(time, _)| time.clone()));

    let input = ctx.parallelize(visits(6000), 3);
    for input in [input.partition_by(2), input] {
        let walked = input.flat_map_sorted_groups(
            |(time, _)| time.clone(),
            |user, visits| visits.map(move |visit| (user, visit)),
        );
        assert!(walked.partitioner().is_none());
        let all = walked.collect()?;
        let groups = all.chunk_by(|a, b| a.0 == b.0);
        assert_eq!(groups.clone().count(), model.len());
        for group in groups {
            assert!(group.iter().map(|(_, visit)| visit).eq(&model[&group[0].0]));
        }
    }
    Ok(())
}

#[test]
fn values_come_as_from_a_stable_sort_under_any_budget() {
    everywhere(matches_a_stable_sort);
    with_each_shuffle(threads, matches_a_stable_sort);
}

#[test]
fn a_group_and_its_results_may_exceed_the_budget() -> Result<()> {
    const VALUES: i64 = 300_000;
    let ctx = threads().memory(256 << 10).build()?;
    let scrambled = ctx.range(0..VALUES, 3).map(|n| ((), n * 7919 % VALUES));
    let ranked = scrambled.flat_map_sorted_groups(|n| *n, |(), values| values.zip(0..));
    assert_eq!(ranked.filter(|(value, rank)| value == rank).count()?, VALUES as u64);
    assert!(ctx.last_job().unwrap().spilled_bytes > 0);

    let endless = scrambled.flat_map_sorted_groups(|n| -n, |(), values| values.chain(0..));
    assert_eq!(endless.take(2)?, [VALUES - 1, VALUES - 2]);
    Ok(())
}

#[test]
fn a_group_that_is_left_unread_does_not_reach_the_next() -> Result<()> {
    let ctx = threads().memory(64 << 10).build()?;
    let pairs = ctx.range(0..30_000, 2).map(|n| (Colliding::of(n % 3), n));
    let latest = pairs.flat_map_sorted_groups_with(1, |n| -n, |_, mut values| values.next());
    assert_eq!(crate::common::sorted(latest.collect()?), [29_997, 29_998, 29_999]);
    Ok(())
}

#[test]
fn a_panic_in_either_closure_names_the_operator() {
    let ctx = local();
    let pairs = ctx.range(0..9, 2).map(|n| ((), n));
    let by_order = pairs.flat_map_sorted_groups(|n| 1 / n, |(), values| values);
    assert_fails(by_order.count(), &["divide by zero", "flat_map_sorted_groups at"]);
    let by_walk = pairs.flat_map_sorted_groups(|n| *n, |(), values| values.map(|n| 1 / n));
    assert_fails(by_walk.count(), &["divide by zero", "flat_map_sorted_groups at"]);
}
