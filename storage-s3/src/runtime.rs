//! Runs requests on threads of their own, for callers that block.

use std::sync::mpsc;

use rdd_core::{Error, Result};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::AbortHandle;

pub(crate) struct Background {
    handle: Handle,
    /// `None` only while dropping.
    runtime: Option<Runtime>,
}

impl Background {
    pub(crate) fn new() -> Result<Self> {
        let runtime = Builder::new_multi_thread()
            .worker_threads(2)
            .thread_name("rdd-s3")
            .enable_all()
            .build()?;
        Ok(Self { handle: runtime.handle().clone(), runtime: Some(runtime) })
    }

    pub(crate) fn start<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Pending<T> {
        let (sender, result) = mpsc::channel();
        let task = self.handle.spawn(async move {
            let _ = sender.send(work.await);
        });
        Pending { result, task: task.abort_handle() }
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        // A plain drop would panic within async code.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

/// A running request. Dropping it stops the request.
pub(crate) struct Pending<T> {
    result: mpsc::Receiver<Result<T>>,
    task: AbortHandle,
}

impl<T> Pending<T> {
    pub(crate) fn wait(self) -> Result<T> {
        self.result.recv().map_err(|_| {
            Error::invalid_input("the S3 client could not form its request")
                .advice("check the endpoint and the credentials for stray characters")
        })?
    }
}

impl<T> Drop for Pending<T> {
    fn drop(&mut self) {
        self.task.abort();
    }
}
