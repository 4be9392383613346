//! `save_as_parquet` and `save_batches_as_parquet`.

mod table;

use std::cell::RefCell;
use std::iter::once;
use std::path::Path;
use std::rc::Rc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use rdd_core::{Batches, CallSite, Data, Error, Rdd, Result};

use super::Batch;
use super::concatenation::concatenate;
use super::encode::Encoder;
use super::file::ParquetFile;
use super::footer::TAIL_BYTES;
use super::partitioned::{kept_columns, place_batches, place_records, write_partitions};
use super::widen::{describe, widened};
use super::writer::{write_batches, write_records};
use crate::base::sealed::IsRdd;
use crate::output::{Attempt, Pieces, WriteFile, flatten};
use crate::rows::shape::Shape;
use crate::{SaveOptions, output};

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

    /// As [`save_as_parquet`](Self::save_as_parquet), with options.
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
        self.context().reporting(CallSite::here("save_as_parquet"), |site| {
            // Refuses an unfit type before any work is done.
            let trial = encoder(&Shape::of::<T>(), &options)?;
            if !options.partition_by.is_empty() {
                kept_columns(&trial.schema(), &options.partition_by)?;
            }
            output::save(site, self, path.as_ref(), &options, &table::FORMAT, |attempt, records| {
                if attempt.joins_fragments() {
                    return join_fragments(attempt);
                }
                let options = attempt.options();
                let setting = (attempt.task, attempt.options());
                let new_encoder = || encoder(&Shape::of::<T>(), options);
                attempt.note_columns(table::columns(new_encoder()?.schema().fields()));
                if options.partition_by.is_empty() {
                    return attempt.write_records(records, &mut |records, file| {
                        write_records(records, new_encoder()?, file, setting)
                    });
                }
                write_partitions(
                    attempt,
                    place_records(records, new_encoder()?),
                    &mut |pieces, file| write_batches(pieces, file, setting),
                )
            })
        })
    }
}

fn encoder(shape: &Shape, options: &SaveOptions) -> Result<Encoder> {
    if matches!(shape, Shape::Newtype("Batch", inner) if inner.to_string() == "bytes") {
        return Err(Error::invalid_input("use save_batches_as_parquet to save Arrow batches"));
    }
    Encoder::export_shape(shape, options)
}

/// Saves Arrow batches as Parquet.
pub trait BatchSinks: IsRdd<Batch> {
    /// Writes a folder with one Snappy-compressed file for each partition that has a batch, and
    /// then `_SUCCESS`.
    ///
    /// The batches of a partition may differ in the order of their columns, or lack some, which are
    /// then null. One that brings a new column starts another file. A batch must share a column with
    /// those before it, and a column's type cannot change. Times in seconds become milliseconds,
    /// which is Parquet's coarsest unit.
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

    /// As [`save_batches_as_parquet`](Self::save_batches_as_parquet), with options.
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
        self.context().reporting(CallSite::here("save_batches_as_parquet"), |site| {
            output::save_rows(
                site,
                self,
                path.as_ref(),
                &options,
                &table::FORMAT,
                write_all_batches,
            )
        })
    }
}

fn join_fragments(attempt: &mut Attempt) -> Result<()> {
    let open = |reader: Result<_>| ParquetFile::open(reader?, TAIL_BYTES);
    let mut fragments = attempt.open_fragments()?.map(open).peekable();
    while let Some(first) = fragments.next().transpose()? {
        attempt
            .add_file("", &mut |file| concatenate(first.clone(), &mut fragments, file).map(drop))?;
    }
    Ok(())
}

fn write_all_batches(attempt: &mut Attempt, batches: Batches<Batch>) -> Result<()> {
    if attempt.joins_fragments() {
        return join_fragments(attempt);
    }
    let setting = (attempt.task, attempt.options());
    let write: WriteFile<Pieces<Batch>> = &mut |pieces, file| write_batches(pieces, file, setting);
    let schemas = Rc::new(RefCell::new(Vec::<SchemaRef>::new()));
    let (task, seen) = (attempt.task.clone(), schemas.clone());
    let batches = Box::new(widened(flatten(batches)).inspect(move |batch| {
        let Ok(batch) = batch else { return };
        task.count_records_written(batch.num_rows() as u64);
        if !seen.borrow().contains(batch.schema_ref()) {
            seen.borrow_mut().push(batch.schema());
        }
    }));
    let is_flat = attempt.options().partition_by.is_empty();
    let written = match is_flat {
        true => attempt.write_pieces(batches, "", write),
        false => write_partitions(attempt, place_batches(batches), write),
    };
    let schemas = schemas.take();
    match attempt.task.portion().and(schemas.first()) {
        Some(first) => {
            attempt.end_portion((schemas.len() == 1).then(|| describe(first)), written)?;
        }
        None => written?,
    }
    schemas.iter().for_each(|schema| attempt.note_columns(table::columns(schema.fields())));
    match schemas.first().filter(|_| is_flat && attempt.lacks_its_file()) {
        Some(columns) => attempt.add_file("", &mut |file| {
            write(Box::new(once(Ok(RecordBatch::new_empty(columns.clone()).into()))), file)
        }),
        None => Ok(()),
    }
}
