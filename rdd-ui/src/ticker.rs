//! Periodic work, away from the scheduler's threads.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use rdd_core::Result;

/// A thread that calls a function at intervals until this is dropped.
pub struct Ticker {
    _stop: mpsc::Sender<()>,
}

impl Ticker {
    pub fn start(name: &str, interval: Duration, tick: impl Fn() + Send + 'static) -> Result<Self> {
        let (stop, stopped) = mpsc::channel();
        thread::Builder::new().name(name.into()).spawn(move || {
            while stopped.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
                tick();
            }
        })?;
        Ok(Self { _stop: stop })
    }
}
