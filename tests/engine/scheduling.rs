//! Stages, jobs, retries and listeners on threads.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use rayon::prelude::*;
use rdd::ErrorKind;
use rdd::events::{Event, Listener};
use rdd::prelude::*;

use crate::common::{TINY_BUDGET, assert_fails, sorted, threads};
use crate::support::waiting::{hang, wait_until};

/// The sums of `0..100` by remainder modulo 4. `on_task` is called once in each of 4 map tasks.
fn sums(ctx: &Context, on_task: impl Fn() + Send + Sync + 'static) -> Rdd<(i64, i64)> {
    let on_task: Arc<dyn Fn() + Send + Sync> = Arc::new(on_task);
    keyed(ctx, on_task).reduce_by_key(|a, b| a + b)
}

/// Not generic, so that its operators are compiled once.
fn keyed(ctx: &Context, on_task: Arc<dyn Fn() + Send + Sync>) -> Rdd<(i64, i64)> {
    ctx.range(0..100, 4).map(move |n| {
        if n % 25 == 0 {
            on_task();
        }
        (n % 4, n)
    })
}

fn assert_sums(rdd: &Rdd<(i64, i64)>) {
    let sums = sorted(rdd.collect().unwrap());
    assert_eq!(sums, [(0, 1200), (1, 1225), (2, 1250), (3, 1275)]);
}

/// Stages run, stages skipped, tasks run and tasks failed in the last job.
fn counts(ctx: &Context) -> (u64, u64, u64, u64) {
    let job = ctx.last_job().unwrap();
    (job.stages_run, job.stages_skipped, job.tasks_run, job.tasks_failed)
}

/// A counter that tasks and the test share.
#[derive(Clone, Default)]
struct Counter(Arc<AtomicUsize>);

impl Counter {
    fn add(&self) {
        self.0.fetch_add(1, SeqCst);
    }

    fn get(&self) -> usize {
        self.0.load(SeqCst)
    }
}

struct OnEvent<F>(F);

impl<F: Fn(&Event) + Send + Sync + 'static> Listener for OnEvent<F> {
    fn on_event(&self, event: &Event) {
        self.0(event);
    }
}

fn task() -> TaskContext {
    TaskContext::get().unwrap()
}

#[test]
fn a_done_stage_is_skipped_with_its_ancestors() {
    let ctx = Context::local(2).unwrap();
    let first = sums(&ctx, || {});
    let second = first.map(|pair| pair).reduce_by_key(|a, b| a + b);
    assert_sums(&first);
    assert_eq!(counts(&ctx), (2, 0, 8, 0));
    assert_sums(&second);
    assert_eq!(counts(&ctx), (2, 1, 8, 0));
    assert_sums(&second);
    assert_eq!(counts(&ctx), (1, 2, 4, 0));
}

#[test]
fn jobs_from_many_threads_share_one_run_of_a_stage() {
    let ctx = Context::local(2).unwrap();
    let (jobs, map_tasks) = (Counter::default(), Counter::default());
    let started = jobs.clone();
    ctx.add_listener(OnEvent(move |event: &Event| {
        if let Event::JobStarted(_) = event {
            started.add();
        }
    }));
    let counted = map_tasks.clone();
    let shared = sums(&ctx, move || {
        wait_until(|| jobs.get() == 8);
        counted.add();
    });
    thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(|| assert_sums(&shared)))));
    assert_eq!(map_tasks.get(), 4);
}

#[test]
fn many_threads_run_good_and_failing_jobs_on_one_context() {
    let ctx = Context::local(3).unwrap();
    let run_jobs = || {
        for _ in 0..25 {
            assert_sums(&sums(&ctx, || {}));
            let failing = ctx.range(0..8, 8).try_map(|n| if n == 5 { Err("five") } else { Ok(n) });
            assert_fails(failing.count(), &["five"]);
        }
    };
    thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(run_jobs))));
}

#[test]
fn independent_stages_run_side_by_side() {
    let ctx = Context::local(8).unwrap();
    let arrived = Counter::default();
    let meet = move || {
        arrived.add();
        wait_until(|| arrived.get() == 8);
    };
    assert_eq!(sums(&ctx, meet.clone()).union(&sums(&ctx, meet)).count().unwrap(), 8);
}

#[test]
fn failed_tasks_are_retried_if_the_context_allows_it() {
    let ctx = threads().max_task_attempts(3).build().unwrap();
    assert_sums(&sums(&ctx, || assert!(task().attempt() == 2, "not yet")));
    assert_eq!(counts(&ctx), (2, 0, 16, 8));

    let error = sums(&ctx, || assert!(task().partition_id() != 2, "never")).count().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Panicked);
    assert_fails::<()>(Err(error), &["partition 2", "3 attempts", "executor 0", "never"]);
}

#[test]
fn a_failure_stops_the_other_tasks_of_its_job() {
    let ctx = Context::local(2).unwrap();
    let endless = ctx.range(0..i64::MAX, 2).try_map(|n| if n == 0 { Err("zero") } else { Ok(n) });
    assert_fails(endless.count(), &["zero"]);

    // Both threads are free again, or these two tasks could not meet.
    let arrived = Counter::default();
    let meet = move |_| {
        arrived.add();
        wait_until(|| arrived.get() == 2);
    };
    ctx.range(0..2, 2).for_each(meet).unwrap();
}

