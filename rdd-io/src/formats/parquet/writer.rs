//! Writes Arrow batches, or records, as one Parquet file.

use std::io::{self, Write};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{
    ArrowColumnWriter, ArrowRowGroupWriterFactory, ArrowWriterOptions, compute_leaves,
};
use parquet::basic::Compression as Codec;
use parquet::errors::ParquetError;
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder};
use parquet::file::writer::SerializedFileWriter;
use rdd_core::{Batches, Error, Result, TaskContext};
use serde::Serialize;

use super::column_order::UsualOrders;
use super::encode::{Encoder, pieces};
use super::guard::guarded;
use super::schema::{stored_types, tell_all};
use super::{Batch, buffer_bytes};
use crate::output::Pieces;
use crate::{Compression, SaveOptions};

/// A task holds one row group in memory.
const ROW_GROUP_BYTES: u64 = 32 << 20;
const MOST_GROUP_ROWS: usize = 1 << 20;

/// A column with more distinct values than this holds is written plainly. A larger dictionary
/// outgrows the CPU's cache, and seldom makes the file smaller.
const DICTIONARY_BYTES: usize = 256 << 10;

/// The least that the encoder of a column holds, in its tables and its codec.
const ENCODER_BYTES: usize = 128 << 10;
/// About what the footer takes for each column of each row group, until the file is closed.
const FOOTER_ENTRY_BYTES: usize = 1 << 10;
/// What an array takes beside its values.
const ARRAY_BYTES: usize = 256;

pub(crate) struct FileWriter<W: Write + Send> {
    file: SerializedFileWriter<UsualOrders<W>>,
    encoders: ArrowRowGroupWriterFactory,
    schema: SchemaRef,
    group_bytes: usize,
    group: Option<Group>,
}

/// The row group that is being filled.
struct Group {
    encoders: Vec<ArrowColumnWriter>,
    rows: usize,
    /// If the encoders would take more memory than the rows, these wait as they came, and one
    /// column is encoded after another.
    waiting: Option<Vec<RecordBatch>>,
    waiting_bytes: usize,
}

impl<W: Write + Send> FileWriter<W> {
    pub fn new(file: W, schema: SchemaRef, properties: WriterPropertiesBuilder) -> Result<Self> {
        let properties = properties.build();
        let group_bytes = properties.max_row_group_bytes().unwrap_or(ROW_GROUP_BYTES as usize);
        let (file, encoders) = attempt(|| {
            let types = stored_types(&schema)?;
            let file = UsualOrders::new(file, types.num_columns());
            let options = ArrowWriterOptions::new().with_properties(properties);
            let options = options.with_skip_arrow_metadata(tell_all(&types, &schema));
            ArrowWriter::try_new_with_options(
                file,
                schema.clone(),
                options.with_parquet_schema(types),
            )?
            .into_serialized_writer()
        })?;
        Ok(Self { file, encoders, schema, group_bytes, group: None })
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        attempt(|| {
            let values =
                batch.columns().iter().map(|column| column.to_data().get_slice_memory_size());
            let row_bytes = values.sum::<Result<usize, _>>()?.div_ceil(batch.num_rows().max(1));
            let step = (self.group_bytes / 2 / row_bytes.max(1)).clamp(1, MOST_GROUP_ROWS / 16);
            for start in (0..batch.num_rows()).step_by(step) {
                let rows = batch.slice(start, step.min(batch.num_rows() - start));
                self.add(rows, row_bytes)?;
            }
            Ok(())
        })
    }

    fn add(&mut self, rows: RecordBatch, row_bytes: usize) -> parquet::errors::Result<()> {
        let (groups, columns) =
            (self.file.flushed_row_groups().len(), self.file.schema_descr().num_columns());
        let group = match &mut self.group {
            Some(group) => group,
            none => none.insert(Group {
                encoders: self.encoders.create_column_writers(groups)?,
                rows: 0,
                waiting: (columns * ENCODER_BYTES > self.group_bytes).then(Vec::new),
                waiting_bytes: 0,
            }),
        };
        group.rows += rows.num_rows();
        let bytes = if let Some(waiting) = &mut group.waiting {
            group.waiting_bytes += rows.num_rows() * row_bytes + columns * ARRAY_BYTES;
            waiting.push(rows);
            // They may have the room that the encoders leave, too.
            group.waiting_bytes / 2
        } else {
            let mut encoders = group.encoders.iter_mut();
            for (field, column) in self.schema.fields().iter().zip(rows.columns()) {
                let leaves = compute_leaves(field, column)?;
                leaves
                    .iter()
                    .zip(&mut encoders)
                    .try_for_each(|(leaf, encoder)| encoder.write(leaf))?;
            }
            group.encoders.iter().map(ArrowColumnWriter::get_estimated_total_bytes).sum()
        };
        // Small row groups save no memory once the footer has outgrown them.
        let is_full = bytes >= self.group_bytes.max(groups * columns * FOOTER_ENTRY_BYTES);
        if is_full || group.rows >= MOST_GROUP_ROWS { self.end_group() } else { Ok(()) }
    }

