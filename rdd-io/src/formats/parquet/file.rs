//! One file, and which of its rows a task reads.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parquet::file::metadata::{FileMetaData, RowGroupMetaData};
use rdd_core::Result;

use super::fetch::FileBytes;
use super::footer::Footer;
use super::range_filter::RangeFilter;
use super::schema::FileSchema;
use crate::base::limit::Limit;
use crate::input::{ColumnRange, InputFile, RangedReader};
use crate::rows::matching::are_alike;

#[derive(Clone)]
pub(crate) struct ParquetFile {
    pub(super) source: Arc<FileBytes>,
    pub(super) footer: Footer,
    /// By their numbers in the file.
    pub(super) rows: Range<u64>,
    pub(super) filters: Arc<[RangeFilter]>,
    pub(super) limit: Limit,
    /// Whether a row group whose pages are too much for the task is read in `bands`.
    pub(super) may_use_bands: bool,
}

impl ParquetFile {
    /// Starts by reading so many of the file's last bytes.
    pub fn open(reader: RangedReader, tail_bytes: u64) -> Result<Self> {
        let size = reader.object().size;
        let tail = reader.read(size.saturating_sub(tail_bytes)..size)?;
        Self::with_tail(reader, tail)
    }

    /// For a file whose last bytes have been read.
    pub(super) fn with_tail(reader: RangedReader, tail: Bytes) -> Result<Self> {
        let footer = Footer::new(reader.object(), tail, |range| reader.read(range))?;
        let limit = Limit::of(reader.task());
        reader.hold(|| footer.bytes());
        let source = Arc::new(FileBytes::new(reader, footer.tail.clone()));
        let (rows, filters) = (0..u64::MAX, Arc::default());
        Ok(Self { source, footer, rows, filters, limit, may_use_bands: true })
    }

    /// For a file of the engine's own, whose rows it has held before.
    pub fn trusted(self) -> Self {
        Self { limit: Limit::NONE, may_use_bands: false, ..self }
    }

    /// Keeps the rows whose values lie in all `ranges`. A column that the file lacks is looked for
    /// among the folders of `input`, and else is null.
    pub(super) fn within(
        mut self,
        ranges: &[ColumnRange],
        input: Option<&InputFile>,
    ) -> Result<Self> {
        let mut filters = Vec::new();
        for range in ranges {
            let in_context = |error: rdd_core::Error| error.context(self.url());
            match RangeFilter::new(range, &self.footer.metadata).map_err(in_context)? {
                Some(filter) => filters.push(filter),
                None => {
                    let value = input.and_then(|input| folder_value(range, input)).flatten();
                    if !range.contains(value).map_err(in_context)? {
                        self.rows = 0..0;
                    }
                }
            }
        }
        Ok(Self { filters: filters.into(), ..self })
    }

    pub fn url(&self) -> &str {
        self.source.url()
    }

    pub fn row_groups(&self) -> &[RowGroupMetaData] {
        self.footer.metadata.row_groups()
    }

    pub(super) fn schema(
        &self,
        kind: fn(&FileMetaData) -> parquet::errors::Result<FileSchema>,
    ) -> Result<FileSchema> {
        self.source.attempt(|| kind(self.footer.metadata.file_metadata()))
    }
}

/// The value of the first folder that has the range's column as its key, if one has.
pub(super) fn folder_value<'a>(
    range: &ColumnRange,
    file: &'a InputFile,
) -> Option<Option<&'a str>> {
    let mut folders = file.columns.iter().chain(&file.path_columns);
    folders.find(|(key, _)| are_alike(key, &range.column)).map(|(_, value)| value.as_deref())
}
