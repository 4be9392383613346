//! Reads the row groups of one file as Arrow batches.

use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use parquet::arrow::FieldLevels;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups};
use parquet::basic::Compression;
use parquet::column::page::{PageIterator, PageReader};
use parquet::errors::ParquetError;
use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, FooterTail, ParquetMetaData, ParquetMetaDataReader,
    RowGroupMetaData,
};
use parquet::file::serialized_reader::SerializedPageReader;
use rdd_core::Result;

use super::fetch::{Source, Windows};
use super::guard::guarded;
use super::schema::FileSchema;

/// Most footers fit, so that one read gets them.
const TAIL_BYTES: u64 = 64 << 10;

/// The most that one batch should hold.
#[derive(Clone, Copy)]
pub(super) struct BatchSize {
    pub rows: u64,
    pub bytes: u64,
}

#[derive(Clone)]
pub(crate) struct ParquetFile {
    source: Arc<Source>,
    metadata: Arc<ParquetMetaData>,
}

impl ParquetFile {
    pub fn open(source: Source) -> Result<Self> {
        let metadata = attempt(&source, || read_footer(&source))?;
        Ok(Self { source: Arc::new(source), metadata: Arc::new(metadata) })
    }

    pub fn url(&self) -> &str {
        &self.source.url
    }

    pub fn row_groups(&self) -> &[RowGroupMetaData] {
        self.metadata.row_groups()
    }

    pub(super) fn schema(
        &self,
        kind: fn(&FileMetaData) -> parquet::errors::Result<FileSchema>,
    ) -> Result<FileSchema> {
        attempt(&self.source, || kind(self.metadata.file_metadata()))
    }

    /// Reads some leaf columns of some row groups, or else of all.
    pub(super) fn scan(
        self,
        schema: &FileSchema,
        leaves: Vec<usize>,
        groups: Option<Range<usize>>,
        size: BatchSize,
    ) -> Result<Scan> {
        let levels = attempt(&self.source, || schema.project(&leaves))?;
        let groups = groups.unwrap_or(0..self.row_groups().len());
        let earlier = self.row_groups().iter().take(groups.start);
        let row = earlier.fold(0_u64, |rows, group| rows.saturating_add_signed(group.num_rows()));
        Ok(Scan { file: self, levels, leaves, size, groups, reader: None, row, group_end: row })
    }
}

fn attempt<T, E: Display>(source: &Source, step: impl FnOnce() -> Result<T, E>) -> Result<T> {
    guarded(step).map_err(|error| {
        let message = format!("{} is damaged or is not a Parquet file: {error}", source.url);
        let damaged = || crate::damage::damaged(message);
        source.take_failure().unwrap_or_else(damaged)
    })
}

fn read_footer(source: &Source) -> parquet::errors::Result<ParquetMetaData> {
    let too_short = || ParquetError::EOF(format!("its {} bytes are too few", source.size));
    let tail = source.read(source.size.saturating_sub(TAIL_BYTES)..source.size)?;
    let (tail, last) = tail.split_last_chunk::<FOOTER_SIZE>().ok_or_else(too_short)?;
    let footer = FooterTail::try_new(last)?;
    if footer.is_encrypted_footer() {
        return Err(source.refuse("it is encrypted"));
    }
    if let Some(start) = tail.len().checked_sub(footer.metadata_length()) {
        return ParquetMetaDataReader::decode_metadata(&tail[start..]);
    }
    let end = source.size - FOOTER_SIZE as u64;
    let start = end.checked_sub(footer.metadata_length() as u64).ok_or_else(too_short)?;
    ParquetMetaDataReader::decode_metadata(&source.read(start..end)?)
}

pub(super) struct Scan {
    file: ParquetFile,
    levels: FieldLevels,
    leaves: Vec<usize>,
    size: BatchSize,
    /// The row groups after the current one.
    groups: Range<usize>,
    reader: Option<ParquetRecordBatchReader>,
    row: u64,
    /// Where the footer says that the current row group ends.
    group_end: u64,
}

