//! The `srun` processes of one context, none of which outlives the driver.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStderr, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rdd_core::{Error, Result};
use rdd_sync::Mutex;
use rustix::process::{Pid, Signal, kill_process};

use crate::engines::LOG_LINES;
use crate::variables::withhold_secrets;

/// The read ends when the driver does. Executors then exit by themselves, and after a moment for
/// that, the signal makes each `srun` that is left cancel its job, be it running or still queued.
const WATCHDOG: &str = "trap '' HUP INT; read -r _; sleep 3; kill -s TERM 0";
/// How long an `srun` has to cancel its job before it is killed.
const CANCEL_TIME: Duration = Duration::from_secs(10);
/// How long the last output of an `srun` that has ended is waited for.
const DRAIN_TIME: Duration = Duration::from_secs(1);

/// A process group, which keeps Ctrl-C from `srun` and is ended by its leader if the driver dies.
pub struct Group {
    watchdog: Child,
}

impl Group {
    pub fn new() -> Result<Self> {
        let watchdog = Command::new("/bin/sh")
            .args(["-c", WATCHDOG])
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
        Ok(Self {
            watchdog: watchdog.map_err(|error| Error::from(error).context("running /bin/sh"))?,
        })
    }

    pub fn spawn(&self, mut srun: Command) -> Result<Srun> {
        withhold_secrets(&mut srun).process_group(self.watchdog.id().cast_signed());
        let mut process =
            srun.stdin(Stdio::null()).stderr(Stdio::piped()).spawn().map_err(|error| {
                let error = Error::from(error).context("running srun");
                error.advice("start the driver on a machine that has Slurm's commands on its PATH")
            })?;
        let errors = process.stderr.take();
        let mut srun = Srun { process, log: Arc::default(), forwarder: None, dismissed: None };
        let log = srun.log.clone();
        let forward = move || errors.map_or((), |errors| forward(errors, &log));
        srun.forwarder = Some(thread::Builder::new().name("rdd-srun".into()).spawn(forward)?);
        Ok(srun)
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let _ = self.watchdog.kill();
        let _ = self.watchdog.wait();
    }
}

/// One `srun`. Dropping it kills it.
pub struct Srun {
    process: Child,
    log: Arc<Mutex<Log>>,
    forwarder: Option<JoinHandle<()>>,
    dismissed: Option<Instant>,
}

/// The end of the standard error of an `srun` and its executor.
#[derive(Default)]
struct Log {
    lines: VecDeque<String>,
    /// Once it is told to cancel its job, what `srun` says about that is of no interest.
    is_dismissed: bool,
}

impl Srun {
    /// `None` while it runs.
    pub fn status(&mut self) -> Option<ExitStatus> {
        // If the program ignores SIGCHLD, the status of a child that has ended is lost.
        self.process.try_wait().unwrap_or(Some(ExitStatus::default()))
    }

    /// Tells it to cancel its job.
    pub fn dismiss(&mut self) {
        if self.dismissed.is_none() && self.status().is_none() {
            self.log.lock().is_dismissed = true;
            let _ = kill_process(Pid::from_child(&self.process), Signal::TERM);
        }
        self.dismissed.get_or_insert_with(Instant::now);
    }

    /// Whether it has ended since it was dismissed, or has had its time for that.
    pub fn has_left(&mut self) -> bool {
        self.status().is_some() || self.dismissed.is_some_and(|at| at.elapsed() > CANCEL_TIME)
    }

    /// A sentence with the end of its standard error, to append to another; or nothing.
    pub fn log(&self) -> String {
        match &mut self.log.lock().lines {
            lines if lines.is_empty() => String::new(),
            lines => format!(" Its log ends with:\n{}", lines.make_contiguous().join("\n")),
        }
    }

    /// As [`log`](Self::log), for one that has ended.
    pub fn into_log(mut self) -> String {
        self.drain();
        self.log()
    }

    fn drain(&mut self) {
        let (Some(forwarder), start) = (self.forwarder.take(), Instant::now()) else {
            return;
        };
        while !forwarder.is_finished() && start.elapsed() < DRAIN_TIME {
            thread::sleep(Duration::from_millis(2));
        }
    }
}

impl Drop for Srun {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
        self.drain();
    }
}

/// Copies whole lines to our own standard error, and keeps the last ones.
fn forward(errors: ChildStderr, log: &Mutex<Log>) {
    // Not through `Stderr`, whose lock the program may hold while it waits for a job.
    let mut ours = io::stderr().as_fd().try_clone_to_owned().map(File::from);
    for line in BufReader::new(errors).split(b'\n').map_while(io::Result::ok) {
        let mut log = log.lock();
        if log.is_dismissed && (line.starts_with(b"srun: ") || line.starts_with(b"slurmstepd")) {
            continue;
        }
        if log.lines.len() == LOG_LINES {
            log.lines.pop_front();
        }
        log.lines.push_back(String::from_utf8_lossy(&line).into_owned());
        drop(log);
        if let Ok(ours) = &mut ours {
            // Reading goes on even if nobody takes our output, or `srun` would block.
            let _ = ours.write_all(&[&line[..], b"\n"].concat());
        }
    }
}
