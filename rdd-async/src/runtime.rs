//! Runs futures on threads of their own, for callers that block.

use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use rdd_core::{Error, ErrorKind, Result, TaskContext};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::AbortHandle;

const CANCEL_CHECK_INTERVAL: Duration = Duration::from_millis(100);

/// A runtime, which ends with the last clone.
#[derive(Clone)]
pub(crate) struct Background {
    handle: Handle,
    _owner: Arc<Owner>,
}

/// Holds `None` only while dropping.
struct Owner(Option<Runtime>);

impl Background {
    pub(crate) fn new(threads: usize) -> Result<Self> {
        let runtime = Builder::new_multi_thread()
            .worker_threads(threads.max(1))
            .thread_name("rdd-async")
            .enable_all()
            .build()?;
        Ok(Self { handle: runtime.handle().clone(), _owner: Arc::new(Owner(Some(runtime))) })
    }

    pub(crate) fn handle(&self) -> &Handle {
        &self.handle
    }

    pub(crate) fn start<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Pending<T> {
        let (sender, result) = mpsc::channel();
        let task = self.handle.spawn(async move {
            let outcome = AssertUnwindSafe(work).catch_unwind().await;
            let _ = sender.send(outcome.unwrap_or_else(|panic| Err(panicked(&*panic))));
        });
        Pending { result, task: task.abort_handle() }
    }

    pub(crate) fn host<T>(&self, value: T) -> Hosted<T> {
        Hosted { value: Some(value), runtime: self.clone() }
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        // A plain drop would panic within async code.
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

fn panicked(panic: &(dyn Any + Send)) -> Error {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
    Error::new(ErrorKind::Panicked, format!("an async backend panicked: {text}"))
}

fn lost() -> Error {
    Error::other("an async backend was used after it had panicked or stopped")
}

/// A running future. Dropping this stops it.
pub(crate) struct Pending<T> {
    result: mpsc::Receiver<Result<T>>,
    task: AbortHandle,
}

impl<T> Pending<T> {
    pub(crate) fn wait(self) -> Result<T> {
        self.result.recv().map_err(|_| lost())?
    }

    /// For work that changes nothing, and so may be given up with the task that waits for it.
    pub(crate) fn wait_unless_cancelled(self) -> Result<T> {
        loop {
            match self.result.recv_timeout(CANCEL_CHECK_INTERVAL) {
                Err(mpsc::RecvTimeoutError::Timeout) => {
                    TaskContext::get().map_or(Ok(()), |task| task.check_cancelled())?;
                }
                result => return result.map_err(|_| lost())?,
            }
        }
    }
}

impl<T> Drop for Pending<T> {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// A backend's value, such as a writer, that is used and dropped only within the runtime.
pub(crate) struct Hosted<V> {
    /// `None` once it has been consumed, or lost in a panic.
    value: Option<V>,
    runtime: Background,
}

impl<V: Send + 'static> Hosted<V> {
    pub(crate) fn runtime(&self) -> &Background {
        &self.runtime
    }

    pub(crate) fn get(&self) -> Result<&V> {
        self.value.as_ref().ok_or_else(lost)
    }

    pub(crate) fn with<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&mut V) -> BoxFuture<'_, T> + Send + 'static,
    ) -> Result<T> {
        let (value, answer) = self.consume(|mut value| async move {
            let answer = work(&mut value).await;
            Ok((value, answer))
        })?;
        self.value = Some(value);
        Ok(answer)
    }

    pub(crate) fn consume<T: Send + 'static, F: Future<Output = Result<T>> + Send>(
        &mut self,
        work: impl FnOnce(V) -> F + Send + 'static,
    ) -> Result<T> {
        let value = self.value.take().ok_or_else(lost)?;
        self.runtime.start(async move { work(value).await }).wait()
    }
}

impl<V> Drop for Hosted<V> {
    fn drop(&mut self) {
        // Clients often spawn their clean-up when they are dropped.
        let _within = self.runtime.handle.enter();
        self.value = None;
    }
}
