//! Deals the rows of Arrow batches out to the folders of their partitions.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Float32Type, Float64Type};
use arrow_array::{Array, RecordBatch, downcast_dictionary_array, downcast_integer_array};
use arrow_schema::{DataType, Schema};
use arrow_select::interleave::interleave_record_batch;
use rdd_core::{Batches, Error, Result};
use serde::ser::{Error as _, Serialize, Serializer};

use super::Batch;
use super::encode::{Encoder, pieces};
use super::guard::guarded;
use crate::output::{
    Attempt, FolderId, Folders, Piece, Pieces, PlacedPiece, WriteFile, no_field_left,
    no_such_field, window_bytes,
};

/// Small, since a batch of sorted pieces may hold many.
const PIECE_BYTES: usize = 256 << 10;

/// Batches with all their columns, each with the folder of each row; `None` at the end.
type Placed = Box<dyn FnMut(&mut Folders) -> Result<Option<Vec<(RecordBatch, Vec<FolderId>)>>>>;

pub(super) fn place_records<T: Serialize + 'static>(
    mut records: Batches<T>,
    mut encoder: Encoder,
) -> Placed {
    Box::new(move |folders| {
        let mut place = |records: &[T]| {
            let ids = records.iter().map(|record| folders.of(record)).collect::<Result<_>>()?;
            Ok((encoder.encode(records)?, ids))
        };
        records.next().map(|batch| pieces(&batch?).map(&mut place).collect()).transpose()
    })
}

pub(super) fn place_batches(mut batches: Pieces<Batch>) -> Placed {
    Box::new(move |folders| {
        let Some(batch) = batches.next().transpose()? else {
            return Ok(None);
        };
        let ids = (0..batch.num_rows()).map(|row| folders.of(&Row(&batch, row)));
        let ids = ids.collect::<Result<_>>()?;
        Ok(Some(vec![(batch.into(), ids)]))
    })
}

pub(super) fn write_partitions(
    attempt: &mut Attempt,
    mut placed: Placed,
    write: WriteFile<Pieces<Batch>>,
) -> Result<()> {
    let limit = window_bytes(attempt.task);
    let next = move |folders: &mut Folders| {
        let (mut window, mut bytes) = (Vec::new(), 0);
        while bytes < limit
            && let Some(batches) = placed(folders)?
        {
            for (batch, ids) in batches.into_iter().filter(|(_, ids)| !ids.is_empty()) {
                let kept = kept_columns(batch.schema_ref(), folders.keys())?;
                let batch = batch.project(&kept).map_err(Error::invalid_data)?;
                bytes += batch.get_array_memory_size() + ids.len() * size_of::<[usize; 3]>();
                window.push((batch, ids));
            }
        }
        let mut pieces = Vec::new();
        for alike in window.chunk_by(|(a, _), (b, _)| a.schema_ref() == b.schema_ref()) {
            gather(alike, &mut pieces)?;
        }
        Ok(pieces)
    };
    attempt.write_partitions(next, write)
}

/// The positions of the columns that go into the files.
pub(super) fn kept_columns(schema: &Schema, keys: &[String]) -> Result<Vec<usize>> {
    if let Some(key) = keys.iter().find(|key| schema.column_with_name(key).is_none()) {
        return Err(no_such_field(key));
    }
    let kept = (0..schema.fields().len()).filter(|&at| !keys.contains(schema.field(at).name()));
    Some(Vec::from_iter(kept)).filter(|kept| !kept.is_empty()).ok_or_else(no_field_left)
}

/// Brings the rows of each folder together.
pub(super) fn gather(
    window: &[(RecordBatch, Vec<FolderId>)],
    pieces: &mut Vec<(FolderId, Batch)>,
) -> Result<()> {
    let mut rows = BTreeMap::<FolderId, Vec<(usize, usize)>>::new();
    for (batch, (_, ids)) in window.iter().enumerate() {
        for (row, folder) in ids.iter().enumerate() {
            rows.entry(*folder).or_default().push((batch, row));
        }
    }
    let batches = Vec::from_iter(window.iter().map(|(batch, _)| batch));
    let bytes: usize = batches.iter().map(|batch| batch.get_array_memory_size()).sum();
    let row_bytes = bytes / rows.values().map(Vec::len).sum::<usize>() + 1;
    for (folder, rows) in rows {
        for rows in rows.chunks(PIECE_BYTES.div_ceil(row_bytes)) {
            // Only the batches that hold its rows, as the work grows with their number.
            let (mut sources, mut rows) = (Vec::new(), rows.to_vec());
            for same_batch in rows.chunk_by_mut(|a, b| a.0 == b.0) {
                sources.push(batches[same_batch[0].0]);
                same_batch.iter_mut().for_each(|row| row.0 = sources.len() - 1);
            }
            pieces.push((folder, guarded(|| interleave_record_batch(&sources, &rows))?.into()));
        }
    }
    Ok(())
}

impl Piece for Batch {
    fn records(&self) -> usize {
        self.num_rows()
    }

    /// Batches only gain columns, and columns of nulls a type.
    fn breadth(&self) -> usize {
        let typed = self.columns().iter().filter(|column| !column.data_type().is_null());
        self.num_columns() + typed.count()
    }

    fn split_off(&mut self, at: usize) -> Self {
        let rest = self.slice(at, self.num_rows() - at);
        *self = self.slice(0, at).into();
        rest.into()
    }
}

impl PlacedPiece for Batch {
    fn bytes(&self) -> usize {
        self.get_array_memory_size()
    }

    fn layout(&self) -> u64 {
        BuildHasherDefault::<DefaultHasher>::new().hash_one(self.schema_ref())
    }
}

/// A row of a batch as a record, for the values of its partition fields.
struct Row<'a>(&'a RecordBatch, usize);

impl Serialize for Row<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let names = self.0.schema_ref().fields().iter().map(|field| field.name());
        serializer
            .collect_map(names.zip(self.0.columns().iter().map(|column| Cell(column, self.1))))
    }
}

struct Cell<'a>(&'a dyn Array, usize);

impl Serialize for Cell<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(column, row) = *self;
        if column.is_null(row) {
            return serializer.serialize_none();
        }
        downcast_integer_array!(
            column => column.value(row).serialize(serializer),
            DataType::Null => serializer.serialize_none(),
            DataType::Boolean => serializer.serialize_bool(column.as_boolean().value(row)),
            DataType::Utf8 => serializer.serialize_str(column.as_string::<i32>().value(row)),
            DataType::LargeUtf8 => serializer.serialize_str(column.as_string::<i64>().value(row)),
            DataType::Utf8View => serializer.serialize_str(column.as_string_view().value(row)),
            DataType::Date32 => match column.as_primitive::<Date32Type>().value_as_date(row) {
                Some(date) => serializer.collect_str(&date),
                None => Err(S::Error::custom("a date is too far away to name a folder")),
            },
            DataType::Float32 => serializer.serialize_f32(column.as_primitive::<Float32Type>().value(row)),
            DataType::Float64 => serializer.serialize_f64(column.as_primitive::<Float64Type>().value(row)),
            _ => downcast_dictionary_array!(
                column => Cell(column.values(), column.key(row).unwrap_or(0)).serialize(serializer),
                other => Err(S::Error::custom(other)),
            ),
        )
    }
}
