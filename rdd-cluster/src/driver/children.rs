//! The launcher of `local-cluster`, whose executors are children of the driver.
//!
//! A child's standard output is a socket. Its ticket goes in there, so that the secret is in no
//! variable which the child's own children would inherit. Out comes what it prints: first the
//! program's output up to `build()`, which the driver has printed already, then [`JOINED`], and
//! then the output of closures.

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
use crate::variables::PARENT_DRIVER;
use crate::{Deployment, ExecutorSpec, Launcher, executable};

const MAX_EXECUTORS: usize = 1024;
/// An executor is not replaced after this many in a row have ended without joining.
const MAX_FAILED_STARTS: u32 = 3;
/// The replacement for an executor that lived less than this waits a little longer each time.
const SHORT_LIFE: Duration = Duration::from_secs(5);
const PAUSE_STEP: Duration = Duration::from_millis(50);
const MAX_PAUSE: Duration = Duration::from_secs(2);
/// A process closes its connections a moment before it has an exit status.
const DYING_TIME: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(2);
const KEPT_OUTPUT_BYTES: usize = 2000;

pub struct ChildLauncher {
    driver: Address,
    scratch_dir: Option<PathBuf>,
}

impl ChildLauncher {
    pub fn new(driver: &Address, config: &Config) -> Self {
        Self { driver: driver.clone(), scratch_dir: config.scratch_dir.clone() }
    }
}

impl Launcher for ChildLauncher {
    fn can_resize(&self) -> bool {
        true
    }

    fn launch(&self, spec: &ExecutorSpec) -> Result<Box<dyn Deployment>> {
        let (wanted, seats) = (spec.executors().unwrap_or(1), spec.max_executors().unwrap_or(1));
        if seats > MAX_EXECUTORS {
            let problem = format!("local-cluster runs at most {MAX_EXECUTORS} executors");
            return Err(Error::invalid_input(problem));
        }
        let mut children = Children {
            spec: spec.clone(),
            driver: self.driver.clone(),
            scratch_dir: self.scratch_dir.clone(),
            seats: Vec::new(),
            wanted,
            leaving: Vec::new(),
            last_failure: String::new(),
        };
        for seat in 0..seats {
            let child = (seat < wanted).then(|| Child::start(spec, &self.driver)).transpose()?;
            children.seats.push(Seat {
                child,
                due: Instant::now(),
                failed_starts: 0,
                short_lives: 0,
                last_end: None,
            });
        }
        Ok(Box::new(children))
    }
}

struct Children {
    spec: ExecutorSpec,
    driver: Address,
    scratch_dir: Option<PathBuf>,
    seats: Vec<Seat>,
    /// How many seats to keep filled.
    wanted: usize,
    /// Those that have got SIGTERM, and have made room for their replacements.
    leaving: Vec<Child>,
    last_failure: String,
}

/// The place of one executor and of those that replace it.
struct Seat {
    child: Option<Child>,
    /// When to start the next one.
    due: Instant,
    failed_starts: u32,
    short_lives: u32,
    /// The name of the last child, and how it ended.
    last_end: Option<(String, ExitStatus)>,
}

impl Seat {
    /// Ends the child if it still runs. Says what happened if it had never joined.
    fn vacate(&mut self) -> Option<String> {
        let mut child = self.child.take()?;
        self.last_end = child.status().map(|status| (child.name(), status));
        let failure = child.end();
        self.failed_starts = if failure.is_some() { self.failed_starts + 1 } else { 0 };
        self.short_lives =
            if child.started.elapsed() < SHORT_LIFE { self.short_lives + 1 } else { 0 };
        self.due =
            Instant::now() + (PAUSE_STEP * self.short_lives.saturating_sub(1)).min(MAX_PAUSE);
        failure
    }

    fn is_given_up(&self) -> bool {
        self.failed_starts >= MAX_FAILED_STARTS
    }
}

impl Children {
    fn seat_of(&mut self, name: &str) -> Option<&mut Seat> {
        self.seats.iter_mut().find(|seat| seat.child.as_ref().is_some_and(|it| it.name() == name))
    }

    /// Removes the folders of executors that were killed.
    fn reclaim_scratch(&self) {
        drop(Scratch::new(self.scratch_dir.as_deref()));
    }
}

impl Deployment for Children {
    fn maintain(&mut self) -> Result<()> {
        for seat in &mut self.seats {
            if seat.child.as_mut().is_some_and(Child::has_ended)
                && let Some(failure) = seat.vacate()
            {
                self.last_failure = failure;
            }
        }
        self.leaving.retain_mut(|child| !child.has_ended());
        let running = self.seats.iter().filter(|seat| seat.child.is_some()).count();
        let vacant = self.seats.iter_mut().filter(|seat| seat.child.is_none());
        for seat in vacant.take(self.wanted.saturating_sub(running)) {
            if !seat.is_given_up() && seat.due <= Instant::now() {
                match Child::start(&self.spec, &self.driver) {
                    Ok(child) => seat.child = Some(child),
                    Err(error) => {
                        seat.failed_starts += 1;
                        self.last_failure = error.to_string();
                    }
                }
            }
        }
        if running == 0 && self.seats[..self.wanted.max(1)].iter().all(Seat::is_given_up) {
            return Err(Error::other(format!("each failed to start {MAX_FAILED_STARTS} times")));
        }
        Ok(())
    }

    fn resize(&mut self, executors: usize) {
        self.wanted = executors;
    }

    fn executor_leaving(&mut self, name: &str) {
        let child = self.seat_of(name).and_then(|seat| seat.child.take());
        self.leaving.extend(child);
    }

    fn cause_of_loss(&mut self, name: &str) -> Option<String> {
        let (start, mut ends) = (Instant::now(), self.seats.iter().flat_map(|seat| &seat.last_end));
        let mut status = ends.find(|(other, _)| other == name).map(|&(_, status)| status);
        while status.is_none() && start.elapsed() < DYING_TIME {
            thread::sleep(POLL_INTERVAL);
            status = self.seat_of(name)?.child.as_mut()?.status();
        }
        status.map(|status| format!("its process ended with {status}"))
    }

    fn executor_lost(&mut self, name: &str) {
        self.leaving.retain(|child| child.name() != name);
        if let Some(seat) = self.seat_of(name) {
            seat.vacate();
        }
        self.reclaim_scratch();
    }

    fn report(&mut self) -> String {
        let arguments = self.spec.arguments();
        let running = self.seats.iter().filter(|seat| seat.child.is_some()).count();
        format!(
            "An executor is this program, run again with the arguments {arguments:?} and no \
             standard input, so build the context before anything that cannot be done twice. \
             {running} are running. {}",
            self.last_failure
        )
    }

    fn stop(mut self: Box<Self>) -> Result<()> {
        self.seats.clear();
        self.leaving.clear();
        self.reclaim_scratch();
        Ok(())
    }
}

/// One process. Dropping it kills it.
struct Child {
    process: process::Child,
    started: Instant,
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
            let process = executable::command()?
                .args(spec.arguments())
                .env(PARENT_DRIVER, process::id().to_string())
                .stdin(Stdio::null())
                .stdout(OwnedFd::from(childs_end))
                .spawn()?;
            let mut child = Self { process, started: Instant::now(), socket, forwarder: None };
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
        Some(format!("The last one ended before it joined ({status}).{printed}{output}"))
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
