//! Writes a file under a hidden name, and publishes it by renaming.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use rdd_core::Result;
use rdd_core::storage::{Durability, ObjectWriter, close_file};
use tempfile::TempPath;

use crate::drop_behind::DropBehind;
use crate::failed;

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
        self.publish(durability).map_err(failed("write", &path))
    }
}

impl FileWriter {
    fn publish(self, durability: Durability) -> io::Result<()> {
        self.drop_behind.map_or(Ok(()), DropBehind::finish)?;
        let file = Arc::into_inner(self.file).ok_or_else(|| io::Error::other("it is in use"))?;
        let outlives_power = durability != Durability::Process;
        // Whatever the durability, since this may be the first news of a failed write.
        if outlives_power || !self.is_empty {
            close_file(file)?;
        }
        self.temporary.persist(&self.path)?;
        // Windows cannot sync a folder.
        if outlives_power && cfg!(unix) {
            let folders = Path::new(&self.path).ancestors().skip(1);
            let mut synced = folders.map(|folder| close_file(File::open(folder)?));
            synced.next().transpose()?;
            // The folders further up may be new too. One that refuses is not among those.
            synced.take_while(Result::is_ok).for_each(drop);
        }
        Ok(())
    }
}
