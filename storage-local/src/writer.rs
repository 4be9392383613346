//! Writes a file under a hidden name, and publishes it by renaming.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::sync::Arc;

use rdd_core::Result;
use rdd_core::plumbing::not_conditional;
use rdd_core::storage::{Durability, ObjectWriter, close_file};
use tempfile::TempPath;

use crate::drop_behind::DropBehind;
use crate::failed;

const TRIES_TO_PUBLISH: usize = 8;

pub(crate) struct FileWriter {
    /// Shared with `drop_behind`, since closing a second descriptor could swallow an error.
    file: Arc<File>,
    temporary: TempPath,
    path: String,
    is_empty: bool,
    drop_behind: Option<DropBehind>,
}

impl FileWriter {
    pub(crate) fn create(path: &str) -> Result<Self> {
        let folder = Path::new(path).parent().unwrap_or(Path::new("/"));
        let file = fs::create_dir_all(folder).and_then(|()| {
            // Opened by hand to get the usual permissions, not those of a private file.
            tempfile::Builder::new().suffix(".tmp").make_in(folder, |path| File::create_new(path))
        });
        let (file, temporary) = file.map_err(failed("write", path))?.into_parts();
        let (file, path) = (Arc::new(file), path.to_owned());
        Ok(Self { file, temporary, path, is_empty: true, drop_behind: None })
    }
}

/// Writes a small file. A job that clears the folder cannot tell its temporary file from one that a
/// killed job has left, so it is written again if that, or the folder, has gone meanwhile.
pub(crate) fn publish<T>(
    path: &str,
    bytes: &[u8],
    commit: impl Fn(Box<FileWriter>) -> Result<T>,
) -> Result<T> {
    let once = || {
        let mut writer = FileWriter::create(path)?;
        writer.write_all(bytes)?;
        commit(Box::new(writer))
    };
    (1..TRIES_TO_PUBLISH).fold(once(), |outcome, _| match outcome {
        Err(error) if error.kind() == rdd_core::ErrorKind::NotFound => once(),
        outcome => outcome,
    })
}

impl Write for FileWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.file.write(bytes).map_err(failed("write", &self.path))?;
        self.is_empty &= count == 0;
        if let Some(drop_behind) = &mut self.drop_behind {
            drop_behind.wrote(&self.file, count);
        }
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl ObjectWriter for FileWriter {
    fn bypass_cache(&mut self) {
        self.drop_behind = cfg!(target_os = "linux").then(DropBehind::new);
    }

    fn commit(self: Box<Self>, durability: Durability) -> Result<()> {
        let path = self.path.clone();
        (self.close(durability).and_then(|file| Ok(file.persist(&path)?)))
            .and_then(|()| sync_folders(&path, durability))
            .map_err(failed("write", &path))
    }
}

impl FileWriter {
    /// Publishes the file unless one has its name, and says whether it did.
    pub(crate) fn commit_if_absent(self) -> Result<bool> {
        let path = self.path.clone();
        let file = self.close(Durability::Machine).map_err(failed("write", &path))?;
        match file.persist_noclobber(&path).map_err(io::Error::from) {
            Ok(()) => sync_folders(&path, Durability::Machine).map(|()| true),
            Err(error) => match error.kind() {
                ErrorKind::AlreadyExists => Ok(false),
                // The folder can be written to, so it is the link that is not permitted.
                ErrorKind::Unsupported | ErrorKind::PermissionDenied => {
                    let store = "`LocalStorage::new().single_writer(true)`";
                    return Err(not_conditional(&path, &format!("serve the path with {store}")));
                }
                _ => Err(error),
            },
        }
        .map_err(failed("write", &path))
    }

    fn close(self, durability: Durability) -> io::Result<TempPath> {
        self.drop_behind.map_or(Ok(()), DropBehind::finish)?;
        let file = Arc::into_inner(self.file).ok_or_else(|| io::Error::other("it is in use"))?;
        // Whatever the durability, since this may be the first news of a failed write.
        if durability != Durability::Process || !self.is_empty {
            close_file(file)?;
        }
        Ok(self.temporary)
    }
}

/// Syncs the folders of a new file, if it has to outlive a power cut.
pub(crate) fn sync_folders(file: &str, durability: Durability) -> io::Result<()> {
    if durability != Durability::Process {
        let mut synced = Path::new(file).ancestors().skip(1).map(sync_folder);
        synced.next().transpose()?;
        // The folders further up may be new too. One that refuses is not among those.
        synced.take_while(Result::is_ok).for_each(drop);
    }
    Ok(())
}

/// Windows cannot sync a folder.
pub(crate) fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { close_file(File::open(folder)?) } else { Ok(()) }
}
