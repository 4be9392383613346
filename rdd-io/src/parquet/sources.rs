//! `parquet_file` and `parquet_batches`.

use rdd_core::{Batches, Broadcast, CallSite, Driver, Rdd, Result, TaskContext};
use serde::de::DeserializeOwned;

use super::Batch;
use super::batch_reader::{BatchReader, text_keys};
use super::rows::Rows;
use super::splits::{self, Split};
use super::units::Units;
use crate::sealed::IsDriver;
use crate::shape::Shape;
use crate::{ToFiles, input};

/// Reads Parquet files. A path is a file, a folder, a glob or a choice of [`Files`](crate::Files).
pub trait ParquetSources: IsDriver {
    /// Reads each row as a `T`, and only the columns that `T` names.
    ///
    /// A struct takes columns and `key=value` folders by name, a tuple takes all columns in order,
    /// and any other type takes the only column.
    ///
    /// ```
    /// use rdd::prelude::*;
    ///
    /// #[derive(serde::Deserialize)]
    /// struct Price {
    ///     #[serde(rename = "_2")]
    ///     cents: i64,
    /// }
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("prices");
    /// let ctx = Context::local(2)?;
    /// ctx.parallelize([('a', 250_u16), ('b', 100)], 2).save_as_parquet(&path)?;
    /// assert_eq!(ctx.parquet_file::<Price>(&path)?.map(|price| price.cents).sum()?, 350);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    fn parquet_file<T: DeserializeOwned + Send + 'static>(
        &self,
        path: impl ToFiles,
    ) -> Result<Rdd<T>>;

    /// Reads all columns as Arrow batches of up to 8,192 rows.
    ///
    /// ```
    /// use rdd::prelude::*;
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("numbers");
    /// let ctx = Context::local(2)?;
    /// ctx.range(0..100, 2).save_as_parquet(&path)?;
    /// assert_eq!(ctx.parquet_batches(&path)?.map(|batch| batch.num_rows()).sum()?, 100);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    fn parquet_batches(&self, path: impl ToFiles) -> Result<Rdd<Batch>>;
}

impl ParquetSources for Driver {
    #[track_caller]
    fn parquet_file<T: DeserializeOwned + Send + 'static>(
        &self,
        path: impl ToFiles,
    ) -> Result<Rdd<T>> {
        let partitions = splits::plan(self, &path.to_files())?;
        let units = Broadcast::new(Units::new(&partitions));
        let open = move |task: &TaskContext, split: &Split| {
            Ok(open_rows(task, split, Shape::of::<T>(), units.clone())?.into_records())
        };
        Ok(input::source(self, CallSite::here("parquet_file"), partitions, open))
    }

    #[track_caller]
    fn parquet_batches(&self, path: impl ToFiles) -> Result<Rdd<Batch>> {
        let partitions = splits::plan(self, &path.to_files())?;
        let text_keys = Broadcast::new(text_keys(&partitions));
        let open = move |task: &TaskContext, split: &Split| {
            let mut reader = BatchReader::new(task, split, &text_keys)?;
            Ok(Batches::from_fn(move |_| Ok(reader.next()?.map(|batch| vec![batch]))))
        };
        Ok(input::source(self, CallSite::here("parquet_batches"), partitions, open))
    }
}

fn open_rows(
    task: &TaskContext,
    split: &Split,
    shape: Shape,
    units: Broadcast<Units>,
) -> Result<Rows> {
    let rows = Rows::new(split.open(task)?, split.groups.clone(), Some(&split.file), &shape)?;
    let task = task.clone();
    Ok(rows.checking_units(Box::new(move |column, url| units.check(&task, &shape, column, url))))
}
