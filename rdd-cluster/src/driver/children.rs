//! The launcher of `local-cluster`, whose executors are children of the driver.
//!
//! A child's standard output is a socket. Its ticket goes in there, so that the secret is in no
//! variable which the child's own children would inherit. Out comes what it prints: first the
//! program's output up to `build()`, which the driver has printed already, then [`JOINED`], and
//! then the output of closures.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{self, ExitStatus, Stdio};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rdd_core::{Error, Result, Scratch};

use crate::config::Config;
use crate::executor::{ChildTicket, JOINED};
use crate::net::Address;
use crate::starts::Starts;
use crate::variables::{PARENT_DRIVER, withhold_secrets};
use crate::{Deployment, ExecutorSpec, executable};

const MAX_EXECUTORS: usize = 1024;
/// A process closes its connections a moment before it has an exit status.
const DYING_TIME: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(2);
const KEPT_OUTPUT_BYTES: usize = 2000;

pub fn launch(
    spec: &ExecutorSpec,
    driver: &Address,
    config: &Config,
) -> Result<Box<dyn Deployment>> {
    if spec.max_executors() > Some(MAX_EXECUTORS) {
        let problem = format!("local-cluster runs at most {MAX_EXECUTORS} executors");
        return Err(Error::invalid_input(problem));
    }
    let wanted = spec.executors().unwrap_or(1);
    let running = (0..wanted).map(|_| Child::start(spec, driver));
    Ok(Box::new(Children {
        spec: spec.clone(),
        driver: driver.clone(),
        scratch_dir: config.scratch_dir.clone(),
        running: running.collect::<Result<_>>()?,
        wanted,
        leaving: Vec::new(),
        ends: HashMap::new(),
        starts: Starts::default(),
    }))
}

struct Children {
    spec: ExecutorSpec,
    driver: Address,
    scratch_dir: Option<PathBuf>,
    running: Vec<Child>,
    wanted: usize,
    /// Those that have got SIGTERM, and have made room for their replacements.
    leaving: Vec<Child>,
    /// How those ended that had joined, until the driver has given up on them.
    ends: HashMap<String, ExitStatus>,
    starts: Starts,
}

impl Children {
    /// Removes the folders of executors that were killed.
    fn reclaim_scratch(&self) {
        drop(Scratch::new(self.scratch_dir.as_deref()));
    }
}

impl Deployment for Children {
    fn maintain(&mut self) -> Result<()> {
        for mut child in self.running.extract_if(.., Child::has_ended) {
            match child.end() {
                Some(failure) => self.starts.failed(failure),
                None => self.ends.extend(child.status().map(|status| (child.name(), status))),
            }
        }
        self.leaving.retain_mut(|child| !child.has_ended());
        if self.starts.begin_round(self.running.len(), self.wanted)? {
            for _ in self.running.len()..self.wanted {
                match Child::start(&self.spec, &self.driver) {
                    Ok(child) => self.running.push(child),
                    Err(error) => self.starts.failed(error),
                }
            }
        }
        Ok(())
    }

    fn resize(&mut self, executors: usize) {
        self.wanted = executors;
    }

    fn executor_joined(&mut self) {
        self.starts.succeeded();
    }

    fn executor_leaving(&mut self, name: &str) {
        self.starts.succeeded();
        self.leaving.extend(self.running.extract_if(.., |child| child.name() == name));
    }

    fn cause_of_loss(&mut self, name: &str) -> Option<String> {
        let (start, mut status) = (Instant::now(), self.ends.get(name).copied());
        while status.is_none() && start.elapsed() < DYING_TIME {
            thread::sleep(POLL_INTERVAL);
            status = self.running.iter_mut().find(|child| child.name() == name)?.status();
        }
        status.map(|status| format!("its process ended with {status}"))
    }

    fn executor_lost(&mut self, name: &str) {
        self.executor_leaving(name);
        self.leaving.retain(|child| child.name() != name);
        self.ends.remove(name);
        self.reclaim_scratch();
    }

    fn report(&mut self) -> String {
        let arguments = self.spec.arguments();
        let running = self.running.len();
        format!(
            "An executor is this program, run again with the arguments {arguments:?} and no \
             standard input, so build the context before anything that cannot be done twice. \
             {running} are running. {}",
            self.starts.last_failure().unwrap_or_default()
        )
    }

    fn stop(mut self: Box<Self>) -> Result<()> {
        self.running.clear();
        self.leaving.clear();
        self.reclaim_scratch();
        Ok(())
    }
}

/// One process. Dropping it kills it.
struct Child {
    process: process::Child,
    socket: UnixStream,
    /// Gives the end of the child's output if it never joined.
    forwarder: Option<JoinHandle<Option<String>>>,
}

impl Child {
    fn start(spec: &ExecutorSpec, driver: &Address) -> Result<Self> {
        let start = || -> Result<Self> {
            let (mut socket, childs_end) = UnixStream::pair()?;
            let secret = spec.secret().expose().to_owned();
            let ticket = ChildTicket { driver: driver.clone(), secret };
            socket.write_all(&rdd_codec::to_vec(&ticket)?)?;
            let output = socket.try_clone()?;
            let process = withhold_secrets(&mut executable::command()?)
                .args(spec.arguments())
                .env(PARENT_DRIVER, process::id().to_string())
                .stdin(Stdio::null())
                .stdout(OwnedFd::from(childs_end))
                .spawn()?;
            let mut child = Self { process, socket, forwarder: None };
            let forwarder = thread::Builder::new().name("rdd-output".into());
            child.forwarder = Some(forwarder.spawn(|| forward(output))?);
            Ok(child)
        };
        start()
            .map_err(|error| error.context(format_args!("running {}", spec.executable().display())))
    }

    fn name(&self) -> String {
        self.process.id().to_string()
    }

    fn status(&mut self) -> Option<ExitStatus> {
        self.process.try_wait().ok()?
    }

    fn has_ended(&mut self) -> bool {
        !matches!(self.process.try_wait(), Ok(None))
    }

    /// Kills it and passes on the rest of its output. Says what happened if it had never joined.
    fn end(&mut self) -> Option<String> {
        let _ = self.process.kill();
        let status = self.process.wait().map_or_else(|error| error.to_string(), |s| s.to_string());
        // A process that a closure started may hold the other end open.
        let _ = self.socket.shutdown(Shutdown::Read);
        let output = self.forwarder.take()?.join().ok()??;
        let printed = if output.is_empty() { "" } else { " Its output ended with:\n" };
        Some(format!("an executor ended before it joined ({status}).{printed}{output}"))
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.end();
    }
}

/// Copies what follows [`JOINED`] to our own output, in whole lines. If that never comes, gives
/// the end of what did.
fn forward(output: UnixStream) -> Option<String> {
    let mut output = BufReader::new(output);
    let mut text = Vec::new();
    while !text.ends_with(JOINED) {
        text.drain(..text.len().saturating_sub(KEPT_OUTPUT_BYTES));
        if !matches!(output.read_until(b'\n', &mut text), Ok(1..)) {
            return Some(String::from_utf8_lossy(&text).trim().to_owned());
        }
    }
    // Not through `Stdout`, whose lock the program may hold while it waits for a job.
    let mut ours = io::stdout().as_fd().try_clone_to_owned().map(File::from);
    loop {
        text.clear();
        if !matches!(output.read_until(b'\n', &mut text), Ok(1..)) {
            return None;
        }
        if let Ok(ours) = &mut ours {
            // Reading goes on even if nobody takes our output, or the child would block.
            let _ = ours.write_all(&text);
        }
    }
}
