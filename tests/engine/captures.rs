//! Values in closures: `capture!`, `per_executor`, and the refusal of what cannot travel.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;
use std::{process, thread};

use rdd::prelude::*;
use rdd::{Result, capture};
use serde::{Deserialize, Serialize};

use crate::common::{assert_fails, everywhere, local, sorted};

fn words(ctx: &Context) -> Rdd<String> {
    ctx.parallelize(["rust", "run", "spark", "rusty"].map(String::from), 4)
}

#[test]
#[rustfmt::skip::macros(capture)]
fn values_and_handles_travel_and_stay_usable() {
    everywhere(|ctx| {
        let (least, prefix, dropped) = (4, "ru".to_owned(), ctx.accumulator(0_u64));
        let last = ctx.per_executor("t".to_owned(), |text| text.parse::<char>());
        let large = ctx.broadcast(Vec::from_iter((0..20_000_u64).map(|n| n * n * n)));
        let table = Vec::clone(&large);
        let all = words(ctx);
        let kept = all.filter(capture!([least, prefix, last, dropped, large, table] |word| {
            assert_eq!(*table, **large);
            let keep = word.len() >= least && word.starts_with(prefix) && word.ends_with(**last);
            dropped.add(u64::from(!keep));
            keep
        }));
        assert_eq!(kept.collect()?, ["rust"]);
        assert_eq!((least, &*prefix, *last, dropped.value()), (4, "ru", 't', 3));
        Ok(())
    });
}

#[test]
#[rustfmt::skip::macros(capture)]
fn each_round_of_a_loop_has_its_own_value() {
    everywhere(|ctx| {
        let mut numbers = ctx.range(0..2, 2);
        for digit in 1..4 {
            numbers = numbers.map(capture!([digit] |n| n * 10 + digit)).repartition(2);
        }
        assert_eq!(sorted(numbers.collect()?), [123, 1123]);
        Ok(())
    });
}

#[test]
#[rustfmt::skip::macros(capture)]
fn every_form_of_closure_is_taken() -> Result<()> {
    #[derive(Clone, Copy, Serialize, Deserialize)]
    struct Span {
        from: i64,
    }
    fn at_least<V: Data + Ord>(values: &Rdd<V>, least: V) -> Rdd<V> {
        values.filter(capture!([least] |value| value >= least))
    }
    fn suffixed(words: &Rdd<String>, suffix: &str, times: &usize) -> Rdd<String> {
        words.map(capture!([suffix, times] |word| word + &suffix.repeat(times)))
    }

    let (ctx, n) = (local(), 2);
    let numbers = ctx.range(1..4, 2);
    let spans = numbers.map(capture!([] |from| (Span { from }, from)));
    let sums = [
        numbers.map(capture!([n] move |x| x * n)).sum()?,
        numbers.map(capture!([n,] |x: i64,| -> i64 { x * n })).sum()?,
        spans.map(capture!([n] |(Span { from }, _)| from * n)).sum()?,
        spans.map_ref(capture!([n] |&(_, x): &(Span, i64)| x * n)).sum()?,
        numbers.aggregate(0, capture!([n] |sum: i64, x| sum + x * n), |a, b| a + b)?,
        numbers.map_partitions(capture!([n] |xs| xs.map(move |x| x * n))).sum()?,
        numbers.flat_map_into(capture!([n] |x, out| out.push(x * n))).sum()?,
        numbers
            .try_map(capture!([n] |x| Ok::<_, &str>(x.checked_add(0).ok_or("large")? * n)))
            .sum()?,
        numbers
            .map(capture!([n] |mut x| {
                if x == 1 {
                    return n;
                }
                x *= n;
                x
            }))
            .sum()?,
    ];
    assert_eq!(sums, [12; 9]);
    assert_eq!(at_least(&numbers, 2).collect()?, [2, 3]);
    assert_eq!(suffixed(&words(&ctx), "!", &2).first()?.unwrap(), "rust!!");
    Ok(())
}

