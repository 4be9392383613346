//! Fetches pieces of files before a task needs them, so that it does not wait for a distant store.
//!
//! Requests run on threads of their own, since a store's calls block. A piece is fetched when there
//! is room for it, and forgotten when it is dropped. Its error shows only if it is asked for.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use bytes::Bytes;
use rdd_core::{Result, TaskContext};
use rdd_sync::{Condvar, Mutex};

/// A task's pieces take a quarter of its memory, within these bounds.
const LEAST_ROOM: u64 = 4 << 20;
const MOST_ROOM: u64 = 32 << 20;
/// The room grows from this with what is used, so that a task which stops early has fetched little.
const FIRST_ROOM: u64 = 16 << 20;
/// Shared among the cores, since each request takes a thread and a connection.
const REQUESTS_OF_A_MACHINE: usize = 128;
pub(super) const MOST_REQUESTS: usize = 64;
const LEAST_REQUESTS: usize = 8;
const CANCEL_CHECK_INTERVAL: Duration = Duration::from_millis(50);

pub(crate) type ReadRange = dyn Fn(Range<u64>) -> Result<Bytes> + Send + Sync;

/// Earlier files go first. Within a file, what was asked for last is needed soonest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Turn {
    file: usize,
    call: Reverse<u64>,
    piece: usize,
}

struct Request {
    read: Arc<ReadRange>,
    range: Range<u64>,
}

enum RequestState {
    Running,
    Done(Result<Bytes>),
    /// There was no thread for it, or the store panicked. The task makes the request itself.
    GivenUp,
}

#[derive(Default)]
struct QueueState {
    waiting: BTreeMap<Turn, Request>,
    started: HashMap<Turn, RequestState>,
    /// The bytes of started pieces and open files, and of all pieces that the task has taken.
    held: u64,
    used: u64,
    /// The part of `held` that open files take.
    opened: u64,
    threads: usize,
    calls: u64,
    current_file: usize,
}

/// All that the threads share. It leaves the task out, which they may outlive by one request.
struct Queue {
    state: Mutex<QueueState>,
    changed: Condvar,
    room: u64,
    most_threads: usize,
}

impl Queue {
    /// The next request, if there is room for it. Later files leave half to the current one.
    fn take(&self, state: &mut QueueState) -> Option<(Turn, Request)> {
        let next = state.waiting.first_entry()?;
        let room = self.room.min(FIRST_ROOM + state.used);
        let room = if next.key().file > state.current_file { room / 2 } else { room };
        let bytes = next.get().range.end - next.get().range.start;
        if state.held + bytes > room {
            return None;
        }
        state.held += bytes;
        state.started.insert(*next.key(), RequestState::Running);
        Some(next.remove_entry())
    }

    fn start_requests(self: &Arc<Self>, state: &mut QueueState) {
        while state.threads < self.most_threads
            && let Some((turn, request)) = self.take(state)
        {
            let queue = Arc::clone(self);
            let thread = thread::Builder::new().name("rdd-read-ahead".into());
            match thread.spawn(move || queue.work(turn, request)) {
                Ok(_) => state.threads += 1,
                Err(_) => _ = state.started.insert(turn, RequestState::GivenUp),
            }
        }
    }

    fn work(&self, turn: Turn, request: Request) {
        let mut next = Some((turn, request));
        while let Some((turn, Request { read, range })) = next {
            let outcome = catch_unwind(AssertUnwindSafe(|| read(range)));
            let mut state = self.state.lock();
            if let Some(progress) = state.started.get_mut(&turn) {
                *progress = outcome.map_or(RequestState::GivenUp, RequestState::Done);
            }
            next = self.take(&mut state);
            state.threads -= usize::from(next.is_none());
            self.changed.notify_all();
        }
    }
}

/// The requests of one task, for files that it reads in the order of their numbers.
pub(super) struct Ahead {
    queue: Arc<Queue>,
    _reserved: Mutex<Box<dyn Send>>,
}

