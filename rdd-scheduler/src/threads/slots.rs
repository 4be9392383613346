//! Threads that each do one thing at a time.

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
    /// The last is the one that finished last, and so is the most likely to be awake.
    free: Arc<Mutex<Vec<usize>>>,
}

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
        Ok(Self { pools, threads, free: Arc::new(Mutex::new((0..count).rev().collect())) })
    }

    /// Runs `work` in a free slot, or else behind what the first slot is doing. The slot is free
    /// again when `then` gets the result, so work that `then` starts stays on the same thread.
    pub fn run<R>(
        &self,
        work: impl FnOnce() -> R + Send + 'static,
        then: impl FnOnce(R) + Send + 'static,
    ) {
        let free = Arc::clone(&self.free);
        let slot = free.lock().pop();
        self.pools[slot.unwrap_or(0)].spawn(move || {
            let result = work();
            free.lock().extend(slot);
            then(result);
        });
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
