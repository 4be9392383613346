//! Reads the rows of one file as Arrow batches.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{BooleanArray, RecordBatch};
use arrow_select::filter::filter_record_batch;
use parquet::file::metadata::RowGroupMetaData;
use rdd_core::Result;

use super::bands;
use super::columns::{Columns, Projection};
use super::fetch::Window;
use super::file::ParquetFile;
use super::pages::{Meter, Pages};
use super::part::{self, Part};
use super::range_filter::ValueTester;
use super::schema::FileSchema;
use super::weight::slot_bytes;

/// No batch of several rows takes more, however unlike its rows are.
const MOST_BATCH_BYTES: u64 = 8 << 20;

/// What one batch should hold, if its rows are like the others.
#[derive(Clone, Copy)]
pub(super) struct BatchSize {
    pub rows: u64,
    pub bytes: u64,
}

impl BatchSize {
    fn rows_of(self, group: &RowGroupMetaData, leaves: &[usize]) -> usize {
        let bytes = leaves.iter().map(|&leaf| {
            let chunk = group.column(leaf);
            let slots =
                slot_bytes(chunk.column_descr()).saturating_mul(chunk.num_values().unsigned_abs());
            chunk.uncompressed_size().unsigned_abs().max(slots)
        });
        let row_bytes =
            bytes.fold(1, u64::saturating_add).div_ceil(group.num_rows().unsigned_abs());
        (self.bytes / row_bytes).clamp(1, self.rows) as usize
    }
}

pub(super) struct Scan {
    file: ParquetFile,
    projection: Arc<Projection>,
    size: BatchSize,
    /// The parts after the current one, each with the bands in which it is read.
    parts: VecDeque<(Arc<Part>, Vec<Arc<Projection>>)>,
    current: Option<Current>,
    /// The rows of the file that were decoded for the last batch, and which of them it has.
    decoded: Vec<Range<u64>>,
    kept: Option<BooleanArray>,
}

struct Current {
    batches: Box<dyn Iterator<Item = Result<RecordBatch>>>,
    first_row: u64,
    unread: VecDeque<Range<usize>>,
    filters: Vec<ValueTester>,
}

impl ParquetFile {
    /// Reads some leaf columns, which are given in ascending order, and starts to fetch them.
    pub(super) fn scan(
        self,
        schema: &FileSchema,
        leaves: Vec<usize>,
        size: BatchSize,
    ) -> Result<Scan> {
        let project = |leaves: Vec<usize>| {
            let levels = self.source.attempt(|| schema.project(&leaves))?;
            Ok(Arc::new(Projection { leaves, levels }))
        };
        let projection = project(leaves)?;
        let (mut parts, mut steps) = (VecDeque::new(), Vec::new());
        for part in part::plan(&self, &projection.leaves) {
            let (task, group) = (self.source.reader.task(), part.metadata(&self));
            let bands = self.may_use_bands.then(|| bands::plan(task, group, &projection.leaves));
            let bands = match bands.flatten() {
                Some(bands) => {
                    bands::check_mean_row(&self, group, &projection.leaves)?;
                    bands.into_iter().map(project).collect::<Result<_>>()?
                }
                None => vec![Arc::clone(&projection)],
            };
            steps.extend(bands.iter().map(|band| band.byte_ranges(&self, &part)));
            if let Some(last) = steps.last_mut() {
                last.extend(
                    self.filters.iter().flat_map(|filter| part.byte_ranges(&self, filter.leaf)),
                );
            }
            parts.push_back((Arc::new(part), bands));
        }
        self.source.expect(steps);
        Ok(Scan {
            file: self,
            projection,
            size,
            parts,
            current: None,
            decoded: Vec::new(),
            kept: None,
        })
    }
}

impl Scan {
    pub fn url(&self) -> &str {
        self.file.url()
    }

    /// The number in the file of each row of the last batch, from 0.
    pub fn row_numbers(&self) -> impl Iterator<Item = u64> {
        let decoded = self.decoded.iter().cloned().flatten().enumerate();
        let is_kept = |at: usize| self.kept.as_ref().is_none_or(|kept| kept.value(at));
        decoded.filter_map(move |(at, row)| is_kept(at).then_some(row))
    }

    /// No batch is empty.
    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            if let Some(current) = &mut self.current
                && let Some(batch) = current.batches.next().transpose()?
            {
                let rows = current.take_rows(batch.num_rows());
                let in_file = |row: usize| current.first_row + row as u64;
                self.decoded =
                    rows.iter().map(|rows| in_file(rows.start)..in_file(rows.end)).collect();
                self.kept = current.test(&self.file, &rows)?;
                match &self.kept {
                    None => return Ok(Some(batch)),
                    Some(kept) if kept.true_count() == 0 => {
                        self.file.source.reader.task().check_cancelled()?
                    }
                    Some(kept) => {
                        return self
                            .file
                            .source
                            .attempt(|| filter_record_batch(&batch, kept))
                            .map(Some);
                    }
                }
                continue;
            }
            self.current = None;
            let Some((part, bands)) = self.parts.pop_front() else { return Ok(None) };
            self.current = Some(self.start(&part, bands)?);
        }
    }

    fn start(&self, part: &Arc<Part>, bands: Vec<Arc<Projection>>) -> Result<Current> {
        let file = &self.file;
        let rows_of = |size: BatchSize| size.rows_of(part.metadata(file), &self.projection.leaves);
        let batches: Box<dyn Iterator<Item = _>> = match &bands[..] {
            [all] => Box::new(Columns::new(file, part, all, rows_of(self.size), MOST_BATCH_BYTES)),
            _ => {
                let rows = rows_of(BatchSize { bytes: bands::BATCH_BYTES, ..self.size });
                let most_bytes = 2 * MOST_BATCH_BYTES / bands.len() as u64;
                let bands =
                    bands.iter().map(|band| Columns::new(file, part, band, rows, most_bytes));
                Box::new(bands::join(file, bands.collect())?)
            }
        };
        let filters = file.filters.iter().map(|filter| {
            let window = Window::new(&file.source, part.byte_ranges(file, filter.leaf));
            let meter = Meter::new(0, u64::MAX);
            let pages =
                file.source.attempt(|| Pages::open(file, part, filter.leaf, window, &meter));
            Ok(filter.values(pages?))
        });
        let (first_row, unread) = (part.first_row, part.row_ranges(file).into());
        Ok(Current { batches, first_row, unread, filters: filters.collect::<Result<_>>()? })
    }
}

impl Current {
    /// The next so many rows of the group.
    fn take_rows(&mut self, mut count: usize) -> Vec<Range<usize>> {
        let mut taken = Vec::new();
        while let Some(next) = self.unread.front_mut().filter(|_| count > 0) {
            let rows = next.start..next.start + count.min(next.len());
            (next.start, count) = (rows.end, count - rows.len());
            taken.push(rows);
            self.unread.pop_front_if(|next| next.start == next.end);
        }
        taken
    }

    /// Which of the rows pass the filters, unless all do.
    fn test(&mut self, file: &ParquetFile, rows: &[Range<usize>]) -> Result<Option<BooleanArray>> {
        if self.filters.is_empty() {
            return Ok(None);
        }
        let mut flags = Vec::new();
        for rows in rows {
            let start = flags.len();
            flags.resize(start + rows.len(), true);
            for filter in &mut self.filters {
                let tested =
                    file.source.attempt(|| filter.test(rows.clone(), &mut flags[start..]))?;
                tested.map_err(|error| error.context(file.url()))?;
            }
        }
        Ok(flags.contains(&false).then(|| flags.into()))
    }
}
