//! Makes one Parquet file of the row groups of several, without decoding them.

use std::io::{Read, Write};
use std::iter::Peekable;
use std::ops::Range;

use parquet::column::writer::ColumnCloseResult;
use parquet::errors::ParquetError;
use parquet::file::metadata::{ColumnChunkMetaData, FileMetaData, RowGroupMetaData};
use parquet::file::page_index::index_reader::{decode_column_index, decode_offset_index};
use parquet::file::properties::WriterProperties;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use rdd_core::Result;

use super::column_order::UsualOrders;
use super::fetch::Fetched;
use super::file::ParquetFile;
use super::writer::attempt;

/// Writes `first`, and those of the `rest` that follow it with the same columns.
pub(crate) fn concatenate<W: Write + Send>(
    first: ParquetFile,
    rest: &mut Peekable<impl Iterator<Item = Result<ParquetFile>>>,
    out: W,
) -> Result<W> {
    let kind = first.footer.metadata.file_metadata().clone();
    let notes = kind.key_value_metadata().cloned();
    let properties = WriterProperties::builder().set_key_value_metadata(notes).build();
    let out = UsualOrders::new(out, kind.schema_descr().num_columns());
    let schema = kind.schema_descr().root_schema_ptr();
    let mut writer = attempt(|| SerializedFileWriter::new(out, schema, properties.into()))?;
    let is_alike = |file: &Result<ParquetFile>| {
        file.as_ref().map_or(true, |file| are_alike(file.footer.metadata.file_metadata(), &kind))
    };
    for file in [Ok(first)].into_iter().chain(std::iter::from_fn(|| rest.next_if(is_alike))) {
        let file = file?;
        for group in file.row_groups() {
            file.source.reader.task().check_cancelled()?;
            copy_group(&file, group, attempt(|| writer.next_row_group())?)?;
        }
    }
    attempt(|| Ok(writer.into_inner()?.finish()?))
}

fn are_alike(a: &FileMetaData, b: &FileMetaData) -> bool {
    a.schema() == b.schema() && a.key_value_metadata() == b.key_value_metadata()
}

fn copy_group<W: Write + Send>(
    file: &ParquetFile,
    group: &RowGroupMetaData,
    mut writer: SerializedRowGroupWriter<W>,
) -> Result<()> {
    let place = |chunk: &ColumnChunkMetaData| {
        let (start, length) = chunk.byte_range();
        start..start + length
    };
    let ranges = || group.columns().iter().map(place);
    let (start, end) = (ranges().map(|it| it.start).min(), ranges().map(|it| it.end).max());
    // The engine wrote the group, and so has held it in memory before.
    let start = start.unwrap_or(0);
    let fetched = Fetched { start, bytes: file.source.read(start..end.unwrap_or(0))? };
    for chunk in group.columns() {
        let read = |range: Option<Range<u64>>| range.map(|it| file.source.read(it)).transpose();
        let (statistics, offsets) =
            (read(chunk.column_index_range())?, read(chunk.offset_index_range())?);
        attempt(|| {
            let statistics = statistics.map(|it| decode_column_index(&it, chunk.column_type()));
            let closed = ColumnCloseResult {
                bytes_written: chunk.byte_range().1,
                rows_written: group.num_rows().unsigned_abs(),
                metadata: chunk.clone(),
                bloom_filter: None,
                column_index: statistics.transpose()?,
                offset_index: offsets.map(|it| decode_offset_index(&it)).transpose()?,
            };
            writer.append_column(&fetched, closed)
        })?;
    }
    attempt(|| writer.close().map(drop))
}

impl Length for Fetched {
    fn len(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }
}

impl ChunkReader for Fetched {
    type T = Box<dyn Read>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        Ok(Box::new(self.bytes.get_read(start - self.start)?))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<bytes::Bytes, ParquetError> {
        self.bytes.get_bytes(start - self.start, length)
    }
}
