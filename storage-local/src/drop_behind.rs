//! Takes a file out of the page cache while it is being written.
//!
//! A job that saves more than fits in memory would otherwise push its own input and spills out of
//! the cache. It would also take a fresh page for every one that it writes, and in a virtual
//! machine those cost several times as much as pages that were just in use.

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

/// How much is written between two requests. A smaller file is left alone.
const STEP_BYTES: u64 = 8 << 20;

pub(crate) struct DropBehind {
    bytes_until_due: u64,
    /// The request blocks while the disk is busy, and the writer should not wait with it.
    request: Option<JoinHandle<()>>,
}

impl DropBehind {
    pub(crate) fn new() -> Self {
        Self { bytes_until_due: STEP_BYTES, request: None }
    }

    pub(crate) fn wrote(&mut self, file: &Arc<File>, bytes: usize) {
        self.bytes_until_due = self.bytes_until_due.saturating_sub(bytes as u64);
        if self.bytes_until_due == 0 && self.request.as_ref().is_none_or(JoinHandle::is_finished) {
            self.bytes_until_due = STEP_BYTES;
            // It is only advice, so the file is right without it.
            self.request = request(file.clone()).ok();
        }
    }

    /// Waits until no request holds the file.
    pub(crate) fn finish(self) {
        let _ = self.request.map(JoinHandle::join);
    }
}

/// Has the kernel drop the pages that are on the disk, and start to write the others.
fn request(file: Arc<File>) -> io::Result<JoinHandle<()>> {
    thread::Builder::new().name("rdd-drop-behind".into()).spawn(move || {
        #[cfg(target_os = "linux")]
        let _ = rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::DontNeed);
        drop(file);
    })
}
