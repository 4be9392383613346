//! Reads an input file from within a task.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use rdd_core::storage::{CheckpointStorage, ObjectInfo};
use rdd_core::{Error, ErrorKind, Result, TaskContext};

use crate::base::url;
use crate::tables::StoredFile;

/// How far past its range a reader first looks for the end of its last record.
const FIRST_OVERRUN: u64 = 64 << 10;

/// Reads any part of one object.
#[derive(Clone)]
pub(crate) struct RangedReader {
    store: Arc<dyn CheckpointStorage>,
    file: StoredFile,
    task: TaskContext,
}

impl RangedReader {
    pub(crate) fn new(task: &TaskContext, file: StoredFile) -> Result<Self> {
        Ok(Self { store: task.stores().get(&file.object.url)?, file, task: task.clone() })
    }

    pub(crate) fn object(&self) -> &ObjectInfo {
        &self.file.object
    }

    pub(crate) fn read(&self, range: Range<u64>) -> Result<Bytes> {
        self.file
            .read(|object| self.store.read(object, range.clone()))
            .map_err(|error| self.explain(error))
    }

    pub(crate) fn open(&self, range: Range<u64>) -> Result<Box<dyn Read + Send>> {
        self.file
            .read(|object| self.store.open(object, range.clone()))
            .map_err(|error| self.explain(error))
    }

    /// Streams from the start of `range` to the end of the object, but fetches what lies past
    /// `range` only as it is needed.
    pub(crate) fn open_onwards(&self, range: Range<u64>) -> Result<Box<dyn Read + Send>> {
        let end = (range.end + FIRST_OVERRUN).min(self.object().size);
        let current = self.open(range.start..end)?;
        Ok(Box::new(Onwards { file: self.clone(), current, end, overrun: FIRST_OVERRUN }))
    }

    fn explain(&self, error: Error) -> Error {
        explain_missing(error, &self.object().url, &self.task)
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
    if error.kind() == ErrorKind::NotFound && task.is_remote() && url::is_local(url) {
        return error.advice(
            "the driver saw this path but an executor does not: use shared storage that every \
             machine mounts at the same path, or S3",
        );
    }
    error
}
