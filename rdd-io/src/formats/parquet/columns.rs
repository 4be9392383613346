//! Reads some columns of one row group, in batches that get shorter where rows are large.
//!
//! The library makes batches of a fixed number of rows. When the [`Meter`] finds a page whose rows
//! are too large for that, reading starts again from the current row, with fewer.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use parquet::arrow::FieldLevels;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups, RowSelection};
use parquet::column::page::{PageIterator, PageReader};
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use rdd_core::Result;

use super::fetch::Window;
use super::file::ParquetFile;
use super::guard::damaged;
use super::pages::{Meter, Pages};
use super::part::Part;

/// After so many short batches, they get longer again if the rows allow it. The wait doubles each
/// time, since starting again may mean decoding the row group from its start.
const FIRST_PATIENCE: usize = 256;

/// Leaf columns that are read together.
#[derive(Clone)]
pub(super) struct Projection {
    pub leaves: Vec<usize>,
    pub levels: FieldLevels,
}

impl Projection {
    pub fn byte_ranges(&self, file: &ParquetFile, part: &Part) -> Vec<Range<u64>> {
        self.leaves.iter().flat_map(|&leaf| part.byte_ranges(file, leaf)).collect()
    }
}

pub(super) struct Columns {
    file: ParquetFile,
    part: Arc<Part>,
    projection: Arc<Projection>,
    /// The rows of a batch at first and now, and the bytes that it must not exceed.
    usual_rows: usize,
    rows: usize,
    most_bytes: u64,
    reader: Option<(ParquetRecordBatchReader, Arc<Meter>)>,
    /// Kept at their start until there is a batch, so that starting again fetches nothing twice.
    windows: Option<Vec<Window>>,
    given_rows: usize,
    part_rows: usize,
    batches: usize,
    patience: usize,
}

impl Columns {
    /// The bytes of the projection are expected already.
    pub fn new(
        file: &ParquetFile,
        part: &Arc<Part>,
        projection: &Arc<Projection>,
        rows: usize,
        most_bytes: u64,
    ) -> Self {
        let mut columns = Self {
            file: file.clone(),
            part: Arc::clone(part),
            projection: Arc::clone(projection),
            usual_rows: rows,
            rows,
            most_bytes,
            reader: None,
            windows: None,
            given_rows: 0,
            part_rows: part.row_ranges(file).iter().map(Range::len).sum(),
            batches: 0,
            patience: FIRST_PATIENCE,
        };
        columns.windows = Some(columns.claim_windows());
        columns
    }

    fn claim_windows(&self) -> Vec<Window> {
        let window =
            |&leaf| Window::new(&self.file.source, self.part.byte_ranges(&self.file, leaf));
        self.projection.leaves.iter().map(window).collect()
    }

    fn start(&mut self) -> Result<(ParquetRecordBatchReader, Arc<Meter>)> {
        let windows = self.windows.take().unwrap_or_else(|| {
            self.file.source.expect(vec![self.projection.byte_ranges(&self.file, &self.part)]);
            self.claim_windows()
        });
        let Self { file, part, projection, .. } = &*self;
        let (mut rest, mut given) = (part.row_ranges(file), self.given_rows);
        for range in &mut rest {
            let passed = given.min(range.len());
            (range.start, given) = (range.start + passed, given - passed);
        }
        rest.retain(|range| !range.is_empty());
        let allowed = if self.rows > 1 { self.most_bytes / self.rows as u64 } else { u64::MAX };
        let first_row = rest.first().map_or(0, |range| range.start);
        let meter = Meter::new(first_row, allowed);
        let chunks =
            Chunks { file, part, leaves: &projection.leaves, windows: &windows, meter: &meter };
        let reader = file.source.attempt(|| {
            let all = usize::try_from(part.metadata(file).num_rows())?;
            let end = rest.last().map_or(0, |range| range.end);
            let selection = (self.given_rows > 0 || self.part_rows < all)
                .then(|| RowSelection::from_consecutive_ranges(rest.into_iter(), end));
            let Self { rows, .. } = *self;
            ParquetRecordBatchReader::try_new_with_row_groups(
                &projection.levels,
                &chunks,
                rows,
                selection,
            )
        })?;
        // They would hold on to all that is passed.
        self.windows = (first_row == 0).then_some(windows);
        Ok((reader, meter))
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            let (mut reader, meter) = self.reader.take().map_or_else(|| self.start(), Ok)?;
            let batch = self.file.source.attempt(|| reader.next().transpose());
            // A power of two, so that the batches of several bands mostly end together.
            let fitting = 1 << (self.most_bytes / 2 / meter.row_bytes().max(1)).max(1).ilog2();
            if batch.is_err() && meter.is_exceeded() {
                (self.rows, self.batches) = (fitting, 0);
                continue;
            }
            let batch = batch?;
            self.windows = None;
            self.given_rows += batch.as_ref().map_or(0, RecordBatch::num_rows);
            self.batches += 1;
            let Self { given_rows, part_rows, .. } = *self;
            if given_rows > part_rows || (batch.is_none() && given_rows < part_rows) {
                let fault =
                    format!("a row group should give {part_rows} rows, but gave {given_rows}");
                return Err(damaged(self.file.url(), fault));
            }
            let longer = fitting.min(self.usual_rows);
            if self.batches > self.patience && longer >= 8 * self.rows && given_rows < part_rows {
                (self.rows, self.batches, self.patience) = (longer, 0, 2 * self.patience);
            } else {
                self.reader = Some((reader, meter));
            }
            return Ok(batch);
        }
    }
}

impl Iterator for Columns {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_batch().transpose()
    }
}

/// One row group, as the Parquet library wants it.
struct Chunks<'a> {
    file: &'a ParquetFile,
    part: &'a Part,
    /// In ascending order, each with its window.
    leaves: &'a [usize],
    windows: &'a [Window],
    meter: &'a Arc<Meter>,
}

impl RowGroups for Chunks<'_> {
    fn num_rows(&self) -> usize {
        self.part.metadata(self.file).num_rows() as usize
    }

    fn column_chunks(&self, leaf: usize) -> parquet::errors::Result<Box<dyn PageIterator>> {
        let window = self.windows[self.leaves.partition_point(|&other| other < leaf)].clone();
        Ok(Box::new(OneChunk(Some(Pages::open(self.file, self.part, leaf, window, self.meter)?))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.part.metadata(self.file)))
    }

    fn metadata(&self) -> &ParquetMetaData {
        &self.file.footer.metadata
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
