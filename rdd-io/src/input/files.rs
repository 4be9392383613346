//! Which files a source reads.

use std::fmt;
use std::ops::RangeBounds;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::SystemTime;

use rdd_core::{Error, Result};
use serde::Serialize;

use super::column_range::ColumnRange;

pub(crate) type PartitionFilter<'a> = Rc<dyn Fn(Option<&str>) -> bool + 'a>;
type FileFilter<'a> = Rc<dyn Fn(&FileInfo) -> bool + 'a>;

/// A choice of files, which every source takes in place of a path.
///
/// Its closures run on the driver while the source is made, so they may capture or borrow anything.
/// If they leave no file, the RDD is empty.
///
/// These rules hold for every path, whether or not it is in a `Files`:
///
/// - It is local, or a URL such as `file://`, `s3://` or `s3a://`. It is never percent-escaped.
/// - A glob has `*`, `?`, `[a-z]`, `[^a]`, `{a,b}` or `**`, and a folder that it matches is read
///   whole. A name that exists as it is written is no glob. A comma outside braces is part of a name.
/// - Names that start with `_` or `.` are skipped, except for folders such as `_day=1`, and unless
///   a glob spells out that character, as in `**/__init__.py`.
/// - Unfinished copies (`*._COPYING_`) are always skipped, and so are empty files in a folder of
///   Parquet files.
/// - A `key=value` folder adds a column, unless the file has one of that name. If the path itself
///   names that folder, it still fills a struct's field; a CSV file needs a header for that.
/// - A table of Delta Lake, Iceberg or Hudi is refused, but one of its files can be read by name.
///   `ctx.delta` reads the first.
///
/// ```
/// # use rdd::prelude::*;
/// # let (ctx, folder) = (Context::local(2)?, tempfile::tempdir()?);
/// # let logs = folder.path();
/// for day in ["2024-03-01", "2024-03-02"] {
///     std::fs::create_dir(logs.join(format!("date={day}")))?;
///     std::fs::write(logs.join(format!("date={day}/web.log")), day)?;
/// }
/// let files = rdd::Files::new(logs).partition_filter("date", |day| day > Some("2024-03-01"));
/// assert_eq!(ctx.text_file(files)?.collect()?, ["2024-03-02"]);
/// # Ok::<(), rdd::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Files<'a> {
    pub(super) paths: Vec<PathBuf>,
    pub(super) partition_filters: Vec<(String, PartitionFilter<'a>)>,
    pub(super) filters: Vec<FileFilter<'a>>,
    ranges: Vec<Result<ColumnRange>>,
    pub(super) include_hidden: bool,
    pub(super) skip_damaged: bool,
}

