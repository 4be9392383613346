//! One action, from its call to its return.

use std::cell::Cell;
use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use super::outcome::TaskResult;
use super::{Driver, JobLog, JobState, Reach, Round, RoundEnd, Runtime, Services};
use crate::base::catch;
use crate::events::{Event, JobSummary};
use crate::lineage::Node;
use crate::protocol::{Grain, Payload};
use crate::task::Routine;
use crate::{CallSite, Error, ErrorKind, Result, TaskContext};

/// How often an action starts again because recovery changed its input.
const MAX_RESTARTS: usize = 10;

/// A running action. It reads RDDs in rounds, one at a time. See [`Driver::job`].
pub struct Job {
    driver: Driver,
    runtime: Arc<Runtime>,
    state: Arc<JobState>,
    start: Instant,
    /// When it stops waiting for tasks, if ever.
    deadline: Cell<Option<Instant>>,
    /// The latest stamp when the action last started from scratch.
    stamp: Cell<u64>,
    must_restart: Cell<bool>,
    /// The most preparations, one inside the other, that it was in when it found an RDD lost.
    deepest_loss: Cell<usize>,
    /// Whether a shuffle may have an output for each portion of a partition.
    may_divide: Cell<bool>,
}

/// Whether what a round's tasks do can be taken back by dropping their results.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effects {
    None,
    Lasting,
}

/// The last step of a result stage.
pub(crate) struct Action {
    pub routine: Routine,
    pub effects: Effects,
    pub grain: Grain,
}

impl Action {
    /// One that has no effects, and sees whole partitions.
    pub fn whole(routine: Routine) -> Self {
        Self { routine, effects: Effects::None, grain: Grain::Partition }
    }
}

