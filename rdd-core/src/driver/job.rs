//! One action, from its call to its return.

use std::any::Any;
use std::cell::Cell;
use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use parking_lot::Mutex;

use super::{Driver, Runtime};
use crate::accumulator::Ledger;
use crate::engine::{Payload, Round, RoundEnd, Services, TaskOutput, check_result_size};
use crate::events::{Event, JobInfo, JobSummary};
use crate::graph::{Lineage, Node};
use crate::memory::Block;
use crate::task::{Routine, catch, routine};
use crate::{Batches, CallSite, Data, Error, JobId, Rdd, Result, ShuffleId, TaskContext};

/// How often an action starts again because recovery changed its input.
const MAX_RESTARTS: usize = 10;

/// A running action. It reads RDDs in rounds, one at a time.
pub struct Job {
    driver: Driver,
    site: CallSite,
    runtime: Arc<Runtime>,
    state: Arc<JobState>,
    /// The epoch in which the action last started from scratch.
    epoch: Cell<u64>,
    must_restart: Cell<bool>,
}

/// The part of a job that its rounds write to.
pub(crate) struct JobState {
    pub id: JobId,
    log: Mutex<JobLog>,
}

#[derive(Default)]
pub(crate) struct JobLog {
    pub summary: JobSummary,
    pub ledger: Ledger,
    /// The shuffles whose stages have been counted as run or skipped.
    pub shuffles_seen: HashSet<ShuffleId>,
}

impl JobState {
    pub fn update<R>(&self, f: impl FnOnce(&mut JobLog) -> R) -> R {
        f(&mut self.log.lock())
    }
}

/// Whether what a round's tasks do can be taken back by dropping their results.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effects {
    None,
    Lasting,
}

impl Driver {
    /// Runs `body` as one job. If recovery changes what it has read, it is called again, so it
    /// must start from scratch each time.
    #[doc(hidden)]
    pub fn job<R>(&self, site: CallSite, mut body: impl FnMut(&Job) -> Result<R>) -> Result<R> {
        let mut result = None;
        self.supervise(site, &mut |job| {
            result = Some(body(job)?);
            Ok(())
        })?;
        result.ok_or_else(|| Error::other("a job ended without a result"))
    }

    fn supervise(&self, site: CallSite, body: &mut dyn FnMut(&Job) -> Result<()>) -> Result<()> {
        if TaskContext::get().is_some() {
            return Err(Error::invalid_input(format!(
                "{site}: an action cannot run inside a task"
            ))
            .advice("run it first and `broadcast` its result, or use a join"));
        }
        let start = Instant::now();
        let id = JobId(self.0.ids.jobs.fetch_add(1, Ordering::Relaxed));
        let job = Job {
            driver: self.clone(),
            runtime: self.runtime()?,
            state: Arc::new(JobState {
                id,
                log: Mutex::default(),
            }),
            site: site.clone(),
            epoch: Cell::new(0),
            must_restart: Cell::new(false),
        };
        let info = || JobInfo {
            job: id,
            site,
            description: None,
            group: None,
        };
        self.0.listeners.emit(|| Event::JobStarted(info()));

        let result = job.run_until_stable(body);
        let JobLog {
            summary, ledger, ..
        } = job.state.update(std::mem::take);
        let result = result.and(catch(|| ledger.settle(&job.services().values)));
        let result = result.map_err(|error| error.context(format!("{} failed", job.site)));

        let error = result.as_ref().err().map(Error::to_string);
        let summary = JobSummary {
            job: id,
            duration: start.elapsed(),
            error,
            ..summary
        };
        *self.0.last_job.lock() = Some(summary.clone());
        self.0.listeners.emit(|| Event::JobEnded(summary));
        result
    }
}

impl Job {
    fn run_until_stable(&self, body: &mut dyn FnMut(&Self) -> Result<()>) -> Result<()> {
        let mut restarts = 0;
        loop {
            self.epoch.set(self.services().epoch.load(Ordering::SeqCst));
            let result = catch(|| body(self));
            if !self.must_restart.take() || restarts == MAX_RESTARTS {
                return result;
            }
            restarts += 1;
        }
    }

