//! One action, from its call to its return.

mod prepare;
mod results;

use std::cell::Cell;
use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use self::results::{action, open};
use super::state::JobLog;
use super::{Driver, JobState, Runtime};
use crate::engine::{Payload, Round, RoundEnd, Services};
use crate::events::{Event, JobSummary};
use crate::graph::Node;
use crate::task::{Routine, catch};
use crate::{Batches, CallSite, Data, Error, ErrorKind, Rdd, Result, TaskContext};

/// How often an action starts again because recovery changed its input.
const MAX_RESTARTS: usize = 10;

/// A running action. It reads RDDs in rounds, one at a time.
pub struct Job {
    driver: Driver,
    runtime: Arc<Runtime>,
    state: Arc<JobState>,
    start: Instant,
    /// When it stops waiting for tasks, if ever.
    deadline: Cell<Option<Instant>>,
    /// The epoch in which the action last started from scratch.
    epoch: Cell<u64>,
    must_restart: Cell<bool>,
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
    pub fn job<R>(&self, site: CallSite, body: impl FnMut(&Job) -> Result<R>) -> Result<R> {
        self.open_job(site)?.complete(body)
    }

    /// Starts a job, which its owner must [`close`](Job::close).
    pub(crate) fn open_job(&self, site: CallSite) -> Result<Job> {
        if TaskContext::get().is_some() {
            return Err(Error::invalid_input(format!(
                "{site}: an action cannot run inside a task"
            ))
            .advice("run it first and `broadcast` its result, or use a join"));
        }
        let job = Job {
            start: Instant::now(),
            driver: self.clone(),
            runtime: self.runtime().map_err(|error| error.context(&site))?,
            state: self.register_job(site),
            deadline: Cell::new(None),
            epoch: Cell::new(0),
            must_restart: Cell::new(false),
        };
        self.0.listeners.emit(|| Event::JobStarted(job.state.info.clone()));
        Ok(job)
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.driver.0.jobs.remove(self.state.info.job);
    }
}

impl Job {
    pub(super) fn complete<R>(self, body: impl FnMut(&Self) -> Result<R>) -> Result<R> {
        let result = self.until_stable(body);
        self.close(result)
    }

    /// Ends the job with `result`, and adds to its accumulators.
    pub(crate) fn close<R>(self, result: Result<R>) -> Result<R> {
        self.report_end(result.as_ref().err().cloned()).and(result)
    }

    fn report_end(self, error: Option<Error>) -> Result<()> {
        let JobLog { summary, ledger, pledges, .. } = self.state.update(std::mem::take);
        let settled = catch(|| ledger.settle(&self.services().values));
        let kept =
            pledges.iter().try_for_each(|(to, partition, digest)| to.keep(*partition, *digest));
        let result = error.map_or(kept.and(settled), Err).map_err(|error| self.name_in(error));

        let summary = JobSummary {
            job: self.state.info.job,
            duration: self.start.elapsed(),
            error: result.as_ref().err().map(Error::to_string),
            ..summary
        };
        *self.driver.0.last_job.lock() = Some(summary.clone());
        self.driver.0.listeners.emit(|| Event::JobEnded(summary));
        result
    }

    /// Says which action failed, unless the message does so already.
    fn name_in(&self, error: Error) -> Error {
        let site = self.site().to_string();
        if error.to_string().contains(&site) { error } else { error.within(site) }
    }

    /// Calls `body`, and again while recovery changes what it has read.
    pub(crate) fn until_stable<R>(&self, mut body: impl FnMut(&Self) -> Result<R>) -> Result<R> {
        let mut result = None;
        self.run_until_stable(&mut |job| {
            result = Some(body(job)?);
            Ok(())
        })?;
        result.ok_or_else(|| Error::other("a job ended without a result"))
    }

    fn run_until_stable(&self, body: &mut dyn FnMut(&Self) -> Result<()>) -> Result<()> {
        let mut restarts = 0;
        loop {
            self.state.check_cancelled()?;
            self.epoch.set(self.services().epoch.load(Ordering::SeqCst));
            let result = catch(|| body(self));
            if !self.must_restart.take() || restarts == MAX_RESTARTS {
                return result;
            }
            restarts += 1;
            self.state.update(JobLog::start_over);
        }
    }

