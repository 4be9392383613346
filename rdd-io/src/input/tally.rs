//! Counts what a reader takes from a file, for the job's `bytes_read`.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use rdd_core::TaskContext;
use rdd_sync::Mutex;

#[derive(Clone)]
pub(super) struct Tally {
    task: TaskContext,
    /// If only a split's own bytes count: those that have not been counted yet.
    uncounted: Option<Arc<Mutex<Range<u64>>>>,
}

impl Tally {
    /// A split of lines also looks at its neighbours and at the header. With its `own` range it
    /// leaves those out, so that the splits add up to the size of the file.
    pub fn new(task: &TaskContext, own: Option<Range<u64>>) -> Self {
        Self { task: task.clone(), uncounted: own.map(|own| Arc::new(Mutex::new(own))) }
    }

    pub fn own_the_rest(&self) {
        self.uncounted.iter().for_each(|uncounted| uncounted.lock().end = u64::MAX);
    }

    pub fn add(&self, mut read: Range<u64>) {
        if let Some(uncounted) = &self.uncounted {
            let mut uncounted = uncounted.lock();
            read = uncounted.start..read.end.clamp(uncounted.start, uncounted.end);
            uncounted.start = read.end;
        }
        self.task.count_bytes_read(read.end - read.start);
    }

    /// Counts a stream that starts at `position` as it is read.
    pub fn along(&self, bytes: impl Read + Send + 'static, position: u64) -> Box<dyn Read + Send> {
        Box::new(Counted { tally: self.clone(), bytes, position })
    }
}

struct Counted<R> {
    tally: Tally,
    bytes: R,
    position: u64,
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (start, count) = (self.position, self.bytes.read(buffer)?);
        self.position += count as u64;
        self.tally.add(start..self.position);
        Ok(count)
    }
}
