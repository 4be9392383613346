//! Failures and misuse come back from the action as clear errors, and the context stays usable.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rdd::prelude::*;
use rdd::{ErrorKind, Result};
use serde::{Deserialize, Serialize};

use crate::common::{assert_fails, everywhere, local, threads};

macro_rules! this_line {
    () => {
        format!("{}:{}", file!(), line!())
    };
}

const EXPLODES_AT: u32 = line!() + 2;
fn explode<T>(n: i64, value: T) -> T {
    assert!(n != 7, "seven is unlucky");
    value
}

#[test]
fn a_panic_names_its_message_partition_and_operator() {
    everywhere(|ctx| {
        let numbers = ctx.range(0..9, 3);
        let (failing, line) = (numbers.map(|n| explode(n, n)), this_line!());
        let result = failing.filter(|_| true).repartition(2).count();
        assert_eq!(result.as_ref().unwrap_err().kind(), ErrorKind::Panicked);
        assert!(result.as_ref().unwrap_err().to_string().starts_with("panicked: seven is unlucky"));
        let own_line = format!("{}:{EXPLODES_AT}:", file!());
        assert_fails(result, &[&own_line, "partition 2", &format!("map at {line}")]);
        assert_eq!(numbers.count()?, 9);
        Ok(())
    });
}

#[test]
fn an_err_names_its_message_partition_and_operator() {
    everywhere(|ctx| {
        let texts = ctx.parallelize(["1", "x"].map(String::from), 2);
        let (parsed, line) = (texts.try_map(|text| text.parse::<i64>()), this_line!());
        assert_fails(parsed.sum(), &["invalid digit", "partition 1", &line]);
        assert_eq!(parsed.first()?, Some(1));
        Ok(())
    });
}

#[test]
fn each_fallible_operator_works_until_an_err_and_then_leads_with_it() {
    everywhere(|ctx| {
        let check = |n: i64| if n < 3000 { Ok(n) } else { Err(format!("{n} is too large")) };
        let operators = |end| {
            let numbers = ctx.range(0..end, 2);
            let even = move |n| check(n).map(|n| (n % 2 == 0).then_some(n));
            let all_even = move |ns: rdd::Records<i64>| {
                ns.filter_map(|n| even(n).transpose()).collect::<Result<Vec<_>, _>>()
            };
            [
                ("try_filter", numbers.try_filter(move |&n| even(n).map(|n| n.is_some()))),
                ("try_flat_map", numbers.try_flat_map(even)),
                ("try_map_partitions", numbers.try_map_partitions(all_even)),
            ]
        };
        for ((name, good), (_, bad)) in operators(3000).into_iter().zip(operators(3100)) {
            assert_eq!(good.collect()?, Vec::from_iter((0..3000).step_by(2)), "{name}");
            let message = bad.count().unwrap_err().to_string();
            assert!(
                message.starts_with(&format!("3000 is too large\n    in {name} at")),
                "{message}"
            );
        }
        let placed = ctx.range(0..4, 2).key_by(|n| *n).partition_by(3);
        assert!(placed.try_filter(move |(n, _)| check(*n).map(|_| true)).partitioner().is_some());
        Ok(())
    });
}

/// In an executor, so that the hook is no other test's concern.
#[cfg(feature = "cluster")]
#[test]
fn a_programs_own_panic_hook_still_runs_and_the_line_is_still_named() -> Result<()> {
    static HOOK_RAN: AtomicBool = AtomicBool::new(false);
    let ctx = Context::builder().master("local-cluster[1,1]").max_task_attempts(1).build()?;
    let seven = ctx.range(7..8, 1);
    seven
        .for_each(|_| std::panic::set_hook(Box::new(|_| HOOK_RAN.store(true, Ordering::SeqCst))))?;
    assert_fails(seven.for_each(|n| explode(n, ())), &[&format!("{}:{EXPLODES_AT}:", file!())]);
    assert_eq!(seven.map(|_| HOOK_RAN.load(Ordering::SeqCst)).collect()?, [true]);
    Ok(())
}

#[test]
fn a_panic_in_a_combiner_or_an_action_is_blamed_there() {
    let ctx = local();
    let pairs = ctx.range(0..9, 1).map(|n| (0, n));
    let (sums, line) = (pairs.reduce_by_key(|a, b| explode(b, a)), this_line!());
    assert_fails(sums.count(), &["seven is unlucky", &format!("reduce_by_key at {line}")]);

    let (result, line) = (pairs.for_each(|(_, n)| explode(n, ())), this_line!());
    assert_fails(result, &["seven is unlucky", &format!("for_each at {line}")]);

    let merged_on_the_driver = ctx.range(6..8, 2).reduce(|a, b| explode(b, a));
    assert_fails(merged_on_the_driver, &["seven is unlucky"]);
}

#[test]
fn a_failed_job_names_its_action_once() {
    let ctx = local();
    let numbers = ctx.range(6..8, 2);
    let failures = [
        (numbers.map(|n| explode(n, n)).sum().map(Some), format!("sum at {}", this_line!())),
        (numbers.reduce(|a, b| explode(b, a)), format!("reduce at {}", this_line!())),
        (numbers.coalesce(0).first(), format!("first at {}", this_line!())),
    ];
    for (result, action) in failures {
        let message = result.unwrap_err().to_string();
        assert_eq!(message.matches(&action).count(), 1, "{message}");
    }
}

