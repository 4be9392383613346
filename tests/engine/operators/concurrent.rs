//! `map_concurrent` and `map_async`. Calls wait for each other, and never for the clock.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use rdd::prelude::*;
use rdd::{ErrorKind, Result};

use crate::common::{assert_fails, everywhere, local, threads};
#[cfg(feature = "async")]
use crate::support::waiting::PATIENCE;
use crate::support::waiting::wait_until;

/// Counts the calls of one test.
#[derive(Default)]
struct Calls {
    started: AtomicUsize,
    running: AtomicUsize,
    most: AtomicUsize,
}

struct Running(Arc<Calls>);

impl Calls {
    fn start(self: &Arc<Self>) -> Running {
        self.most.fetch_max(self.running.fetch_add(1, SeqCst) + 1, SeqCst);
        self.started.fetch_add(1, SeqCst);
        Running(self.clone())
    }

    fn started(&self) -> usize {
        self.started.load(SeqCst)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.running.fetch_sub(1, SeqCst);
    }
}

/// Whether the call for a record may end. It is asked again and again.
type Gate = fn(i64, &Calls) -> bool;

/// Runs `test` with each of the two maps over `0..count` in one partition, with `n` calls at once.
fn with_each_map(count: i64, n: usize, gate: Gate, test: impl Fn(&Rdd<i64>, &Calls)) {
    let ctx = threads().build().unwrap();
    let calls = Arc::<Calls>::default();
    let shared = calls.clone();
    let blocking = ctx.range(0..count, 1).map_concurrent(n, move |record| {
        let (_running, task) = (shared.start(), TaskContext::get().unwrap());
        wait_until(|| gate(record, &shared) || task.check_cancelled().is_err());
        record
    });
    test(&blocking, &calls);

    #[cfg(feature = "async")]
    {
        let calls = Arc::<Calls>::default();
        let shared = calls.clone();
        let asynchronous = ctx.range(0..count, 1).map_async(n, move |record| {
            let (running, start) = (shared.start(), std::time::Instant::now());
            async move {
                while !gate(record, &running.0) {
                    assert!(start.elapsed() < PATIENCE, "waited in vain");
                    tokio::time::sleep(Duration::from_millis(1)).await;
                }
                drop(running);
                record
            }
        });
        test(&asynchronous, &calls);
    }
}

#[test]
fn exactly_n_calls_are_under_way_and_the_order_is_kept() {
    // Within each five, the calls can end only once the last has started.
    let gate: Gate = |record, calls| calls.started() as i64 >= record / 5 * 5 + 5;
    with_each_map(100, 5, gate, |mapped, calls| {
        assert_eq!(mapped.collect().unwrap(), Vec::from_iter(0..100));
        assert_eq!((calls.started(), calls.most.load(SeqCst)), (100, 5));
    });
}

#[test]
fn a_slow_call_lets_the_others_go_on_up_to_a_bound() {
    with_each_map(
        100_000,
        4,
        |record, _| record != 0,
        |mapped, calls| {
            std::thread::scope(|scope| {
                let job = scope.spawn(|| mapped.count());
                wait_until(|| calls.started() == 4 * 64);
                std::thread::sleep(Duration::from_millis(100));
                mapped.context().cancel_all_jobs();
                assert_eq!(job.join().unwrap().unwrap_err().kind(), ErrorKind::Cancelled);
            });
            wait_until(|| calls.running.load(SeqCst) == 0);
            assert_eq!(calls.started(), 4 * 64);
        },
    );
}

#[test]
fn a_panic_does_not_wait_for_earlier_calls_and_leaves_none_running() {
    let gate: Gate = |record, _| record == 2 && panic!("no such model");
    with_each_map(1000, 3, gate, |mapped, calls| {
        assert_fails(mapped.count(), &["no such model", "concurrent.rs", "partition 0"]);
        wait_until(|| calls.running.load(SeqCst) == 0);
        assert!(calls.started() <= 6, "{} calls", calls.started());
    });
}

#[test]
fn taking_a_few_records_makes_few_calls() {
    with_each_map(
        100_000,
        2,
        |record, _| record < 3,
        |mapped, calls| {
            assert_eq!(mapped.take(3).unwrap(), [0, 1, 2]);
            wait_until(|| calls.running.load(SeqCst) == 0);
            assert!(calls.started() <= 7, "{} calls", calls.started());
        },
    );
}

