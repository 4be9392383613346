//! Clusters to test on, and ways to watch and to harm their processes.

use std::fs::{self, File};
use std::io::Write;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::{self, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{env, thread};

use rdd::events::{Event, TaskEnd};
use rdd::prelude::*;
use rdd::{ContextBuilder, Listener};
use rustix::process::{Pid, Signal, kill_process};

pub use crate::common::sorted;

/// Short enough to wait out, and long enough for a loaded machine.
pub const SHORT_TIMEOUT: Duration = Duration::from_secs(5);
const PATIENCE: Duration = Duration::from_secs(60);

/// A path of its own for each caller, and what is there is removed on drop. Nothing is made in
/// advance, because each executor also runs a test up to `build()`, and drops nothing.
pub struct Folder(PathBuf);

impl Folder {
    pub fn new() -> Self {
        let name = format!("cluster-{}-{}", process::id(), unique_number());
        Self(Path::new(env!("CARGO_TARGET_TMPDIR")).join(name))
    }

    pub fn is_empty(&self) -> bool {
        entries(&self.0) == 0
    }
}

impl Deref for Folder {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

pub fn unique_number() -> u32 {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

pub fn entries(folder: &Path) -> usize {
    fs::read_dir(folder).map_or(0, Iterator::count)
}

/// Notes that every process can write and read.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Notes(pub PathBuf);

impl Notes {
    /// True for exactly one caller.
    pub fn first(&self, name: &str) -> bool {
        File::create_new(self.path(name)).is_ok()
    }

    pub fn add(&self, name: &str, number: u32) {
        let mut file = File::options().create(true).append(true).open(self.path(name)).unwrap();
        file.write_all(format!("{number}\n").as_bytes()).unwrap();
    }

    /// All that was added under that name, sorted.
    pub fn read(&self, name: &str) -> Vec<u32> {
        let text = fs::read_to_string(self.path(name)).unwrap_or_default();
        sorted(text.lines().map(|line| line.parse().unwrap()).collect())
    }

    fn path(&self, name: &str) -> PathBuf {
        fs::create_dir_all(&self.0).unwrap();
        self.0.join(name)
    }
}

/// The events of a context.
#[derive(Default)]
pub struct Log(Mutex<Vec<Event>>);

impl Listener for Log {
    fn on_event(&self, event: &Event) {
        self.0.lock().unwrap().push(event.clone());
    }
}

impl Log {
    pub fn select<T>(&self, select: impl FnMut(&Event) -> Option<T>) -> Vec<T> {
        self.0.lock().unwrap().iter().filter_map(select).collect()
    }

    pub fn joined(&self) -> Vec<rdd::events::ExecutorInfo> {
        self.select(|event| match event {
            Event::ExecutorAdded(executor) => Some(executor.clone()),
            _ => None,
        })
    }

    /// Why each lost executor was lost.
    pub fn losses(&self) -> Vec<String> {
        self.select(|event| match event {
            Event::ExecutorRemoved(removal) => Some(removal.reason.clone()),
            _ => None,
        })
    }

    pub fn tasks(&self) -> Vec<TaskEnd> {
        self.select(|event| match event {
            Event::TaskEnded(end) => Some(end.clone()),
            _ => None,
        })
    }
}

/// A context on child processes, with its events, its scratch folder and notes.
pub struct Cluster {
    pub ctx: Context,
    pub log: Arc<Log>,
    pub notes: Broadcast<Notes>,
    pub scratch: Folder,
    _notes_folder: Folder,
}

impl Cluster {
    /// With one core for each executor.
    pub fn new(executors: usize) -> Self {
        Self::with(executors, |builder| builder)
    }

    pub fn with(executors: usize, adjust: impl FnOnce(ContextBuilder) -> ContextBuilder) -> Self {
        let (log, scratch, notes_folder) = (Arc::<Log>::default(), Folder::new(), Folder::new());
        let builder = Context::builder()
            .master(&format!("local-cluster[{executors},1]"))
            .scratch_dir(&*scratch)
            .listener(log.clone());
        let ctx = adjust(builder).build().unwrap();
        wait_until("all executors have joined", || log.joined().len() >= executors);
        let notes = ctx.broadcast(Notes(notes_folder.to_path_buf()));
        Self { ctx, log, notes, scratch, _notes_folder: notes_folder }
    }
}

impl Deref for Cluster {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.ctx
    }
}

/// What can befall an executor.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub enum Fault {
    Kill,
    Freeze,
}

impl Fault {
    pub fn noticed_soon(self, builder: ContextBuilder) -> ContextBuilder {
        match self {
            Self::Kill => builder,
            Self::Freeze => builder.executor_timeout(SHORT_TIMEOUT),
        }
    }

    /// Once this returns, the process does nothing more.
    pub fn strike(self, process: u32) {
        signal(process, if matches!(self, Self::Kill) { Signal::KILL } else { Signal::STOP });
        // One thread takes a signal to stop, and the others run on until it gets a core.
        wait_until("the process is still", || matches!(state(process), None | Some('T' | 'Z')));
    }
}

pub fn signal(process: u32, signal: Signal) {
    kill_process(Pid::from_raw(process as i32).unwrap(), signal).unwrap();
}

/// An orphan that nobody has reaped counts as ended.
pub fn is_running(process: u32) -> bool {
    state(process).is_some_and(|state| state != 'Z')
}

/// The letter that `ps` shows for it.
fn state(process: u32) -> Option<char> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    status.split_once("State:\t")?.1.chars().next()
}