impl Ahead {
    /// For files that have so many `bytes` in all.
    pub fn new(task: &TaskContext, bytes: u64) -> Self {
        let quarter = task.memory_share() / 4;
        let room = quarter.clamp(LEAST_ROOM, MOST_ROOM);
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let most_threads = (REQUESTS_OF_A_MACHINE / cores).clamp(LEAST_REQUESTS, MOST_REQUESTS);
        let (state, changed) = Default::default();
        Self {
            queue: Arc::new(Queue { state, changed, room, most_threads }),
            // The least room must not take all of a small share from the task's operators.
            _reserved: Mutex::new(Box::new(task.reserve(room.min(bytes).min(quarter)))),
        }
    }

    pub fn room(&self) -> u64 {
        self.queue.room
    }

    pub fn has_room_to_open(&self) -> bool {
        self.queue.state.lock().opened < self.queue.room / 4
    }

    /// Counts an open file, but leaves room for its pieces however large it is.
    pub fn hold(&self, bytes: u64) -> Opened {
        let (bytes, mut state) = (bytes.min(self.queue.room / 4), self.queue.state.lock());
        (state.held, state.opened) = (state.held + bytes, state.opened + bytes);
        Opened { queue: Arc::clone(&self.queue), bytes }
    }

    pub fn move_to(&self, file: usize) {
        let mut state = self.queue.state.lock();
        state.current_file = file;
        self.queue.start_requests(&mut state);
    }

    /// Has the `ranges` of a file fetched, in their order.
    pub fn ask(
        &self,
        file: usize,
        read: &Arc<ReadRange>,
        ranges: impl Iterator<Item = Range<u64>>,
    ) -> Vec<Prefetch> {
        let mut state = self.queue.state.lock();
        state.calls += 1;
        let pieces = Vec::from_iter(ranges.enumerate().map(|(piece, range)| {
            let turn = Turn { file, call: Reverse(state.calls), piece };
            state.waiting.insert(turn, Request { read: Arc::clone(read), range: range.clone() });
            let (queue, read) = (Arc::clone(&self.queue), Arc::clone(read));
            Prefetch { range, turn, queue, read, taken: OnceLock::new() }
        }));
        self.queue.start_requests(&mut state);
        pieces
    }
}

/// The room that an open file takes.
pub(super) struct Opened {
    queue: Arc<Queue>,
    bytes: u64,
}

impl Drop for Opened {
    fn drop(&mut self) {
        let mut state = self.queue.state.lock();
        (state.held, state.opened) = (state.held - self.bytes, state.opened - self.bytes);
    }
}

/// The bytes of one request.
pub(super) struct Prefetch {
    pub range: Range<u64>,
    turn: Turn,
    queue: Arc<Queue>,
    read: Arc<ReadRange>,
    taken: OnceLock<Result<Bytes>>,
}

impl Prefetch {
    pub fn has_arrived(&self) -> bool {
        matches!(self.queue.state.lock().started.get(&self.turn), Some(RequestState::Done(_)))
    }

    pub fn bytes(&self, task: &TaskContext) -> Result<&Bytes> {
        self.taken.get_or_init(|| self.wait(task)).as_ref().map_err(Clone::clone)
    }

    fn wait(&self, task: &TaskContext) -> Result<Bytes> {
        let is_running = |state: &mut QueueState| {
            matches!(state.started.get(&self.turn), Some(RequestState::Running))
        };
        task.check_cancelled()?;
        let mut state = self.queue.state.lock();
        state.used += self.range.end - self.range.start;
        self.queue.start_requests(&mut state);
        while is_running(&mut state) {
            task.check_cancelled()?;
            state = self.queue.changed.wait_while(state, Some(CANCEL_CHECK_INTERVAL), is_running);
        }
        if let Some(RequestState::Done(outcome)) = state.started.get(&self.turn) {
            return outcome.clone();
        }
        state.waiting.remove(&self.turn);
        drop(state);
        (self.read)(self.range.clone())
    }
}

impl Drop for Prefetch {
    /// Starts no request in its place, since the task may be dropping them all.
    fn drop(&mut self) {
        let mut state = self.queue.state.lock();
        state.waiting.remove(&self.turn);
        if state.started.remove(&self.turn).is_some() {
            state.held -= self.range.end - self.range.start;
        }
    }
}
