//! Local files, and file systems that all machines mount, as a store for the rdd engine.

mod drop_behind;
mod walk;
mod writer;

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::ops::Range;

use rdd_core::storage::{CheckpointStorage, Listing, ObjectInfo, ObjectWriter};
use rdd_core::{Error, Result};
use serde::{Deserialize, Serialize};

/// The store behind plain paths and `file://` URLs.
///
/// A file is written under a hidden name and renamed when it is committed. Symbolic links are
/// followed when reading, and never when deleting.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LocalStorage {}

impl LocalStorage {
    /// The local file system.
    pub fn new() -> Self {
        Self {}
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
        Ok(Box::new(writer::FileWriter::create(url)?))
    }

    fn delete(&self, url: &str) -> Result<()> {
        if_present(fs::remove_file(url)).map(drop).map_err(failed("delete", url))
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
