//! The asking end of a fetch: pooled connections, and a cap on the bytes in flight.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream;
use rdd_core::engine::{CancelFlag, Message, Messages, Peer, Remote};
use rdd_core::{Error, ErrorKind, ExecutorId, Result};
use rdd_sync::Mutex;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

use super::chunks::{CHUNK_BYTES, Chunker};
use super::grpc::{Client, Inbox, MAX_WINDOW, Method};
use super::handshake::Gate;
use super::{Address, broken};

const MIN_WINDOW: u32 = 64 << 10;
const CHUNKS_PER_WINDOW: u32 = 4;
/// How often a waiting task looks whether it was cancelled or its peer was lost.
const CHECK_INTERVAL: Duration = Duration::from_millis(50);

/// Fetches from the driver and from other executors.
pub struct Fetcher {
    runtime: Handle,
    gate: Arc<Gate>,
    timeout: Duration,
    bytes_per_task: u64,
    driver: Arc<Pool>,
    executors: Mutex<HashMap<ExecutorId, Arc<Pool>>>,
}

impl Fetcher {
    /// A task has at most `bytes_per_task` on their way to it, or 64 KiB from each peer if that
    /// is more. A peer that is silent for `timeout` fails its fetches.
    pub fn new(
        runtime: Handle,
        gate: Arc<Gate>,
        driver: Address,
        timeout: Duration,
        bytes_per_task: u64,
    ) -> Self {
        let (driver, executors) = (Pool::new(driver), Mutex::default());
        Self { runtime, gate, timeout, bytes_per_task, driver, executors }
    }

    pub fn add_peer(&self, executor: ExecutorId, address: Address) {
        self.executors.lock().insert(executor, Pool::new(address));
    }

    /// Fails all fetches from it, running and future.
    pub fn remove_peer(&self, executor: ExecutorId) {
        if let Some(pool) = self.executors.lock().remove(&executor) {
            pool.lost.store(true, Ordering::Relaxed);
        }
    }

    /// A stream's share, rounded down to a power of four so that few connections are needed.
    fn window(&self, streams: usize) -> u32 {
        let share = self.bytes_per_task / streams.max(1) as u64;
        1 << (share.clamp(MIN_WINDOW.into(), MAX_WINDOW.into()).ilog2() & !1)
    }
}

impl Remote for Fetcher {
    fn fetch(&self, from: Peer, request: Bytes, streams: usize, cancel: CancelFlag) -> Messages {
        let pool = match from {
            Peer::Driver => Some(self.driver.clone()),
            Peer::Executor(executor) => self.executors.lock().get(&executor).cloned(),
        };
        let Some(pool) = pool else {
            return Box::new(std::iter::once(Err(lost().context(fetching_from(from)))));
        };
        let window = self.window(streams);
        let mut request =
            Some(Message { tag: (window / CHUNKS_PER_WINDOW).into(), bytes: request });
        let mut chunker = Chunker::new(CHUNK_BYTES);
        let chunks = stream::iter(std::iter::from_fn(move || chunker.chunk(|| request.take())));
        let call =
            self.runtime.spawn({
                let (pool, gate, timeout) = (pool.clone(), self.gate.clone(), self.timeout);
                async move {
                    pool.client(&gate, window, timeout).await?.call(Method::Fetch, chunks).await
                }
            });
        Box::new(Fetch { from, call, inbox: None, ended: false, pool, cancel })
    }
}

/// The connections to one peer. HTTP/2 gives all streams of a connection the same window, so
/// there is one for each size of window in use.
struct Pool {
    address: Address,
    lost: AtomicBool,
    clients: tokio::sync::Mutex<HashMap<u32, Client>>,
}

impl Pool {
    fn new(address: Address) -> Arc<Self> {
        Arc::new(Self { address, lost: AtomicBool::new(false), clients: Default::default() })
    }

    async fn client(&self, gate: &Gate, window: u32, timeout: Duration) -> Result<Client> {
        let connected = async {
            let mut clients = self.clients.lock().await;
            if let Some(client) = clients.get(&window).filter(|client| !client.is_closed()) {
                return Ok(client.clone());
            }
            let client =
                Client::new(gate.connect(&self.address).await?, window, Some(timeout)).await?;
            clients.insert(window, client.clone());
            Ok(client)
        };
        // The wait for the lock counts too, or each task would wait out the others' attempts.
        let connected = tokio::time::timeout(timeout, connected).await;
        connected.map_err(|_| broken(format!("no connection within {timeout:?}")))?
    }
}

/// An answer on its way. The task's own thread reads the stream, so a message is not handed from
/// thread to thread, and the window opens only as the task gets on.
struct Fetch {
    from: Peer,
    call: JoinHandle<Result<Inbox>>,
    inbox: Option<Inbox>,
    ended: bool,
    pool: Arc<Pool>,
    cancel: CancelFlag,
}

impl Fetch {
    fn receive(&mut self) -> Result<Option<Message>> {
        let message = async {
            let inbox = match &mut self.inbox {
                Some(inbox) => inbox,
                none => none.insert((&mut self.call).await.map_err(broken)??),
            };
            inbox.next().await
        };
        let mut message = pin!(message);
        let waker = Waker::from(Arc::new(Unpark(thread::current())));
        loop {
            if let Poll::Ready(message) = message.as_mut().poll(&mut Context::from_waker(&waker)) {
                return message;
            }
            if self.cancel.is_cancelled() {
                return Err(Error::new(ErrorKind::Cancelled, "the task was cancelled"));
            }
            if self.pool.lost.load(Ordering::Relaxed) {
                return Err(lost());
            }
            thread::park_timeout(CHECK_INTERVAL);
        }
    }
}

impl Iterator for Fetch {
    type Item = Result<Message>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.ended {
            return None;
        }
        let message = self.receive().map_err(|error| {
            error.context(format_args!("{} at {}", fetching_from(self.from), self.pool.address))
        });
        self.ended = !matches!(message, Ok(Some(_)));
        message.transpose()
    }
}

impl Drop for Fetch {
    fn drop(&mut self) {
        self.call.abort();
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

fn fetching_from(peer: Peer) -> String {
    match peer {
        Peer::Driver => "fetching from the driver".to_owned(),
        Peer::Executor(executor) => format!("fetching from executor {executor}"),
    }
}

fn lost() -> Error {
    broken("the executor was lost")
}
