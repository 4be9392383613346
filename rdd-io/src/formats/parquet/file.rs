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
    ColumnChunkMetaData, FileMetaData, FooterTail, ParquetMetaData, ParquetMetaDataOptions,
    ParquetMetaDataReader, RowGroupMetaData,
};
use parquet::file::serialized_reader::SerializedPageReader;
use rdd_core::{Error, Result, TaskContext};

use super::bands;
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

/// The batches of one row group.
pub(super) type Group = Box<dyn Iterator<Item = Result<RecordBatch>>>;

#[derive(Clone)]
pub(crate) struct ParquetFile {
    source: Arc<Source>,
    metadata: Arc<ParquetMetaData>,
    task: Option<TaskContext>,
}

impl ParquetFile {
    pub fn open(source: Source) -> Result<Self> {
        let metadata = attempt(&source, || read_footer(&source))?;
        Ok(Self { source: Arc::new(source), metadata: Arc::new(metadata), task: None })
    }

    /// Reads a row group in [`bands`] if the pages of its columns are too much for the task.
    pub(super) fn within_memory_of(self, task: &TaskContext) -> Self {
        Self { task: Some(task.clone()), ..self }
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
        let (file, schema) = (self, schema.clone());
        Ok(Scan { file, schema, levels, leaves, size, groups, reader: None, row, group_end: row })
    }

    /// Reads some leaf columns of one row group, so many `rows` at a time.
    fn read(
        &self,
        index: usize,
        levels: &FieldLevels,
        leaves: &[usize],
        rows: usize,
    ) -> Result<Group> {
        let Self { source, metadata, .. } = self;
        let mut reader = attempt(source, || {
            let group = metadata.row_group(index);
            let chunks = leaves.iter().map(|&leaf| group.column(leaf));
            if chunks.clone().any(|chunk| chunk.compression() == Compression::LZO) {
                return Err(source.refuse("it is compressed with LZO"));
            }
            let ranges = chunks.map(byte_range).collect::<Result<Vec<_>, _>>()?;
            let pages = Pages { metadata, group, windows: Windows::new(source, &ranges)? };
            ParquetRecordBatchReader::try_new_with_row_groups(levels, &pages, rows, None)
        })?;
        let source = Arc::clone(source);
        let next = move || attempt(&source, || reader.next().transpose()).transpose();
        Ok(Box::new(std::iter::from_fn(next)))
    }
}

fn attempt<T, E: Display>(source: &Source, step: impl FnOnce() -> Result<T, E>) -> Result<T> {
    guarded(step).map_err(|error| failure(source, error))
}

/// The error of the read that failed, if one did. Otherwise the file is at fault.
fn failure(source: &Source, fault: impl Display) -> Error {
    let message = format!("{} is damaged or is not a Parquet file: {fault}", source.url);
    source.take_failure().unwrap_or_else(|| crate::base::damage::damaged(message))
}

fn read_footer(source: &Source) -> parquet::errors::Result<ParquetMetaData> {
    let too_short = || ParquetError::EOF(format!("its {} bytes are too few", source.size));
    let tail = source.read(source.size.saturating_sub(TAIL_BYTES)..source.size)?;
    let (tail, last) = tail.split_last_chunk::<FOOTER_SIZE>().ok_or_else(too_short)?;
    let footer = FooterTail::try_new(last)?;
    if footer.is_encrypted_footer() {
        return Err(source.refuse("it is encrypted"));
    }
    // The numbers of pages tell how large they are.
    let options = ParquetMetaDataOptions::new().with_encoding_stats_as_mask(false);
    let decode =
        |bytes: &[u8]| ParquetMetaDataReader::decode_metadata_with_options(bytes, Some(&options));
    if let Some(start) = tail.len().checked_sub(footer.metadata_length()) {
        return decode(&tail[start..]);
    }
    let end = source.size - FOOTER_SIZE as u64;
    let start = end.checked_sub(footer.metadata_length() as u64).ok_or_else(too_short)?;
    decode(&source.read(start..end)?)
}

pub(super) struct Scan {
    file: ParquetFile,
    schema: FileSchema,
    levels: FieldLevels,
    leaves: Vec<usize>,
    size: BatchSize,
    /// The row groups after the current one.
    groups: Range<usize>,
    reader: Option<Group>,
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
        loop {
            let batch = self.reader.as_mut().and_then(Iterator::next).transpose()?;
            self.row += batch.as_ref().map_or(0, RecordBatch::num_rows) as u64;
            if self.row > self.group_end || (batch.is_none() && self.row < self.group_end) {
                let Self { row, group_end, .. } = self;
                let fault = format!(
                    "a row group should end after row {group_end}, but row {row} was reached"
                );
                return Err(failure(&self.file.source, fault));
            }
            if batch.is_some() {
                return Ok(batch);
            }
            self.reader = None;
            let Some(index) = self.groups.next() else {
                return Ok(None);
            };
            self.reader = self.start_group(index)?;
        }
    }

    fn start_group(&mut self, index: usize) -> Result<Option<Group>> {
        let Self { file, leaves, size, .. } = self;
        let group = attempt(&file.source, || file.row_groups().get(index).ok_or("it has changed"))?;
        let rows = attempt(&file.source, || u64::try_from(group.num_rows()))?;
        self.group_end = self.row.saturating_add(rows);
        if rows == 0 {
            return Ok(None);
        }
        let sizes = leaves.iter().map(|&leaf| group.column(leaf).uncompressed_size());
        let row_bytes = sizes.map(i64::unsigned_abs).fold(1, u64::saturating_add).div_ceil(rows);
        let rows_in = |bytes: u64| (bytes / row_bytes).clamp(1, size.rows) as usize;
        let banded = |task| Some((task, bands::plan(task, group, leaves)?));
        let Some((task, bands)) = file.task.as_ref().and_then(banded) else {
            return file.read(index, &self.levels, leaves, rows_in(size.bytes)).map(Some);
        };
        let (own, schema, rows) = (file.clone(), self.schema.clone(), rows_in(bands::BATCH_BYTES));
        let open = move |band: Vec<usize>| {
            own.read(index, &attempt(&own.source, || schema.project(&band))?, &band, rows)
        };
        bands::join(task, file.url(), bands.into_iter().map(open)).map(Some)
    }
}

/// Some builds of parquet-mr write the offset 0 for a chunk that has no dictionary.
pub(super) fn dictionary(chunk: &ColumnChunkMetaData) -> Option<i64> {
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
