//! The rows about which jobs, partitions and attempts run.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rdd::Result;
use rdd::prelude::*;
use serde_json::{Value, json};

use super::{Modulo, numbers, pairs};
use crate::support::trace::Trace;

pub fn observe(ctx: &Context, family: &str, case: &str) -> Result<Value> {
    let trace = Trace::default();
    let four = trace.of(&pairs(ctx, 4));
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = calls.clone();
    let count_call = move || counter.fetch_add(1, Ordering::Relaxed);
    Ok(match (family, case) {
        ("take", "pulls-lazily") => {
            ctx.range(0..1000, 1).map(move |_| count_call()).take(3)?;
            json!(calls.load(Ordering::Relaxed))
        }
        ("take", _) => {
            let (hundred, n) =
                (trace.of(&ctx.range(0..1000, 100).key_by(|n| *n)), numbers(case)[0]);
            jobs(ctx, &trace, || match case.starts_with("first") {
                true => hundred.filter(move |pair| pair.0 >= n as i64).first().map(drop),
                false => hundred.take(n).map(drop),
            })?
        }
        ("eager", _) => jobs(ctx, &trace, || {
            match case {
                "reduceByKey" => drop(four.reduce_by_key(|a, b| a + b)),
                "cache" => drop(four.cache()),
                "sortByKey" => drop(four.sort_by_key()),
                "sortByKey(1)" => drop(four.sort_by_key_with(1)),
                "zipWithIndex" => drop(four.zip_with_index()),
                "zipWithUniqueId" => drop(four.zip_with_unique_id()),
                "toLocalIterator.next" => drop(four.to_local_iterator()?.next()),
                _ => panic!("eager/{case} is not ported"),
            }
            Ok(())
        })?,
        ("reuse", "take-then-count") => {
            let cached = four.cache();
            json!([
                trace.during(|| cached.take(1))?,
                trace.during(|| cached.count())?,
                trace.during(|| cached.unpersist().count())?,
            ])
        }
        ("reuse", _) => {
            let two = trace.of(&pairs(ctx, 2));
            let rdd = match case {
                "map" => two.map(|pair| pair),
                "cache" => two.cache(),
                "reduceByKey" => two.reduce_by_key(|a, b| a + b),
                "self-union" => two.union(&two),
                "self-join" => two.join(&two).values(),
                _ => panic!("reuse/{case} is not ported"),
            };
            json!([trace.during(|| rdd.count())?, trace.during(|| rdd.count())?])
        }
        ("persist", _) => json!(four.cache().persist(StorageLevel::DiskOnly).storage_level()),
        ("lookup", _) => {
            json!(trace.during(|| trace.of(&pairs(ctx, 2).partition_by(Modulo(3))).lookup(&5))?)
        }
        ("accumulator", _) => accumulator(ctx, case)?,
        ("failure", _) => {
            let doomed = ctx.range(1..4, 1).try_for_each_partition(move |_| {
                count_call();
                Err("always")
            });
            assert!(doomed.clone().unwrap_err().to_string().contains("always"));
            if case == "cause" {
                doomed?;
            }
            json!([calls.load(Ordering::Relaxed), ctx.range(1..11, 2).count()?])
        }
        _ => panic!("{family}/{case} is not ported"),
    })
}

fn jobs(ctx: &Context, trace: &Trace, action: impl FnOnce() -> Result<()>) -> Result<Value> {
    let next_job = || ctx.empty_rdd::<i64>().count().map(|_| ctx.last_job().unwrap().job.0);
    let before = next_job()?;
    let partitions = trace.during(action)?.len();
    Ok(json!({"jobs": next_job()? - before - 1, "partitions": partitions}))
}

fn accumulator(ctx: &Context, case: &str) -> Result<Value> {
    let total = ctx.accumulator(0);
    let (adder, fails_once) = (total.clone(), case.starts_with("retry"));
    let add = move |n| {
        adder.add(1);
        let is_first_attempt = TaskContext::get().unwrap().attempt() == 0;
        if fails_once && n == 8 && is_first_attempt { Err("once") } else { Ok(n) }
    };
    let ten = ctx.range(1..11, 2);
    let counted = ten.try_map(add.clone());
    let twice = |rdd: Rdd<i64>| rdd.count().and_then(|_| rdd.count());
    match case {
        "retry-in-action" => ten
            .try_for_each_partition(move |mut ns| ns.try_for_each(|n| add(n).map(drop)))
            .map(|()| 0),
        "retry-in-map" => counted.count(),
        "retry-before-shuffle" => counted.repartition(3).count(),
        "two-actions-nothing" => twice(counted),
        "two-actions-cache" => twice(counted.cache()),
        "two-actions-repartition" => twice(counted.repartition(3)),
        _ => panic!("accumulator/{case} is not ported"),
    }?;
    Ok(json!(total.value()))
}
