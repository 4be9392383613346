//! The signals that would end an executor with its files in place.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use rdd_core::{Error, Result};
use tokio::signal::unix::{SignalKind, signal};

use super::ticket::Origin;

/// Resolves to the name of the first signal that asks the executor to stop.
#[derive(Clone)]
pub struct StopSignal(Shared<BoxFuture<'static, &'static str>>);

impl StopSignal {
    /// Takes the signals over for the rest of the process's life. Call it inside the runtime.
    pub fn install(origin: Origin) -> Result<Self> {
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        // What a terminal sends also reaches the children of a driver. They leave it to the
        // driver, and follow if it exits. Other executors leave SIGHUP alone, for `nohup` to work.
        let is_child = origin == Origin::Child;
        if is_child {
            drop(signal(SignalKind::hangup())?);
        }
        let raised = async move {
            tokio::select! {
                _ = interrupt.recv(), if !is_child => "SIGINT",
                _ = terminate.recv() => "SIGTERM",
            }
        };
        Ok(Self(raised.boxed().shared()))
    }

    /// As [`unless_raised`](Self::unless_raised), but after SIGTERM it calls `give_notice`, and
    /// lets `work` go on for up to `grace` before it fails.
    pub async fn with_grace<T>(
        &self,
        grace: Duration,
        give_notice: impl FnOnce(),
        work: impl Future<Output = T>,
    ) -> Result<T> {
        let mut work = std::pin::pin!(work);
        let done = self.unless_raised(&mut work).await;
        if done.is_err() && self.0.peek() == Some(&"SIGTERM") {
            give_notice();
            let _ = tokio::time::timeout(grace, work).await;
        }
        done
    }

    /// Waits for `work`, and fails if a signal comes first.
    pub async fn unless_raised<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        tokio::select! {
            done = work => Ok(done),
            name = self.0.clone() => Err(Error::other(format!("it got {name}"))),
        }
    }
}
