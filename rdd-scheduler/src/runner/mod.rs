//! Connects the machine to jobs, to the workers and to the clock.
//!
//! There is no scheduler thread. Whoever has news puts it in the `mailbox` and, unless another
//! thread is doing so already, works the mailbox off through the `relay`. So the thread that
//! finishes a task launches the next one itself.

mod alarm;
mod mailbox;
mod relay;

use std::sync::{Arc, Weak};

use rdd_core::engine::{Receipt, Round, Runner, Services, TaskReport};
use rdd_core::{Error, ExecutorId, JobId, Result, TaskId};

use self::alarm::Alarm;
use self::mailbox::Mailbox;
use self::relay::{News, Relay};
use crate::machine::Machine;
use crate::{Policy, Workers};

/// Runs a context's jobs on [`Workers`].
///
/// Dropping it fails the rounds that are running, cancels their tasks and then drops the workers.
pub struct Scheduler {
    mailbox: Arc<Mailbox>,
    /// Held here so that it is dropped by whoever drops the scheduler.
    _workers: Arc<dyn Workers>,
    _executors: Option<Box<dyn Send + Sync>>,
}

impl Scheduler {
    /// Starts the workers and a scheduler for them.
    ///
    /// `expected_cores` is the number of cores once all executors have joined, or 0 if that is not
    /// known. What the workers report while they start is taken in when `workers` returns.
    pub fn new<B: Workers>(
        services: Arc<Services>,
        policy: Policy,
        expected_cores: usize,
        workers: impl FnOnce(Dispatcher) -> Result<B>,
    ) -> Result<Self> {
        let mailbox = Arc::<Mailbox>::default();
        let dispatcher = Dispatcher(Arc::downgrade(&mailbox));
        let workers = Arc::new(workers(dispatcher.clone())?);
        let releases = dispatcher.clone();
        services.on_release(move |resource| releases.send(News::Release(resource)));
        let alarm = Alarm::new(Arc::new(move || dispatcher.send(News::Alarm)));
        let machine = Machine::new(policy, expected_cores);
        mailbox.open(Relay::new(machine, services, workers.clone(), alarm));
        Ok(Self { mailbox, _workers: workers, _executors: None })
    }

    /// Has the scheduler keep what runs its executors, and drop that after the workers.
    #[must_use]
    pub fn owning(mut self, executors: impl Send + Sync + 'static) -> Self {
        self._executors = Some(Box::new(executors));
        self
    }
}

impl Runner for Scheduler {
    fn start(&self, round: Arc<Round>) {
        self.mailbox.send(News::Start(round));
    }

    fn cancel(&self, job: JobId) {
        self.mailbox.send(News::Cancel(job));
    }

    fn parallelism(&self) -> usize {
        self.mailbox.parallelism()
    }
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        self.mailbox.close();
    }
}

/// How [`Workers`] tell the scheduler what happened.
///
/// Any thread may call it, and no call waits for another thread. Once the scheduler is gone,
/// calls do nothing.
#[derive(Clone)]
pub struct Dispatcher(Weak<Mailbox>);

impl Dispatcher {
    /// An executor is ready for tasks. One that was lost and comes back needs a new id.
    pub fn executor_joined(&self, id: ExecutorId, host: &str, cores: usize, memory: u64) {
        self.send(News::ExecutorJoined { id, host: host.to_owned(), cores, memory });
    }

    /// An executor is gone, with its tasks and all that it held. A repeated call does nothing.
    pub fn executor_lost(&self, id: ExecutorId, reason: &str) {
        self.send(News::ExecutorLost(id, reason.to_owned()));
    }

    /// An executor will soon be taken away, and is to be drained.
    pub fn executor_leaving(&self, id: ExecutorId) {
        self.send(News::ExecutorLeaving(id));
    }

    /// An executor has copied what it was bequeathed.
    pub fn inherited(&self, heir: ExecutorId, receipt: Receipt) {
        self.send(News::Inherited(heir, Box::new(receipt)));
    }

    /// A task has ended. Late, repeated and unknown reports do nothing.
    pub fn task_ended(&self, task: TaskId, report: TaskReport) {
        self.send(News::TaskEnded(task, Box::new(report)));
    }

    /// No executor is left or coming: fails all running jobs, and later ones until one joins.
    pub fn fail_all(&self, error: Error) {
        self.send(News::FailAll(error));
    }

    fn send(&self, news: News) {
        if let Some(mailbox) = self.0.upgrade() {
            mailbox.send(news);
        }
    }
}
