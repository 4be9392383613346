//! `save_as_parquet` and `save_batches_as_parquet`.

use std::path::Path;

use rdd_core::{Broadcast, CallSite, Data, Error, Rdd, Result};

use super::Batch;
use super::encode::Encoder;
use super::writer::{sink_properties, write_batches, write_records};
use crate::sealed::IsRdd;
use crate::shape::Shape;
use crate::{SaveOptions, output};

const EXTENSION: &str = ".parquet";

/// Saves records as Parquet.
pub trait ParquetSinks<T>: IsRdd<T> {
    /// Writes a folder with one Snappy-compressed file for each partition, and then `_SUCCESS`.
    ///
    /// The fields of a struct become columns of their names, those of a tuple `_1`, `_2` and so
    /// on, and any other type the column `value`.
    ///
    /// ```
    /// use rdd::prelude::*;
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("squares");
    /// let ctx = Context::local(2)?;
    /// ctx.range(1..4, 2).map(|n| (n, n * n)).save_as_parquet(&path)?;
    /// assert_eq!(ctx.parquet_file::<(i64, i64)>(&path)?.collect()?, [(1, 1), (2, 4), (3, 9)]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    fn save_as_parquet(&self, path: impl AsRef<Path>) -> Result<()>
    where
        T: Data,
    {
        self.save_as_parquet_with(path, SaveOptions::default())
    }

    /// As [`save_as_parquet`](Self::save_as_parquet), to overwrite or to choose the compression.
    ///
    /// ```
    /// use rdd::prelude::*;
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("numbers");
    /// let ctx = Context::local(2)?;
    /// ctx.range(0..10, 2).save_as_parquet(&path)?;
    /// ctx.range(0..3, 2).save_as_parquet_with(&path, rdd::SaveOptions::default().overwrite(true))?;
    /// assert_eq!(ctx.parquet_file::<i64>(&path)?.collect()?, [0, 1, 2]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    fn save_as_parquet_with(&self, path: impl AsRef<Path>, options: SaveOptions) -> Result<()>
    where
        T: Data;
}

impl<T> ParquetSinks<T> for Rdd<T> {
    #[track_caller]
    fn save_as_parquet_with(&self, path: impl AsRef<Path>, options: SaveOptions) -> Result<()>
    where
        T: Data,
    {
        // Refuses an unfit type before any work is done.
        if let Some(warning) = encoder(&Shape::of::<T>(), &options)?.warning() {
            self.context().warn(warning);
        }
        let shared = Broadcast::new(options.clone());
        let site = CallSite::here("save_as_parquet");
        output::save(site, self, path.as_ref(), &options, EXTENSION, move |task, records, file| {
            let properties = sink_properties(task, shared.compression);
            write_records(records, encoder(&Shape::of::<T>(), &shared)?, file, properties)
                .map(|()| true)
        })
    }
}

fn encoder(shape: &Shape, options: &SaveOptions) -> Result<Encoder> {
    if matches!(shape, Shape::Newtype("Batch", inner) if inner.to_string() == "bytes") {
        return Err(Error::invalid_input("use save_batches_as_parquet to save Arrow batches"));
    }
    Encoder::export(shape, options)
}

/// Saves Arrow batches as Parquet.
pub trait BatchSinks: IsRdd<Batch> {
    /// Writes a folder with one Snappy-compressed file for each partition that has a batch, and
    /// then `_SUCCESS`.
    ///
    /// ```
    /// use rdd::prelude::*;
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let (all, firsts) = (folder.path().join("all"), folder.path().join("firsts"));
    /// let ctx = Context::local(2)?;
    /// ctx.range(5..10, 1).save_as_parquet(&all)?;
    /// let first_rows = ctx.parquet_batches(&all)?.map(|batch| rdd::Batch::from(batch.slice(0, 1)));
    /// first_rows.save_batches_as_parquet(&firsts)?;
    /// assert_eq!(ctx.parquet_file::<i64>(&firsts)?.collect()?, [5]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    fn save_batches_as_parquet(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save_batches_as_parquet_with(path, SaveOptions::default())
    }

    /// As [`save_batches_as_parquet`](Self::save_batches_as_parquet), to overwrite or to choose the
    /// compression.
    fn save_batches_as_parquet_with(
        &self,
        path: impl AsRef<Path>,
        options: SaveOptions,
    ) -> Result<()>;
}

impl BatchSinks for Rdd<Batch> {
    #[track_caller]
    fn save_batches_as_parquet_with(
        &self,
        path: impl AsRef<Path>,
        options: SaveOptions,
    ) -> Result<()> {
        let compression = Broadcast::new(options.compression);
        let site = CallSite::here("save_batches_as_parquet");
        output::save(site, self, path.as_ref(), &options, EXTENSION, move |task, batches, file| {
            write_batches(batches, file, sink_properties(task, *compression))
        })
    }
}
