//! Local files, and file systems that all machines mount, as a store for the rdd engine.

mod drop_behind;
mod walk;
mod writer;

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use rdd_core::plumbing::put_as_single_writer;
use rdd_core::storage::{CheckpointStorage, Durability, Listing, ObjectInfo, ObjectWriter};
use rdd_core::{Error, Result};
use serde::{Deserialize, Serialize};

use writer::{FileWriter, publish};

/// The store behind plain paths and `file://` URLs.
///
/// A file is written under a hidden name and renamed when it is committed. Symbolic links are
/// followed when reading, and never when deleting.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LocalStorage {
    single_writer: bool,
}

impl LocalStorage {
    /// The local file system.
    pub fn new() -> Self {
        Self::default()
    }

    /// Declares that no two jobs save to one folder at once. Saving needs this on a file system
    /// that has neither hard links nor a rename that never replaces, as some mounted buckets.
    #[must_use]
    pub fn single_writer(self, single_writer: bool) -> Self {
        Self { single_writer }
    }
}

impl CheckpointStorage for LocalStorage {
    fn head(&self, url: &str) -> Result<Option<ObjectInfo>> {
        match if_present(fs::metadata(url)).map_err(failed("read", url))? {
            Some(metadata) if metadata.is_file() => describe(url, &metadata).map(Some),
            Some(metadata) if !metadata.is_dir() => {
                Err(Error::invalid_input(format!("{url} is a pipe, a socket or a device"))
                    .advice("a task may have to read its input again, so copy it to a file"))
            }
            _ => Ok(None),
        }
    }

    fn list(&self, folder: &str, wanted: &dyn Fn(&str) -> bool) -> Result<Option<Vec<ObjectInfo>>> {
        walk::files_below(folder, wanted)
    }

    fn list_level(&self, folder: &str, prefix: &str) -> Result<Option<Listing>> {
        walk::level(folder, prefix)
    }

    fn open(&self, object: &ObjectInfo, range: Range<u64>) -> Result<Box<dyn Read + Send>> {
        object.check_range(&range)?;
        let url = &object.url;
        let mut file = File::open(url).map_err(failed("read", url))?;
        check_unchanged(&file, object)?;
        file.seek(SeekFrom::Start(range.start)).map_err(failed("read", url))?;
        Ok(Box::new(FileRange { rest: file.take(range.end - range.start), object: object.clone() }))
    }

    fn create(&self, url: &str) -> Result<Box<dyn ObjectWriter>> {
        Ok(Box::new(FileWriter::create(url)?))
    }

    fn put(&self, url: &str, bytes: &[u8], durability: Durability) -> Result<()> {
        // A new, empty file is whole from the start, so a kill can leave no temporary one.
        if bytes.is_empty() && File::create_new(url).is_ok() {
            return writer::sync_folders(url, durability).map_err(failed("write", url));
        }
        publish(url, bytes, |file| file.commit(durability))
    }

    fn put_if_absent(&self, url: &str, bytes: &[u8]) -> Result<bool> {
        if self.single_writer {
            return put_as_single_writer(self, url, bytes);
        }
        Ok(publish(url, bytes, |file| file.commit_if_absent())?
            || self.get(url)?.is_some_and(|found| found == bytes))
    }

    fn has_single_writer(&self) -> bool {
        self.single_writer
    }

    fn delete(&self, url: &str) -> Result<()> {
        match if_present(fs::remove_file(url)) {
            Err(error) if !Path::new(url).is_dir() => Err(failed("delete", url)(error)),
            _ => Ok(()),
        }
    }

    fn delete_empty_folder(&self, folder: &str) -> Result<()> {
        if Path::new(folder).is_symlink() {
            return if_present(fs::remove_file(folder)).map(drop).map_err(failed("delete", folder));
        }
        // Systems disagree on the error for a folder that is not empty, and none does harm.
        let _ = fs::remove_dir(folder);
        Ok(())
    }

    fn sync_folder(&self, folder: &str) -> Result<()> {
        if_present(writer::sync_folder(Path::new(folder))).map(drop).map_err(failed("sync", folder))
    }

    /// Enough for syncs to overlap.
    fn requests_at_once(&self) -> usize {
        4
    }

    fn delete_folder(&self, folder: &str) -> Result<()> {
        if_present(fs::remove_dir_all(folder)).map(drop).map_err(failed("delete", folder))
    }

    fn can_rename(&self) -> bool {
        true
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        fs::rename(from, to).map_err(failed(&format!("rename {from} to"), to))
    }
}

/// Part of an open file.
struct FileRange {
    rest: io::Take<File>,
    object: ObjectInfo,
}

impl Read for FileRange {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.rest.read(buffer).map_err(failed("read", &self.object.url))?;
        if count == 0 && !buffer.is_empty() && self.rest.limit() > 0 {
            return Err(self.object.changed().into());
        }
        // A write moves the file's time before its bytes show, so these are still the old ones.
        check_unchanged(self.rest.get_ref(), &self.object)?;
        Ok(count)
    }
}

/// Compares size and time alone: inode numbers and change times differ between machines that
/// mount or copy the same files.
fn check_unchanged(file: &File, object: &ObjectInfo) -> Result<()> {
    let metadata = file.metadata().map_err(failed("read", &object.url))?;
    if describe(&object.url, &metadata)? == *object { Ok(()) } else { Err(object.changed()) }
}

fn describe(url: &str, metadata: &Metadata) -> Result<ObjectInfo> {
    let modified = metadata.modified().map_err(failed("read the date of", url))?;
    Ok(ObjectInfo::new(url.to_owned(), metadata.len(), modified))
}

/// Turns "there is nothing at this path" into `None`.
fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result.as_ref().map_err(io::Error::kind) {
        Err(ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        // No name on Windows can hold the `*` or `?` of a glob.
        Err(ErrorKind::InvalidFilename) if cfg!(windows) => Ok(None),
        _ => result.map(Some),
    }
}

fn failed<'a>(action: &'a str, path: &'a str) -> impl FnOnce(io::Error) -> Error + 'a {
    move |error| Error::from(error).context(format_args!("cannot {action} {path}"))
}
