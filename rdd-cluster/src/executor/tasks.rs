//! Carries out the driver's commands, without ever waiting.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};
use std::thread;

use bytes::Bytes;
use rdd_core::engine::{Bequest, Pipeline, Receipt, StageInputs, TaskFailure, TaskReport, Worker};
use rdd_core::events::TaskInfo;
use rdd_core::{Error, ErrorKind, Result};
use rdd_scheduler::TaskPool;

use super::unpack::SameBuild;
use crate::net::fetcher::Fetcher;
use crate::net::link::Outbox;
use crate::protocol::{Command, Report, StageAttempt, encode};

/// Dropping it cancels the tasks.
pub struct Tasks {
    driver: SameBuild,
    /// `None` only during the drop.
    pool: Option<TaskPool>,
    fetcher: Arc<Fetcher>,
    outbox: Outbox,
    stages: HashMap<StageAttempt, Arc<ReceivedStage>>,
}

/// A stage as it arrived. Its first task unpacks it, as that runs users' code.
struct ReceivedStage {
    plan: Bytes,
    inputs: Arc<StageInputs>,
    unpacked: OnceLock<Result<Arc<Pipeline>>>,
}

impl ReceivedStage {
    fn unpack(&self, driver: SameBuild, worker: &Worker) -> &Result<Arc<Pipeline>> {
        self.unpacked.get_or_init(|| {
            catch_unwind(AssertUnwindSafe(|| driver.stage(&self.plan, worker))).unwrap_or_else(
                |_| Err(Error::new(ErrorKind::Panicked, "decoding the stage's plan panicked")),
            )
        })
    }
}

impl Tasks {
    pub(super) fn new(
        driver: SameBuild,
        pool: TaskPool,
        fetcher: Arc<Fetcher>,
        outbox: Outbox,
    ) -> Self {
        Self { driver, pool: Some(pool), fetcher, outbox, stages: HashMap::new() }
    }

    pub fn obey(&mut self, command: &[u8]) -> Result<()> {
        let Some(pool) = &self.pool else {
            return Ok(());
        };
        match rdd_codec::from_slice(command)? {
            Command::AddStage { attempt, plan, inputs } => {
                let inputs = Arc::new(inputs.into());
                let stage = ReceivedStage { plan, inputs, unpacked: OnceLock::new() };
                self.stages.insert(attempt, Arc::new(stage));
            }
            Command::RemoveStage(attempt) => drop(self.stages.remove(&attempt)),
            Command::Run(info) => self.run(pool, info)?,
            Command::Cancel(task) => pool.cancel(task),
            Command::Recall(task) if pool.withdraw(task) => {
                let report = TaskReport::failed(TaskFailure::Recalled);
                send(&self.outbox, &Report::Task(task, Box::new(report)));
            }
            Command::Recall(_) => {}
            Command::Release(resource) => pool.release(resource),
            Command::AddPeer(executor, address) => self.fetcher.add_peer(executor, address),
            Command::RemovePeer(executor) => self.fetcher.remove_peer(executor),
            Command::Inherit(bequest) => self.inherit(pool.worker().clone(), bequest),
        }
        Ok(())
    }

    fn run(&self, pool: &TaskPool, info: TaskInfo) -> Result<()> {
        let received = self.stages.get(&StageAttempt::of(&info)).cloned();
        let received = received.ok_or_else(|| Error::other("a task arrived without its stage"))?;
        let (driver, outbox) = (self.driver, self.outbox.clone());
        pool.run(
            info.task,
            move |worker, cancel| match received.unpack(driver, worker) {
                Ok(pipeline) => pipeline.run(worker, received.inputs.clone(), info, cancel),
                Err(error) => TaskReport::failed(TaskFailure::Failed(error.clone())),
            },
            move |report| send(&outbox, &Report::Task(info.task, Box::new(report))),
        );
        Ok(())
    }

    /// On a thread of its own, since all cores may be busy for longer than the other executor has.
    fn inherit(&self, worker: Worker, bequest: Bequest) {
        let refusal = Receipt::refusing(&bequest, "no thread could be started".into());
        let outbox = self.outbox.clone();
        let copy = move || send(&outbox, &Report::Inherited(worker.inherit(&bequest)));
        if thread::Builder::new().name("rdd-heir".into()).spawn(copy).is_err() {
            send(&self.outbox, &Report::Inherited(refusal));
        }
    }
}

pub fn send(outbox: &Outbox, report: &Report) {
    match encode(report) {
        Ok(report) => outbox.send(report),
        // The driver would wait for it for ever.
        Err(_) => outbox.say_goodbye(),
    }
}

impl Drop for Tasks {
    fn drop(&mut self) {
        // Dropping the pool waits for its tasks, and one may be stuck in a closure.
        let pool = self.pool.take();
        let _ = thread::Builder::new().spawn(move || drop(pool));
    }
}
