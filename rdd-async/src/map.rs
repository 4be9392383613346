//! A map whose closure is async, on a runtime that all tasks of an executor share. A client's
//! connections belong to the runtime that opened them, so that has to outlive each task.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use rdd_core::plumbing::{Call, Caller, map_overlapped};
use rdd_core::{CallSite, Rdd, Result};
use tokio::sync::{Mutex, mpsc};
use tokio::task::JoinSet;

use crate::runtime::Background;

/// `map` for async closures.
pub trait AsyncMap<T> {
    /// As [`Rdd::map_concurrent`], for an `f` that gives a future. Each task keeps up to `n` of
    /// them under way, and the records keep their order.
    ///
    /// They run on a tokio runtime, which each executor starts with a thread for each of its cores
    /// and keeps for as long as the context. A task that ends early drops its futures.
    ///
    /// ```
    /// use rdd::prelude::*;
    ///
    /// # let ctx = Context::local(2)?;
    /// let answers = ctx.range(0..4, 1).map_async(4, |n| async move {
    ///     tokio::time::sleep(std::time::Duration::from_millis(40 - 10 * n as u64)).await;
    ///     n * 10
    /// });
    /// assert_eq!(answers.collect()?, [0, 10, 20, 30]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    fn map_async<F: Future<Output: Send + 'static> + Send + 'static>(
        &self,
        n: usize,
        f: impl Fn(T) -> F + Clone + Send + Sync + 'static,
    ) -> Rdd<F::Output>;
}

impl<T: Send + 'static> AsyncMap<T> for Rdd<T> {
    #[track_caller]
    fn map_async<F: Future<Output: Send + 'static> + Send + 'static>(
        &self,
        n: usize,
        f: impl Fn(T) -> F + Clone + Send + Sync + 'static,
    ) -> Rdd<F::Output> {
        map_overlapped(self, CallSite::here("map_async"), n, f, |worker, f, limit| {
            let (queue, calls) = mpsc::unbounded_channel();
            Ok(Box::new(Servers {
                runtime: worker.service(Background::new)?,
                running: JoinSet::new(),
                queue,
                calls: Arc::new(CallQueue { waiting: Mutex::new(calls), f }),
                limit,
            }))
        })
    }
}

/// Tokio tasks that each make one call at a time. Dropping the set aborts them.
struct Servers<T, U, C> {
    runtime: Background,
    running: JoinSet<()>,
    queue: mpsc::UnboundedSender<(T, Call<U>)>,
    calls: Arc<CallQueue<T, U, C>>,
    limit: usize,
}

struct CallQueue<T, U, C> {
    waiting: Mutex<mpsc::UnboundedReceiver<(T, Call<U>)>>,
    f: C,
}

impl<T, F: Future, C: Fn(T) -> F> CallQueue<T, F::Output, C> {
    async fn serve(self: Arc<Self>) {
        while let Some((record, mut call)) = self.next().await {
            let result = {
                let mut future = pin!(async { (self.f)(record).await });
                poll_fn(|waker| match call.run(|| future.as_mut().poll(waker)) {
                    Ok(progress) => progress.map(Ok),
                    Err(error) => Poll::Ready(Err(error)),
                })
                .await
            };
            call.answer(result);
        }
    }

    async fn next(&self) -> Option<(T, Call<F::Output>)> {
        self.waiting.lock().await.recv().await
    }
}

impl<T, F, C> Caller<T, F::Output> for Servers<T, F::Output, C>
where
    T: Send + 'static,
    F: Future<Output: Send + 'static> + Send + 'static,
    C: Fn(T) -> F + Send + Sync + 'static,
{
    fn call(&mut self, record: T, call: Call<F::Output>, unfinished: usize) -> Result<()> {
        if self.running.len() < unfinished.min(self.limit) {
            self.running.spawn_on(self.calls.clone().serve(), self.runtime.handle());
        }
        // It cannot fail, as `calls` holds the other end.
        let _ = self.queue.send((record, call));
        Ok(())
    }
}
