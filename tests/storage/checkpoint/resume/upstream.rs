//! Finished partitions are kept only if what they were made from comes out the same.

use std::hash::{BuildHasher, RandomState};

use rdd::Result;
use rdd::prelude::*;

use super::Site;
use crate::common::{assert_fails, sorted};

fn random() -> i64 {
    (RandomState::new().hash_one(0) >> 1) as i64
}

fn pairs(ctx: &Context) -> Rdd<(i64, i64)> {
    ctx.range(0..6000, 4).map(|n| (n * 7919 % 1500, n))
}

#[test]
fn what_is_deterministic_is_kept_under_other_cores_and_memory() -> Result<()> {
    type Job = fn(&Context) -> Rdd<(i64, i64)>;
    let jobs: [Job; 10] = [
        |ctx| pairs(ctx).reduce_by_key(|a, b| a + b),
        |ctx| pairs(ctx).group_by_key().map_values(|values| values[0]),
        |ctx| pairs(ctx).join(&pairs(ctx).reduce_by_key(i64::max)).map_values(|(a, b)| a - b),
        |ctx| pairs(ctx).repartition(4),
        |ctx| ctx.range(0..9, 2).cartesian(&ctx.range(0..9, 2).cache()),
        |ctx| pairs(ctx).reduce_by_key(|a, b| a + b).sort_by(|(_, sum)| *sum),
        |ctx| pairs(ctx).reduce_by_key(|a, b| a + b).repartition(4),
        |ctx| pairs(ctx).keys().zip_with_index().map(|(key, index)| (key, index as i64)),
        |ctx| pairs(ctx).broadcast_join(&pairs(ctx).reduce_by_key(i64::max)).map_values(|it| it.1),
        |ctx| pairs(ctx).reduce_by_key(|a, b| a + b).checkpoint().unwrap(),
    ];
    for (number, job) in jobs.into_iter().enumerate() {
        let site = Site::new();
        site.interrupt(3, job);
        let ctx = site.builder(3).memory(64 << 20).build()?;
        let resumed = site.costly(&job(&ctx)).resumable("job")?.collect()?;
        assert_eq!((site.computed(), site.warnings()), (vec![3], String::new()), "job {number}");
        assert!(sorted(resumed) == sorted(job(&ctx).collect()?), "job {number}");
    }
    Ok(())
}

#[test]
fn what_comes_out_differently_is_computed_again_with_a_warning() -> Result<()> {
    type Job = fn(&Context) -> Rdd<i64>;
    type Check = fn(Vec<i64>) -> bool;
    let is_each_once: Check = |all| sorted(all.clone()) == Vec::from_iter(0..all.len() as i64);
    fn scattered(ctx: &Context) -> Rdd<(i64, i64)> {
        ctx.range(0..4000, 4).map(|n| (random(), n))
    }
    let jobs: [(Job, Check); 7] = [
        (|ctx| scattered(ctx).partition_by(4).values(), is_each_once),
        (|ctx| scattered(ctx).sort_by_key().values(), is_each_once),
        (|ctx| scattered(ctx).partition_by(4).values().checkpoint().unwrap(), is_each_once),
        (
            |ctx| {
                let cached = scattered(ctx).partition_by(4).values().cache();
                cached.count().unwrap();
                cached
            },
            is_each_once,
        ),
        (
            |ctx| {
                let some = ctx.range(0..4, 4).flat_map(|_| 0..random() % 5000).cache();
                some.zip_with_index().map(|(_, index)| index as i64)
            },
            is_each_once,
        ),
        (
            |ctx| {
                let small = ctx.range(0..1, 1).map(|_| ((), random()));
                ctx.range(0..4, 4).map(|_| ((), ())).broadcast_join(&small).map(|(_, it)| it.1)
            },
            |all| all == [all[0]; 4],
        ),
        (
            |ctx| {
                let cached = ctx.range(0..1, 1).map(|_| random()).cache();
                ctx.range(0..3, 3).cartesian(&cached).values().union(&cached)
            },
            |all| all == [all[0]; 4],
        ),
    ];
    for (number, (job, is_right)) in jobs.into_iter().enumerate() {
        let site = Site::new();
        site.interrupt(3, job);
        assert!(is_right(site.finish(2, job)?), "job {number}");
        assert_eq!(site.computed(), [0, 1, 2, 3], "job {number}");
        assert!(
            site.warnings().contains("3 finished partitions are computed again"),
            "job {number}"
        );
        site.finish(2, job)?;
        assert!(site.computed().is_empty(), "job {number}");
    }
    Ok(())
}

#[test]
fn two_checkpoints_can_share_a_lineage_that_the_first_one_cuts() -> Result<()> {
    let site = Site::new();
    for computed in [8, 0] {
        let ctx = site.context(2);
        let joined = pairs(&ctx).sort_by_key().broadcast_join(&ctx.parallelize([(0, 'a')], 1));
        let shared = joined.checkpoint()?;
        for name in ["first", "second"] {
            assert_eq!(site.costly(&shared).resumable(name)?.count()?, 4);
        }
        assert_eq!(site.computed().len(), computed);
    }
    Ok(())
}

#[test]
fn the_same_rdd_can_be_tried_again_after_a_failure() -> Result<()> {
    let site = Site::new();
    let ctx = site.context(1);
    let joined = pairs(&ctx).sort_by_key().broadcast_join(&ctx.parallelize([(0, 'a')], 1));
    let job = site.costly(&joined.zip_with_index());
    site.fail_at(2);
    assert_fails(job.resumable("job"), &["interrupted"]);
    site.computed();
    assert_eq!((job.resumable("job")?.count()?, site.computed()), (4, vec![2, 3]));
    Ok(())
}
