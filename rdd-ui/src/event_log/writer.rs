//! Writes events to a file as they happen.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use rdd_core::events::{Event, Listener};
use rdd_core::storage::close_file;
use rdd_core::{Error, Result};
use rdd_sync::Mutex;
use serde::Serialize;

use super::{FORMAT, Header, Line, VERSION};
use crate::clock::{Clock, Micros};
use crate::terminal;
use crate::ticker::Ticker;

const BUFFER_BYTES: usize = 64 << 10;
/// The most that a crash takes off the log, and then only events of tasks and the cache.
const FLUSH_EVERY: Duration = Duration::from_millis(200);
/// A line comes at least this often, so that the log tells when a killed program last lived.
const HEARTBEAT: Micros = 1_000_000;
/// Between jobs the gap may grow to this part of the pause, or an idle service would fill the disk.
const IDLE_SHARE: u64 = 100;
const NAME_IN_A_FOLDER: &str = "events.jsonl";

/// Records every event in a file that `rdd-report` can show.
pub struct EventLog {
    output: Arc<Output>,
    _ticker: Ticker,
}

struct Output {
    path: PathBuf,
    clock: Clock,
    last_line: AtomicU64,
    last_event: AtomicU64,
    running_jobs: AtomicU64,
    has_ended: AtomicBool,
    /// `None` once a write has failed, or the log is closed.
    file: Mutex<Option<BufWriter<File>>>,
}

impl EventLog {
    /// Starts a log at `path`, or in it if it is a folder.
    ///
    /// Nothing is overwritten: if `events.jsonl` has contents, the log is `events-2.jsonl`.
    pub fn create(path: &Path) -> Result<Self> {
        let is_folder = path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator);
        let wanted = if is_folder { path.join(NAME_IN_A_FOLDER) } else { path.to_owned() };
        let clock = Clock::start();
        let started_unix_ms = clock.started_unix_ms;
        let header = Header { format: FORMAT.into(), version: VERSION, started_unix_ms };
        let (path, file) = claim(&wanted, &header).map_err(|error| {
            Error::from(error)
                .context(format_args!("cannot create the event log {}", wanted.display()))
                .advice("set RDD_EVENT_LOG to a local path that can be written")
        })?;
        if path != wanted && !is_folder {
            let (wanted, path) = (wanted.display(), path.display());
            terminal::warn(&format!("{wanted} exists, so the event log is {path}"));
        }
        let file = Mutex::new(Some(BufWriter::with_capacity(BUFFER_BYTES, file)));
        let (last_line, last_event, running_jobs, has_ended) = Default::default();
        let output =
            Arc::new(Output { path, clock, last_line, last_event, running_jobs, has_ended, file });
        let ticked = output.clone();
        let ticker = Ticker::start("rdd-event-log", FLUSH_EVERY, move || ticked.tick())?;
        Ok(Self { output, _ticker: ticker })
    }

    /// The file that is being written.
    pub fn path(&self) -> &Path {
        &self.output.path
    }
}

impl Listener for EventLog {
    fn on_event(&self, event: &Event) {
        match event {
            Event::JobStarted(_) => {
                self.output.running_jobs.fetch_add(1, Relaxed);
                self.output.has_ended.store(false, Relaxed);
            }
            Event::ContextEnded(_) => self.output.has_ended.store(true, Relaxed),
            Event::JobEnded(_) => _ = self.output.running_jobs.fetch_sub(1, Relaxed),
            _ => {}
        }
        self.output.record(event);
        self.output.last_event.store(self.output.last_line.load(Relaxed), Relaxed);
        let is_frequent = matches!(
            event,
            Event::TaskStarted(_)
                | Event::TaskEnded(_)
                | Event::CacheChanged(_)
                | Event::JobPlanned(_)
                | Event::StageSkipped(_)
        );
        if !is_frequent {
            self.output.flush();
        }
    }
}

impl Drop for EventLog {
    fn drop(&mut self) {
        self.output.close();
    }
}

impl Output {
    fn record(&self, event: &Event) {
        self.write(|file| {
            let time_us = self.clock.now();
            self.last_line.store(time_us, Relaxed);
            write_line(file, &Line { time_us, event })
        });
    }

    fn tick(&self) {
        let now = self.clock.now();
        let gap = match self.running_jobs.load(Relaxed) {
            0 => HEARTBEAT.max(now.saturating_sub(self.last_event.load(Relaxed)) / IDLE_SHARE),
            _ => HEARTBEAT,
        };
        if now >= self.last_line.load(Relaxed) + gap && !self.has_ended.load(Relaxed) {
            self.record(&Event::Heartbeat {});
        }
        self.flush();
    }

    fn flush(&self) {
        self.write(BufWriter::flush);
    }

    /// A log that cannot be written ends there: it is no reason to fail a job.
    fn write(&self, write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) {
        let mut file = self.file.lock();
        if let Some(Err(error)) = file.as_mut().map(write) {
            *file = None;
            self.warn(&error);
        }
    }

    fn close(&self) {
        let file = self.file.lock().take();
        if let Some(Err(error)) = file.map(|file| close_file(file.into_inner()?)) {
            self.warn(&error);
        }
    }

    fn warn(&self, error: &io::Error) {
        terminal::warn(&format!("the event log {} ends here: {error}", self.path.display()));
    }
}

fn write_line(output: &mut impl Write, line: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *output, line)?;
    output.write_all(b"\n")
}

/// Writes the header to the first of `name.ext`, `name-2.ext` and so on that is missing or empty.
fn claim(wanted: &Path, header: &Header) -> io::Result<(PathBuf, File)> {
    if wanted.to_string_lossy().contains("://") {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "it is a URL"));
    }
    if let Some(folder) = wanted.parent() {
        fs::create_dir_all(folder)?;
    }
    let mut path = wanted.to_owned();
    let mut number = 1;
    loop {
        let mut file = File::options().create(true).append(true).open(&path)?;
        // Two contexts may find the same empty file. Not every file system has locks.
        let _ = file.lock();
        if file.metadata()?.len() == 0 {
            write_line(&mut file, header)?;
            let _ = file.unlock();
            return Ok((path, file));
        }
        number += 1;
        let mut name = wanted.file_stem().unwrap_or_default().to_owned();
        name.push(format!("-{number}"));
        path = wanted
            .with_file_name(name)
            .with_added_extension(wanted.extension().unwrap_or_default());
    }
}
