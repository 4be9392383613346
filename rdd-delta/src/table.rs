//! The public API.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use rdd_core::plumbing::with_provenance;
use rdd_core::{CallSite, Data, Driver, Error, ErrorKind, Key, Rdd, Result};
use rdd_io::table_format::Choice;
use rdd_io::{Batch, Files, SaveOptions, ToFiles};
use serde::de::DeserializeOwned;

use crate::base::location::Location;
use crate::base::sealed::Sealed;
use crate::log::Version;
use crate::read::{Selection, View};
use crate::{change, write};

/// Opens Delta Lake tables.
pub trait DeltaSources: Sealed<Driver> {
    /// Opens the latest version of the table in a folder.
    ///
    /// In place of a path it takes [`Files`] with partition filters and column
    /// ranges, and then has only their rows. It fails if the table has a feature that cannot be read.
    ///
    /// ```
    /// use rdd::prelude::*;
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("squares");
    /// let ctx = Context::local(2)?;
    /// ctx.range(1..4, 2).map(|n| (n, n * n)).save_as_delta(&path)?;
    /// let table = ctx.delta(Files::new(&path).column_range("_2", 4..))?;
    /// assert_eq!(table.records::<(i64, i64)>()?.collect()?, [(2, 4), (3, 9)]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    fn delta(&self, path: impl ToFiles) -> Result<DeltaTable>;
}

impl DeltaSources for Driver {
    #[track_caller]
    fn delta(&self, path: impl ToFiles) -> Result<DeltaTable> {
        self.reporting(CallSite::here("delta"), |_| DeltaTable::open(self, &path.to_files()))
    }
}

/// Saves records as a Delta Lake table.
pub trait DeltaSinks<T>: Sealed<Rdd<T>> {
    /// Makes a new table, with the columns that `save_as_parquet` would write.
    ///
    /// A column is NOT NULL unless its field is an `Option`. An unsigned integer becomes the next
    /// wider signed one, a `u64` a `long`, and a UUID a `string`.
    ///
    /// ```
    /// use rdd::prelude::*;
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("numbers");
    /// let ctx = Context::local(2)?;
    /// ctx.range(0..3, 2).save_as_delta(&path)?;
    /// assert_eq!(ctx.delta(&path)?.records::<i64>()?.collect()?, [0, 1, 2]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    fn save_as_delta(&self, path: impl AsRef<Path>) -> Result<()>
    where
        T: Data,
    {
        self.save_as_delta_with(path, SaveOptions::default())
    }

    /// As [`save_as_delta`](Self::save_as_delta), in any of the modes of [`SaveOptions`].
    ///
    /// A table that exists keeps its columns and its partition columns, so `partition_by` may be
    /// left out. Records that do not fit them are refused before any task runs.
    ///
    /// ```
    /// use rdd::prelude::*;
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("numbers");
    /// let ctx = Context::local(2)?;
    /// for load in ["monday", "tuesday", "monday"] {
    ///     let options = rdd::SaveOptions::default().append(true).once(load);
    ///     ctx.range(0..10, 2).save_as_delta_with(&path, options)?;
    /// }
    /// assert_eq!(ctx.delta(&path)?.records::<i64>()?.count()?, 20);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    fn save_as_delta_with(&self, path: impl AsRef<Path>, options: SaveOptions) -> Result<()>
    where
        T: Data;
}

impl<T> DeltaSinks<T> for Rdd<T> {
    #[track_caller]
    fn save_as_delta_with(&self, path: impl AsRef<Path>, options: SaveOptions) -> Result<()>
    where
        T: Data,
    {
        let save = |site| write::save(site, self, path.as_ref(), &options);
        self.context().reporting(CallSite::here("save_as_delta"), save)
    }
}

/// One version of a Delta Lake table.
///
/// It stays at that version, also after a change through it. A change is one commit, and fails
/// without changing anything if a commit after that version conflicts with it.
#[derive(Clone)]
pub struct DeltaTable(View);

