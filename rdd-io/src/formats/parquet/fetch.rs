//! Fetches the bytes of column chunks a page or a few at a time, so that memory does not grow with
//! the size of a row group.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};
use rdd_core::storage::ObjectInfo;
use rdd_core::{Error, Result};
use rdd_sync::Mutex;

/// Enough for the header of the next page. Small reads are cheap on a local disk, and their
/// buffers are recycled by the allocator.
const UNBUFFERED_READ_AHEAD: u64 = 4 << 10;
const MIN_BUFFERED_READ_AHEAD: u64 = 128 << 10;

type ReadRange = dyn Fn(Range<u64>) -> Result<Bytes> + Send + Sync;

/// The bytes of one file.
pub(crate) struct Source {
    pub url: String,
    pub size: u64,
    read: Box<ReadRange>,
    buffer_bytes: Option<u64>,
    /// The Parquet library turns errors into text, which would lose their kind.
    failure: Mutex<Option<Error>>,
}

impl Source {
    pub fn new(
        object: &ObjectInfo,
        read: impl Fn(Range<u64>) -> Result<Bytes> + Send + Sync + 'static,
    ) -> Self {
        Self {
            url: object.url.clone(),
            size: object.size,
            read: Box::new(read),
            buffer_bytes: None,
            failure: Mutex::default(),
        }
    }

    /// Prefers few large reads to many small ones. The columns share `bytes` for that.
    pub fn with_buffer(self, bytes: u64) -> Self {
        Self { buffer_bytes: Some(bytes), ..self }
    }

    pub fn read(&self, range: Range<u64>) -> parquet::errors::Result<Bytes> {
        if range.start > range.end || range.end > self.size {
            return Err(ParquetError::EOF(format!(
                "it refers to bytes {range:?} but has {}",
                self.size
            )));
        }
        (self.read)(range).map_err(|error| self.fail(error))
    }

    /// Fails for a file that is sound, and so must not be called damaged.
    pub fn refuse(&self, why: &str) -> ParquetError {
        let error = Error::invalid_input(format!("{} cannot be read: {why}", self.url));
        self.fail(error.advice("write it again without that"))
    }

    fn fail(&self, error: Error) -> ParquetError {
        *self.failure.lock() = Some(error.clone());
        ParquetError::External(error.into())
    }

    /// The error of the last read that failed.
    pub fn take_failure(&self) -> Option<Error> {
        self.failure.lock().take()
    }
}

/// Opens windows onto the column chunks of one row group.
pub(super) struct Windows {
    source: Arc<Source>,
    read_ahead: u64,
    /// All the chunks, if one read for them pays.
    fetched: Piece,
}

impl Windows {
    pub fn new(source: &Arc<Source>, chunks: &[Range<u64>]) -> parquet::errors::Result<Self> {
        let mut windows = Self {
            source: Arc::clone(source),
            read_ahead: UNBUFFERED_READ_AHEAD,
            fetched: Piece::default(),
        };
        let start = chunks.iter().map(|chunk| chunk.start).min();
        let end = chunks.iter().map(|chunk| chunk.end).max();
        if let (Some(buffer), Some(start), Some(end)) = (source.buffer_bytes, start, end) {
            windows.read_ahead = (buffer / chunks.len() as u64).max(MIN_BUFFERED_READ_AHEAD);
            let needed = || chunks.iter().map(|chunk| chunk.end - chunk.start).sum::<u64>();
            if end - start <= buffer && end - start <= 2 * needed() {
                windows.fetched = Piece { start, bytes: source.read(start..end)? };
            }
        }
        Ok(windows)
    }

    pub fn open(&self, chunk: Range<u64>) -> Window {
        let piece = Arc::new(Mutex::new(self.fetched.clone()));
        Window {
            source: Arc::clone(&self.source),
            end: chunk.end,
            read_ahead: self.read_ahead,
            piece,
        }
    }
}

#[derive(Clone, Default)]
struct Piece {
    start: u64,
    bytes: Bytes,
}

/// Moves forward through one column chunk.
#[derive(Clone)]
pub(super) struct Window {
    source: Arc<Source>,
    end: u64,
    read_ahead: u64,
    piece: Arc<Mutex<Piece>>,
}

impl Window {
    /// At least `length` bytes, from `start` on.
    fn bytes_from(&self, start: u64, length: u64) -> parquet::errors::Result<Bytes> {
        let mut piece = self.piece.lock();
        let needed_end = start.saturating_add(length);
        if start < piece.start || needed_end > piece.start + piece.bytes.len() as u64 {
            let end = needed_end.saturating_add(self.read_ahead).min(self.end).max(needed_end);
            // Freed first, so that the next piece can take its place.
            *piece = Piece::default();
            *piece = Piece { start, bytes: self.source.read(start..end)? };
        }
        Ok(piece.bytes.slice((start - piece.start) as usize..))
    }
}

impl Length for Window {
    fn len(&self) -> u64 {
        self.source.size
    }
}

impl ChunkReader for Window {
    type T = HeaderReader;

    fn get_read(&self, start: u64) -> parquet::errors::Result<HeaderReader> {
        Ok(HeaderReader { window: self.clone(), ready: Bytes::new(), next: start })
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        Ok(self.bytes_from(start, length as u64)?.slice(..length))
    }
}

/// Reads the header of a page, whose length is not known beforehand.
pub(super) struct HeaderReader {
    window: Window,
    ready: Bytes,
    next: u64,
}

impl Read for HeaderReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ready.is_empty() && self.next < self.window.end {
            self.ready = self.window.bytes_from(self.next, 1)?;
            self.next += self.ready.len() as u64;
        }
        (&mut self.ready).reader().read(buffer)
    }
}
