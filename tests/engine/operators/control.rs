//! Futures, labels and cancellation.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use rdd::events::Event;
use rdd::prelude::*;
use rdd::{ErrorKind, Listener, Result, StageId};

use crate::common::{assert_fails, everywhere, local, threads};
use crate::support::waiting::{hang, wait_until};

type Counting = rdd::JobFuture<u64>;

/// Hears which tasks start and end.
#[derive(Default)]
struct Tasks {
    running: AtomicUsize,
    last_stage: Mutex<StageId>,
}

impl Tasks {
    fn of(ctx: &Context) -> Arc<Self> {
        let tasks = Arc::new(Self::default());
        ctx.add_listener(tasks.clone());
        tasks
    }

    fn wait_for(&self, running: usize) {
        wait_until(|| self.running.load(Ordering::SeqCst) == running);
    }
}

impl Listener for Tasks {
    fn on_event(&self, event: &Event) {
        match event {
            Event::TaskStarted(task) => {
                *self.last_stage.lock().unwrap() = task.stage;
                self.running.fetch_add(1, Ordering::SeqCst);
            }
            Event::TaskEnded(_) => drop(self.running.fetch_sub(1, Ordering::SeqCst)),
            _ => {}
        }
    }
}

/// It never looks whether it was cancelled.
fn endless(ctx: &Context) -> Rdd<i64> {
    ctx.range(0..i64::MAX, 1).filter(|_| {
        thread::sleep(std::time::Duration::from_millis(1));
        false
    })
}

#[track_caller]
fn assert_cancelled<T: std::fmt::Debug>(result: Result<T>) {
    assert_eq!(result.unwrap_err().kind(), ErrorKind::Cancelled);
}

#[test]
fn futures_are_awaited_on_a_runtime_of_one_thread() {
    everywhere(|ctx| {
        let (numbers, sum) = (ctx.range(0..100, 4), ctx.accumulator(0));
        let adder = sum.clone();
        tokio::runtime::Builder::new_current_thread().build()?.block_on(async {
            let stuck = tokio::spawn(endless(ctx).count_async());
            let all = (numbers.count_async(), numbers.take_async(30), numbers.collect_async());
            let (count, first, all) = tokio::try_join!(all.0, all.1, all.2)?;
            assert_eq!((count, first, all), (100, Vec::from_iter(0..30), Vec::from_iter(0..100)));
            numbers.for_each_async(move |n| adder.add(n)).await?;
            assert_eq!(sum.value(), 4950);
            stuck.abort();
            assert!(stuck.await.is_err() && ctx.active_jobs().is_empty());
            assert_fails(
                numbers.try_map(|_| Err::<i64, _>("no")).count_async().await,
                &["count_async at", "no"],
            );
            Ok(())
        })
    });
}

#[test]
fn every_way_to_cancel_stops_the_running_task() {
    everywhere(|ctx| {
        let tasks = Tasks::of(ctx);
        ctx.set_job_group("group", "description");
        ctx.add_job_tags(["red", "green"]);
        let ways: [&dyn Fn(&Counting); 6] = [
            &|job| job.cancel(),
            &|job| ctx.cancel_job(job.job_id().unwrap()),
            &|_| ctx.cancel_stage(*tasks.last_stage.lock().unwrap()),
            &|_| ctx.cancel_job_group("group"),
            &|_| ctx.cancel_jobs_with_tag("green"),
            &|_| ctx.cancel_all_jobs(),
        ];
        for cancel in ways {
            let job = endless(ctx).count_async();
            tasks.wait_for(1);
            cancel(&job);
            assert_cancelled(job.wait());
            tasks.wait_for(0);
        }
        let job = endless(ctx).count_async();
        tasks.wait_for(1);
        drop(job);
        tasks.wait_for(0);
        assert!(ctx.last_job().unwrap().error.unwrap().contains("dropping its future"));
        assert_eq!(ctx.range(0..9, 3).count()?, 9);
        Ok(())
    });
}

#[test]
fn labels_belong_to_one_thread_and_one_context() -> Result<()> {
    let (ctx, other) = (local(), local());
    ctx.set_job_group("mine", "my job");
    assert_eq!(other.job_description(), None);
    let mine = endless(&ctx).count_async();
    thread::scope(|scope| {
        let theirs = scope.spawn(|| {
            ctx.set_job_group("theirs", "their job");
            endless(&ctx).count()
        });
        wait_until(|| ctx.active_jobs().len() == 2);
        ctx.cancel_job_group("theirs");
        assert_fails(theirs.join().unwrap(), &["count at", "cancelled", "\"theirs\""]);
    });
    let descriptions =
        Vec::from_iter(ctx.active_jobs().into_iter().filter_map(|job| job.description));
    assert_eq!((descriptions, mine.is_finished()), (vec!["my job".to_owned()], false));

    ctx.cancel_job_group_and_future_jobs("mine");
    assert_cancelled(mine.wait());
    assert_cancelled(ctx.range(0..3, 1).count());
    ctx.clear_job_group();
    assert_eq!(ctx.range(0..3, 1).count()?, 3);
    Ok(())
}

#[test]
fn a_job_is_cancelled_between_its_rounds() -> Result<()> {
    let ctx = local();
    let mut records = ctx.range(0..2, 2).to_local_iterator()?;
    assert_eq!(records.next().transpose()?, Some(0));
    ctx.cancel_all_jobs();
    assert_cancelled(records.next().unwrap());
    Ok(())
}

#[test]
fn a_job_is_cancelled_while_another_samples_for_it_and_takes_over_if_that_one_is() -> Result<()> {
    let ctx = local();
    let tasks = Tasks::of(&ctx);
    let sorted = ctx.range(0..10, 1).map_partitions(|numbers| {
        if TaskContext::get().unwrap().task_id().0 == 0 {
            hang();
        }
        numbers
    });
    let sorted = sorted.sort_by_desc_with(2, |n| *n);
    let sampling = sorted.count_async();
    tasks.wait_for(1);
    let (impatient, patient) = (sorted.count_async(), sorted.take_async(2));
    // The outcome is the same if they have not begun to wait by then.
    thread::sleep(std::time::Duration::from_millis(50));
    impatient.cancel();
    assert_cancelled(impatient.wait());
    assert!(!sampling.is_finished());
    drop(sampling);
    assert_eq!(patient.wait()?, [9, 8]);
    Ok(())
}

#[test]
fn stopping_cancels_jobs_and_leaves_no_files() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let ctx = threads().scratch_dir(&scratch).build()?;
    let stored = ctx.range(0..100, 2).persist(StorageLevel::DiskOnly);
    stored.count()?;
    let job = endless(&ctx).count_async();
    ctx.stop();
    assert_cancelled(job.wait());
    assert_fails(stored.count_async().wait(), &["has been stopped"]);
    assert_eq!(std::fs::read_dir(&scratch)?.count(), 0);
    Ok(())
}