impl DeltaTable {
    fn open(driver: &Driver, files: &Files) -> Result<Self> {
        let choice = Choice::new(files)?;
        let location = Location::new(choice.folder.clone())?;
        let version = Version::latest(driver.stores(), &location)?.ok_or_else(|| {
            let message = format!("{location} is no Delta table: it has no commit in `_delta_log`");
            Error::new(ErrorKind::NotFound, message).advice("name the table's own folder")
        })?;
        let (selection, latest_seen) = (Selection::new(&choice, &version)?, version.number());
        Ok(Self(View { driver: driver.clone(), version, selection, latest_seen }))
    }

    /// The number of its version. The first is 0, and each commit adds 1.
    ///
    /// ```
    /// # use rdd::prelude::*;
    /// # let (ctx, folder) = (Context::local(2)?, tempfile::tempdir()?);
    /// # let path = folder.path();
    /// ctx.range(0..3, 1).save_as_delta(path)?;
    /// assert_eq!(ctx.delta(path)?.version(), 0);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    pub fn version(&self) -> u64 {
        self.0.version.number()
    }

    /// Another version of the table, with the same filters.
    ///
    /// ```
    /// # use rdd::prelude::*;
    /// # let (ctx, folder) = (Context::local(2)?, tempfile::tempdir()?);
    /// # let path = folder.path();
    /// ctx.range(0..3, 1).save_as_delta(path)?;
    /// ctx.range(7..9, 1).save_as_delta_with(path, rdd::SaveOptions::default().overwrite(true))?;
    /// assert_eq!(ctx.delta(path)?.at_version(0)?.records::<i64>()?.collect()?, [0, 1, 2]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    pub fn at_version(&self, version: u64) -> Result<Self> {
        let latest_seen = self.0.latest_seen.max(version);
        Ok(Self(View { version: self.0.version.at(version)?, latest_seen, ..self.0.clone() }))
    }

    /// Reads each row as a `T`, and only the columns that `T` names, as `parquet_file` does.
    ///
    /// ```
    /// # use rdd::prelude::*;
    /// # let (ctx, folder) = (Context::local(2)?, tempfile::tempdir()?);
    /// # let path = folder.path();
    /// #[derive(serde::Deserialize)]
    /// struct Price {
    ///     #[serde(rename = "_2")]
    ///     cents: i64,
    /// }
    ///
    /// ctx.parallelize([('a', 250), ('b', 100)], 2).save_as_delta(path)?;
    /// assert_eq!(ctx.delta(path)?.records::<Price>()?.map(|price| price.cents).sum()?, 350);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn records<T: DeserializeOwned + Send + 'static>(&self) -> Result<Rdd<T>> {
        self.0.driver.reporting(CallSite::here("records"), |site| {
            Ok(with_provenance(self.0.source(site, &self.0.files()?).records()?, self.0.seen()))
        })
    }

    /// Reads all columns as Arrow batches, which have the table's types whatever its files have.
    ///
    /// ```
    /// # use rdd::prelude::*;
    /// # let (ctx, folder) = (Context::local(2)?, tempfile::tempdir()?);
    /// # let path = folder.path();
    /// ctx.range(0..100, 2).save_as_delta(path)?;
    /// assert_eq!(ctx.delta(path)?.batches()?.map(|batch| batch.num_rows()).sum()?, 100);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn batches(&self) -> Result<Rdd<Batch>> {
        self.0.driver.reporting(CallSite::here("batches"), |site| {
            Ok(with_provenance(self.0.source(site, &self.0.files()?).batches(), self.0.seen()))
        })
    }

    /// Deletes the rows for which the closure is true, and gives their number.
    ///
    /// `T` may name only some columns. The files that have such a row are written again with all
    /// their columns. Rows outside the table's filters are not looked at.
    ///
    /// ```
    /// # use rdd::prelude::*;
    /// # let (ctx, folder) = (Context::local(2)?, tempfile::tempdir()?);
    /// # let path = folder.path();
    /// ctx.range(0..5, 1).save_as_delta(path)?;
    /// assert_eq!(ctx.delta(path)?.delete_where(|n: &i64| n % 2 == 1)?, 2);
    /// assert_eq!(ctx.delta(path)?.records::<i64>()?.collect()?, [0, 2, 4]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn delete_where<T: DeserializeOwned + 'static>(
        &self,
        is_deleted: impl Fn(&T) -> bool + Clone + Send + Sync + 'static,
    ) -> Result<u64> {
        let delete = |site| change::delete_where(site, &self.0, is_deleted);
        self.0.driver.reporting(CallSite::here("delete_where"), delete)
    }

    /// Replaces each row that has the key of a record, and adds the other records.
    ///
    /// It looks in all partitions, whatever the table's filters. A row that is replaced keeps the
    /// columns that `T` does not name. Two records with one key are an error.
    ///
    /// ```
    /// # use rdd::prelude::*;
    /// # let (ctx, folder) = (Context::local(2)?, tempfile::tempdir()?);
    /// # let path = folder.path();
    /// ctx.parallelize([(1, 'a'), (2, 'b')], 1).save_as_delta(path)?;
    /// ctx.delta(path)?.upsert(&ctx.parallelize([(2, 'B'), (3, 'C')], 1), |row| row.0)?;
    /// let rows = ctx.delta(path)?.records::<(i32, char)>()?.sort_by_key().collect()?;
    /// assert_eq!(rows, [(1, 'a'), (2, 'B'), (3, 'C')]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn upsert<T: Data, K: Key>(
        &self,
        records: &Rdd<T>,
        key: impl Fn(&T) -> K + Clone + Send + Sync + 'static,
    ) -> Result<()> {
        let upsert = |site| change::upsert(site, &self.0, records, key);
        self.0.driver.reporting(CallSite::here("upsert"), upsert)
    }

    /// Merges the small files of each partition, among those that the table's filters leave.
    ///
    /// It aims at the table's `delta.targetFileSize`, or else 128 MiB, and a file is small under
    /// half of that. Files with deletion vectors are written again without their deleted rows.
    ///
    /// ```
    /// # use rdd::prelude::*;
    /// # let (ctx, folder) = (Context::local(2)?, tempfile::tempdir()?);
    /// # let path = folder.path();
    /// ctx.range(0..100, 20).save_as_delta(path)?;
    /// ctx.delta(path)?.compact()?;
    /// assert_eq!(ctx.delta(path)?.batches()?.map(|batch| batch.num_rows()).collect()?, [100]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn compact(&self) -> Result<()> {
        self.0.driver.reporting(CallSite::here("compact"), |site| change::compact(site, &self.0))
    }

    /// Deletes the files that the table has not had for `older_than`, and gives their number.
    ///
    /// It goes by the latest version, whichever this is. It refuses an age under the table's
    /// `delta.deletedFileRetentionDuration`, which is a week by default. The files of failed jobs go
    /// too, but never before they are a day old.
    ///
    /// ```
    /// # use rdd::prelude::*;
    /// # let (ctx, folder) = (Context::local(2)?, tempfile::tempdir()?);
    /// # let path = folder.path();
    /// let day = std::time::Duration::from_secs(24 * 60 * 60);
    /// ctx.range(0..100, 2).save_as_delta(path)?;
    /// assert!(ctx.delta(path)?.vacuum(day).is_err());
    /// assert_eq!(ctx.delta(path)?.vacuum(7 * day)?, 0);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    pub fn vacuum(&self, older_than: Duration) -> Result<u64> {
        change::vacuum(&self.0.version, older_than)
    }
}

impl fmt::Debug for DeltaTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let folder = &self.0.version.layout.location.folder;
        f.debug_struct("DeltaTable")
            .field("folder", folder)
            .field("version", &self.version())
            .finish()
    }
}
