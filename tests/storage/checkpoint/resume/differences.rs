//! What makes stored work stale.

use std::fs;

use rdd::prelude::*;
use rdd::{Result, ResumeOptions};

use super::{Site, numbers};
use crate::common::assert_fails;

/// Asserts that `second` is refused after a half and after a whole run of `first`, and harms neither.
#[track_caller]
fn assert_refused<T: Data, U: Data + std::fmt::Debug>(
    first: impl Fn(&Context) -> Rdd<T>,
    second: impl Fn(&Context) -> Rdd<U>,
    parts: &[&str],
) {
    let site = Site::new();
    site.interrupt(1, &first);
    for _ in 0..2 {
        let before = site.stored();
        let options = ResumeOptions::default().accept_new_code(true);
        assert_fails(site.costly(&second(&site.context(2))).resumable_with("job", options), parts);
        assert_eq!((site.stored(), site.computed()), (before, Vec::new()));
        site.finish(2, &first).unwrap();
        assert!(!site.computed().contains(&0));
    }
}

#[test]
fn another_record_type_or_other_operators_are_refused() {
    let doubled = |ctx: &Context| numbers(ctx).map(|n| n * 2);
    assert_refused(doubled, |ctx| numbers(ctx).map(|n| n as u8), &["record type was i64"]);
    assert_refused(doubled, numbers, &["operators differ", "was map"]);
    assert_refused(
        doubled,
        |ctx| numbers(ctx).filter(|_| true),
        &["operators differ", "filter at"],
    );
    assert_refused(doubled, |ctx| numbers(ctx).map(|n| n * 3), &["operators", "another closure"]);
    assert_refused(numbers, |ctx| ctx.range(0..100, 4), &["had 5 partitions, and has 4"]);
}

#[test]
fn any_other_value_is_refused() {
    type Job = fn(&Context, i64) -> Rdd<i64>;
    let jobs: [(&str, Job); 8] = [
        ("range", |ctx, x| ctx.range(0..100 + x, 5)),
        ("parallelize", |ctx, x| ctx.parallelize([1, 2, 3, x], 3)),
        ("map", |ctx, x| numbers(ctx).map(rdd::capture!([x] move |n| n + x))),
        ("map", |ctx, x| {
            let table = ctx.broadcast(vec![x; 100_000]);
            numbers(ctx).map(move |n| table[n as usize])
        }),
        ("map_concurrent", |ctx, x| {
            let model = ctx.per_executor(x, |x| Ok::<_, String>(*x));
            numbers(ctx).map_concurrent(2, move |n| n + *model)
        }),
        ("reduce_by_key", |ctx, x| {
            let pairs = numbers(ctx).map(|n| (n % 9, n));
            pairs.reduce_by_key(rdd::capture!([x] move |a, b| a + b + x)).values()
        }),
        ("sample_by_key_exact", |ctx, x| {
            let pairs = numbers(ctx).map(|n| ((), n));
            pairs.sample_by_key_exact(false, [((), 0.5)], x as u64).values()
        }),
        ("parallelize", |ctx, x| {
            let small = ctx.parallelize([(1, x)], 1);
            numbers(ctx).map(|n| (n % 2, ())).broadcast_join(&small).map(|(_, (_, x))| x)
        }),
    ];
    for (operator, job) in jobs {
        let parts = ["captured value", &format!("of {operator} at")];
        assert_refused(|ctx| job(ctx, 1), |ctx| job(ctx, 2), &parts);
    }
}

#[test]
fn the_order_of_a_hash_map_an_accumulator_and_the_number_of_calls_do_not_count() -> Result<()> {
    let site = Site::new();
    let job = |ctx: &Context, calls: usize| {
        let table = std::collections::HashMap::<_, _>::from_iter((0..100).map(|n| (n, -n)));
        let seen = ctx.accumulator(0);
        seen.add(calls);
        let look_up = rdd::capture!([table, seen] move |n| {
            seen.add(1);
            table[&n]
        });
        numbers(ctx).map_concurrent(calls, look_up)
    };
    site.interrupt(4, |ctx| job(ctx, 8));
    assert_eq!(site.finish(2, |ctx| job(ctx, 2))?[99], -99);
    assert_eq!(site.computed(), [4]);
    Ok(())
}

#[test]
fn an_input_file_that_is_changed_added_or_removed_is_named() -> Result<()> {
    let site = Site::new();
    fs::create_dir(site.path("in"))?;
    fs::write(site.path("in/a"), "1\n")?;
    fs::write(site.path("in/b"), "2\n")?;
    let job = |ctx: &Context| ctx.text_file(site.path("in")).unwrap().repartition(2);
    site.finish(2, job)?;

    fs::write(site.path("in/c"), "3\n")?;
    assert_fails(site.finish(2, job), &["input file", "in/c is new"]);
    fs::remove_file(site.path("in/c"))?;
    fs::rename(site.path("in/b"), site.path("b"))?;
    assert_fails(site.finish(2, job), &["in/b is no longer read"]);
    fs::write(site.path("in/b"), "9\n")?;
    assert_fails(site.finish(2, job), &["in/b has changed"]);
    Ok(())
}

#[test]
fn a_checkpoint_that_it_reads_counts_by_its_records() {
    let stored = |ctx: &Context, end| ctx.range(0..end, 3).checkpoint_as("input").unwrap();
    let site = Site::new();
    site.interrupt(2, |ctx| stored(ctx, 9));
    assert_fails(site.finish(1, |ctx| stored(ctx, 10)), &["input file", "has changed"]);
    drop(stored(&site.context(1), 9));
    let loaded = |ctx: &Context| ctx.load_checkpoint::<i64>("input").unwrap().unwrap();
    assert_eq!(site.finish(2, loaded).unwrap(), Vec::from_iter(0..9));
    assert_eq!(site.computed(), [2]);
}

#[test]
fn what_cannot_be_compared_is_refused_before_any_task() -> Result<()> {
    let site = Site::new();
    let (ctx, limit) = (site.context(2), std::hint::black_box(7));
    let plain = site.costly(&numbers(&ctx)).filter(move |n| *n < limit);
    assert_fails(plain.resumable("job"), &["compared", "filter at", "capture!"]);

    let cut = numbers(&ctx).local_checkpoint();
    cut.count()?;
    assert_fails(site.costly(&cut).resumable("job"), &["nothing tells", "checkpoint_as"]);
    assert!(site.computed().is_empty() && !site.path("stored").exists());
    Ok(())
}