    /// Runs `task` on every partition, and returns the results in partition order.
    pub fn run<T: 'static, U: Data>(
        &self,
        rdd: &Rdd<T>,
        task: impl Fn(&TaskContext, Batches<T>) -> Result<U> + Clone + Send + Sync + 'static,
    ) -> Result<Vec<U>> {
        self.run_on(
            rdd,
            (0..rdd.num_partitions()).collect(),
            Effects::None,
            task,
        )
    }

    /// Runs `task` on the given partitions, which ascend, and returns the results in their order.
    pub(crate) fn run_on<T: 'static, U: Data>(
        &self,
        rdd: &Rdd<T>,
        partitions: Vec<usize>,
        effects: Effects,
        task: impl Fn(&TaskContext, Batches<T>) -> Result<U> + Clone + Send + Sync + 'static,
    ) -> Result<Vec<U>> {
        let action = routine(task, |task, partition| {
            result_of(
                partition.task(),
                task(partition.task(), partition.input()?)?,
            )
        });
        self.round(&rdd.node, partitions, effects, &action)?
            .into_iter()
            .map(open)
            .collect()
    }

    /// Does the sampling, counting and checkpointing that the lineage of `node` is waiting for.
    pub(crate) fn prepare(&self, node: &Arc<Node>) -> Result<Lineage> {
        if node.context != self.driver.token() {
            return Err(Error::invalid_input(
                "an RDD or partitioner belongs to another context",
            ));
        }
        let lineage = Lineage::of(node);
        lineage.check()?;
        let mut prepared = false;
        for rdd in &lineage.rdds {
            for preparation in rdd.preparations() {
                if !prepared {
                    // A capture that cannot travel must be refused before any task runs.
                    self.check_captures(&lineage)?;
                    prepared = true;
                }
                preparation.ensure(self, &rdd.node, rdd.stamp)?;
            }
        }
        Ok(if prepared { Lineage::of(node) } else { lineage })
    }

    fn check_captures(&self, lineage: &Lineage) -> Result<()> {
        if !self.driver.0.config.check_captures {
            return Ok(());
        }
        let computes = lineage
            .rdds
            .iter()
            .map(|rdd| (&rdd.node.site, &rdd.state.compute));
        let writes = lineage
            .shuffles()
            .filter_map(|d| d.shuffle())
            .map(|s| (&s.site, &s.write));
        computes
            .chain(writes)
            .try_for_each(|(site, routine)| check_captures(site, routine))
    }

    fn round(
        &self,
        node: &Arc<Node>,
        partitions: Vec<usize>,
        effects: Effects,
        action: &Routine,
    ) -> Result<Vec<Payload>> {
        let (config, services) = (&self.driver.0.config, self.services());
        if config.check_captures {
            check_captures(&self.site, action)?;
        }
        let lineage = self.prepare(node)?;
        self.check_captures(&lineage)?;
        if partitions.is_empty() {
            return Ok(Vec::new());
        }
        let stages = lineage.stages(&self.site, action, config.max_result_size)?;
        stages.iter().for_each(|stage| stage.grant_leases(services));
        let (state, epoch) = (self.state.clone(), self.epoch.get());
        let round = Arc::new(Round::new(
            state,
            services.clone(),
            epoch,
            stages,
            partitions,
        ));
        services.with_runner(|runner| runner.start(round.clone()));

        let (end, mut results) = round.wait(None);
        match end {
            Some(RoundEnd::Done) | None => {
                results.sort_unstable_by_key(|(partition, _)| *partition);
                Ok(results.into_iter().map(|(_, payload)| payload).collect())
            }
            Some(RoundEnd::Failed(error)) => {
                // The round may have ended itself, over the size of its results.
                services.with_runner(|runner| runner.cancel(self.state.id));
                Err(error)
            }
            Some(RoundEnd::InputChanged) => {
                let finished = if effects == Effects::Lasting {
                    results.len()
                } else {
                    0
                };
                self.must_restart.set(finished == 0);
                Err(input_changed(finished))
            }
        }
    }

    fn services(&self) -> &Arc<Services> {
        &self.runtime.services
    }

    pub(crate) fn driver(&self) -> &Driver {
        &self.driver
    }
}

fn check_captures(site: &CallSite, routine: &Routine) -> Result<()> {
    routine
        .pack(None)
        .map(drop)
        .map_err(|error| error.context(site))
}

fn input_changed(finished: usize) -> Error {
    let cause = "lost map output came out differently when it was computed again";
    let consequence = match finished {
        0 => format!("{MAX_RESTARTS} times over"),
        _ => format!(
            "and the effects of the {finished} tasks that had finished cannot be taken back"
        ),
    };
    Error::other(format!("{cause}, {consequence}"))
        .advice("make the closures before the shuffle deterministic, or checkpoint their result")
}

fn result_of<U: Data>(task: &TaskContext, value: U) -> Result<TaskOutput> {
    if !task.is_remote() {
        return Ok(TaskOutput::Value(Payload::Local(Box::new(value))));
    }
    let bytes = Block::encode(std::slice::from_ref(&value))?;
    check_result_size(bytes.len() as u64, task.pipeline().max_result_size)?;
    Ok(TaskOutput::Value(Payload::Encoded(bytes)))
}

fn open<U: Data>(payload: Payload) -> Result<U> {
    let value = match payload {
        Payload::Local(value) => (value as Box<dyn Any>).downcast().ok().map(|value| *value),
        Payload::Encoded(bytes) => Block::decode(&bytes)?.pop(),
    };
    value.ok_or_else(|| Error::invalid_data("a task returned a result of another type"))
}