#[test]
fn a_limit_of_zero_is_refused_and_a_huge_one_works() {
    with_each_map(1, 0, |_, _| true, |mapped, _| assert_fails(mapped.count(), &["at least 1"]));
    with_each_map(9, usize::MAX, |_, _| true, |mapped, _| assert_eq!(mapped.sum().unwrap(), 36));
    with_each_map(0, 1, |_, _| true, |mapped, _| assert_eq!(mapped.count().unwrap(), 0));
}

#[test]
fn a_call_that_never_looks_up_does_not_hold_a_failed_task() -> Result<()> {
    let (ctx, calls) = (threads().build()?, Arc::<Calls>::default());
    let shared = calls.clone();
    let mapped = ctx.range(0..2, 1).map_concurrent(2, move |record| {
        let _running = shared.start();
        wait_until(|| shared.started() >= if record == 0 { 3 } else { 2 });
        assert_eq!(record, 0, "out of quota");
    });
    assert_fails(mapped.count(), &["out of quota"]);
    assert_eq!(calls.running.load(SeqCst), 1);
    drop(calls.start());
    Ok(())
}

#[test]
fn calls_belong_to_their_task_wherever_it_runs() {
    everywhere(|ctx| {
        let seen = ctx.accumulator_with(Vec::new(), |all: &mut Vec<i64>, more| all.extend(more));
        let offset = 100;
        let mapped = ctx.range(0..60, 3).map_concurrent(
            8,
            rdd::capture!([seen, offset] move |n| {
                std::thread::sleep(Duration::from_millis(n as u64 % 3));
                seen.add(vec![n]);
                (n + offset, TaskContext::get().unwrap().partition_id() as i64)
            }),
        );
        // The sort computes the map twice, and each addition still counts once, in order.
        let pairs = mapped.sort_by_key().collect()?;
        assert_eq!(pairs, Vec::from_iter((0..60).map(|n| (n + 100, n / 20))));
        assert_eq!(seen.value(), Vec::from_iter(0..60));
        Ok(())
    });
}

#[test]
fn an_error_upstream_or_in_a_handle_keeps_its_message() {
    let ctx = local();
    let input = ctx.range(0..50, 1).try_map(|n| if n < 40 { Ok(n) } else { Err("bad row") });
    assert_fails(input.map_concurrent(4, |n| n).count(), &["bad row", "try_map at"]);
    let client = ctx.per_executor((), |()| Err::<i64, _>("no key"));
    assert_fails(ctx.range(0..9, 1).map_concurrent(4, move |n| n + *client).count(), &["no key"]);
}

/// A client's connection is a tokio task that the first call starts, and later jobs rely on.
#[cfg(feature = "async")]
#[test]
fn what_one_task_has_spawned_serves_later_jobs() {
    use tokio::sync::{mpsc, oneshot};

    everywhere(|ctx| {
        let client = ctx.per_executor((), |()| {
            let (client, mut requests) = mpsc::unbounded_channel::<(i64, oneshot::Sender<i64>)>();
            tokio::spawn(async move {
                while let Some((n, reply)) = requests.recv().await {
                    reply.send(n * 2).unwrap();
                }
            });
            Ok::<_, String>(client)
        });
        for _ in 0..2 {
            let (client, calls) = (client.clone(), ctx.accumulator(0_u64));
            let doubled = ctx.range(0..40, 4).map_async(
                8,
                rdd::capture!([client, calls] move |n| {
                    let (client, calls) = (client.clone(), calls.clone());
                    async move {
                        let (reply, answer) = oneshot::channel();
                        client.send((n, reply)).unwrap();
                        let answer = answer.await.unwrap();
                        calls.add(1);
                        answer
                    }
                }),
            );
            assert_eq!(doubled.collect()?, Vec::from_iter((0..40).map(|n| n * 2)));
            assert_eq!(calls.value(), 40);
        }
        Ok(())
    });
}

/// Futures that ran only while the task asked for them would keep their permits for ever.
#[cfg(feature = "async")]
#[test]
fn two_maps_of_one_task_can_share_a_limit() -> Result<()> {
    let (ctx, permits) = (threads().build()?, Arc::new(tokio::sync::Semaphore::new(1)));
    let step = move |n: i64| {
        let permits = permits.clone();
        async move {
            let _permit = tokio::time::timeout(PATIENCE, permits.acquire()).await.unwrap();
            tokio::task::yield_now().await;
            n + 1
        }
    };
    let mapped = ctx.range(0..100, 1).map_async(4, step.clone()).map_async(4, step);
    assert_eq!(mapped.collect()?, Vec::from_iter(2..102));
    Ok(())
}
