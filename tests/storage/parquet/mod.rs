//! Parquet files as records and as Arrow batches.

mod batches;
mod column_ranges;
mod damage;
mod distant;
mod fields;
mod limits;
mod odd_files;
mod other_writers;
mod round_trips;
mod types;

use std::path::{Path, PathBuf};

use rdd::prelude::*;

fn context() -> Context {
    Context::local(2).unwrap()
}

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/storage/fixtures/parquet").join(name)
}

fn read<T: Data>(path: impl AsRef<Path>) -> rdd::Result<Vec<T>> {
    context().parquet_file(path)?.collect()
}

/// Saves records of one type and reads them as another.
fn convert<A: Data, B: Data>(records: impl IntoIterator<Item = A>) -> rdd::Result<Vec<B>> {
    let folder = tempfile::tempdir()?;
    context().parallelize(records, 1).save_as_parquet(folder.path())?;
    read(folder.path())
}
