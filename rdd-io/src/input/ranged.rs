//! Reads an input file from within a task.

use std::collections::HashMap;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use rdd_core::storage::{CheckpointStorage, ObjectInfo};
use rdd_core::{Error, ErrorKind, Result, TaskContext};
use rdd_sync::Mutex;

use super::ahead::{Ahead, Opened, ReadRange};
use super::stream::{Stream, requests};
use super::tally::Tally;
use crate::base::url;
use crate::tables::StoredFile;

/// The ranges of a wide table get pieces of this size, even if they have no room for them.
const LEAST_PIECE_BYTES: u64 = 128 << 10;
/// How far past its range a reader first looks for the end of its last record.
const FIRST_OVERRUN: u64 = 64 << 10;

/// Reads any part of one object.
#[derive(Clone)]
pub(crate) struct RangedReader {
    file: Arc<StoredFile>,
    task: TaskContext,
    read: Arc<ReadRange>,
    way: Way,
    tally: Tally,
}

#[derive(Clone)]
enum Way {
    /// For local files, which the system reads ahead.
    Direct(Arc<dyn CheckpointStorage>),
    Ahead(Arc<Expected>),
}

struct Expected {
    ahead: Arc<Ahead>,
    /// The file's place among those of the task.
    number: usize,
    least_piece_bytes: u64,
    opened: OnceLock<Opened>,
    streams: Mutex<HashMap<Range<u64>, Vec<Stream>>>,
}

impl RangedReader {
    /// Reads a file on its own.
    pub(crate) fn new(task: &TaskContext, file: StoredFile) -> Result<Self> {
        let size = file.object.size;
        Self::among(task, file, 0, || Arc::new(Ahead::new(task, size)))
    }

    /// Reads one of the files that share `ahead`.
    pub(super) fn among(
        task: &TaskContext,
        file: StoredFile,
        number: usize,
        ahead: impl FnOnce() -> Arc<Ahead>,
    ) -> Result<Self> {
        let store = task.stores().get(&file.object.url)?;
        let way = match url::is_local(&file.object.url) {
            true => Way::Direct(Arc::clone(&store)),
            false => Way::ahead(ahead(), number, LEAST_PIECE_BYTES),
        };
        let (file, is_remote) = (Arc::new(file), task.is_remote());
        let own = Arc::clone(&file);
        let read = move |range: Range<u64>| {
            let bytes = own.read(|object| store.read(object, range.clone()));
            match bytes.map_err(|error| explain(error, &own.object.url, is_remote))? {
                bytes if bytes.len() as u64 == range.end - range.start => Ok(bytes),
                _ => Err(own.object.changed()),
            }
        };
        Ok(Self {
            file,
            task: task.clone(),
            read: Arc::new(read),
            way,
            tally: Tally::new(task, None),
        })
    }

    /// Counts only these bytes as read.
    pub(super) fn owning(self, range: Option<Range<u64>>) -> Self {
        Self { tally: Tally::new(&self.task, range), ..self }
    }

    /// Counts all later bytes too, for a file whose first split turns out to read it all.
    pub(crate) fn own_the_rest(&self) {
        self.tally.own_the_rest();
    }

    /// Reads whole blocks of `block_bytes`, and gives each to `check` with its number before any of
    /// it is used.
    pub(crate) fn checking_blocks(
        self,
        block_bytes: u64,
        check: impl Fn(u64, &[u8]) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        let (unchecked, size) = (self.read, self.file.object.size);
        let read = move |range: Range<u64>| {
            let first = range.start / block_bytes;
            let start = first * block_bytes;
            let blocks = unchecked(start..range.end.next_multiple_of(block_bytes).min(size))?;
            let mut numbered = (first..).zip(blocks.chunks(block_bytes as usize));
            numbered.try_for_each(|(number, block)| check(number, block))?;
            Ok(blocks.slice((range.start - start) as usize..(range.end - start) as usize))
        };
        // Even on a local disk, or each small read would cost a block.
        let ahead = match self.way {
            Way::Ahead(expected) => Arc::clone(&expected.ahead),
            Way::Direct(_) => Arc::new(Ahead::new(&self.task, size)),
        };
        Self { read: Arc::new(read), way: Way::ahead(ahead, 0, block_bytes), ..self }
    }

    pub(crate) fn object(&self) -> &ObjectInfo {
        &self.file.object
    }

    pub(crate) fn task(&self) -> &TaskContext {
        &self.task
    }

