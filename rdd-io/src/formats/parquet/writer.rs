//! Writes Arrow batches, or records, as one Parquet file.

use std::io::{self, Write};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::Compression as Codec;
use parquet::errors::ParquetError;
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder};
use rdd_core::{Batches, Error, Result, TaskContext};
use serde::Serialize;

use super::column_order::UsualOrders;
use super::encode::{Encoder, pieces};
use super::guard::guarded;
use super::schema::stored_types;
use super::{Batch, buffer_bytes};
use crate::Compression;
use crate::output::Pieces;

/// A task holds one row group in memory.
const ROW_GROUP_BYTES: u64 = 32 << 20;

/// A column with more distinct values than this holds is written plainly. A larger dictionary
/// outgrows the CPU's cache, and seldom makes the file smaller.
const DICTIONARY_BYTES: usize = 256 << 10;

pub(crate) struct FileWriter<W: Write + Send> {
    writer: ArrowWriter<UsualOrders<W>>,
}

impl<W: Write + Send> FileWriter<W> {
    pub fn new(file: W, schema: SchemaRef, properties: WriterPropertiesBuilder) -> Result<Self> {
        let writer = attempt(|| {
            let options = ArrowWriterOptions::new().with_properties(properties.build());
            let types = stored_types(&schema)?;
            let file = UsualOrders::new(file, types.num_columns());
            ArrowWriter::try_new_with_options(file, schema, options.with_parquet_schema(types))
        })?;
        Ok(Self { writer })
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        attempt(|| self.writer.write(batch))
    }

    pub fn finish(self) -> Result<W> {
        attempt(|| Ok(self.writer.into_inner()?.finish()?))
    }
}

/// Gives back a failure of the store as it was.
fn attempt<T>(step: impl FnOnce() -> parquet::errors::Result<T>) -> Result<T> {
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
    compression: Option<Compression>,
) -> WriterPropertiesBuilder {
    let codec = match compression {
        None => Codec::SNAPPY,
        Some(Compression::None) => Codec::UNCOMPRESSED,
        Some(Compression::Gzip) => Codec::GZIP(Default::default()),
        Some(Compression::Zstd) => Codec::ZSTD(Default::default()),
    };
    WriterProperties::builder()
        .set_compression(codec)
        .set_dictionary_page_size_limit(DICTIONARY_BYTES)
        .set_max_row_group_bytes(Some(buffer_bytes(task, ROW_GROUP_BYTES) as usize))
}

pub(super) fn write_records<T: Serialize + Send + 'static>(
    records: Batches<T>,
    mut encoder: Encoder,
    file: &mut (dyn Write + Send),
    properties: WriterPropertiesBuilder,
) -> Result<()> {
    let mut writer = FileWriter::new(file, encoder.schema(), properties)?;
    records.try_for_each_slice(|records| {
        pieces(records).try_for_each(|records| writer.write(&encoder.encode(records)?))
    })?;
    writer.finish().map(drop)
}

/// Writes batches that have the same columns, if there are any.
pub(super) fn write_batches(
    mut batches: Pieces<Batch>,
    file: &mut (dyn Write + Send),
    properties: WriterPropertiesBuilder,
) -> Result<bool> {
    let Some(first) = batches.next().transpose()? else {
        return Ok(false);
    };
    let mut writer = FileWriter::new(file, first.schema(), properties)?;
    writer.write(&first)?;
    batches.try_for_each(|batch| writer.write(&*batch?))?;
    writer.finish().map(|_| true)
}
