//! Reads a row group whose columns are too many to hold a page of each.
//!
//! One *band* of neighbouring columns is read after another. The engine's sort then brings the
//! pieces of each batch together again, through the disk.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch, make_array};
use arrow_schema::{ArrowError, DataType, Schema};
use parquet::basic::PageType;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use rdd_core::{Batches, Result, TaskContext};

use super::Batch;
use super::columns::Columns;
use super::file::ParquetFile;
use super::guard::{damaged, guarded};
use super::part::dictionary;
use crate::output::flatten;

/// Pages may always take this much, so that ordinary tables never go through the disk.
const LEAST_PAGE_BYTES: u64 = 32 << 20;

/// A batch of all bands has about this size, so that the piece of each is worth its header.
pub(super) const BATCH_BYTES: u64 = 4 << 20;

/// A row is held as pages and as a piece, and the sort copies it on its way in and out.
const COPIES_OF_A_ROW: u64 = 4;

/// Cuts `leaves` into bands, if the task has no room for all their pages. The leaves of a nested
/// column stay together.
pub(super) fn plan(
    task: &TaskContext,
    group: &RowGroupMetaData,
    leaves: &[usize],
) -> Option<Vec<Vec<usize>>> {
    let room = task.memory_share().max(LEAST_PAGE_BYTES);
    let root = |leaf: &usize| group.schema_descr().get_column_root_idx(*leaf);
    let bytes = |leaves: &[usize]| {
        leaves.iter().map(|&leaf| held_bytes(group.column(leaf))).fold(0, u64::saturating_add)
    };
    let columns = leaves.chunk_by(|a, b| root(a) == root(b));
    if bytes(leaves) - columns.clone().map(bytes).max()? <= room {
        return None;
    }
    let (mut bands, mut filled) = (Vec::<Vec<usize>>::new(), 0_u64);
    for column in columns {
        filled = filled.saturating_add(bytes(column));
        match bands.last_mut() {
            // The sort needs most of the task's memory.
            Some(band) if filled <= room / 4 => band.extend(column),
            _ => {
                filled = bytes(column);
                bands.push(column.to_vec());
            }
        }
    }
    Some(bands)
}

/// Refuses a group before any of it is read, if the footer shows that its rows are too large.
pub(super) fn check_mean_row(
    file: &ParquetFile,
    group: &RowGroupMetaData,
    leaves: &[usize],
) -> Result<()> {
    let bytes: f64 = leaves.iter().map(|&leaf| group.column(leaf).uncompressed_size() as f64).sum();
    let mean = (bytes / group.num_rows().max(1) as f64) as u64;
    let checked = file.limit.check("a row", mean.saturating_mul(COPIES_OF_A_ROW));
    checked.map_err(|error| error.context(file.url()))
}

/// About what a reader holds: the dictionary and a page, each as it was stored and as it is used.
fn held_bytes(chunk: &ColumnChunkMetaData) -> u64 {
    let stored_dictionary =
        dictionary(chunk).map_or(0, |start| chunk.data_page_offset().saturating_sub(start));
    let in_dictionary = (stored_dictionary as f64 / chunk.compressed_size() as f64).clamp(0.0, 1.0);
    let counts = chunk.page_encoding_stats().into_iter().flatten();
    let counts = counts.filter(|stats| stats.page_type != PageType::DICTIONARY_PAGE);
    let pages = counts.map(|stats| f64::from(stats.count)).sum::<f64>().max(1.0);
    let held = in_dictionary + (1.0 - in_dictionary) / pages;
    (2.0 * held * chunk.uncompressed_size() as f64) as u64
}

/// Puts the batches of the bands side by side. Each band is read when the one before has ended.
pub(super) fn join(
    file: &ParquetFile,
    bands: Vec<Columns>,
) -> Result<impl Iterator<Item = Result<RecordBatch>> + use<>> {
    let (url, limit) = (file.url().to_owned(), file.limit);
    let mut current = vec![None; bands.len()];
    let (mut bands, own_url) = (bands.into_iter().enumerate(), url.clone());
    // The largest piece of each band, since they may all belong to one row.
    let together = Rc::new(Cell::new(0));
    let by_row = Batches::concat(move || {
        let Some((band, pieces)) = bands.next() else { return Ok(None) };
        let (mut end, earlier, together, url) =
            (0, together.get(), together.clone(), own_url.clone());
        Ok(Some(Batches::from_records(pieces.map(move |piece| {
            let piece = compact(piece?)?;
            together.set(together.get().max(earlier + piece.get_array_memory_size() as u64));
            limit
                .check("a row", COPIES_OF_A_ROW * together.get())
                .map_err(|error| error.context(&url))?;
            end += piece.num_rows();
            Ok(((end - piece.num_rows(), band), piece))
        }))))
    });
    let mut pieces = flatten(by_row.sorted_by_key(file.source.reader.task())?);
    Ok(std::iter::from_fn(move || {
        while current.iter().any(Option::is_none) {
            match pieces.next()? {
                Ok(((_, band), piece)) => current[band] = Some(piece.into()),
                Err(error) => return Some(Err(error)),
            }
        }
        Some(side_by_side(&mut current).map_err(|error| damaged(&url, error)))
    }))
}

/// Takes the rows that all pieces have. Every band has checked that it has those of the group.
fn side_by_side(pieces: &mut [Option<RecordBatch>]) -> Result<RecordBatch, ArrowError> {
    let rows = pieces.iter().flatten().map(RecordBatch::num_rows).min().unwrap_or(0);
    let (mut fields, mut columns) = (Vec::new(), Vec::new());
    for slot in pieces {
        let Some(piece) = slot.take() else { continue };
        fields.extend_from_slice(piece.schema_ref().fields());
        columns.extend(piece.columns().iter().map(|column| column.slice(0, rows)));
        *slot = (piece.num_rows() > rows).then(|| piece.slice(rows, piece.num_rows() - rows));
    }
    RecordBatch::try_new(Arc::new(Schema::new(fields)), columns)
}

fn compact(piece: RecordBatch) -> Result<Batch> {
    guarded(|| {
        let columns = piece.columns().iter().map(without_pages).collect::<Result<_, _>>()?;
        RecordBatch::try_new(piece.schema(), columns).map(Batch::from)
    })
}

/// Copies the bytes that views point to, or each piece would take whole pages with it.
fn without_pages(array: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    Ok(match array.data_type() {
        DataType::Utf8View => Arc::new(array.as_string_view().gc()),
        DataType::BinaryView => Arc::new(array.as_binary_view().gc()),
        nested if nested.is_nested() => {
            let data = array.to_data();
            let children = data.child_data().iter().map(|child| {
                without_pages(&make_array(child.clone())).map(|child| child.to_data())
            });
            let children = children.collect::<Result<_, _>>()?;
            make_array(data.into_builder().child_data(children).build()?)
        }
        _ => Arc::clone(array),
    })
}
