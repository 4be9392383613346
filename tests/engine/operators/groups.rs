//! Streamed groups, groups of several RDDs and the broadcast join.

use std::sync::{Arc, Mutex};

use rdd::events::Event;
use rdd::prelude::*;
use rdd::{Listener, Result};

use crate::common::{assert_fails, everywhere, local, sorted, threads};
use crate::support::keys::Colliding;

const SMALL_BUDGET: u64 = 256 << 10;

#[derive(Default)]
pub struct Warnings(pub Mutex<Vec<String>>);

impl Listener for Warnings {
    fn on_event(&self, event: &Event) {
        if let Event::Warning(warning) = event {
            self.0.lock().unwrap().push(warning.clone());
        }
    }
}

/// Half of the values have one key. Twelve keys share a quarter, and arrive late.
fn skewed(n: i64) -> i64 {
    match n % 4 {
        0 | 2 => 0,
        1 if n > 40_000 => 1 + n / 4 % 12,
        _ => 100 + n % 3000,
    }
}

fn stream_groups_larger_than_the_budget(ctx: &Context) -> Result<()> {
    const VALUES: i64 = 200_000;
    let add = |digest: i64, value: i64| (digest * 31 + value) % 1_000_003;
    let digests = ctx
        .range(0..VALUES, 3)
        .key_by(|n| skewed(*n))
        .group_by_key_streaming_with(2, move |_, values| values.fold(0, add));
    let mut model = std::collections::HashMap::new();
    for n in 0..VALUES {
        let digest = model.entry(skewed(n)).or_insert(0);
        *digest = add(*digest, n);
    }
    assert_eq!(sorted(digests.collect()?), sorted(Vec::from_iter(model)));
    assert!(ctx.last_job().unwrap().spilled_bytes > 0);
    Ok(())
}

#[test]
fn a_hot_key_is_streamed_in_order_and_never_held_whole() -> Result<()> {
    let warnings = Arc::new(Warnings::default());
    let ctx = threads().memory(SMALL_BUDGET).listener(warnings.clone()).build()?;
    stream_groups_larger_than_the_budget(&ctx)?;
    assert_eq!(*warnings.0.lock().unwrap(), [""; 0]);

    ctx.range(0..100_000, 1).group_by(|_| 0_i64).count()?;
    assert!(warnings.0.lock().unwrap()[0].contains("group_by_key_streaming"));
    Ok(())
}

#[cfg(feature = "cluster")]
#[test]
fn a_hot_key_is_streamed_across_processes() -> Result<()> {
    stream_groups_larger_than_the_budget(&crate::common::processes().memory(SMALL_BUDGET).build()?)
}

#[test]
fn hot_keys_whose_hashes_collide_stay_apart_and_may_be_left_unread() -> Result<()> {
    let ctx = threads().memory(16 << 10).build()?;
    let pairs = ctx.range(0..60_000, 2).key_by(|n| Colliding(n % 20));
    let seconds = pairs.group_by_key_streaming(|key, mut values| {
        (key.0 % 2 == 0).then(|| values.nth(2500)).flatten()
    });
    let expected = (0..20).map(|key| (Colliding(key), (key % 2 == 0).then_some(key + 50_000)));
    assert_eq!(sorted(seconds.collect()?), Vec::from_iter(expected));
    Ok(())
}

#[test]
fn groups_of_three_and_four_shuffle_each_input_once() {
    everywhere(|ctx| {
        let multiples = |of: i64| ctx.range_step(0, 40, of, of as usize).key_by(|n| n / 4);
        let model =
            |of: i64, key: i64| Vec::from_iter((4 * key..4 * key + 4).filter(|n| n % of == 0));
        let [a, b, c, d] = [2, 3, 5, 7].map(multiples);

        let three = a.cogroup3(&b, &c);
        assert_eq!((three.num_partitions(), three.plan().stage_count()), (5, 4));
        let expected = (0..10).map(|key| (key, (model(2, key), model(3, key), model(5, key))));
        assert_eq!(sorted(three.collect()?), Vec::from_iter(expected));

        let four = a.cogroup4(&b, &c.partition_by(4), &d);
        assert_eq!((four.num_partitions(), four.plan().stage_count()), (4, 5));
        let expected =
            (0..10).map(|key| (key, (model(2, key), model(3, key), model(5, key), model(7, key))));
        assert_eq!(sorted(four.collect()?), Vec::from_iter(expected));
        Ok(())
    });
}

#[test]
fn a_broadcast_join_is_lazy_and_collects_its_small_side_once() {
    everywhere(|ctx| {
        let reads = ctx.accumulator(0);
        let counter = reads.clone();
        let small = ctx.range(0..6, 2).map(move |n| {
            counter.add(1);
            (n / 2, n)
        });
        let large = ctx.range(0..500, 3).key_by(|n| n % 5);
        let joined = large.broadcast_join(&small);
        assert!(ctx.last_job().is_none());

        let records = joined.collect()?;
        assert_eq!(ctx.last_job().unwrap().shuffle_bytes_written, 0);
        assert_eq!((joined.count()?, reads.value()), (600, 6));
        assert_eq!(sorted(records), sorted(large.join(&small).collect()?));
        Ok(())
    });
}

#[test]
fn a_broadcast_left_outer_join_equals_the_shuffled_one() {
    everywhere(|ctx| {
        let large = ctx.range(0..3000, 3).map(|n| (n % 7, n)).partition_by(2);
        for rows in [0, 9] {
            let small = ctx.range(0..rows, 2).map(|n| (n % 4 * 3, n));
            let joined = large.broadcast_left_outer_join(&small);
            assert_eq!(sorted(joined.collect()?), sorted(large.left_outer_join(&small).collect()?));
            assert!(joined.partitioner() == large.partitioner());
        }
        Ok(())
    });
}

#[test]
fn a_long_chain_of_broadcast_joins_runs_on_an_ordinary_stack() -> Result<()> {
    let ctx = local();
    let pair = ctx.parallelize([(0_i64, 1_i64)], 1);
    let chain = (0..500)
        .fold(pair.clone(), |small, _| pair.broadcast_join(&small).map_values(|(a, b)| a + b));
    assert_eq!(chain.collect()?, [(0, 501)]);
    assert_fails(
        local().parallelize([(0_i64, 1_i64)], 1).broadcast_join(&pair).count(),
        &["different contexts"],
    );
    Ok(())
}
