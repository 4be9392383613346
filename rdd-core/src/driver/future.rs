//! A job that runs in the background.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::thread::{self, JoinHandle};

use futures_channel::oneshot;

use super::{Driver, Job, JobState};
use crate::{CallSite, Error, JobId, Result};

/// The result of a job that has started. Await it on any runtime, or [`wait`](Self::wait) for it.
///
/// The job runs whether or not this is polled. Dropping this cancels it.
#[must_use = "dropping it cancels the job"]
pub struct JobFuture<T> {
    /// An error if the job could not start.
    job: Result<Background>,
    result: oneshot::Receiver<Result<T>>,
}

/// The thread that waits for the job's rounds, as the caller of an action does.
struct Background {
    state: Arc<JobState>,
    thread: Option<JoinHandle<()>>,
}

impl Driver {
    /// As [`job`](Self::job), on a thread of its own.
    pub(crate) fn spawn_job<T: Send + 'static>(
        &self,
        site: CallSite,
        body: impl FnMut(&Job) -> Result<T> + Send + 'static,
    ) -> JobFuture<T> {
        let (sender, result) = oneshot::channel();
        let job = self.open_job(site).and_then(|job| {
            Background::start(job, Box::new(|job| drop(sender.send(job.complete(body)))))
        });
        JobFuture { job, result }
    }
}

impl Background {
    fn start(job: Job, run: Box<dyn FnOnce(Job) + Send>) -> Result<Self> {
        let state = job.state().clone();
        let thread =
            thread::Builder::new().name(format!("rdd-job-{}", state.info.job)).spawn(|| run(job));
        let thread =
            thread.map_err(|error| Error::from(error).context("starting a thread for a job"))?;
        Ok(Self { state, thread: Some(thread) })
    }

    fn join(&mut self) {
        // A waker may poll or drop the future on the job's own thread.
        let other = self.thread.take().filter(|it| it.thread().id() != thread::current().id());
        drop(other.map(JoinHandle::join));
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.state.cancel("by dropping its future");
        // This is quick, as the thread waits for no task. Afterwards the job no longer keeps the
        // context's threads and scratch files alive.
        self.join();
    }
}

impl<T> JobFuture<T> {
    /// Blocks until the job has ended.
    pub fn wait(mut self) -> Result<T> {
        self.job.as_mut().map_err(|error| error.clone())?.join();
        self.result.try_recv().ok().flatten().unwrap_or_else(no_result)
    }

    /// Cancels the job. Unless it has ended, its result is then an error.
    pub fn cancel(&self) {
        if let Ok(job) = &self.job {
            job.state.cancel("through its future");
        }
    }

    /// Whether the job has ended.
    pub fn is_finished(&self) -> bool {
        let thread = self.job.as_ref().ok().and_then(|job| job.thread.as_ref());
        thread.is_none_or(JoinHandle::is_finished)
    }

    /// The id of the job; `None` if it could not start.
    pub fn job_id(&self) -> Option<JobId> {
        self.job.as_ref().ok().map(|job| job.state.info.job)
    }
}

impl<T> Future for JobFuture<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        if let Err(error) = &self.job {
            return Poll::Ready(Err(error.clone()));
        }
        Pin::new(&mut self.result).poll(context).map(|sent| sent.unwrap_or_else(|_| no_result()))
    }
}

impl<T> fmt::Debug for JobFuture<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("JobFuture").field(&self.job_id()).finish()
    }
}

fn no_result<T>() -> Result<T> {
    Err(Error::other("the job has no result, or it was taken already"))
}
