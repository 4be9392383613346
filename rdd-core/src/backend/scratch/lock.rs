//! The lock on a scratch folder, and all else about one that differs between systems.

pub(super) use system::{create_private, guards, is_private, open};

#[cfg(unix)]
mod system {
    use std::fs::{self, DirBuilder, File, Metadata};
    use std::io;
    use std::os::unix::fs::{DirBuilderExt, MetadataExt};
    use std::path::Path;

    /// The file to lock: the folder itself.
    pub fn open(folder: &Path) -> io::Result<File> {
        File::open(folder)
    }

    /// Whether the path still leads to the folder that was opened.
    pub fn guards(lock: &File, folder: &Path) -> bool {
        match (lock.metadata(), fs::symlink_metadata(folder)) {
            (Ok(held), Ok(named)) => (held.dev(), held.ino()) == (named.dev(), named.ino()),
            _ => false,
        }
    }

    pub fn create_private(folder: &Path) -> io::Result<()> {
        DirBuilder::new().mode(0o700).create(folder)
    }

    /// Whether this is a folder that only this user can enter.
    pub fn is_private(found: &Metadata) -> bool {
        let user = rustix::process::geteuid().as_raw();
        found.is_dir() && found.uid() == user && found.mode() & 0o77 == 0
    }
}

/// Windows cannot lock a folder, so a file beside it is locked. A folder inherits its rights, and
/// each user has a temporary folder of their own.
#[cfg(windows)]
mod system {
    use std::fs::{self, File, Metadata};
    use std::io;
    use std::os::windows::fs::OpenOptionsExt;
    use std::path::Path;

    /// The file goes with its last handle, however the process ends.
    const FILE_FLAG_DELETE_ON_CLOSE: u32 = 0x0400_0000;

    pub fn open(folder: &Path) -> io::Result<File> {
        let path = folder.with_extension("lock");
        let mut options = File::options();
        options.write(true);
        match options.clone().create_new(true).custom_flags(FILE_FLAG_DELETE_ON_CLOSE).open(&path) {
            // With the flag, a mere look would delete the owner's file.
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => options.open(&path),
            created => created,
        }
    }

    pub fn guards(_lock: &File, folder: &Path) -> bool {
        folder.is_dir()
    }

    pub fn create_private(folder: &Path) -> io::Result<()> {
        fs::create_dir(folder)
    }

    pub fn is_private(found: &Metadata) -> bool {
        found.is_dir()
    }
}
