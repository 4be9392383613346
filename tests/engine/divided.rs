//! A large partition is computed by several tasks, and nothing else shows it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use rdd::prelude::*;
use rdd::{ContextBuilder, Data, Result};

use crate::common::{Portions, sorted};

type Pairs = Rdd<(u32, u32)>;

const HOT: u32 = 7;

fn many_cores() -> ContextBuilder {
    Context::builder().master("local[8]")
}

fn watched(builder: ContextBuilder) -> (Context, Arc<Portions>) {
    let portions = Arc::new(Portions::default());
    (builder.listener(portions.clone()).build().unwrap(), portions)
}

/// Seven in ten have the hot key. The other keys are even.
fn facts(ctx: &Context) -> Pairs {
    ctx.parallelize((0..6000).map(|n| (if n % 10 < 7 { HOT } else { n / 2 * 2 }, n)), 12)
}

/// Some have no fact, and some facts have none of these.
fn names(ctx: &Context) -> Pairs {
    ctx.parallelize((0..900).map(|n| (n * 7, n)).chain([(HOT, 1000)]), 12)
}

/// Asserts that `program` is divided on many cores, and gives what it does on one.
#[track_caller]
fn assert_divided<T: PartialEq + Debug>(program: impl Fn(&Context) -> Result<T>) {
    let expected = program(&Context::local(1).unwrap()).unwrap();
    for builder in [many_cores(), many_cores().memory(2 << 20)] {
        let (ctx, portions) = watched(builder);
        assert_eq!(program(&ctx).unwrap(), expected);
        assert!(portions.count() > 4);
    }
}

/// The records of each partition, in no order.
fn by_partition<T: Data + Ord>(rdd: &Rdd<T>) -> Result<Vec<(usize, T)>> {
    rdd.map(|record| (TaskContext::get().unwrap().partition_id(), record)).collect().map(sorted)
}

#[test]
fn every_join_gives_each_row_once_whichever_side_is_hot() {
    for is_left_hot in [true, false] {
        let sides = |ctx: &Context| match is_left_hot {
            true => (facts(ctx), names(ctx)),
            false => (names(ctx), facts(ctx)),
        };
        macro_rules! check {
            ($($join:ident),*) => {$(assert_divided(|ctx| {
                let (left, right) = sides(ctx);
                by_partition(&left.$join(&right))
            });)*};
        }
        check!(join, left_outer_join, right_outer_join, full_outer_join);
    }
    assert_divided(|ctx| by_partition(&facts(ctx).subtract_by_key(&names(ctx))));
}

#[test]
fn no_task_gets_much_of_a_hot_key() -> Result<()> {
    let ctx = many_cores().build()?;
    let sides =
        [names(&ctx), names(&ctx).reduce_by_key(u32::min), names(&ctx).partition_by(12).cache()];
    for names in sides {
        let tasks =
            names.left_outer_join(&facts(&ctx)).map(|_| TaskContext::get().unwrap().task_id().0);
        let mut records = BTreeMap::<_, usize>::new();
        tasks.collect()?.into_iter().for_each(|task| *records.entry(task).or_default() += 1);
        assert!(records.values().max().unwrap() * 8 < records.values().sum(), "{records:?}");
    }
    Ok(())
}

#[test]
fn a_partition_that_is_divided_by_lanes_keeps_its_order() {
    let pairs = |ctx: &Context| ctx.range(0..6000, 1).map(|n| (n * 7919 % 3000, n));
    assert_divided(|ctx| pairs(ctx).sort_by_key().collect());
    assert_divided(|ctx| pairs(ctx).group_by_key().collect().map(sorted));
    assert_divided(|ctx| {
        pairs(ctx).cogroup(&pairs(ctx).partition_by(1).cache()).collect().map(sorted)
    });
    assert_divided(|ctx| pairs(ctx).reduce_by_key_with(2, i64::max).zip_with_index().collect());
    assert_divided(|ctx| {
        let sorted = pairs(ctx).sort_by_key().map(|(key, n)| (key % 3, n));
        sorted.group_by_key_with(8).collect().map(crate::common::sorted)
    });
    assert_divided(|ctx| ctx.range(0..6000, 12).repartition(1).reduce(|first, _| first));
    assert_divided(|ctx| facts(ctx).partition_by(3).union(&names(ctx)).collect());
}