#[test]
fn a_speculative_copy_overtakes_a_task_that_hangs() {
    let ctx = threads().speculation(true).build().unwrap();
    assert_sums(&sums(&ctx, || {
        if (task().partition_id(), task().attempt()) == (0, 0) {
            hang();
        }
    }));
}

fn files_under(folder: &Path) -> usize {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let count = |path: &Path| match path.is_dir() {
        true => files_under(path),
        false => usize::from(path.metadata().is_ok_and(|file| file.len() > 0)),
    };
    entries.map(|entry| count(&entry.path())).sum()
}

#[test]
fn shuffle_files_go_when_their_rdd_is_dropped() {
    let scratch = tempfile::tempdir().unwrap();
    let ctx = threads().memory(TINY_BUDGET).scratch_dir(&scratch).build().unwrap();
    for _ in 0..20 {
        let rdd = sums(&ctx, || {});
        assert_sums(&rdd);
        assert!(files_under(scratch.path()) > 0);
        drop(rdd);
        wait_until(|| files_under(scratch.path()) == 0);
    }
    drop(ctx);
    assert_eq!(scratch.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_listener_hears_the_events_of_a_job_in_order() {
    let ctx = Context::local(3).unwrap();
    let rdd = sums(&ctx, || {});
    let heard = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&heard);
    ctx.add_listener(OnEvent(move |event: &Event| log.lock().unwrap().push(event.clone())));
    assert_sums(&rdd);
    assert_sums(&rdd);

    let (mut outline, mut running) = (String::new(), BTreeSet::new());
    for event in heard.lock().unwrap().iter() {
        match event {
            Event::JobStarted(_) => outline.push('('),
            Event::JobEnded(_) => outline.push(')'),
            Event::StageSkipped(_) => outline.push('-'),
            Event::StageStarted(_) => outline.push('['),
            Event::StageEnded(_) => outline.push(']'),
            Event::TaskStarted(info) => {
                assert!(outline.ends_with(['[', '.']) && running.insert(info.task))
            }
            Event::TaskEnded(end) => {
                assert!(running.remove(&end.info.task));
                outline.push('.');
            }
            _ => {}
        }
    }
    assert_eq!(outline, "([....][....])(-[....])");
}

#[test]
fn a_listener_may_drop_an_rdd() {
    let ctx = Context::local(2).unwrap();
    let doomed = sums(&ctx, || {}).cache();
    assert_sums(&doomed);
    let doomed = Mutex::new(Some(doomed));
    ctx.add_listener(OnEvent(move |event: &Event| {
        if let Event::TaskEnded(_) = event {
            drop(doomed.lock().unwrap().take());
        }
    }));
    assert_sums(&sums(&ctx, || {}));
}

#[test]
fn a_closure_that_uses_rayon_stays_in_its_own_task() {
    let ctx = Context::local(4).unwrap();
    let strays = ctx.range(0..32, 32).map(|n| {
        let is_stray = |_: &i32| task().partition_id() as i64 != n;
        (0..200).into_par_iter().filter(is_stray).count() as i64
    });
    assert_eq!(strays.sum().unwrap(), 0);
}

#[test]
fn a_closure_has_as_much_stack_as_a_main_thread() {
    let ctx = Context::local(1).unwrap();
    let sizes = ctx.range(0..1, 1).map(|_| {
        let buffer = [1_u8; 3 << 20];
        std::hint::black_box(&buffer).len() as i64
    });
    assert_eq!(sizes.sum().unwrap(), 3 << 20);
}

#[test]
fn dropping_a_context_waits_for_its_cancelled_tasks() {
    let ctx = Context::local(2).unwrap();
    let progress = Counter::default();
    let steps = progress.clone();
    let rdd = ctx.range(0..2, 2).try_map(move |n| {
        if n == 0 {
            wait_until(|| steps.get() > 0);
            return Err("zero");
        }
        steps.add();
        hang();
        // A drop that did not wait would return in the meantime.
        thread::sleep(Duration::from_millis(200));
        steps.add();
        Ok(n)
    });
    assert!(rdd.count().is_err());
    drop(ctx);
    assert_eq!(progress.get(), 2);
}

#[test]
fn a_task_may_drop_the_last_handle_to_its_context() {
    let ctx = Context::local(2).unwrap();
    let progress = Counter::default();
    let (steps, captured) = (progress.clone(), Arc::new(Mutex::new(Some(ctx.clone()))));
    let rdd = ctx.range(0..2, 2).try_map(move |n| {
        if n == 0 {
            wait_until(|| steps.get() > 0);
            return Err("zero");
        }
        steps.add();
        wait_until(|| steps.get() == 2);
        drop(captured.lock().unwrap().take());
        steps.add();
        Ok(n)
    });
    assert!(rdd.count().is_err());
    drop((rdd, ctx));
    progress.add();
    wait_until(|| progress.get() == 3);
}

#[test]
fn contexts_come_and_go_on_many_threads() {
    let cycle = || (0..10).for_each(|_| assert_sums(&sums(&Context::local(2).unwrap(), || {})));
    thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(cycle))));
}

#[test]
fn contexts_come_and_go_inside_async_runtimes() {
    use tokio::runtime::Builder;
    for mut builder in [Builder::new_current_thread(), Builder::new_multi_thread()] {
        let runtime = builder.build().unwrap();
        let cycle = async { assert_sums(&sums(&Context::local(2).unwrap(), || {})) };
        runtime.block_on(runtime.spawn(cycle)).unwrap();
    }
}
