//! A user's launcher: what it is given, and what it hears.

use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use rdd::cluster::{Deployment, ExecutorSpec, Launcher};
use rdd::prelude::*;

use crate::support::*;

/// A user's own launcher, which starts its executors once, or else fails.
struct Spawner {
    is_broken: bool,
    calls: Arc<Mutex<Vec<String>>>,
}

struct Spawned {
    executors: Vec<Running>,
    calls: Arc<Mutex<Vec<String>>>,
}

impl Launcher for Spawner {
    fn launch(&self, spec: &ExecutorSpec) -> rdd::Result<Box<dyn Deployment>> {
        assert!(!format!("{spec:?}").contains(spec.secret().expose()));
        let count = if self.is_broken { 0 } else { spec.executors().unwrap() };
        let spawn = |index| {
            let mut command = Command::new(spec.executable());
            command.args(spec.arguments()).envs(spec.variables().to_vec()).stdout(Stdio::null());
            command.env("RDD_SECRET", spec.secret().expose());
            start(command.env("RDD_EXECUTOR_NAME", format!("seat {index}")))
        };
        Ok(Box::new(Spawned {
            executors: (0..count).map(spawn).collect(),
            calls: self.calls.clone(),
        }))
    }
}

impl Deployment for Spawned {
    fn maintain(&mut self) -> rdd::Result<()> {
        if self.executors.is_empty() {
            Err(rdd::Error::other("the queue is closed"))
        } else {
            Ok(())
        }
    }

    fn executor_lost(&mut self, name: &str) {
        self.calls.lock().unwrap().push(format!("lost {name}"));
    }

    fn report(&mut self) -> String {
        "the engine's log".into()
    }

    fn stop(self: Box<Self>) -> rdd::Result<()> {
        self.calls.lock().unwrap().push("stop".into());
        Ok(())
    }
}

#[test]
fn a_users_launcher_starts_executors_and_hears_of_their_end() {
    let (calls, log) = (Arc::<Mutex<Vec<String>>>::default(), Arc::<Log>::default());
    let launcher = Spawner { is_broken: false, calls: calls.clone() };
    let builder = Context::builder().launcher(launcher).executors(2).executor_cores(3);
    let ctx = builder.listener(log.clone()).build().unwrap();
    assert_eq!(ctx.default_parallelism(), 6);
    wait_until("both have joined", || log.joined().len() == 2);

    Fault::Kill.strike(processes(&ctx, 1)[0]);
    wait_until("the launcher has heard", || !calls.lock().unwrap().is_empty());
    assert_shuffles(&ctx);
    drop(ctx);
    let calls = calls.lock().unwrap().join(", ");
    assert!(["lost seat 0, stop", "lost seat 1, stop"].contains(&calls.as_str()), "{calls}");
}

#[test]
fn a_launcher_that_gives_up_is_quoted_and_stopped() {
    let calls = Arc::<Mutex<Vec<String>>>::default();
    let launcher = Spawner { is_broken: true, calls: calls.clone() };
    let error = Context::builder().launcher(launcher).build().err().unwrap();
    assert_mentions(&error, &["no executor arrived", "the queue is closed", "the engine's log"]);
    assert_eq!(*calls.lock().unwrap(), ["stop"]);
}
