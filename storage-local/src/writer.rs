//! Writes a file under a hidden name, and publishes it by renaming.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use rdd_core::Result;
use rdd_core::storage::{Durability, ObjectWriter};
use tempfile::NamedTempFile;

use crate::drop_behind::DropBehind;
use crate::failed;

pub(crate) struct FileWriter {
    file: NamedTempFile,
    path: String,
    drop_behind: Option<DropBehind>,
}

impl FileWriter {
    pub(crate) fn create(path: &str) -> Result<Self> {
        let folder = Path::new(path).parent().unwrap_or(Path::new("/"));
        let file = fs::create_dir_all(folder).and_then(|()| {
            // Opened by hand to get the usual permissions, not those of a private file.
            tempfile::Builder::new().suffix(".tmp").make_in(folder, |path| File::create_new(path))
        });
        let file = file.map_err(failed("write", path))?;
        Ok(Self { file, path: path.to_owned(), drop_behind: None })
    }
}

impl Write for FileWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut file = self.file.as_file();
        let count = file.write(bytes).map_err(failed("write", &self.path))?;
        if let Some(drop_behind) = &mut self.drop_behind {
            drop_behind.wrote(file, count);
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
        publish(self.file, Path::new(&self.path), durability).map_err(failed("write", &self.path))
    }
}

fn publish(file: NamedTempFile, path: &Path, durability: Durability) -> io::Result<()> {
    if durability == Durability::Process {
        file.persist(path)?;
        return Ok(());
    }
    file.as_file().sync_all()?;
    file.persist(path)?;
    let mut folders = path.ancestors().skip(1).map(|folder| File::open(folder)?.sync_all());
    folders.next().transpose()?;
    // The folders further up may be new too. One that refuses is not among those.
    folders.take_while(Result::is_ok).for_each(drop);
    Ok(())
}
