//! Fetches the bytes of column chunks a page or a few at a time, so that memory does not grow with
//! the size of a row group.

use std::collections::VecDeque;
use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parquet::errors::ParquetError;
use rdd_core::{Error, Result};
use rdd_sync::Mutex;

use super::guard::{damaged, guarded};
use crate::input::{RangedReader, Stream};

/// Enough for the header of the next page. Small reads are cheap on a local disk, and their
/// buffers are recycled by the allocator.
const HEADER_BYTES: u64 = 4 << 10;

/// The bytes of one file.
pub(super) struct FileBytes {
    pub reader: RangedReader,
    /// What was read with the footer, which may be all of a small file.
    tail: Fetched,
    /// The Parquet library turns errors into text, which would lose their kind.
    failure: Mutex<Option<Error>>,
}

impl FileBytes {
    pub fn new(reader: RangedReader, tail: Bytes) -> Self {
        let tail = Fetched { start: reader.object().size - tail.len() as u64, bytes: tail };
        Self { reader, tail, failure: Mutex::default() }
    }

    pub fn url(&self) -> &str {
        &self.reader.object().url
    }

    /// As [`RangedReader::expect`], for those ranges that have to be fetched and can be.
    pub fn expect(&self, mut steps: Vec<Vec<Range<u64>>>) {
        let is_wanted = |range: &Range<u64>| range.start < self.tail.start && self.has(range);
        steps.iter_mut().for_each(|ranges| ranges.retain(is_wanted));
        self.reader.expect(&steps);
    }

    fn has(&self, range: &Range<u64>) -> bool {
        range.start <= range.end && range.end <= self.reader.object().size
    }

    pub fn read(&self, range: Range<u64>) -> Result<Bytes> {
        if !self.has(&range) {
            let size = self.reader.object().size;
            let fault = format_args!("it refers to bytes {range:?} but has {size}");
            return Err(damaged(self.url(), fault));
        }
        match self.tail.from(&range) {
            Some(bytes) => Ok(bytes.slice(..(range.end - range.start) as usize)),
            None => self.reader.read(range),
        }
    }

    /// Takes an error through the library, for [`attempt`](Self::attempt) to give back as it was.
    pub fn fail(&self, error: Error) -> ParquetError {
        *self.failure.lock() = Some(error.clone());
        ParquetError::External(error.into())
    }

    /// Runs a step of the library. If that fails for no error of ours, the file is at fault.
    pub fn attempt<T, E: Display>(&self, step: impl FnOnce() -> Result<T, E>) -> Result<T> {
        guarded(step).map_err(|fault| {
            self.failure.lock().take().unwrap_or_else(|| damaged(self.url(), fault))
        })
    }
}

/// A part of a file, addressed as the whole is.
#[derive(Clone, Default)]
pub(super) struct Fetched {
    pub start: u64,
    pub bytes: Bytes,
}

impl Fetched {
    /// All that it has from the start of `range` on, if it has that range.
    fn from(&self, range: &Range<u64>) -> Option<Bytes> {
        let has_it = self.start <= range.start && range.end <= self.start + self.bytes.len() as u64;
        has_it.then(|| self.bytes.slice((range.start - self.start) as usize..))
    }
}

/// Moves forward through one column chunk.
#[derive(Clone)]
pub(super) struct Window {
    source: Arc<FileBytes>,
    /// The parts that are still to be read, each with its stream if it is fetched ahead.
    ranges: VecDeque<(Range<u64>, Option<Stream>)>,
    piece: Fetched,
}

impl Window {
    pub fn new(source: &Arc<FileBytes>, ranges: Vec<Range<u64>>) -> Self {
        let ranges = ranges.into_iter().map(|range| (range.clone(), source.reader.claim(&range)));
        Self { source: Arc::clone(source), ranges: ranges.collect(), piece: Fetched::default() }
    }

    /// At least `length` bytes, from `start` on.
    pub fn bytes_from(&mut self, start: u64, length: u64) -> Result<Bytes> {
        let needed = start..start.saturating_add(length);
        if let Some(bytes) = self.piece.from(&needed) {
            return Ok(bytes);
        }
        // Freed first, so that the next piece can take its place.
        self.piece = Fetched::default();
        while self.ranges.pop_front_if(|(range, _)| range.end <= start).is_some() {}
        let bytes = match self.ranges.front_mut() {
            Some((range, stream)) if range.start <= start && needed.end <= range.end => {
                range.start = start;
                let wanted = start..needed.end.saturating_add(HEADER_BYTES).min(range.end);
                match stream {
                    Some(stream) => self.source.reader.read_from(stream, wanted)?,
                    None => self.source.read(wanted)?,
                }
            }
            _ => self.source.read(needed)?,
        };
        self.piece = Fetched { start, bytes: bytes.clone() };
        Ok(bytes)
    }
}