    /// Starts to fetch ranges of the object that will be read exactly so. The `steps` are read one
    /// after another, and the ranges of each side by side.
    pub(crate) fn expect(&self, steps: &[Vec<Range<u64>>]) {
        let Way::Ahead(expected) = &self.way else { return };
        let Expected { ahead, number, least_piece_bytes, streams, .. } = &**expected;
        let requests = requests(steps, ahead.room(), *least_piece_bytes);
        let pieces = ahead.ask(*number, &self.read, requests.into_iter());
        let mut pieces = Vec::from_iter(pieces.into_iter().map(Arc::new));
        pieces.sort_by_key(|piece| piece.range.start);
        let mut streams = streams.lock();
        for range in steps.iter().flatten() {
            let stream = Stream::new(range.clone(), &pieces, &self.task);
            streams.entry(range.clone()).or_default().push(stream);
        }
    }

    /// Counts what the file's format holds while it is open among what is fetched ahead.
    pub(crate) fn hold(&self, bytes: impl FnOnce() -> u64) {
        if let Way::Ahead(expected) = &self.way {
            expected.opened.get_or_init(|| expected.ahead.hold(bytes()));
        }
    }

    /// Whether all that is expected has been fetched ahead, and there is room to open the file.
    pub(super) fn may_open_early(&self) -> bool {
        let Way::Ahead(expected) = &self.way else { return false };
        expected.ahead.has_room_to_open()
            && expected.streams.lock().values().flatten().all(Stream::has_arrived)
    }

    /// The stream of a range that is [expected](Self::expect), once for each time that it is.
    pub(crate) fn claim(&self, range: &Range<u64>) -> Option<Stream> {
        let Way::Ahead(expected) = &self.way else { return None };
        expected.streams.lock().get_mut(range)?.pop()
    }

    /// Reads a part of a stream that was claimed.
    pub(crate) fn read_from(&self, stream: &mut Stream, range: Range<u64>) -> Result<Bytes> {
        self.tally.add(range.clone());
        stream.slice(range)
    }

    pub(crate) fn read(&self, range: Range<u64>) -> Result<Bytes> {
        self.tally.add(range.clone());
        match self.claim(&range) {
            Some(mut stream) => stream.slice(range),
            None => (self.read)(range),
        }
    }

    pub(crate) fn open(&self, range: Range<u64>) -> Result<Box<dyn Read + Send>> {
        if let Way::Direct(store) = &self.way {
            let opened = self.file.read(|object| store.open(object, range.clone()));
            let opened = opened.map(|bytes| self.tally.along(bytes, range.start));
            return opened.map_err(|error| explain_missing(error, &self.object().url, &self.task));
        }
        loop {
            match self.claim(&range) {
                Some(stream) => return Ok(self.tally.along(stream, range.start)),
                None => self.expect(&[vec![range.clone()]]),
            }
        }
    }

    /// Streams from the start of `range` to the end of the object, but fetches what lies past
    /// `range` only as it is needed.
    pub(crate) fn open_onwards(&self, range: Range<u64>) -> Result<Box<dyn Read + Send>> {
        let end = (range.end + FIRST_OVERRUN).min(self.object().size);
        let current = self.open(range.start..end)?;
        Ok(Box::new(Onwards { file: self.clone(), current, end, overrun: FIRST_OVERRUN }))
    }
}

impl Way {
    fn ahead(ahead: Arc<Ahead>, number: usize, least_piece_bytes: u64) -> Self {
        let (opened, streams) = Default::default();
        Self::Ahead(Arc::new(Expected { ahead, number, least_piece_bytes, opened, streams }))
    }
}

struct Onwards {
    file: RangedReader,
    current: Box<dyn Read + Send>,
    /// Where `current` ends.
    end: u64,
    overrun: u64,
}

impl Read for Onwards {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // A task may read for long without making a batch, such as through blank lines.
        self.file.task.check_cancelled()?;
        let count = self.current.read(buffer)?;
        if count > 0 || self.end == self.file.object().size {
            return Ok(count);
        }
        self.overrun *= 4;
        let range = self.end..(self.end + self.overrun).min(self.file.object().size);
        self.end = range.end;
        self.current = self.file.open(range)?;
        self.current.read(buffer)
    }
}

/// Says what to do if an executor does not find a local path that the driver found.
pub(crate) fn explain_missing(error: Error, url: &str, task: &TaskContext) -> Error {
    explain(error, url, task.is_remote())
}

fn explain(error: Error, url: &str, is_remote: bool) -> Error {
    if error.kind() == ErrorKind::NotFound && is_remote && url::is_local(url) {
        return error.advice(
            "the driver saw this path but an executor does not: use shared storage that every \
             machine mounts at the same path, or S3",
        );
    }
    error
}