impl<'a> Files<'a> {
    /// The files of a file, a folder or a glob.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self {
            paths: vec![path.as_ref().to_owned()],
            partition_filters: Vec::new(),
            filters: Vec::new(),
            ranges: Vec::new(),
            include_hidden: false,
            skip_damaged: false,
        }
    }

    /// Adds the files of another path, after those so far. A file that is named twice is read once.
    pub fn and(mut self, path: impl AsRef<Path>) -> Self {
        self.paths.push(path.as_ref().to_owned());
        self
    }

    /// Opens only those `key=value` folders whose value `keep` accepts.
    ///
    /// The value is unescaped. It is `None` for a null, and for a file that lies in no such folder.
    /// The source fails if no folder has the key.
    pub fn partition_filter(
        mut self,
        key: impl Into<String>,
        keep: impl Fn(Option<&str>) -> bool + 'a,
    ) -> Self {
        self.partition_filters.push((key.into(), Rc::new(keep)));
        self
    }

    /// Reads only the files that `keep`, and every other filter, accepts.
    pub fn filter(mut self, keep: impl Fn(&FileInfo) -> bool + 'a) -> Self {
        self.filters.push(Rc::new(keep));
        self
    }

    /// Reads only the rows whose value in `column` lies in `range`, and in every other range. A null
    /// lies in none. Files, row groups and pages that statistics rule out are not fetched.
    ///
    /// It is for Parquet files and Delta tables; other sources fail.
    ///
    /// - The column need not be a field of the record. It may be a `key=value` folder, or a part of
    ///   a struct, as in `device.os`. A file that lacks it gives no rows, and the source fails if
    ///   all files do.
    /// - The ends are numbers, texts, dates, timestamps or decimals. Texts are in the order of their
    ///   bytes. A date is its midnight, and a time without a zone counts as UTC.
    /// - Text is parsed where it meets a number or a time, as an end or as a value.
    ///
    /// ```
    /// # #[cfg(feature = "parquet")] {
    /// # use rdd::prelude::*;
    /// # let (ctx, folder) = (Context::local(2)?, tempfile::tempdir()?);
    /// # let path = folder.path().join("numbers");
    /// ctx.range(0..1000, 4).save_as_parquet(&path)?;
    /// let files = rdd::Files::new(&path).column_range("value", 500..503);
    /// assert_eq!(ctx.parquet_file::<i64>(files)?.collect()?, [500, 501, 502]);
    /// # }
    /// # Ok::<(), rdd::Error>(())
    /// ```
    pub fn column_range<V: Serialize>(
        mut self,
        column: impl Into<String>,
        range: impl RangeBounds<V>,
    ) -> Self {
        self.ranges.push(ColumnRange::new(column.into(), range));
        self
    }

    pub(crate) fn column_ranges(&self) -> Result<Vec<ColumnRange>> {
        self.ranges.iter().cloned().collect()
    }

    /// The folder and the partition filters, for a table whose log chooses its files.
    pub(crate) fn of_one_table(&self) -> Result<(&Path, &[(String, PartitionFilter<'a>)])> {
        match &self.paths[..] {
            [path] if self.filters.is_empty() && !self.include_hidden && !self.skip_damaged => {
                Ok((path, &self.partition_filters))
            }
            _ => Err(Error::invalid_input("only its log tells which files a table has")
                .advice("give one path, with no option but `partition_filter` and `column_range`")),
        }
    }

    /// For a source that has no columns to test.
    pub(crate) fn without_ranges(&self) -> Result<&Self> {
        let Some(ColumnRange { column, .. }) = self.column_ranges()?.pop() else { return Ok(self) };
        Err(Error::invalid_input(format!(
            "there is a range for `{column}`, but `column_range` is only for Parquet and Delta"
        ))
        .advice("filter the records instead, or choose folders with `partition_filter`"))
    }

    /// Whether to read names that start with `_` or `.` too. The markers of rdd's sinks never are.
    pub fn include_hidden(mut self, include_hidden: bool) -> Self {
        self.include_hidden = include_hidden;
        self
    }

    /// Whether a file whose contents are damaged ends there, with a warning, in place of an error.
    ///
    /// It covers compressed, Parquet and object files that are broken or cut short, JSON that ends
    /// in the midst of a value, and the remainder of `binary_records`.
    ///
    /// A failure of the store, and a record that does not fit its type, still fail the job. Each
    /// Parquet file then goes whole to one task, so that it ends at one place.
    pub fn skip_damaged(mut self, skip_damaged: bool) -> Self {
        self.skip_damaged = skip_damaged;
        self
    }
}

impl fmt::Debug for Files<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Files").field("paths", &self.paths).finish_non_exhaustive()
    }
}

/// A file, as [`Files::filter`] sees it.
#[derive(Clone, Debug)]
pub struct FileInfo {
    pub(super) url: String,
    pub(super) size: u64,
    pub(super) modified: SystemTime,
}

impl FileInfo {
    /// Its whole URL, which for a local file is its absolute path.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Its size in bytes.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// When it was last written.
    pub fn modified(&self) -> SystemTime {
        self.modified
    }
}

/// What a source reads: any path, or [`Files`].
#[diagnostic::on_unimplemented(note = "a source takes an `impl AsRef<Path>` or an `rdd::Files`")]
pub trait ToFiles {
    /// The files to read.
    fn to_files(&self) -> Files<'_>;
}

impl<P: AsRef<Path>> ToFiles for P {
    fn to_files(&self) -> Files<'_> {
        Files::new(self)
    }
}

impl ToFiles for Files<'_> {
    fn to_files(&self) -> Files<'_> {
        self.clone()
    }
}

impl ToFiles for &Files<'_> {
    fn to_files(&self) -> Files<'_> {
        Files::clone(self)
    }
}
