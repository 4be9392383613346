//! Runs real jobs on backends that misbehave.

use std::sync::atomic::{AtomicU64, Ordering};

use rdd_core::engine::{Backends, DriverConfig, Resource};
use rdd_core::{Error, ErrorKind, ExecutorId, TaskId};
use rdd_scheduler::{Dispatcher, Launch, Policy, Scheduler, Workers};
use rdd_shuffle_sort::SortShuffle;

/// Starts with one executor, and answers each launch with a function.
struct Scripted {
    dispatcher: Dispatcher,
    on_launch: fn(&Scripted, ExecutorId),
    executors: AtomicU64,
}

impl Scripted {
    fn add_executor(&self) {
        let id = ExecutorId(self.executors.fetch_add(1, Ordering::Relaxed));
        self.dispatcher.executor_joined(id, "host", 1, 1 << 20);
    }
}

impl Workers for Scripted {
    fn launch(&self, launch: Launch) {
        (self.on_launch)(self, launch.info.executor);
    }

    fn cancel(&self, _: ExecutorId, _: TaskId) {}

    fn release(&self, _: Resource) {}
}

/// The errors of two jobs in a row.
fn errors(on_launch: fn(&Scripted, ExecutorId)) -> [Error; 2] {
    let config = DriverConfig {
        app_name: "test".into(),
        master: "scripted".into(),
        memory: 1 << 20,
        check_captures: false,
        max_result_size: 1 << 20,
        checkpoint_dir: None,
        backends: Backends::new(SortShuffle, Default::default()).unwrap(),
        start_runner: Box::new(move |services| {
            let scheduler = Scheduler::new(services, Policy::cluster(), 1, |dispatcher| {
                let backend = Scripted { dispatcher, on_launch, executors: AtomicU64::new(0) };
                backend.add_executor();
                Ok(backend)
            })?;
            Ok(Box::new(scheduler))
        }),
    };
    let driver = rdd_core::engine::start(config, Vec::new()).unwrap();
    [(); 2].map(|()| driver.range(0..1, 1).count().unwrap_err())
}

#[test]
fn a_backend_may_report_from_within_a_launch() {
    let [first, second] = errors(|backend, executor| {
        backend.dispatcher.executor_lost(executor, "it crashed");
        backend.add_executor();
    });
    assert!(first.to_string().contains("executor 3 was lost: it crashed"), "{first}");
    assert!(second.to_string().contains("executor 7 was lost: it crashed"), "{second}");
}

#[test]
fn a_backend_without_executors_fails_running_and_later_jobs() {
    for error in errors(|backend, _| backend.dispatcher.fail_all(Error::other("none is left"))) {
        assert!(error.to_string().contains("none is left"), "{error}");
    }
}

#[test]
fn a_panic_in_the_backend_fails_jobs_instead_of_hanging_them() {
    for error in errors(|_, _| panic!("a bug")) {
        assert_eq!(error.kind(), ErrorKind::Panicked);
    }
}