#[test]
fn a_failure_upstream_never_passes_for_the_end_of_a_partition() -> Result<()> {
    let ctx = threads().build()?;
    let failing = ctx.range(0..9, 1).map(|n| explode(n, n));
    let saw_the_end = Arc::new(AtomicBool::new(false));
    let flag = saw_the_end.clone();
    let counted = failing.map_partitions(move |numbers| {
        let count = numbers.count();
        flag.store(true, Ordering::SeqCst);
        [count]
    });
    assert_fails(counted.collect(), &["seven is unlucky"]);
    assert!(!saw_the_end.load(Ordering::SeqCst));

    let swallowing =
        failing.map_partitions(|numbers| catch_unwind(AssertUnwindSafe(|| numbers.count())).ok());
    let cached = swallowing.cache();
    assert_fails(cached.collect(), &["seven is unlucky"]);
    assert_fails(cached.collect(), &["seven is unlucky"]);
    Ok(())
}

#[test]
fn a_partitioner_that_answers_out_of_range_fails() {
    #[derive(Clone, PartialEq, Serialize, Deserialize)]
    struct TooFar;
    impl Partitioner<i64> for TooFar {
        fn num_partitions(&self) -> usize {
            2
        }
        fn partition(&self, _: &i64) -> usize {
            2
        }
    }
    let pairs = local().range(0..4, 2).map(|n| (n, n));
    assert_fails(pairs.partition_by(TooFar).count(), &["answered 2", "2 partitions", file!()]);
    assert_fails(pairs.group_by_key_with(TooFar).count(), &["answered 2"]);
    assert_fails(pairs.partition_by(TooFar).lookup(&1), &["answered 2"]);
}

#[test]
fn an_action_inside_a_task_fails_and_does_not_hang() -> Result<()> {
    let ctx = Context::local(1)?;
    let inner = ctx.range(0..3, 1);
    let nested = ctx.range(0..2, 2).try_map(move |_| inner.count());
    assert_fails(nested.collect(), &["cannot run inside a task"]);
    Ok(())
}

#[test]
fn zero_partitions_fail_in_the_action() {
    let ctx = local();
    let numbers = ctx.range(0..4, 2);
    let pairs = numbers.map(|n| (n, n));
    let results = [
        ctx.parallelize([1_i64], 0).count(),
        ctx.range(0..4, 0).map(|n| n).count(),
        numbers.coalesce(0).count(),
        numbers.repartition(0).count(),
        numbers.distinct_with(0).count(),
        pairs.partition_by(0).count(),
        pairs.sort_by_key_with(0).count(),
        pairs.partition_by(2).union(&pairs.partition_by(0)).count(),
        ctx.range(0..4, 0).take(1).map(|_| 0),
    ];
    for result in results {
        assert_fails(result, &["partitions is 0", file!()]);
    }
}

#[test]
fn rdds_of_two_contexts_do_not_mix() {
    let (first, second) = (local(), local());
    let (ours, theirs) =
        (first.range(0..4, 2).key_by(|n| *n), second.range(0..4, 2).key_by(|n| *n));
    assert_fails(ours.union(&theirs).count(), &["different contexts"]);
    assert_fails(ours.join(&theirs).count(), &["different contexts"]);
    assert_fails(ours.zip(&theirs).count(), &["different contexts"]);
    assert_fails(first.union([theirs]).count(), &["different contexts"]);
}

#[test]
fn an_unequal_zip_fails() {
    let ctx = local();
    assert_fails(ctx.range(0..4, 2).zip(&ctx.range(0..4, 3)).count(), &["partitions, 2 and 3"]);
    assert_fails(ctx.range(0..4, 2).zip(&ctx.range(0..5, 2)).count(), &["numbers of records"]);
    assert_fails(ctx.range(0..5, 2).zip(&ctx.range(0..4, 2)).count(), &["numbers of records"]);
}

#[test]
fn a_coalescer_cannot_lose_a_partition() {
    struct Forgetful;
    impl rdd::PartitionCoalescer for Forgetful {
        fn coalesce(&self, _: &rdd::CoalesceInput) -> Vec<Vec<usize>> {
            vec![vec![0, 2]]
        }
    }
    assert_fails(
        local().range(0..3, 3).coalesce_with(Forgetful, 1).count(),
        &["exactly one group"],
    );
}

#[test]
fn bad_settings_are_named() {
    assert_fails(Context::local(0), &["RDD_MASTER", "local[0]"]);
    assert_fails(Context::builder().master("yarn").build(), &["RDD_MASTER", "yarn"]);
    assert_fails(threads().memory(0).build(), &["memory is 0"]);
    assert_fails(threads().max_task_attempts(0).build(), &["max_task_attempts is 0"]);
    assert_fails(threads().max_result_size(0).build(), &["max_result_size is 0"]);
}