#[test]
fn each_object_is_built_once_in_each_process_and_shares_nothing() {
    static BUILT: AtomicU32 = AtomicU32::new(0);
    everywhere(|ctx| {
        let counter = || {
            ctx.per_executor((), |()| {
                // Long enough for the other thread's task to arrive.
                thread::sleep(Duration::from_millis(50));
                Ok::<_, String>((BUILT.fetch_add(1, Ordering::SeqCst), AtomicU32::new(0)))
            })
        };
        let (first, second) = (counter(), counter());
        let seen = ctx.range(0..8, 8).map(move |_| {
            let uses = first.1.fetch_add(1, Ordering::SeqCst);
            (process::id(), (first.0, second.0, uses, second.1.load(Ordering::SeqCst)))
        });
        let mut by_process = BTreeMap::<_, BTreeSet<_>>::new();
        for (process, seen) in [seen.collect()?, seen.collect()?].concat() {
            assert!(by_process.entry(process).or_default().insert(seen));
        }
        for seen in by_process.into_values() {
            assert_eq!(seen, (0..seen.len() as u32).map(|uses| (0, 1, uses, 0)).collect());
        }
        Ok(())
    });
}

#[test]
fn an_object_that_cannot_be_built_fails_only_the_tasks_that_use_it() {
    everywhere(|ctx| {
        let (port, line) = (ctx.per_executor("x".to_owned(), |text| text.parse::<u16>()), line!());
        let ports = ctx.range(0..2, 2).map(move |n| if n == 1 { *port } else { 0 });
        assert_eq!(ports.first()?, Some(0));
        let message = ports.collect().unwrap_err().to_string();
        assert!(message.starts_with("invalid digit"), "{message}");
        assert!(message.contains(&format!("per_executor at {}:{line}", file!())), "{message}");
        Ok(())
    });
}

#[test]
fn an_object_is_dropped_with_its_last_handle() -> Result<()> {
    let (ctx, alive) = (Context::local(2)?, Arc::new(()));
    let weak = Arc::downgrade(&alive);
    let object = ctx.per_executor((), move |()| weak.upgrade().ok_or("gone"));
    let counts = ctx.range(0..1, 1).map(move |_| Arc::strong_count(&object));
    assert_eq!(counts.collect()?, [2]);
    drop((counts, ctx));
    assert_eq!(Arc::strong_count(&alive), 1);
    Ok(())
}

#[test]
fn a_refusal_lists_every_offender_once_with_its_size_and_shows_the_cure() {
    everywhere(|ctx| {
        let (limit, name, pair) = std::hint::black_box((3_i64, String::new(), [1_u64, 2]));
        let line = line!();
        let object = ctx.per_executor((), move |()| Ok::<_, String>(pair));
        let kept = ctx.range(0..9, 2).filter(move |n| *n > limit);
        let pairs = kept.map(move |n| (*object, n)).reduce_by_key(move |a, b| a + b + limit);
        let result = pairs.values().sort_by(|n| *n).for_each(move |_| drop(name.clone()));

        let message = result.clone().unwrap_err().to_string();
        let listed = Vec::from_iter(message.lines().filter(|line| line.contains(" byte")));
        let expected = [
            ("filter", 2, "8 bytes"),
            ("per_executor", 1, "16 bytes"),
            ("reduce_by_key", 3, "8 bytes"),
            ("for_each", 4, "24 bytes"),
        ];
        let describe = |(operator, below, size): (&str, u32, &str)| {
            format!("    {operator} at {}:{} captures {size}", file!(), line + below)
        };
        assert_eq!(listed, expected.map(describe));
        assert_fails(result, &["rdd::capture!([", "ctx.per_executor(", "ctx.broadcast("]);
        assert_eq!(ctx.last_job().unwrap().tasks_run, 0);
        Ok(())
    });
}
