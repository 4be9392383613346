//! Threads that each do one thing at a time.

use std::collections::VecDeque;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use rayon::{ThreadPool, ThreadPoolBuilder};
use rdd_core::{Error, Result};
use rdd_sync::Mutex;

/// As much as a main thread has, so that code that runs there also runs in a closure.
const STACK_BYTES: usize = 8 << 20;

/// Each thread is a rayon pool of its own. A closure's `par_iter` thus stays within its task and
/// its core, and a task that waits for one never starts another task's work in the meantime.
pub struct Slots {
    pools: Vec<ThreadPool>,
    threads: Vec<JoinHandle<()>>,
    line: Arc<Mutex<Line>>,
}

struct Line {
    /// The last is the one that finished last, and so is the most likely to be awake.
    free: Vec<usize>,
    waiting: VecDeque<(u64, Job)>,
}

/// Calls its argument when its work is done.
type Job = Box<dyn FnOnce(&mut dyn FnMut()) + Send>;

impl Slots {
    pub fn new(name: &str, count: usize) -> Result<Self> {
        let mut threads = Vec::new();
        let mut start = |index| {
            let builder = ThreadPoolBuilder::new().num_threads(1);
            // The panic hook has reported the panic, and without a handler rayon would abort.
            let builder = builder.panic_handler(drop).spawn_handler(|pool_thread| {
                let thread = thread::Builder::new().name(format!("{name}-{index}"));
                threads.push(thread.stack_size(STACK_BYTES).spawn(|| pool_thread.run())?);
                Ok(())
            });
            let starting = || format!("starting thread {} of {count}", index + 1);
            builder.build().map_err(|error| Error::other(error).context(starting()))
        };
        let pools = (0..count).map(&mut start).collect::<Result<_>>()?;
        let line = Line { free: (0..count).rev().collect(), waiting: VecDeque::new() };
        Ok(Self { pools, threads, line: Arc::new(Mutex::new(line)) })
    }

    /// Runs `work` in a free slot, or else in its turn. Unless more is waiting, the slot is free
    /// again when `then` gets the result, so work that `then` starts stays on the same thread.
    pub fn run<R>(
        &self,
        name: u64,
        work: impl FnOnce() -> R + Send + 'static,
        then: impl FnOnce(R) + Send + 'static,
    ) {
        let job: Job = Box::new(move |take_next| {
            let result = work();
            take_next();
            then(result);
        });
        let mut line = self.line.lock();
        let Some(slot) = line.free.pop() else { return line.waiting.push_back((name, job)) };
        drop(line);
        let line = Arc::clone(&self.line);
        self.pools[slot].spawn(move || {
            let mut next = Some(job);
            while let Some(job) = next.take() {
                job(&mut || {
                    let mut line = line.lock();
                    next = line.waiting.pop_front().map(|(_, job)| job);
                    line.free.extend(next.is_none().then_some(slot));
                });
            }
        });
    }

    /// Drops the work of that name if it has not begun, and says whether it has done so.
    pub fn withdraw(&self, name: u64) -> bool {
        let mut line = self.line.lock();
        let at = line.waiting.iter().position(|waiting| waiting.0 == name);
        let withdrawn = at.and_then(|at| line.waiting.remove(at));
        drop(line);
        withdrawn.is_some()
    }

    pub fn include_this_thread(&self) -> bool {
        self.threads.iter().any(|thread| thread.thread().id() == thread::current().id())
    }

    /// Waits until all work is done and the threads have ended.
    pub fn join(&mut self) {
        self.pools.clear();
        for thread in self.threads.drain(..) {
            // A pool catches all panics.
            let _ = thread.join();
        }
    }
}
