//! Decompresses on another thread, so that a task parses one part of a file while the next is made.
//! That takes a third off a scan of one gzipped file of JSON.

use std::io::{self, BufRead, Cursor, Read};
use std::sync::mpsc::{self, Receiver};
use std::thread::{self, JoinHandle};

const PART_BYTES: u64 = 256 << 10;
const PARTS_AHEAD: usize = 4;

/// Gives what its source gives, and its error at the same place.
pub(super) struct Beside {
    /// An empty part is the end. `None` after that.
    parts: Option<Receiver<io::Result<Vec<u8>>>>,
    current: Cursor<Vec<u8>>,
    thread: Option<JoinHandle<()>>,
}

impl Beside {
    pub fn start(mut source: impl Read + Send + 'static) -> io::Result<Self> {
        let (sender, parts) = mpsc::sync_channel(PARTS_AHEAD);
        let thread = thread::Builder::new().name("rdd-decompress".into()).spawn(move || {
            loop {
                let mut part = Vec::with_capacity(PART_BYTES as usize);
                let outcome = source.by_ref().take(PART_BYTES).read_to_end(&mut part);
                let is_last = part.len() < PART_BYTES as usize;
                if !part.is_empty() && sender.send(Ok(part)).is_err() {
                    return;
                } else if is_last {
                    return drop(sender.send(outcome.map(|_| Vec::new())));
                }
            }
        })?;
        Ok(Self { parts: Some(parts), current: Cursor::default(), thread: Some(thread) })
    }
}

impl Read for Beside {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.current.fill_buf()?.is_empty()
            && let Some(parts) = &self.parts
        {
            let part = parts.recv().map_err(|_| io::Error::other("its decoder has stopped"))??;
            if part.is_empty() {
                self.parts = None;
            }
            self.current = Cursor::new(part);
        }
        self.current.read(buffer)
    }
}

impl Drop for Beside {
    /// The source belongs to the task, and must not outlive it.
    fn drop(&mut self) {
        self.parts = None;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
