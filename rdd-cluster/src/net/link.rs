//! The control stream between the driver and one executor, as either end sees it.

use std::task::Poll;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, stream};
use rdd_core::Result;
use rdd_core::engine::Message;
use tokio::sync::mpsc;
use tokio::time::MissedTickBehavior;

use super::broken;
use super::chunks::{CHUNK_BYTES, Chunk, Chunker};
use super::grpc::Inbox;

/// The other end is lost after this many heartbeats' worth of silence.
const BEATS_PER_TIMEOUT: u32 = 10;
/// How long either end waits for each step of an executor's registration.
const REGISTRATION_LIMIT: Duration = Duration::from_secs(60);

/// How the error begins when the other end has fallen silent.
pub const SILENCE: &str = "no heartbeat";

const CONTENT: u64 = 0;
const HEARTBEAT: u64 = 1;
const GOODBYE: u64 = 2;

/// Queues messages, from any thread. What is sent on a broken link is dropped: whoever runs
/// [`Link::receive_all`] learns of the break.
#[derive(Clone)]
pub struct Outbox(mpsc::UnboundedSender<Message>);

impl Outbox {
    /// An outbox, and the chunks that it turns into.
    pub fn new() -> (Self, impl Stream<Item = Chunk> + Send + 'static) {
        let (sender, mut queue) = mpsc::unbounded_channel();
        let mut chunker = Chunker::new(CHUNK_BYTES);
        let chunks = stream::poll_fn(move |context| {
            let mut closed = false;
            let chunk = chunker.chunk(|| match queue.poll_recv(context) {
                Poll::Ready(message) => {
                    closed = message.is_none();
                    message
                }
                Poll::Pending => None,
            });
            if chunk.is_some() || closed { Poll::Ready(chunk) } else { Poll::Pending }
        });
        (Self(sender), chunks)
    }

    pub fn send(&self, bytes: Bytes) {
        self.queue(CONTENT, bytes);
    }

    /// Says that the link ends on purpose.
    pub fn say_goodbye(&self) {
        self.queue(GOODBYE, Bytes::new());
    }

    fn queue(&self, tag: u64, bytes: Bytes) {
        let _ = self.0.send(Message { tag, bytes });
    }
}

pub struct Link {
    pub inbox: Inbox,
    pub outbox: Outbox,
}

impl Link {
    /// The next message of a registration, during which there are no heartbeats.
    pub async fn receive(&mut self) -> Result<Bytes> {
        let message = tokio::time::timeout(REGISTRATION_LIMIT, self.inbox.next()).await;
        let message =
            message.map_err(|_| broken(format!("no answer within {REGISTRATION_LIMIT:?}")))?;
        Ok(message?.ok_or_else(|| broken("the connection was closed"))?.bytes)
    }

    /// Sends heartbeats and hands on what arrives, until the other end says goodbye. It is an
    /// error if the link breaks or, unless `patient`, if nothing arrives for `timeout`.
    ///
    /// Every chunk is a sign of life, so a heartbeat may wait behind a large message. Silence is
    /// counted in beats rather than by the clock, so that time which this process spent suspended
    /// is not held against the other.
    pub async fn receive_all(
        &mut self,
        timeout: Duration,
        patient: bool,
        mut deliver: impl FnMut(Bytes) -> Result<()>,
    ) -> Result<()> {
        let mut beats = tokio::time::interval(timeout / BEATS_PER_TIMEOUT);
        beats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut silent_beats = 0;
        while patient || silent_beats < BEATS_PER_TIMEOUT {
            tokio::select! {
                message = self.inbox.next() => match message {
                    Ok(Some(Message { tag: CONTENT, bytes })) => deliver(bytes)?,
                    Ok(Some(Message { tag: GOODBYE, .. })) => return Ok(()),
                    Ok(Some(_heartbeat)) => {}
                    Ok(None) => return Err(broken("the connection was closed")),
                    Err(error) => return Err(error.context("the connection broke")),
                },
                _ = beats.tick() => {
                    self.outbox.queue(HEARTBEAT, Bytes::new());
                    silent_beats = if self.inbox.take_heard() { 0 } else { silent_beats + 1 };
                }
            }
        }
        Err(broken(format!("{SILENCE} for {timeout:?}")))
    }
}
