//! What one process asks of another.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{CacheKey, CancelFlag, Message, Messages, Peer, Remote, Selection, ShuffleLayout};
use crate::backend::shuffle::MapOutputId;
use crate::base::catch;
use crate::{Error, ExecutorId, Result, StageId, ValueId};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Request {
    /// Of the driver or a courier: one part of a handle's value.
    Value { id: ValueId, part: usize },
    /// Of the driver: whom to fetch a value from, if it is one that executors pass on.
    Courier { id: ValueId, asker: ExecutorId },
    /// Of the driver: the executors that hold a cached partition.
    CacheHolders(CacheKey),
    /// To the driver: an executor has computed a partition. Unless it insists, it is told the
    /// executors that have another version, which it should take in place of its own.
    Offer { key: CacheKey, stamp: u64, version: u64, executor: ExecutorId, insist: bool },
    /// Of the driver: whether this partition is cached while another of its RDD is not.
    OthersUncached { key: CacheKey, partitions: usize },
    /// Of the driver: the messages of all tasks of a barrier stage, once they have come.
    Meet { member: GangMember, meeting: u64, message: Option<Bytes> },
    /// To the driver: a task of a barrier stage has ended.
    Leave(GangMember),
    /// Of the driver: credentials from the store with this prefix.
    Credentials(String),
    /// Of an executor: a cached partition.
    Cached { key: CacheKey, stamp: u64 },
    /// Of an executor: all that it has of some part of a shuffle, of which it should have at least
    /// so many map outputs.
    Shuffle { layout: ShuffleLayout, wanted: Selection, outputs: usize },
    /// Of an executor that leaves: a whole map output.
    InheritOutput(MapOutputId),
    /// Of an executor that leaves: a cached partition, whatever its stamp.
    InheritCached(CacheKey),
}

impl Request {
    pub fn encode(&self) -> Result<Bytes> {
        Ok(rdd_codec::to_vec(self)?.into())
    }

    /// Sends it to the driver, which answers with one message.
    pub fn ask_driver(&self, remote: &dyn Remote, cancel: CancelFlag) -> Result<Bytes> {
        self.ask(Peer::Driver, remote, cancel)
    }

    /// Sends it to a process that answers with one message.
    pub fn ask(&self, peer: Peer, remote: &dyn Remote, cancel: CancelFlag) -> Result<Bytes> {
        let answer = remote.fetch(peer, self.encode()?, 1, cancel).next();
        Ok(answer.ok_or_else(|| Error::other("a request got no answer"))??.bytes)
    }

    /// Decodes a request and has `answer` answer it. A failure becomes the answer.
    pub fn serve(bytes: &[u8], answer: impl FnOnce(Self) -> Result<Messages>) -> Messages {
        catch(|| answer(rdd_codec::from_slice(bytes)?))
            .unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))
    }

    pub fn misdirected(&self) -> Error {
        Error::invalid_input(format!("a request went to the wrong process: {self:?}"))
    }
}

/// An answer of one message.
pub(crate) fn single(bytes: impl Into<Bytes>) -> Messages {
    Box::new(std::iter::once(Ok(Message { tag: 0, bytes: bytes.into() })))
}

/// One task of one attempt at a barrier stage.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct GangMember {
    pub gang: GangId,
    pub partition: usize,
}

pub(crate) type GangId = (StageId, u32);
