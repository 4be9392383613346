//! Reads a row group whose columns are too many to hold a page of each.
//!
//! One *band* of neighbouring columns is read after another. The engine's sort then brings the
//! pieces of each batch together again, through the disk.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch, make_array};
use arrow_schema::{ArrowError, DataType, Schema};
use parquet::basic::PageType;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use rdd_core::{Batches, Error, Result, TaskContext};

use super::Batch;
use super::file::{Group, dictionary};
use super::guard::guarded;
use crate::output::flatten;

/// Pages may always take this much, so that ordinary tables never go through the disk.
const LEAST_PAGE_BYTES: u64 = 32 << 20;

/// A batch of all bands has about this size, so that the piece of each is worth its header.
pub(super) const BATCH_BYTES: u64 = 4 << 20;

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

/// Puts the batches of the bands side by side. Each band is opened when the one before has ended.
pub(super) fn join(
    task: &TaskContext,
    url: &str,
    bands: impl ExactSizeIterator<Item = Result<Group>> + 'static,
) -> Result<Group> {
    let (count, mut bands, url) = (bands.len(), bands, url.to_owned());
    let numbered = Batches::concat(move || {
        let numbered = |(at, piece): (usize, Result<_>)| Ok((at, compact(piece?)?));
        let band = bands.next().transpose()?;
        Ok(band.map(|band| Batches::from_records(band.enumerate().map(numbered))))
    });
    let mut pieces = flatten(numbered.sorted_by_key(task)?).peekable();
    Ok(Box::new(std::iter::from_fn(move || {
        pieces.peek()?;
        let pieces = pieces.by_ref().take(count).collect::<Result<Vec<_>>>();
        Some(pieces.and_then(|pieces| side_by_side(&pieces, count, &url)))
    })))
}

fn side_by_side(pieces: &[(usize, Batch)], bands: usize, url: &str) -> Result<RecordBatch> {
    let uneven = || Error::invalid_data(format!("{url} is damaged: its columns differ in length"));
    let place = |(at, piece): &(usize, Batch)| (*at, piece.num_rows());
    if pieces.len() < bands || pieces.iter().any(|piece| place(piece) != place(&pieces[0])) {
        return Err(uneven());
    }
    let fields = pieces.iter().flat_map(|(_, piece)| piece.schema_ref().fields().iter().cloned());
    let columns = pieces.iter().flat_map(|(_, piece)| piece.columns().iter().cloned());
    RecordBatch::try_new(Arc::new(Schema::new(Vec::from_iter(fields))), columns.collect())
        .map_err(|error| Error::invalid_data(error).context(url))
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
