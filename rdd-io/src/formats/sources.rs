//! The methods that read files.

use rdd_core::{CallSite, Data, Driver, Emitter, Rdd, Result};
use serde::de::DeserializeOwned;

use crate::base::sealed::IsDriver;
use crate::formats::{binary, csv, json, object, text};
use crate::{BadRecord, BinaryOptions, CsvOptions, TextOptions, ToFiles};

/// Reads text, CSV, JSON Lines and binary files. It is in the prelude, and a `Context` has it.
///
/// A path is a file, a folder or a glob, local or in another store, or a choice of
/// [`Files`](crate::Files), which has the rules for paths. Files are listed at once, so a missing
/// path is an error here; they are read by each job.
///
/// Text, CSV and JSON are decompressed if the name ends in `.gz`, `.bgz`, `.zst`, `.bz2`, `.xz`,
/// `.lz4`, `.snappy` or `.deflate`; the last three may be Hadoop's. A file whose decoder would hold more
/// than twice a thread's share of the memory budget, and more than 128 MiB, is refused.
///
/// A compressed file, an object file and text that is not UTF-8 each go whole to one task.
pub trait FileSources: IsDriver {
    /// The lines of text files, without their line ends and without a byte order mark.
    ///
    /// ```
    /// # use rdd::prelude::*;
    /// # let (ctx, folder) = (Context::local(2)?, tempfile::tempdir()?);
    /// # let path = folder.path().join("poem.txt");
    /// std::fs::write(&path, "so much\r\ndepends\n")?;
    /// assert_eq!(ctx.text_file(&path)?.collect()?, ["so much", "depends"]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    fn text_file(&self, path: impl ToFiles) -> Result<Rdd<String>> {
        self.text_file_with(path, TextOptions::default())
    }

    /// [`text_file`](Self::text_file), with options.
    #[track_caller]
    fn text_file_with(&self, path: impl ToFiles, options: TextOptions) -> Result<Rdd<String>> {
        self.as_driver().reporting(CallSite::here("text_file"), |site| {
            text::strings(self.as_driver(), site, &path.to_files(), options)
        })
    }

    /// One record for each line, which `map` borrows, so that no `String` is allocated for it.
    ///
    /// ```
    /// # use rdd::prelude::*;
    /// # let (ctx, folder) = (Context::local(2)?, tempfile::tempdir()?);
    /// # let path = folder.path().join("poem.txt");
    /// std::fs::write(&path, "so much\ndepends upon\n")?;
    /// assert_eq!(ctx.text_file_map(&path, str::len)?.collect()?, [7, 12]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    fn text_file_map<T: Send + 'static>(
        &self,
        path: impl ToFiles,
        map: impl Fn(&str) -> T + Clone + Send + Sync + 'static,
    ) -> Result<Rdd<T>> {
        self.text_file_map_with(path, map, TextOptions::default())
    }

    /// [`text_file_map`](Self::text_file_map), with options.
    #[track_caller]
    fn text_file_map_with<T: Send + 'static>(
        &self,
        path: impl ToFiles,
        map: impl Fn(&str) -> T + Clone + Send + Sync + 'static,
        options: TextOptions,
    ) -> Result<Rdd<T>> {
        self.as_driver().reporting(CallSite::here("text_file_map"), |site| {
            text::map_lines(self.as_driver(), site, &path.to_files(), options, map)
        })
    }

    /// Any number of records for each line, which `emit` borrows. They go straight into the batch
    /// that is being made, as with [`Rdd::flat_map_into`].
    ///
    /// ```
    /// # use rdd::prelude::*;
    /// # let (ctx, folder) = (Context::local(2)?, tempfile::tempdir()?);
    /// # let path = folder.path().join("poem.txt");
    /// std::fs::write(&path, "so much\ndepends\n")?;
    /// let words = ctx.text_file_flat_map(&path, |line, words| {
    ///     words.extend(line.split(' ').map(str::to_owned));
    /// })?;
    /// assert_eq!(words.collect()?, ["so", "much", "depends"]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    fn text_file_flat_map<T: Send + 'static>(
        &self,
        path: impl ToFiles,
        emit: impl Fn(&str, &mut Emitter<T>) + Clone + Send + Sync + 'static,
    ) -> Result<Rdd<T>> {
        self.text_file_flat_map_with(path, emit, TextOptions::default())
    }

    /// [`text_file_flat_map`](Self::text_file_flat_map), with options.
    #[track_caller]
    fn text_file_flat_map_with<T: Send + 'static>(
        &self,
        path: impl ToFiles,
        emit: impl Fn(&str, &mut Emitter<T>) + Clone + Send + Sync + 'static,
        options: TextOptions,
    ) -> Result<Rdd<T>> {
        self.as_driver().reporting(CallSite::here("text_file_flat_map"), |site| {
            text::flat_map_lines(self.as_driver(), site, &path.to_files(), options, emit)
        })
    }

    /// The URL and the whole text of each file. As in Spark, UTF-8's byte order mark stays.
    ///
    /// ```
    /// # use rdd::prelude::*;
    /// # let (ctx, folder) = (Context::local(2)?, tempfile::tempdir()?);
    /// std::fs::write(folder.path().join("poem.txt"), "so much\ndepends\n")?;
    /// let files = ctx.whole_text_files(folder.path())?;
    /// assert_eq!(files.values().collect()?, ["so much\ndepends\n"]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    fn whole_text_files(&self, path: impl ToFiles) -> Result<Rdd<(String, String)>> {
        self.whole_text_files_with(path, TextOptions::default())
    }

    /// [`whole_text_files`](Self::whole_text_files), with options.
    #[track_caller]
    fn whole_text_files_with(
        &self,
        path: impl ToFiles,
        options: TextOptions,
    ) -> Result<Rdd<(String, String)>> {
        self.as_driver().reporting(CallSite::here("whole_text_files"), |site| {
            text::whole_files(self.as_driver(), site, &path.to_files(), options)
        })
    }

    /// The rows of CSV files.
    ///
    /// A struct's fields are found by the header, in any order, case and spacing, and among the
    /// `key=value` folders. Tuples and `Vec`s take the columns in order. An empty field is `None`.
    /// A map, or a struct with a flattened field, takes the names as they are.
    ///
    /// - A title of up to 20 lines is skipped, if the header names at least two of the fields.
    /// - Blank rows are skipped, unless they could be records; see
    ///   [`skip_empty_rows`](crate::CsvOptions#structfield.skip_empty_rows).
    /// - An integer may end in `.0`.
    /// - A `bool` is `true`, `t`, `yes`, `y` or `1`, or their opposites, in any letter case.
    /// - A quoted field may hold line ends.
    ///
    /// ```
    /// # use rdd::prelude::*;
    /// # let (ctx, folder) = (Context::local(2)?, tempfile::tempdir()?);
    /// # let path = folder.path().join("cities.csv");
    /// #[derive(serde::Deserialize)]
    /// struct City { name: String, people: u64 }
    ///
    /// std::fs::write(&path, "People,Name\n709000,Oslo\n")?;
    /// let cities = ctx.csv_file::<City>(&path)?.map(|city| (city.name, city.people));
    /// assert_eq!(cities.collect()?, [("Oslo".to_owned(), 709_000)]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    fn csv_file<T: DeserializeOwned + Send + 'static>(&self, path: impl ToFiles) -> Result<Rdd<T>> {
        self.csv_file_with(path, CsvOptions::default())
    }

    /// [`csv_file`](Self::csv_file), with options.
    #[track_caller]
    fn csv_file_with<T: DeserializeOwned + Send + 'static>(
        &self,
        path: impl ToFiles,
        options: CsvOptions,
    ) -> Result<Rdd<T>> {
        self.as_driver().reporting(CallSite::here("csv_file"), |site| {
            csv::source(self.as_driver(), site, &path.to_files(), options, |row| Ok(row?))
        })
    }

    /// As [`csv_file`](Self::csv_file), but a bad row is a value and does not fail the job.
    ///
    /// ```
    /// # use rdd::prelude::*;
    /// # let (ctx, folder) = (Context::local(2)?, tempfile::tempdir()?);
    /// # let path = folder.path().join("cities.csv");
    /// std::fs::write(&path, "name,people\nOslo,709000\nBergen,many\n")?;
    /// let bad = ctx.try_csv_file::<(String, u64)>(&path)?.filter_map(Result::err).collect()?;
    /// assert_eq!((bad[0].line, bad[0].column.as_deref()), (Some(3), Some("people")));
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    fn try_csv_file<T: DeserializeOwned + Send + 'static>(
        &self,
        path: impl ToFiles,
    ) -> Result<Rdd<Result<T, BadRecord>>> {
        self.try_csv_file_with(path, CsvOptions::default())
    }

    /// [`try_csv_file`](Self::try_csv_file), with options.
    #[track_caller]
    fn try_csv_file_with<T: DeserializeOwned + Send + 'static>(
        &self,
        path: impl ToFiles,
        options: CsvOptions,
    ) -> Result<Rdd<Result<T, BadRecord>>> {
        self.as_driver().reporting(CallSite::here("try_csv_file"), |site| {
            csv::source(self.as_driver(), site, &path.to_files(), options, Ok)
        })
    }

    /// The values of JSON Lines files. `key=value` folders add fields to objects.
    ///
    /// Keys are matched to a struct's fields as the columns of CSV are, at any depth, and a key with
    /// the exact name wins. An integer may be written as `8.0`. A float may be `NaN`, `Infinity` or
    /// `-Infinity`, with or without quotes.
    ///
    /// ```
    /// # use rdd::prelude::*;
    /// # let (ctx, folder) = (Context::local(2)?, tempfile::tempdir()?);
    /// # let path = folder.path().join("visits.jsonl");
    /// #[derive(serde::Deserialize)]
    /// struct Visit { seconds: u32 }
    ///
    /// std::fs::write(&path, "{\"seconds\": 3}\n{\"seconds\": 4, \"page\": \"/\"}\n")?;
    /// assert_eq!(ctx.json_file::<Visit>(&path)?.map(|visit| visit.seconds).sum()?, 7);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    fn json_file<T: DeserializeOwned + Send + 'static>(
        &self,
        path: impl ToFiles,
    ) -> Result<Rdd<T>> {
        self.json_file_with(path, TextOptions::default())
    }

    /// [`json_file`](Self::json_file), with options.
    #[track_caller]
    fn json_file_with<T: DeserializeOwned + Send + 'static>(
        &self,
        path: impl ToFiles,
        options: TextOptions,
    ) -> Result<Rdd<T>> {
        self.as_driver().reporting(CallSite::here("json_file"), |site| {
            json::source(self.as_driver(), site, &path.to_files(), options, |line| Ok(line?))
        })
    }

    /// As [`json_file`](Self::json_file), but a bad line is a value and does not fail the job.
    ///
    /// ```
    /// # use rdd::prelude::*;
    /// # let (ctx, folder) = (Context::local(2)?, tempfile::tempdir()?);
    /// # let path = folder.path().join("numbers.jsonl");
    /// std::fs::write(&path, "1\ntwo\n3\n")?;
    /// assert_eq!(ctx.try_json_file::<u32>(&path)?.filter_map(Result::ok).collect()?, [1, 3]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    fn try_json_file<T: DeserializeOwned + Send + 'static>(
        &self,
        path: impl ToFiles,
    ) -> Result<Rdd<Result<T, BadRecord>>> {
        self.try_json_file_with(path, TextOptions::default())
    }

    /// [`try_json_file`](Self::try_json_file), with options.
    #[track_caller]
    fn try_json_file_with<T: DeserializeOwned + Send + 'static>(
        &self,
        path: impl ToFiles,
        options: TextOptions,
    ) -> Result<Rdd<Result<T, BadRecord>>> {
        self.as_driver().reporting(CallSite::here("try_json_file"), |site| {
            json::source(self.as_driver(), site, &path.to_files(), options, Ok)
        })
    }

    /// The URL and the bytes of each file, which are not decompressed.
    ///
    /// ```
    /// # use rdd::prelude::*;
    /// # let (ctx, folder) = (Context::local(2)?, tempfile::tempdir()?);
    /// std::fs::write(folder.path().join("pixel.bin"), [255, 0, 7])?;
    /// assert_eq!(ctx.binary_files(folder.path())?.values().collect()?, [[255, 0, 7]]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    fn binary_files(&self, path: impl ToFiles) -> Result<Rdd<(String, Vec<u8>)>> {
        self.binary_files_with(path, BinaryOptions::default())
    }

    /// [`binary_files`](Self::binary_files), with options.
    #[track_caller]
    fn binary_files_with(
        &self,
        path: impl ToFiles,
        options: BinaryOptions,
    ) -> Result<Rdd<(String, Vec<u8>)>> {
        self.as_driver().reporting(CallSite::here("binary_files"), |site| {
            binary::whole_files(self.as_driver(), site, &path.to_files(), options)
        })
    }

    /// The bytes of files, cut into records of `length` bytes. A remainder is an error.
    ///
    /// ```
    /// # use rdd::prelude::*;
    /// # let (ctx, folder) = (Context::local(2)?, tempfile::tempdir()?);
    /// std::fs::write(folder.path().join("pairs.bin"), [1, 2, 3, 4])?;
    /// assert_eq!(ctx.binary_records(folder.path(), 2)?.collect()?, [[1, 2], [3, 4]]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    fn binary_records(&self, path: impl ToFiles, length: usize) -> Result<Rdd<Vec<u8>>> {
        self.binary_records_with(path, length, BinaryOptions::default())
    }

    /// [`binary_records`](Self::binary_records), with options.
    #[track_caller]
    fn binary_records_with(
        &self,
        path: impl ToFiles,
        length: usize,
        options: BinaryOptions,
    ) -> Result<Rdd<Vec<u8>>> {
        self.as_driver().reporting(CallSite::here("binary_records"), |site| {
            binary::records(self.as_driver(), site, &path.to_files(), length, options)
        })
    }

    /// The records that [`save_as_object_file`](crate::FileSinks::save_as_object_file) wrote; see
    /// there for an example.
    #[track_caller]
    fn object_file<T: Data>(&self, path: impl ToFiles) -> Result<Rdd<T>> {
        self.as_driver().reporting(CallSite::here("object_file"), |site| {
            object::source(self.as_driver(), site, &path.to_files())
        })
    }
}

impl FileSources for Driver {}
