//! `parquet_file` and `parquet_batches`.

use rdd_core::{Broadcast, CallSite, Driver, Rdd, Result};
use serde::de::DeserializeOwned;

use super::Batch;
use super::batch_reader::{self, text_keys};
use super::rows::Rows;
use super::splits::{self, Opener, Split};
use super::units::Units;
use crate::ToFiles;
use crate::base::sealed::IsDriver;
use crate::input::cuts::Cut;
use crate::input::{self, Files, RangedReader};
use crate::rows::shape::Shape;

/// Reads Parquet files. A path is a file, a folder, a glob or a choice of [`Files`](crate::Files).
pub trait ParquetSources: IsDriver {
    /// Reads each row as a `T`, and only the columns that `T` names.
    ///
    /// A struct takes columns and `key=value` folders by name, a tuple takes all columns in order,
    /// a map takes all columns by name, and any other type takes the only column. Two columns that
    /// match a field equally well are an error. So are:
    ///
    /// - an interval;
    /// - times that are read as integers, if the files have them in different units;
    /// - a date beyond the year ±262,000, such as DuckDB's `infinity`, unless read as an integer;
    /// - a date before 1582 or a timestamp before 1900, in Spark's legacy calendar.
    ///
    /// A `serde_json::Value` gets a decimal as a number if that is exact, and else as text. It also
    /// gets text for binary that is UTF-8, and for the keys of a map.
    ///
    /// Page checksums are verified where the writer stored them. Without them, damage inside a
    /// value cannot be noticed.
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

    /// Reads all columns as Arrow batches of up to 8,192 rows. They have the Arrow types that the
    /// writer had, with these exceptions:
    ///
    /// - INT96 timestamps, from Spark, Hive or Impala, become microseconds in UTC.
    ///   One that is finer is an error.
    /// - A date before 1582 or a timestamp before 1900, in Spark's legacy calendar, is an error.
    /// - A `key=value` folder gives an `Int64` column if all its values are integers, and else a
    ///   `Utf8` one.
    /// - UUID and JSON columns get Arrow's extension types, and keep them when they are saved.
    /// - An interval with months is an error, since the Parquet library would drop them.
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
        let site = CallSite::here("parquet_file");
        let (cut, opener, units) = plan_rows(self, &site, &path.to_files())?;
        let open = move |split: &Split, file: RangedReader| {
            Ok(open_rows(split, file, Shape::of::<T>(), &opener, &units)?.into_records())
        };
        Ok(input::source(self, site, cut, open))
    }

    #[track_caller]
    fn parquet_batches(&self, path: impl ToFiles) -> Result<Rdd<Batch>> {
        let site = CallSite::here("parquet_batches");
        let (cut, opener) =
            self.reporting(site.clone(), |_| splits::plan(self, &path.to_files()))?;
        let text_keys = Broadcast::new(text_keys(&cut.partitions));
        let opener = Broadcast::new(opener);
        let open = move |split: &Split, file: RangedReader| {
            batch_reader::read(opener.open(split, file)?, split, &text_keys)
        };
        Ok(input::source(self, site, cut, open))
    }
}

fn plan_rows(
    driver: &Driver,
    site: &CallSite,
    files: &Files,
) -> Result<(Cut<Split>, Broadcast<Opener>, Broadcast<Units>)> {
    let (cut, opener) = driver.reporting(site.clone(), |_| splits::plan(driver, files))?;
    let units = Broadcast::new(Units::new(&cut.partitions));
    Ok((cut, Broadcast::new(opener), units))
}

fn open_rows(
    split: &Split,
    file: RangedReader,
    shape: Shape,
    opener: &Broadcast<Opener>,
    units: &Broadcast<Units>,
) -> Result<Rows> {
    let (task, opener, units) = (file.task().clone(), opener.clone(), units.clone());
    let rows = Rows::new(opener.open(split, file)?, Some(&split.file), &shape)?;
    Ok(rows.checking_units(Box::new(move |column, url| {
        units.check(&task, &opener, &shape, column, url)
    })))
}
