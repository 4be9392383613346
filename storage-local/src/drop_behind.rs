//! Moves a file from the page cache to the disk while it is being written.
//!
//! A job that saves more than fits in memory would otherwise push its own input and spills out of
//! the cache. It would also take a fresh page for every one that it writes, and in a virtual
//! machine those cost several times as much as pages that were just in use. And its task would
//! stand idle at the end, while all of the file is synced. This takes a tenth off a sort of 5 GB
//! in a budget of 1 GiB.

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use rdd_core::plumbing::sync_file;

/// How much is written between two requests. A smaller file is left alone.
const STEP_BYTES: u64 = 8 << 20;

pub(crate) struct DropBehind {
    bytes_until_due: u64,
    /// The request blocks while the disk is busy, and the writer should not wait with it.
    request: Option<JoinHandle<io::Result<()>>>,
    failure: Option<io::Error>,
}

impl DropBehind {
    pub(crate) fn new() -> Self {
        Self { bytes_until_due: STEP_BYTES, request: None, failure: None }
    }

    pub(crate) fn wrote(&mut self, file: &Arc<File>, bytes: usize) {
        self.bytes_until_due = self.bytes_until_due.saturating_sub(bytes as u64);
        if self.bytes_until_due == 0 && self.request.as_ref().is_none_or(JoinHandle::is_finished) {
            self.bytes_until_due = STEP_BYTES;
            self.wait();
            // The file is right without it.
            self.request = request(file.clone()).ok();
        }
    }

    fn wait(&mut self) {
        if let Some(request) = self.request.take() {
            let outcome = request.join().unwrap_or_else(|_| Err(io::Error::other("a sync failed")));
            self.failure = self.failure.take().or(outcome.err());
        }
    }

    /// Waits until no request holds the file. Fails if one has failed, as no later sync would.
    pub(crate) fn finish(mut self) -> io::Result<()> {
        self.wait();
        self.failure.map_or(Ok(()), Err)
    }
}

/// Syncs what has been written, and has the kernel drop its pages.
fn request(file: Arc<File>) -> io::Result<JoinHandle<io::Result<()>>> {
    thread::Builder::new().name("rdd-drop-behind".into()).spawn(move || {
        sync_file(&file)?;
        #[cfg(target_os = "linux")]
        let _ = rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::DontNeed);
        Ok(())
    })
}
