//! Wakes the scheduler when a wait is over. Most contexts never need it, and get no thread for it.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};
use std::{io, thread};

use crate::machine::Time;

/// What the alarm's thread calls when the time has come.
pub type Bell = Arc<dyn Fn() + Send + Sync>;

pub struct Alarm {
    origin: Instant,
    bell: Bell,
    /// Tells the thread when to ring. Dropping it ends the thread.
    delays: Option<Sender<Duration>>,
    set_for: Option<Time>,
}

impl Alarm {
    pub fn new(bell: Bell) -> Self {
        Self { origin: Instant::now(), bell, delays: None, set_for: None }
    }

    pub fn now(&self) -> Time {
        self.origin.elapsed()
    }

    /// Makes sure that it rings at the given time or earlier.
    pub fn ring_by(&mut self, time: Time) -> io::Result<()> {
        if self.set_for.is_some_and(|earlier| earlier <= time) {
            return Ok(());
        }
        let delay = time.saturating_sub(self.now());
        let delays = match &mut self.delays {
            Some(delays) => delays,
            none => none.insert(start_thread(self.bell.clone())?),
        };
        delays.send(delay).map_err(io::Error::other)?;
        self.set_for = Some(time);
        Ok(())
    }

    pub fn has_rung(&mut self) {
        self.set_for = None;
    }
}

fn start_thread(bell: Bell) -> io::Result<Sender<Duration>> {
    let (sender, delays) = mpsc::channel();
    thread::Builder::new().name("rdd-alarm".into()).spawn(move || ring(&delays, &bell))?;
    Ok(sender)
}

fn ring(delays: &Receiver<Duration>, bell: &Bell) {
    let mut delay = Duration::MAX;
    loop {
        delay = match delays.recv_timeout(delay) {
            Ok(delay) => delay,
            Err(RecvTimeoutError::Timeout) => {
                bell();
                Duration::MAX
            }
            Err(RecvTimeoutError::Disconnected) => return,
        };
    }
}