    fn end_group(&mut self) -> parquet::errors::Result<()> {
        let Some(Group { encoders, waiting, .. }) = self.group.take() else { return Ok(()) };
        let (mut encoders, mut group) = (encoders.into_iter(), self.file.next_row_group()?);
        for (at, field) in self.schema.fields().iter().enumerate() {
            let batches =
                waiting.iter().flatten().map(|batch| compute_leaves(field, batch.column(at)));
            let batches = batches.collect::<Result<Vec<_>, _>>()?;
            for (leaf, mut encoder) in (0..batches.first().map_or(0, Vec::len)).zip(&mut encoders) {
                batches.iter().try_for_each(|leaves| encoder.write(&leaves[leaf]))?;
                encoder.close()?.append_to_row_group(&mut group)?;
            }
        }
        // All of them, if no rows were waiting.
        encoders.try_for_each(|encoder| encoder.close()?.append_to_row_group(&mut group))?;
        group.close().map(drop)
    }

    /// Ends the row group that is being filled, and describes all.
    pub fn row_groups(&mut self) -> Result<Vec<RowGroupMetaData>> {
        attempt(|| self.end_group()).map(|()| self.file.flushed_row_groups().to_vec())
    }

    pub fn finish(mut self) -> Result<W> {
        attempt(|| {
            self.end_group()?;
            Ok(self.file.into_inner()?.finish()?)
        })
    }
}

/// Gives back a failure of the store as it was.
pub(super) fn attempt<T>(step: impl FnOnce() -> parquet::errors::Result<T>) -> Result<T> {
    let result = guarded(|| match step() {
        Err(ParquetError::External(cause)) => match cause.downcast::<io::Error>() {
            Ok(failure) => Ok(Err(Error::from(*failure))),
            Err(cause) => Err(ParquetError::External(cause)),
        },
        other => other.map(Ok),
    });
    result.map_err(|error| error.context("cannot write Parquet"))?
}

pub(super) fn sink_properties(
    task: &TaskContext,
    options: &SaveOptions,
) -> WriterPropertiesBuilder {
    // A file grows a row group at a time.
    let group_bytes =
        options.max_file_bytes.map_or(u64::MAX, |bytes| bytes / 8 + 1).min(ROW_GROUP_BYTES);
    let codec = match options.compression {
        None => Codec::SNAPPY,
        Some(Compression::None) => Codec::UNCOMPRESSED,
        Some(Compression::Gzip) => Codec::GZIP(Default::default()),
        Some(Compression::Zstd) => Codec::ZSTD(Default::default()),
    };
    WriterProperties::builder()
        .set_compression(codec)
        .set_dictionary_page_size_limit(DICTIONARY_BYTES)
        .set_max_row_group_bytes(Some(buffer_bytes(task, group_bytes) as usize))
}

pub(super) fn write_records<T: Serialize + Send + 'static>(
    records: Batches<T>,
    mut encoder: Encoder,
    file: &mut (dyn Write + Send),
    setting: (&TaskContext, &SaveOptions),
) -> Result<()> {
    let schema = encoder.schema();
    let fill = |write: WriteBatch| {
        records.try_for_each_slice(|records| {
            pieces(records).try_for_each(|records| write(&encoder.encode(records)?))
        })
    };
    write_file(file, schema, setting, Box::new(fill))
}

type WriteBatch<'a> = &'a mut dyn FnMut(&RecordBatch) -> Result<()>;

/// Not generic, so that the parquet crate's writer is not compiled in users' programs.
fn write_file(
    file: &mut (dyn Write + Send),
    schema: SchemaRef,
    (task, options): (&TaskContext, &SaveOptions),
    fill: Box<dyn FnOnce(WriteBatch) -> Result<()> + '_>,
) -> Result<()> {
    let mut writer = FileWriter::new(file, schema, sink_properties(task, options))?;
    fill(&mut |batch| writer.write(batch))?;
    writer.finish().map(drop)
}

/// Writes batches that have the same columns. There must be at least one.
pub(super) fn write_batches(
    mut batches: Pieces<Batch>,
    file: &mut (dyn Write + Send),
    setting: (&TaskContext, &SaveOptions),
) -> Result<()> {
    let first = batches.next().ok_or_else(|| Error::other("a file was begun without rows"))??;
    let fill =
        |write: WriteBatch| write(&first).and_then(|()| batches.try_for_each(|it| write(&*it?)));
    write_file(file, first.schema(), setting, Box::new(fill))
}