#[test]
#[cfg(feature = "storage-local")]
fn a_shuffle_in_a_shared_store_is_divided_too() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let shuffle = rdd::shuffle::StorageShuffle::new(folder.path().to_str().unwrap());
    let (ctx, portions) = watched(many_cores().shuffle(shuffle));
    let pairs = ctx.range(0..6000, 1).map(|n| (n % 3000, 1));
    let sums = pairs.reduce_by_key(|a, b| a + b).collect()?;
    assert!(sorted(sums).into_iter().eq((0..3000).map(|key| (key, 2))));
    assert!(portions.count() > 4);
    Ok(())
}

#[test]
fn a_shuffle_after_a_divided_partition_is_placed_as_it_says() {
    assert_divided(|ctx| {
        let totals = facts(ctx).join(&names(ctx)).map(|(_, (n, name))| (n % 50, name));
        let totals = totals.reduce_by_key_with(5, |a, b| a + b);
        by_partition(&totals.join(&names(ctx).partition_by(5)))
    });
}

#[test]
fn a_join_with_itself_is_not_cut() {
    assert_divided(|ctx| {
        let few = ctx.parallelize((0..1500).map(|n| (if n < 60 { HOT } else { n }, n)), 12);
        let once = few.join_with(1, &few.map(|(key, _)| (key, ())).distinct());
        by_partition(&once.join(&once))
    });
}

#[test]
fn a_join_with_a_distant_descendant_of_its_input_is_not_cut() {
    assert_divided(|ctx| {
        let joined = facts(ctx).join(&names(ctx));
        let few = joined.filter(|(_, (n, _))| n % 500 == 0).map_values(|_| 0);
        let far = (0..70).fold(few, |far, _| far.map_values(|n| n + 1)).cache();
        far.count()?;
        let top = joined.join(&far).cache();
        top.first()?;
        far.unpersist();
        top.count()
    });
}

#[test]
fn records_in_a_promised_order_are_dealt_out_as_by_one_task() {
    assert_divided(|ctx| {
        let ordered = ctx.range(0..10_000, 12).repartition(1);
        let dealt = ordered.repartition(3);
        dealt.count()?;
        Ok((ordered.count()?, dealt.zip(&ordered.map(|n| n).repartition(3)).collect()?))
    });
    assert_divided(|ctx| facts(ctx).join(&names(ctx)).repartition(8).collect().map(sorted));
}

#[test]
fn whatever_sees_partitions_sees_them_whole() -> Result<()> {
    let (ctx, portions) = watched(many_cores());
    let joined = facts(&ctx).join(&names(&ctx)).map(|(_, (n, _))| u64::from(n));
    assert_eq!(joined.map_partitions(|_| [()]).count()?, 12);
    assert_eq!(joined.fold(1, |a, b| a + b)?, joined.map_partitions(|all| all).sum()? + 13);
    assert_eq!(joined.map(|_| (0, 0)).fold_by_key(1, |a, b| a + b).collect()?, [(0, 12)]);
    joined.zip(&joined).count()?;
    joined.sample(false, 0.5, 1).count()?;
    joined.for_each_partition(drop)?;
    ctx.range(0..6000, 1).sort_by(|n| -n).for_each(drop)?;
    assert_eq!(portions.count(), 0);
    joined.for_each(drop)?;
    assert!(portions.count() > 4);
    Ok(())
}

#[test]
fn even_partitions_are_not_divided() -> Result<()> {
    let (ctx, portions) = watched(many_cores());
    for partitions in [8, 9, 32] {
        ctx.range(0..50_000, partitions).map(|n| (n, n)).reduce_by_key(i64::max).count()?;
    }
    assert_eq!(portions.count(), 0);
    Ok(())
}

#[test]
fn a_cache_is_filled_by_several_tasks_that_compute_each_record_once() -> Result<()> {
    let (ctx, portions) = watched(many_cores());
    let (calls, rows) = (ctx.accumulator(0_u64), facts(&ctx).join(&names(&ctx)).count()?);
    portions.count();
    let counter = calls.clone();
    let cached = facts(&ctx).join(&names(&ctx)).map(move |row| {
        counter.add(1);
        (row, TaskContext::get().unwrap().task_id().0)
    });
    let first = cached.cache().glom().collect()?;
    assert!(portions.count() > 4);
    let tasks = first.iter().map(|rows| BTreeSet::from_iter(rows.iter().map(|row| row.1)).len());
    assert!(first.len() == 12 && tasks.max() > Some(4));
    assert_eq!((cached.glom().collect()?, portions.count(), calls.value()), (first, 0, rows));
    Ok(())
}

