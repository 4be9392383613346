//! Named and unnamed checkpoints.

mod damage;
mod format;
mod lifetime;
mod lineage;
mod processes;
mod records;
mod resume;

use std::path::{Path, PathBuf};

use rdd::prelude::*;
use tempfile::TempDir;

/// The budget is fixed, since it sets the size of row groups.
fn context_in(folder: impl AsRef<Path>) -> Context {
    crate::common::threads().memory(1 << 30).checkpoint_dir(folder).build().unwrap()
}

fn fresh() -> (TempDir, Context) {
    let folder = tempfile::tempdir().unwrap();
    let ctx = context_in(folder.path());
    (folder, ctx)
}

fn load<T: Data>(ctx: &Context, name: &str) -> rdd::Result<Vec<T>> {
    ctx.load_checkpoint(name)?.expect("a committed checkpoint").collect()
}

/// All files below a folder, in name order.
fn files(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    let paths = folder.as_ref().read_dir().unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> =
        paths.flat_map(|path| if path.is_dir() { files(path) } else { vec![path] }).collect();
    files.sort();
    files
}

fn copy_folder(from: impl AsRef<Path>, to: impl AsRef<Path>) {
    for file in files(&from) {
        let copy = to.as_ref().join(file.strip_prefix(&from).unwrap());
        std::fs::create_dir_all(copy.parent().unwrap()).unwrap();
        std::fs::copy(file, copy).unwrap();
    }
}

fn data_files(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    let mut files = files(folder);
    files.retain(|path| path.extension().is_some_and(|extension| extension == "parquet"));
    files
}
