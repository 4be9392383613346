//! The live page: a listener, and a server on a thread of its own.

mod metrics;
mod requests;

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{io, mem};

use rdd_core::events::{Event, Listener};
use rdd_core::{Error, Result};
use rdd_sync::{Mutex, MutexGuard};
use tokio::sync::oneshot;

use crate::clock::{Clock, Micros};
use crate::history::History;
use crate::terminal;
use crate::ticker::Ticker;

const CATCH_UP_EVERY: Duration = Duration::from_millis(100);
/// A page asks every second, so one that has been silent for this long is closed.
const PAGE_SILENCE: Duration = Duration::from_secs(3);

/// Serves the page, the JSON routes and the metrics until it is dropped.
pub struct WebUi {
    address: SocketAddr,
    linger: Duration,
    live: Arc<Live>,
    server: Mutex<Option<(oneshot::Sender<()>, JoinHandle<()>)>>,
    _ticker: Ticker,
}

/// Events wait in an inbox, so that the scheduler never waits for a page to be made.
struct Live {
    clock: Clock,
    /// `None` once the server has stopped.
    inbox: Mutex<Option<Vec<(Micros, Event)>>>,
    history: Mutex<History>,
    /// When an open page last asked for news, unless it has seen the end.
    watched: Mutex<Option<Instant>>,
}

impl WebUi {
    /// Listens on `host:port`, or on a bare port of the loopback interface, and says so on stderr.
    ///
    /// On loopback it answers to `allowed_hosts` beside its own names. The page stays up for `linger`
    /// after the context has ended.
    pub fn start(address: &str, allowed_hosts: &[String], linger: Duration) -> Result<Self> {
        let socket = bind(address)?;
        let address = socket.local_addr()?;
        let clock = Clock::start();
        let history = Mutex::new(History::new(clock.started_unix_ms));
        let inbox = Mutex::new(Some(Vec::new()));
        let live = Arc::new(Live { clock, inbox, history, watched: Mutex::default() });

        let reader = live.clone();
        let ticker = Ticker::start("rdd-history", CATCH_UP_EVERY, move || drop(reader.history()))?;
        let (stop, stopped) = oneshot::channel();
        let router = requests::router(live.clone(), address, allowed_hosts)?;
        let thread = thread::Builder::new().name("rdd-ui".into()).spawn(move || {
            if let Err(error) = serve(socket, router, stopped) {
                terminal::warn(&format!("the web page has stopped: {error}"));
            }
        })?;
        terminal::tell(format_args!("the web page is at http://{address}"));
        Ok(Self {
            address,
            linger,
            live,
            server: Mutex::new(Some((stop, thread))),
            _ticker: ticker,
        })
    }

    /// The address that was bound, with the real port if 0 was asked for.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The listener that feeds the page.
    pub fn listener(&self) -> impl Listener + use<> {
        self.live.clone()
    }

    /// Lingers, lets an open page fetch the end, and stops. The port is free once this returns.
    pub fn finish(&self) {
        if !self.linger.is_zero() {
            let (address, linger) = (self.address, self.linger);
            terminal::tell(format_args!("the web page stays at http://{address} for {linger:?}"));
            thread::sleep(linger);
        }
        let start = Instant::now();
        let is_watched = || self.live.watched.lock().is_some_and(|at| at.elapsed() < PAGE_SILENCE);
        while is_watched() && start.elapsed() < PAGE_SILENCE {
            thread::sleep(Duration::from_millis(20));
        }
        self.stop();
    }

    fn stop(&self) {
        *self.live.inbox.lock() = None;
        if let Some((stop, thread)) = self.server.lock().take() {
            drop(stop);
            // The panic hook has reported any panic.
            let _ = thread.join();
        }
    }
}

impl Drop for WebUi {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Listener for Live {
    fn on_event(&self, event: &Event) {
        if let Some(inbox) = &mut *self.inbox.lock() {
            inbox.push((self.clock.now(), event.clone()));
        }
    }
}

impl Live {
    /// The history, with every event so far.
    fn history(&self) -> MutexGuard<'_, History> {
        let mut history = self.history.lock();
        let mut inbox = self.inbox.lock();
        let (events, now) = (inbox.as_mut().map(mem::take), self.clock.now());
        drop(inbox);
        for (time, event) in events.iter().flatten() {
            history.apply(*time, event);
        }
        history.now = history.end.as_ref().map_or(now, |end| end.time_us).max(history.now);
        history
    }
}

fn bind(address: &str) -> Result<TcpListener> {
    let bound = match address.parse::<u16>() {
        Ok(port) => TcpListener::bind(("127.0.0.1", port)),
        Err(_) => TcpListener::bind(address),
    };
    bound.map_err(|error| {
        let advice = match error.kind() {
            io::ErrorKind::AddrInUse => "set RDD_UI to another port, or to port 0 for any free one",
            _ => "set RDD_UI to an address of this machine, such as 127.0.0.1:4040",
        };
        Error::from(error)
            .context(format!("cannot serve the web page on {address:?}"))
            .advice(advice)
    })
}

/// The runtime lives and dies on this thread, so the caller may be inside another.
fn serve(socket: TcpListener, router: axum::Router, stop: oneshot::Receiver<()>) -> io::Result<()> {
    socket.set_nonblocking(true)?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let socket = tokio::net::TcpListener::from_std(socket)?;
        tokio::select! {
            served = axum::serve(socket, router) => served,
            _ = stop => Ok(()),
        }
    })
}
