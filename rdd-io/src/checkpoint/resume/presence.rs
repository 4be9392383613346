//! Tells whether a run is still going on this machine, by a lock that ends with its process.
//!
//! This only spares users a job that runs twice. A run that is not seen here loses its plan, and
//! so does no harm.

use std::fs::{self, File, TryLockError};
use std::path::PathBuf;
use std::thread::sleep;
use std::time::Duration;

/// A large process keeps its locks for a moment after it has been killed.
const LOOKS: usize = 20;
const PAUSE: Duration = Duration::from_millis(50);

pub(super) struct Presence {
    path: PathBuf,
    _lock: File,
}

impl Presence {
    pub fn show(run: &str) -> Option<Self> {
        let path = path(run);
        let lock = File::create_new(&path).ok()?;
        lock.try_lock().ok();
        Some(Self { path, _lock: lock })
    }

    /// Deletes the lock's file once its run has ended.
    pub fn is_shown(run: &str) -> bool {
        for _ in 0..LOOKS {
            let attempt = File::open(path(run)).map(|lock| lock.try_lock_shared());
            if !matches!(attempt, Ok(Err(TryLockError::WouldBlock))) {
                let _ = fs::remove_file(path(run));
                return false;
            }
            sleep(PAUSE);
        }
        true
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

fn path(run: &str) -> PathBuf {
    std::env::temp_dir().join(format!("rdd-resumable-{run}.lock"))
}
