//! The methods that write files.

use std::fmt::Display;
use std::path::Path;

use rdd_core::{CallSite, Data, Rdd, Result};
use serde::Serialize;

use crate::SaveOptions;
use crate::base::sealed::IsRdd;
use crate::formats::{csv, json, object, text};
use crate::output::save_stream;
use crate::tables::layout::Format;

const TEXT: Format = Format {
    name: "text",
    extensions: &[],
    columns: |file, _| Ok(file.lines()?.map(|_| Vec::new())),
};
const OBJECTS: Format = Format {
    name: "an object file",
    extensions: &[],
    columns: |file, _| Ok(file.start()?.starts_with(b"RDDOBJ").then(Vec::new)),
};

/// Saves an RDD as text, CSV, JSON Lines or object files. It is in the prelude.
///
/// Each method runs one job, which writes a folder with a `part-NNNNN*` file for each partition
/// (for CSV and JSON, each that has records) and then `_SUCCESS`. A folder that holds data is
/// refused unless [`SaveOptions`] says to overwrite or append. If the job fails, readers find in
/// the folder what they found before: a new one reads as missing. The next save removes what the
/// failed job left. Of two jobs that create or overwrite one folder at once, at most one succeeds.
///
/// - On S3, and after an `append`, a unique suffix follows `part-NNNNN`.
/// - An empty RDD leaves `_empty.csv` or `_empty.json`, so that the patterns of DuckDB and Polars
///   match a file. Polars needs a schema to read the JSON one.
/// - Local files are synced before they count, so a full quota or an NFS error fails the job. On
///   Linux, large ones leave the page cache as they are written, to keep room for the job's input.
pub trait FileSinks<T: Send + 'static>: IsRdd<T> {
    /// Writes each record as it displays, and a line end.
    ///
    /// ```
    /// # use rdd::prelude::*;
    /// # let (ctx, folder) = (Context::local(2)?, tempfile::tempdir()?);
    /// # let out = folder.path().join("out");
    /// ctx.range(1..4, 1).save_as_text_file(&out)?;
    /// assert_eq!(std::fs::read_to_string(out.join("part-00000"))?, "1\n2\n3\n");
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    fn save_as_text_file(&self, path: impl AsRef<Path>) -> Result<()>
    where
        T: Display,
    {
        self.save_as_text_file_with(path, SaveOptions::default())
    }

    /// [`save_as_text_file`](Self::save_as_text_file), with options.
    #[track_caller]
    fn save_as_text_file_with(&self, path: impl AsRef<Path>, options: SaveOptions) -> Result<()>
    where
        T: Display,
    {
        self.as_rdd().context().reporting(CallSite::here("save_as_text_file"), |site| {
            save_stream(site, self.as_rdd(), path.as_ref(), &options, &TEXT, || (0, 0), text::write)
        })
    }

    /// Writes each record as a row, under a header of field names; a tuple's are `_1`, `_2` and so on.
    ///
    /// `None` is written as nothing, and empty text as `""`.
    ///
    /// ```
    /// # use rdd::prelude::*;
    /// # let (ctx, folder) = (Context::local(2)?, tempfile::tempdir()?);
    /// # let out = folder.path().join("out");
    /// ctx.parallelize([("a, b".to_owned(), 1.5)], 1).save_as_csv(&out)?;
    /// assert_eq!(std::fs::read_to_string(out.join("part-00000.csv"))?, "_1,_2\n\"a, b\",1.5\n");
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    fn save_as_csv(&self, path: impl AsRef<Path>) -> Result<()>
    where
        T: Serialize,
    {
        self.save_as_csv_with(path, SaveOptions::default())
    }

    /// [`save_as_csv`](Self::save_as_csv), with options.
    #[track_caller]
    fn save_as_csv_with(&self, path: impl AsRef<Path>, options: SaveOptions) -> Result<()>
    where
        T: Serialize,
    {
        self.as_rdd().context().reporting(CallSite::here("save_as_csv"), |site| {
            csv::save(site, self.as_rdd(), path.as_ref(), &options)
        })
    }

    /// Writes each record as one line of JSON, in which NaN and the infinities are `"NaN"`,
    /// `"Infinity"` and `"-Infinity"`, as Spark writes them.
    ///
    /// ```
    /// # use rdd::prelude::*;
    /// # let (ctx, folder) = (Context::local(2)?, tempfile::tempdir()?);
    /// # let out = folder.path().join("out");
    /// ctx.parallelize([vec![1, 2], vec![]], 1).save_as_json(&out)?;
    /// assert_eq!(std::fs::read_to_string(out.join("part-00000.json"))?, "[1,2]\n[]\n");
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    fn save_as_json(&self, path: impl AsRef<Path>) -> Result<()>
    where
        T: Serialize,
    {
        self.save_as_json_with(path, SaveOptions::default())
    }

    /// [`save_as_json`](Self::save_as_json), with options.
    #[track_caller]
    fn save_as_json_with(&self, path: impl AsRef<Path>, options: SaveOptions) -> Result<()>
    where
        T: Serialize,
    {
        self.as_rdd().context().reporting(CallSite::here("save_as_json"), |site| {
            json::save(site, self.as_rdd(), path.as_ref(), &options)
        })
    }

    /// Writes the records exactly, for [`object_file`](crate::FileSources::object_file) to read.
    ///
    /// ```
    /// # use rdd::prelude::*;
    /// # let (ctx, folder) = (Context::local(2)?, tempfile::tempdir()?);
    /// # let out = folder.path().join("out");
    /// ctx.parallelize([Some(None), Some(Some(u128::MAX))], 2).save_as_object_file(&out)?;
    /// let records = ctx.object_file::<Option<Option<u128>>>(&out)?;
    /// assert_eq!(records.collect()?, [Some(None), Some(Some(u128::MAX))]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    fn save_as_object_file(&self, path: impl AsRef<Path>) -> Result<()>
    where
        T: Data,
    {
        self.save_as_object_file_with(path, SaveOptions::default())
    }

    /// [`save_as_object_file`](Self::save_as_object_file), with options.
    #[track_caller]
    fn save_as_object_file_with(&self, path: impl AsRef<Path>, options: SaveOptions) -> Result<()>
    where
        T: Data,
    {
        self.as_rdd().context().reporting(CallSite::here("save_as_object_file"), |site| {
            save_stream(
                site,
                self.as_rdd(),
                path.as_ref(),
                &options,
                &OBJECTS,
                || object::ENDS,
                object::write,
            )
        })
    }
}

impl<T: Send + 'static> FileSinks<T> for Rdd<T> {}
