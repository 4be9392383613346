//! A map whose closure blocks, on threads that belong to the task.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use rdd_sync::Mutex;

use super::overlap::{Call, Caller, map_overlapped};
use crate::{CallSite, Error, Rdd, Result};

/// As much as a task's own thread has.
const STACK_BYTES: usize = 8 << 20;

impl<T: Send + 'static> Rdd<T> {
    /// As [`map`](Self::map), for an `f` that mostly waits, such as a request to a service. Each
    /// task keeps up to `n` calls under way, on threads of its own. The records keep their order,
    /// and accumulators and [`TaskContext::get`](crate::TaskContext::get) work as in `map`.
    ///
    /// A slow call holds up the others only once `64 * n` results wait behind it, or as few as
    /// `8 * n` under a small memory budget.
    ///
    /// A call cannot be interrupted. A task that ends early starts no more, and waits a second for
    /// those under way; any that take longer finish unseen. A long one can watch
    /// [`check_cancelled`](crate::TaskContext::check_cancelled).
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let answers = ctx.range(0..4, 1).map_concurrent(4, |n| {
    ///     std::thread::sleep(std::time::Duration::from_millis(40 - 10 * n as u64));
    ///     n * 10
    /// });
    /// assert_eq!(answers.collect()?, [0, 10, 20, 30]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn map_concurrent<U: Send + 'static>(
        &self,
        n: usize,
        f: impl Fn(T) -> U + Clone + Send + Sync + 'static,
    ) -> Rdd<U> {
        map_overlapped(self, CallSite::here("map_concurrent"), n, f, |_, f, limit| {
            let (queue, calls) = mpsc::channel();
            let shared = Arc::new(CallQueue { calls: Mutex::new(calls), f: Box::new(f) });
            Ok(Box::new(Threads { queue, shared, started: 0, limit }))
        })
    }
}

/// Threads are started as they are needed, and end when the queue closes.
struct Threads<T, U> {
    queue: Sender<(T, Call<U>)>,
    shared: Arc<CallQueue<T, U>>,
    started: usize,
    limit: usize,
}

struct CallQueue<T, U> {
    calls: Mutex<Receiver<(T, Call<U>)>>,
    f: Box<dyn Fn(T) -> U + Send + Sync>,
}

impl<T, U> CallQueue<T, U> {
    fn serve(&self) {
        let next = || self.calls.lock().recv();
        while let Ok((record, mut call)) = next() {
            let result = call.run(|| (self.f)(record));
            call.answer(result);
        }
    }
}

impl<T: Send + 'static, U: Send + 'static> Caller<T, U> for Threads<T, U> {
    fn call(&mut self, record: T, call: Call<U>, unfinished: usize) -> Result<()> {
        if self.started < unfinished.min(self.limit) {
            let shared = self.shared.clone();
            let thread = thread::Builder::new().name("rdd-call".into()).stack_size(STACK_BYTES);
            self.started += 1;
            thread.spawn(move || shared.serve()).map_err(|error| {
                Error::from(error)
                    .context(format_args!("starting thread {} of the task", self.started))
                    .advice("make fewer calls at once, or use `map_async`")
            })?;
        }
        // It cannot fail, as `shared` holds the other end.
        let _ = self.queue.send((record, call));
        Ok(())
    }
}
