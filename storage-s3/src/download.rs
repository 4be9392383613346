//! Streams a range of an object.
//!
//! It comes in pieces, each fetched whole, so that a slow reader holds no connection open.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use object_store::{GetOptions, ObjectStore};
use rdd_core::Result;
use rdd_core::storage::ObjectInfo;

use crate::bucket::Bucket;
use crate::runtime::Pending;

const PIECE_BYTES: u64 = 4 << 20;
const PIECES_AHEAD: usize = 3;

pub(crate) struct Download {
    bucket: Arc<Bucket>,
    object: ObjectInfo,
    unrequested: Range<u64>,
    /// A piece is `None` if the object has changed.
    requested: VecDeque<Pending<Option<Bytes>>>,
    current: Bytes,
}

impl Download {
    pub(crate) fn new(bucket: Arc<Bucket>, object: ObjectInfo, range: Range<u64>) -> Self {
        Self {
            bucket,
            object,
            unrequested: range,
            requested: VecDeque::new(),
            current: Bytes::new(),
        }
    }

    /// The next piece; empty at the end.
    fn next_piece(&mut self) -> Result<Bytes> {
        while self.requested.len() < PIECES_AHEAD && !self.unrequested.is_empty() {
            let Range { start, end } = self.unrequested;
            self.unrequested.start = end.min(start + PIECE_BYTES);
            self.requested.push_back(self.request(start..self.unrequested.start)?);
        }
        match self.requested.pop_front() {
            Some(piece) => piece.wait()?.ok_or_else(|| self.object.changed()),
            None => Ok(Bytes::new()),
        }
    }

    fn request(&self, range: Range<u64>) -> Result<Pending<Option<Bytes>>> {
        let ObjectInfo { url, size, version, .. } = &self.object;
        let (client, key, size) = (self.bucket.client.clone(), self.bucket.key(url)?, *size);
        let length = range.end - range.start;
        let options = GetOptions::new().with_range(Some(range)).with_if_match(version.clone());
        Ok(self.bucket.start("read", url, move || {
            let (client, key, options) = (client.clone(), key.clone(), options.clone());
            async move {
                let answer = match client.get_opts(&key, options).await {
                    Err(object_store::Error::Precondition { .. }) => return Ok(None),
                    answer => answer?,
                };
                let is_same = answer.meta.size == size;
                let bytes = answer.bytes().await?;
                Ok((is_same && bytes.len() as u64 == length).then_some(bytes))
            }
        }))
    }
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.current.is_empty() {
            self.current = self.next_piece()?;
        }
        (&mut self.current).reader().read(buffer)
    }
}
