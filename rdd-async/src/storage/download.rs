//! Streams a range of an object.
//!
//! It comes in pieces, each fetched whole, so that a slow reader holds no connection open.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::ops::Range;

use bytes::{Buf, Bytes};
use rdd_core::Result;
use rdd_core::storage::ObjectInfo;

use super::AsyncStorage;
use crate::Blocking;
use crate::runtime::Pending;

const PIECE_BYTES: u64 = 4 << 20;
const PIECES_AHEAD: usize = 3;

pub(super) struct Download<S> {
    store: Blocking<S>,
    object: ObjectInfo,
    unrequested: Range<u64>,
    requested: VecDeque<Pending<Bytes>>,
    /// Once a piece is missing, no later one may pass for it.
    current: Result<Bytes>,
}

impl<S: AsyncStorage> Download<S> {
    pub(super) fn new(store: Blocking<S>, object: ObjectInfo, range: Range<u64>) -> Self {
        let (requested, current) = (VecDeque::new(), Ok(Bytes::new()));
        Self { store, object, unrequested: range, requested, current }
    }

    /// All of the range, which is not copied if it is one piece.
    pub(super) fn into_bytes(mut self) -> Result<Bytes> {
        let length = (self.unrequested.end - self.unrequested.start) as usize;
        let first = self.next_piece()?;
        if first.len() == length {
            return Ok(first);
        }
        let mut bytes = Vec::with_capacity(length);
        first.reader().chain(self).read_to_end(&mut bytes)?;
        Ok(bytes.into())
    }

    /// The next piece; empty at the end.
    fn next_piece(&mut self) -> Result<Bytes> {
        while self.requested.len() < PIECES_AHEAD && !self.unrequested.is_empty() {
            let (object, start) = (self.object.clone(), self.unrequested.start);
            let end = self.unrequested.end.min(start + PIECE_BYTES);
            self.unrequested.start = end;
            self.requested.push_back(self.store.start(|store| async move {
                let bytes = store.read(&object, start..end).await?;
                if bytes.len() as u64 == end - start { Ok(bytes) } else { Err(object.changed()) }
            })?);
        }
        self.requested.pop_front().map_or(Ok(Bytes::new()), Pending::wait_unless_cancelled)
    }
}

impl<S: AsyncStorage> Read for Download<S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.current.as_ref().is_ok_and(Bytes::is_empty) {
            self.current = self.next_piece();
        }
        self.current.as_mut().map_err(|error| error.clone())?.reader().read(buffer)
    }
}
