//! How a worker reaches the driver and the others.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::CancelFlag;
use crate::{ExecutorId, Result};

/// Carries a request to another process and streams the answer back. Both are opaque to it.
pub trait Remote: Send + Sync + 'static {
    /// Starts a fetch, without waiting. The driver answers with
    /// [`Services::serve`](crate::engine::Services::serve) and an executor with
    /// [`Worker::serve`](crate::engine::Worker::serve).
    ///
    /// The stream ends without an error only after the whole answer. It fails soon after `cancel`
    /// is raised or the peer is lost. The caller reads `streams` such streams in an order of its
    /// own, so each gets its share of the bytes in flight and none may wait for another.
    fn fetch(&self, from: Peer, request: Bytes, streams: usize, cancel: CancelFlag) -> Messages;
}

/// A process that answers requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Peer {
    /// The driver.
    Driver,
    /// An executor.
    Executor(ExecutorId),
}

/// One piece of an answer, of any size.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    /// Says what the bytes are.
    pub tag: u64,
    /// The content.
    pub bytes: Bytes,
}

/// An answer. `next` may block, on the disk or on the network.
pub type Messages = Box<dyn Iterator<Item = Result<Message>> + Send>;