    /// Runs `task` on every partition, and returns the results in partition order.
    pub fn run<T: 'static, U: Data>(
        &self,
        rdd: &Rdd<T>,
        task: impl Fn(&TaskContext, Batches<T>) -> Result<U> + Clone + Send + Sync + 'static,
    ) -> Result<Vec<U>> {
        self.run_on(rdd, (0..rdd.num_partitions()).collect(), Effects::None, task)
    }

    /// Runs `task` on the given partitions, which ascend, and returns the results in their order.
    pub(crate) fn run_on<T: 'static, U: Data>(
        &self,
        rdd: &Rdd<T>,
        partitions: Vec<usize>,
        effects: Effects,
        task: impl Fn(&TaskContext, Batches<T>) -> Result<U> + Clone + Send + Sync + 'static,
    ) -> Result<Vec<U>> {
        let wanted = partitions.len();
        let results = self.round(&rdd.node, partitions, effects, &action(task))?;
        if results.len() < wanted {
            return Err(overdue());
        }
        results.into_iter().map(open).collect()
    }

    /// As [`run`](Self::run), but at the deadline it cancels what is left and returns the results
    /// so far.
    pub(crate) fn run_until<T: 'static, U: Data>(
        &self,
        deadline: Option<Instant>,
        rdd: &Rdd<T>,
        task: impl Fn(&TaskContext, Batches<T>) -> Result<U> + Clone + Send + Sync + 'static,
    ) -> Result<Vec<U>> {
        self.deadline.set(deadline);
        let all = (0..rdd.num_partitions()).collect();
        match self.round(&rdd.node, all, Effects::None, &action(task)) {
            Ok(results) => results.into_iter().map(open).collect(),
            // The time ran out while the lineage was being prepared.
            Err(error) if error.kind() == ErrorKind::Cancelled && self.is_overdue() => {
                self.state.check_cancelled().map(|()| Vec::new())
            }
            Err(error) => Err(error),
        }
    }

    fn is_overdue(&self) -> bool {
        self.deadline.get().is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// Fails if the job should stop waiting.
    pub(crate) fn check_running(&self) -> Result<()> {
        self.state.check_cancelled()?;
        if self.is_overdue() { Err(overdue()) } else { Ok(()) }
    }

    /// The results in partition order. Only a deadline can leave some out.
    fn round(
        &self,
        node: &Arc<Node>,
        partitions: Vec<usize>,
        effects: Effects,
        action: &Routine,
    ) -> Result<Vec<Payload>> {
        let (config, services) = (&self.driver.0.config, self.services());
        let lineage = self.prepare(node, Some(action))?;
        if partitions.is_empty() {
            return Ok(Vec::new());
        }
        let stages = lineage.stages(self.site(), action, config.max_result_size, services)?;
        stages.iter().for_each(|stage| stage.grant_leases(services));
        let computed = match stages.last().filter(|stage| stage.barrier) {
            Some(stage) => whole_gang(stage.partitions, partitions.len(), effects)?,
            None => partitions.clone(),
        };
        let (state, epoch) = (self.state.clone(), self.epoch.get());
        let round = Arc::new(Round::new(state, services.clone(), epoch, stages, computed));
        self.state.enter(&round)?;
        services.with_runner(|runner| runner.start(round.clone()));

        let (end, mut results) = round.wait(self.deadline.get());
        if matches!(end, None | Some(RoundEnd::Failed(_))) {
            // The runner does not know of a deadline, a cancellation or results that are too large.
            services.with_runner(|runner| runner.cancel(self.state.info.job));
        }
        match end {
            Some(RoundEnd::Done) | None => {
                results.retain(|(partition, _)| partitions.binary_search(partition).is_ok());
                results.sort_unstable_by_key(|(partition, _)| *partition);
                Ok(results.into_iter().map(|(_, payload)| payload).collect())
            }
            Some(RoundEnd::Failed(error)) => Err(error),
            Some(RoundEnd::InputChanged) => {
                let finished = if effects == Effects::Lasting { results.len() } else { 0 };
                self.must_restart.set(finished == 0);
                Err(Self::input_changed(match finished {
                    0 => format!("{MAX_RESTARTS} times over"),
                    _ => format!(
                        "and the effects of the {finished} tasks that had finished cannot be taken back"
                    ),
                }))
            }
        }
    }

    /// The error of a job that cannot start again after recovery has changed its input.
    pub(crate) fn input_changed(consequence: impl Display) -> Error {
        let cause =
            "a map output or a cached partition came out differently when it was computed again";
        Error::other(format!("{cause}, {consequence}")).advice(
            "make the closures before the shuffle or the cache deterministic and give all executors \
             the same memory, or checkpoint their result",
        )
    }

    fn site(&self) -> &CallSite {
        &self.state.info.site
    }

    pub(super) fn state(&self) -> &Arc<JobState> {
        &self.state
    }

    fn services(&self) -> &Arc<Services> {
        &self.runtime.services
    }

    pub(crate) fn driver(&self) -> &Driver {
        &self.driver
    }
}

/// All partitions of a barrier stage, whose tasks cannot run without each other.
fn whole_gang(partitions: usize, wanted: usize, effects: Effects) -> Result<Vec<usize>> {
    if wanted < partitions && effects == Effects::Lasting {
        return Err(Error::invalid_input(
            "a barrier stage cannot run on only some of its partitions",
        ));
    }
    Ok((0..partitions).collect())
}

fn overdue() -> Error {
    Error::new(ErrorKind::Cancelled, "the job's time is up")
}