impl Scan {
    pub fn url(&self) -> &str {
        self.file.url()
    }

    /// How many rows of the file come before the next batch.
    pub fn row(&self) -> u64 {
        self.row
    }

    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let source = Arc::clone(&self.file.source);
        attempt(&source, || self.advance())
    }

    fn advance(&mut self) -> parquet::errors::Result<Option<RecordBatch>> {
        loop {
            let batch = self.reader.as_mut().and_then(Iterator::next).transpose()?;
            self.row += batch.as_ref().map_or(0, RecordBatch::num_rows) as u64;
            if self.row > self.group_end || (batch.is_none() && self.row < self.group_end) {
                let Self { row, group_end, .. } = self;
                return Err(ParquetError::General(format!(
                    "a row group should end after row {group_end}, but row {row} was reached"
                )));
            }
            if batch.is_some() {
                return Ok(batch);
            }
            self.reader = None;
            let Some(index) = self.groups.next() else {
                return Ok(None);
            };
            self.start_group(index)?;
        }
    }

    fn start_group(&mut self, index: usize) -> parquet::errors::Result<()> {
        let metadata = &self.file.metadata;
        let group = metadata.row_group(index);
        let rows = u64::try_from(group.num_rows())?;
        self.group_end = self.row.saturating_add(rows);
        if rows == 0 {
            return Ok(());
        }
        let chunks = self.leaves.iter().map(|&leaf| group.column(leaf));
        if chunks.clone().any(|chunk| chunk.compression() == Compression::LZO) {
            return Err(self.file.source.refuse("it is compressed with LZO"));
        }
        let ranges = chunks.clone().map(byte_range).collect::<Result<Vec<_>, _>>()?;
        let bytes = chunks
            .fold(1_u64, |sum, chunk| sum.saturating_add(chunk.uncompressed_size().unsigned_abs()));
        let batch_rows = (self.size.bytes / bytes.div_ceil(rows)).clamp(1, self.size.rows);
        let pages = Pages { metadata, group, windows: Windows::new(&self.file.source, &ranges)? };
        self.reader = Some(ParquetRecordBatchReader::try_new_with_row_groups(
            &self.levels,
            &pages,
            batch_rows as usize,
            None,
        )?);
        Ok(())
    }
}

/// Some builds of parquet-mr write the offset 0 for a chunk that has no dictionary.
fn dictionary(chunk: &ColumnChunkMetaData) -> Option<i64> {
    chunk.dictionary_page_offset().filter(|&offset| offset != 0)
}

fn byte_range(chunk: &ColumnChunkMetaData) -> parquet::errors::Result<Range<u64>> {
    let start = u64::try_from(dictionary(chunk).unwrap_or(chunk.data_page_offset()))?;
    Ok(start..start + u64::try_from(chunk.compressed_size())?)
}

/// One row group, as the Parquet library wants it.
struct Pages<'a> {
    metadata: &'a ParquetMetaData,
    group: &'a RowGroupMetaData,
    windows: Windows,
}

impl RowGroups for Pages<'_> {
    fn num_rows(&self) -> usize {
        self.group.num_rows() as usize
    }

    fn column_chunks(&self, leaf: usize) -> parquet::errors::Result<Box<dyn PageIterator>> {
        let chunk = self.group.column(leaf);
        let window = Arc::new(self.windows.open(byte_range(chunk)?));
        let chunk = chunk.clone().into_builder().set_dictionary_page_offset(dictionary(chunk));
        let pages = SerializedPageReader::new(window, &chunk.build()?, self.num_rows(), None)?;
        Ok(Box::new(OneChunk(Some(Box::new(pages)))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.group))
    }

    fn metadata(&self) -> &ParquetMetaData {
        self.metadata
    }
}

struct OneChunk(Option<Box<dyn PageReader>>);

impl Iterator for OneChunk {
    type Item = parquet::errors::Result<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageIterator for OneChunk {}
