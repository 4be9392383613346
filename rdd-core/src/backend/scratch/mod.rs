//! A process's private folder on local disk, for spills, shuffle output and cached blocks.
//!
//! The owner of a folder holds a lock on it for as long as it lives. The system drops the lock
//! when a process dies, however it dies, so a folder that can be locked is one to reclaim.

mod block_file;
mod lock;
mod store;

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rdd_sync::Mutex;

pub(crate) use self::block_file::BlockFile;
pub use self::store::ScratchStore;
use crate::{Error, ErrorKind, Result};

const RANDOM_CHARACTERS: usize = 12;

/// A private folder for temporary files, which is made when it is first needed.
///
/// Clones share the folder. It is removed with the last of them.
///
/// ```
/// let scratch = rdd::shuffle::Scratch::new(None);
/// let folder = scratch.path()?;
/// std::fs::write(folder.join("notes"), "x").map_err(|error| scratch.error(error))?;
/// drop(scratch);
/// assert!(!folder.exists());
/// # Ok::<(), rdd::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Scratch(Arc<ScratchSpace>);

#[derive(Debug)]
struct ScratchSpace {
    root: PathBuf,
    state: Mutex<Phase>,
    files_named: AtomicU64,
}

#[derive(Debug)]
enum Phase {
    Unused,
    Open(Folder),
    Closed,
}

impl Scratch {
    /// Scratch space under `root`, or under the system's temporary folder.
    ///
    /// Removes what this user's dead processes left there.
    pub fn new(root: Option<&Path>) -> Self {
        let root = root.map_or_else(std::env::temp_dir, Path::to_owned);
        // The program may change its working folder later.
        let root = std::path::absolute(&root).unwrap_or(root);
        reclaim(&root);
        Self(Arc::new(ScratchSpace {
            root,
            state: Mutex::new(Phase::Unused),
            files_named: 0.into(),
        }))
    }

    /// The folder, which only this user can enter. If it has been deleted, this is a new one.
    pub fn path(&self) -> Result<PathBuf> {
        let mut state = self.0.state.lock();
        match &*state {
            Phase::Closed => {
                Err(Error::new(ErrorKind::Cancelled, "the scratch folder has been closed"))
            }
            Phase::Open(folder) if folder.is_in_place() => Ok(folder.path.clone()),
            Phase::Open(_) | Phase::Unused => {
                let folder = Folder::create(&self.0.root).map_err(|error| self.error(error))?;
                let path = folder.path.clone();
                *state = Phase::Open(folder);
                Ok(path)
            }
        }
    }

    /// Explains a failure to write to the folder, and says how to choose another.
    pub fn error(&self, error: io::Error) -> Error {
        Error::from(error)
            .context(format_args!("cannot write to the scratch folder {}", self.0.root.display()))
            .advice("set RDD_SCRATCH_DIR to a writable folder on a disk with enough free space")
    }

    fn unused_file_path(&self, name: &dyn std::fmt::Display) -> Result<PathBuf> {
        let number = self.0.files_named.fetch_add(1, Ordering::Relaxed);
        Ok(self.path()?.join(format!("{name}-{number}")))
    }
}

/// Removes the folder now. Any later use is an error.
pub fn close_scratch(scratch: &Scratch) {
    *scratch.0.state.lock() = Phase::Closed;
}

/// A folder that this process has locked, and removes on drop.
#[derive(Debug)]
struct Folder {
    path: PathBuf,
    lock: File,
}

impl Folder {
    fn create(root: &Path) -> io::Result<Self> {
        fs::create_dir_all(root)?;
        // Until it is locked, another process that starts may take the folder for a dead one's.
        for _ in 0..100 {
            let path = tempfile::Builder::new()
                .prefix(&prefix())
                .rand_bytes(RANDOM_CHARACTERS)
                .disable_cleanup(true)
                .make_in(root, lock::create_private)?
                .path()
                .to_owned();
            let folder = match lock::open(&path) {
                Ok(lock) => Self { path, lock },
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                Err(error) => return fs::remove_dir(path).and(Err(error)),
            };
            // Where the file system has no locks, nobody can reclaim the folder either.
            let is_taken = matches!(folder.lock.try_lock(), Err(TryLockError::WouldBlock));
            if !is_taken && folder.is_in_place() {
                return Ok(folder);
            }
        }
        Err(io::Error::other("something removes each new folder in it"))
    }

    /// Whether the path still leads to the folder that was locked.
    fn is_in_place(&self) -> bool {
        lock::guards(&self.lock, &self.path)
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // A task that is still running may add a file meanwhile.
        for _ in 0..10 {
            if !self.is_in_place() || fs::remove_dir_all(&self.path).is_ok() {
                return;
            }
        }
        tracing::warn!("cannot remove the scratch folder {}", self.path.display());
    }
}

/// Names the host, because on a network file system other hosts do not see a folder's lock.
fn prefix() -> String {
    let host = sysinfo::System::host_name().unwrap_or_default();
    format!("rdd-scratch-{}-", &blake3::hash(host.as_bytes()).to_hex()[..8])
}

/// Removes this user's scratch folders that no process holds.
fn reclaim(root: &Path) {
    let prefix = prefix();
    for entry in fs::read_dir(root).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let random = name.to_str().and_then(|name| name.strip_prefix(&prefix));
        let is_scratch = random.is_some_and(|random| {
            random.len() == RANDOM_CHARACTERS && random.bytes().all(|c| c.is_ascii_alphanumeric())
        });
        if is_scratch
            && entry.metadata().is_ok_and(|found| lock::is_private(&found))
            && let Ok(lock) = lock::open(&entry.path())
            && lock.try_lock().is_ok()
        {
            drop(Folder { path: entry.path(), lock });
        }
    }
}