impl Driver {
    /// Runs an action of your own as one job, however many rounds it has. If recovery changes what
    /// `body` has read, it is called again, so it must start from scratch each time.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let numbers = ctx.range(1..5, 2);
    /// let sums = ctx.job(rdd::CallSite::here("sums"), |job| {
    ///     job.run(&numbers, |_task, batches| Ok(batches.records().sum::<i64>()))
    /// })?;
    /// assert_eq!(sums, [3, 7]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    pub fn job<R>(&self, site: CallSite, mut body: impl FnMut(&Job) -> Result<R>) -> Result<R> {
        let mut result = None;
        let ended = self.run_job_body(site, &mut |job| keep(&mut result, body(job)));
        kept(result, ended)
    }

    /// Runs all of an action or a source, with what it does before and after its jobs. An error
    /// that no job has ended with becomes a failed job, so that the web page and the logs show it.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let refusal = |_site| Err::<(), _>(rdd::Error::other("the table exists"));
    /// assert!(ctx.reporting(rdd::CallSite::here("save"), refusal).is_err());
    /// assert!(ctx.last_job().unwrap().error.unwrap().contains("the table exists"));
    /// # Ok::<(), rdd::Error>(())
    /// ```
    pub fn reporting<R>(
        &self,
        site: CallSite,
        call: impl FnOnce(CallSite) -> Result<R>,
    ) -> Result<R> {
        call(site.clone()).map_err(|error| self.report_failure(site, error))
    }

    fn report_failure(&self, site: CallSite, error: Error) -> Error {
        // A context that has been dropped is not started again for this.
        if !error.is_reported()
            && self.services().is_some()
            && let Ok(job) = self.open_job(site)
        {
            let _ = job.report_end(Some(error.clone()));
        }
        error.reported()
    }

    fn run_job_body(&self, site: CallSite, body: &mut dyn FnMut(&Job) -> Result<()>) -> Result<()> {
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
            stamp: Cell::new(0),
            must_restart: Cell::new(false),
            deepest_loss: Cell::new(0),
            may_divide: Cell::new(true),
        };
        self.0.listeners.emit(|| Event::JobStarted(job.state.info.clone()));
        Ok(job)
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.driver.0.jobs.lock().by_id.remove(&self.state.info.job);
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
        let JobLog { mut summary, ledger, figures, pledges, .. } =
            self.state.update(std::mem::take);
        figures.sum_up(&mut summary, self.site());
        let settled = catch(|| ledger.settle(&self.services().values));
        let kept =
            pledges.iter().try_for_each(|(to, partition, digest)| to.keep(*partition, *digest));
        let result = error.map_or(kept.and(settled), Err).map_err(|error| self.name_in(error));

        let summary = JobSummary {
            job: self.state.info.job,
            duration: self.start.elapsed(),
            error: result.as_ref().err().map(Error::to_string),
            cancelled: result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Cancelled),
            ..summary
        };
        *self.driver.0.last_job.lock() = Some(summary.clone());
        self.driver.0.listeners.emit(|| Event::JobEnded(summary));
        result.map_err(Error::reported)
    }

    /// Says which action failed, unless the message does so already.
    fn name_in(&self, error: Error) -> Error {
        let site = self.site().to_string();
        if error.to_string().contains(&site) { error } else { error.within(site) }
    }

    /// Calls `body`, and again while recovery changes what it has read.
    pub(crate) fn until_stable<R>(&self, mut body: impl FnMut(&Self) -> Result<R>) -> Result<R> {
        let mut result = None;
        let ended = self.run_until_stable(&mut |job| keep(&mut result, body(job)));
        kept(result, ended)
    }

    fn run_until_stable(&self, body: &mut dyn FnMut(&Self) -> Result<()>) -> Result<()> {
        let mut restarts = 0;
        loop {
            self.state.check_cancelled()?;
            self.stamp.set(self.services().stamp.load(Ordering::SeqCst));
            let depth = self.deepest_loss.get();
            let result = catch(|| body(self));
            if !self.must_restart.take() || restarts == MAX_RESTARTS {
                return result;
            }
            // One loss can take a chain of restorable RDDs, and each shows only as the next is remade.
            restarts += usize::from(self.deepest_loss.get() == depth);
            self.state.update(JobLog::start_over);
        }
    }

    /// Runs `action` on the given partitions, which ascend, and gives the results in their order.
    /// A divided partition has one for each portion.
    pub(crate) fn results(
        &self,
        node: &Arc<Node>,
        partitions: Vec<usize>,
        action: Action,
    ) -> Result<Vec<Payload>> {
        match self.round(node, partitions, &action)? {
            (results, true) => Ok(results),
            (_, false) => Err(overdue()),
        }
    }

    /// Calls `f`, and has the shuffles that it writes come out the same with any number of cores.
    pub(crate) fn undivided<R>(&self, f: impl FnOnce() -> R) -> R {
        let before = self.may_divide.replace(false);
        let result = f();
        self.may_divide.set(before);
        result
    }

    /// The results of all partitions or, at the deadline, those so far. The rest is cancelled.
    pub(crate) fn results_by(
        &self,
        deadline: Option<Instant>,
        node: &Arc<Node>,
        action: Routine,
    ) -> Result<Vec<Payload>> {
        self.deadline.set(deadline);
        match self.round(node, (0..node.partitions).collect(), &Action::whole(action)) {
            // The time ran out while the lineage was being prepared.
            Err(error) if error.kind() == ErrorKind::Cancelled && self.is_overdue() => {
                self.state.check_cancelled().map(|()| Vec::new())
            }
            results => results.map(|(results, _)| results),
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

    /// The results in partition order, and whether they are all. Only a deadline leaves some out.
    fn round(
        &self,
        node: &Arc<Node>,
        partitions: Vec<usize>,
        action: &Action,
    ) -> Result<(Vec<Payload>, bool)> {
        let (mut results, mut missing, mut reach) = (Vec::new(), partitions, Reach::Near);
        let (effects, mut finished) = (action.effects, 0);
        let end = loop {
            let (end, mut found) = self.attempt(node, &missing, action, reach)?;
            found.retain(|it| missing.binary_search(&it.partition).is_ok());
            finished += found.len();
            results.append(&mut whole_partitions(found));
            results.sort_by_key(|it| it.partition);
            missing.retain(|partition| {
                results.binary_search_by_key(partition, |it| it.partition).is_err()
            });
            if !matches!(end, Some(RoundEnd::BeyondPlan)) {
                break end;
            }
            reach = Reach::Whole;
        };
        match end {
            Some(RoundEnd::Done | RoundEnd::BeyondPlan) | None => {
                Ok((results.into_iter().map(|it| it.payload).collect(), missing.is_empty()))
            }
            Some(RoundEnd::Failed(error)) => {
                let is_restorable = error.kind() == ErrorKind::Lost && self.mark_lost(node);
                if is_restorable && (effects == Effects::None || finished == 0) {
                    self.must_restart.set(true);
                    let depth = self.state.update(|log| log.preparations);
                    self.deepest_loss.set(self.deepest_loss.get().max(depth));
                }
                Err(error)
            }
            // The action has gone on after the error above, and no closure is to blame.
            Some(RoundEnd::InputChanged) if self.must_restart.get() => {
                Err(Error::new(ErrorKind::Lost, "the job's input was lost again and again")
                    .advice("give the context a checkpoint folder"))
            }
            Some(RoundEnd::InputChanged) => {
                let finished = if effects == Effects::Lasting { finished } else { 0 };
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

    /// Plans a round and runs it. Gives its end, unless the deadline came first, and its results.
    fn attempt(
        &self,
        node: &Arc<Node>,
        partitions: &[usize],
        action: &Action,
        reach: Reach,
    ) -> Result<(Option<RoundEnd>, Vec<TaskResult>)> {
        let (config, services) = (&self.driver.0.config, self.services());
        let (effects, may_divide) = (action.effects, self.may_divide.get());
        let lineage = self.prepare(node, Some(&action.routine), reach)?;
        services.drop_spare_outputs();
        if partitions.is_empty() {
            return Ok((Some(RoundEnd::Done), Vec::new()));
        }
        let stages =
            lineage.stages(self.site(), action, may_divide, config.max_result_size, services)?;
        if effects == Effects::Lasting
            && stages.last().is_some_and(|it| it.outline.divisibility.has_stub)
        {
            // Planning again would stop its tasks midway, and repeat their effects.
            return Ok((Some(RoundEnd::BeyondPlan), Vec::new()));
        }
        stages.iter().for_each(|stage| stage.retain_output(services));
        let computed = match stages.last().filter(|stage| stage.outline.barrier) {
            Some(stage) => whole_gang(stage.outline.partitions, partitions.len(), effects)?,
            None => partitions.to_vec(),
        };
        let (state, stamp) = (self.state.clone(), self.stamp.get());
        let round = Arc::new(Round::new(state, services.clone(), stamp, stages, computed));
        self.state.enter(&round)?;
        round.announce();
        self.runtime.runner().start(round.clone());

        let (end, results) = round.wait(self.deadline.get());
        if matches!(end, None | Some(RoundEnd::Failed(_))) {
            // The runner does not know of a deadline, a cancellation or results that are too large.
            self.runtime.runner().cancel(self.state.info.job);
        }
        Ok((end, results))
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

    pub(super) fn site(&self) -> &CallSite {
        &self.state.info.site
    }

    pub(super) fn state(&self) -> &Arc<JobState> {
        &self.state
    }

    pub(super) fn services(&self) -> &Arc<Services> {
        &self.runtime.services
    }

    /// The context that it runs in.
    pub fn context(&self) -> &Driver {
        &self.driver
    }
}

/// With [`kept`], carries a result out of code that is compiled once, for all types of result.
fn keep<R>(place: &mut Option<R>, result: Result<R>) -> Result<()> {
    *place = Some(result?);
    Ok(())
}

fn kept<R>(result: Option<R>, ended: Result<()>) -> Result<R> {
    ended?;
    Ok(result.expect("a job that succeeds has run its body"))
}

/// Sorts results, and drops those of a partition that lacks some of its portions. The next round
/// may divide it in another way.
fn whole_partitions(mut results: Vec<TaskResult>) -> Vec<TaskResult> {
    results.sort_unstable_by_key(|it| (it.partition, it.portion));
    let partitions = results.chunk_by(|a, b| a.partition == b.partition);
    let partial = partitions.filter(|all| all[0].portion.is_some_and(|it| it.count > all.len()));
    let partial = Vec::from_iter(partial.map(|all| all[0].partition));
    results.retain(|it| partial.binary_search(&it.partition).is_err());
    results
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