/// The process that computes each of that many partitions.
pub fn processes(ctx: &Context, partitions: usize) -> Vec<u32> {
    ctx.range(0..partitions as i64, partitions).map(|_| process::id()).collect().unwrap()
}

pub fn assert_shuffles(ctx: &Context) {
    let sums = ctx.range(0..100, 4).map(|n| (n % 2, n)).reduce_by_key(|a, b| a + b);
    assert_eq!(sorted(sums.collect().unwrap()), [(0, 2450), (1, 2500)]);
}

/// Looks at the variables of a program that each of four tasks starts.
pub fn assert_programs_inherit_no_secret(ctx: &Context) {
    let outputs = ctx.range(0..4, 4).map(|_| Command::new("env").output().unwrap().stdout);
    for output in outputs.collect().unwrap() {
        let variables = String::from_utf8_lossy(&output);
        assert!(variables.contains("PATH="));
        for name in ["RDD_JOIN", "RDD_SECRET"] {
            assert!(!variables.contains(name), "a program inherits {name}");
        }
    }
}

pub fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

pub fn sleep_for_ever() -> ! {
    loop {
        thread::park();
    }
}

pub fn distinct<T: Ord>(values: Vec<T>) -> Vec<T> {
    let mut values = sorted(values);
    values.dedup();
    values
}

#[track_caller]
pub fn assert_mentions(text: &impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in: {text}");
    }
}

/// Runs the calling test again, alone.
pub fn this_test() -> Command {
    this_test_in(Command::new(env::current_exe().unwrap()))
}

/// As [`this_test`], through a command that runs a test executable.
pub fn this_test_in(mut command: Command) -> Command {
    command.args([thread::current().name().unwrap(), "--exact", "--nocapture"]);
    command.stdin(Stdio::null()).stdout(Stdio::null());
    command
}

pub fn start(command: &mut Command) -> Running {
    Running(command.spawn().unwrap())
}

/// A process that is killed on drop, so that a failed test leaves none behind.
pub struct Running(pub process::Child);

impl Running {
    pub fn exit_code(&mut self) -> Option<i32> {
        wait_until("the process has ended", || self.0.try_wait().unwrap().is_some());
        self.0.wait().unwrap().code()
    }

    /// All that it wrote to a piped standard error.
    pub fn errors(&mut self) -> String {
        std::io::read_to_string(self.0.stderr.take().unwrap()).unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