#[test]
fn a_cache_without_room_is_computed_in_the_same_order_again() -> Result<()> {
    let ctx = many_cores().memory(1 << 20).build()?;
    let large = facts(&ctx).join(&names(&ctx)).map(|row| (row, vec![0_u8; 1000])).cache();
    let keys = large.map(|(row, _)| row);
    assert_eq!(keys.collect()?, keys.collect()?);
    Ok(())
}

#[test]
fn accumulators_and_figures_count_each_record_once() -> Result<()> {
    let count = |builder: ContextBuilder| -> Result<_> {
        let ctx = builder.max_task_attempts(2).build()?;
        let (before, after) = (ctx.accumulator(0_u64), ctx.accumulator(0_u64));
        let (of_names, of_rows) = (before.clone(), after.clone());
        // Each portion of the hot lane computes that lane of these again.
        let names = names(&ctx).reduce_by_key(u32::min).map_values(move |n| {
            of_names.add(1);
            n
        });
        let rows = facts(&ctx).full_outer_join(&names).map(move |(key, (fact, _))| {
            of_rows.add(1);
            assert!(fact != Some(3000) || TaskContext::get().unwrap().attempt() > 0, "a hiccup");
            (key % 3, 1)
        });
        // Two stages compute it: one in portions, and one whole.
        let whole = rows.map_partitions(|rows| rows).reduce_by_key(|a, b| a + b);
        rows.reduce_by_key(|a, b| a + b).join(&whole).count()?;
        let operators = ctx.last_job().unwrap().operators.into_iter();
        let records = Vec::from_iter(operators.map(|it| (it.name, it.records)));
        Ok((before.value(), after.value(), records))
    };
    assert_eq!(count(many_cores())?, count(Context::builder().master("local[1]"))?);
    Ok(())
}

#[test]
fn random_joins_of_joins_agree_with_one_core() -> Result<()> {
    let (one, (many, portions)) = (Context::local(1)?, watched(many_cores().divide_all()));
    for seed in 0..60 {
        let run = |ctx: &Context| {
            let mut random = Pcg64::seed_from_u64(seed);
            let mut table = || {
                let (rows, keys) = (random.random_range(0..40), random.random_range(1..12));
                let rows = Vec::from_iter((0..rows).map(|n| (random.random_range(0..keys), n)));
                let table: Pairs = ctx.parallelize(rows, random.random_range(1..5));
                match random.random_range(0..6) {
                    0 => table.partition_by(2),
                    1 => table.partition_by(2).cache(),
                    2 => table.reduce_by_key_with(2, u32::max),
                    _ => table,
                }
            };
            let mut tables = Vec::from_iter((0..3).map(|_| table()));
            let mix = |a: Option<u32>, b: Option<u32>| a.unwrap_or(50) * 51 + b.unwrap_or(50);
            while let (Some(a), Some(b)) = (tables.pop(), tables.last().cloned()) {
                let (a, b) = if random.random() { (a, b) } else { (b, a) };
                let joined = match random.random_range(0..5) {
                    0 => a.join_with(2, &b).map_values(move |(a, b)| mix(Some(a), Some(b))),
                    1 => a.left_outer_join_with(2, &b).map_values(move |(a, b)| mix(Some(a), b)),
                    2 => a.right_outer_join_with(2, &b).map_values(move |(a, b)| mix(a, Some(b))),
                    3 => a.full_outer_join_with(2, &b).map_values(move |(a, b)| mix(a, b)),
                    _ => a.subtract_by_key_with(2, &b),
                };
                if tables.len() == 1 {
                    return by_partition(&joined);
                }
                *tables.last_mut().unwrap() =
                    if random.random_bool(0.2) { joined.cache() } else { joined };
            }
            unreachable!()
        };
        assert_eq!(run(&many)?, run(&one)?, "seed {seed}");
    }
    assert!(portions.count() > 300);
    Ok(())
}
