//! Turns records into Arrow arrays through serde.
//!
//! The columns follow from the type's [`Shape`], so all partitions agree on them, empty ones too. A
//! value that does not serialize as its shape promises is an error, never a changed value.

mod builder;
mod containers;
mod plan;
mod serializer;
mod typed;

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_schema::{DECIMAL128_MAX_PRECISION, Schema, SchemaRef};
use rdd_core::{Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::SaveOptions;
use crate::input::BATCH_BYTES;
use crate::rows::shape::Shape;
use crate::rows::values::ValueError;
use builder::Builder;
use plan::Planner;

const MAX_ROWS_AT_ONCE: usize = 1024;
/// The column of records that are neither structs nor tuples.
const SINGLE_COLUMN: &str = "value";

/// Cuts records into the pieces to encode at once, since a cached partition may come as one slice.
pub fn pieces<T: Serialize>(records: &[T]) -> std::slice::Chunks<'_, T> {
    let record_bytes = match records {
        [first, _, ..] => rdd_codec::heap_bytes(first),
        _ => 0,
    };
    records.chunks((BATCH_BYTES / record_bytes.max(1)).clamp(1, MAX_ROWS_AT_ONCE))
}

/// Makes batches of records of one type.
pub struct Encoder {
    root: Builder,
    /// Whether the root's children are the columns, rather than the root itself.
    is_row: bool,
    schema: SchemaRef,
}

impl Encoder {
    /// Columns that give serde back exactly what it wrote. Fails if a part of the type has none.
    pub(crate) fn exact(shape: &Shape) -> Result<Self, ValueError> {
        Self::new(shape, &mut Planner::new(None))
    }

    /// Columns for other tools to read, in which a skipped field is a null.
    pub fn export<T: DeserializeOwned>(options: &SaveOptions) -> Result<Self> {
        Self::export_shape(&Shape::of::<T>(), options)
    }

    pub(crate) fn export_shape(shape: &Shape, options: &SaveOptions) -> Result<Self> {
        for (column, &(precision, scale)) in &options.decimals {
            if !(1..=DECIMAL128_MAX_PRECISION).contains(&precision) || scale > precision {
                return Err(Error::invalid_input(format!(
                    "the option `decimal` gives `{column}` the precision {precision} and the scale \
                     {scale}, but a precision is from 1 to 38, and a scale at most the precision"
                )));
            }
        }
        let mut planner = Planner::new(Some(options));
        let encoder = Self::new(shape, &mut planner).map_err(|error| {
            Error::invalid_input(error)
                .context("cannot save the records as Parquet")
                .advice("map them to plain structs first, or use save_as_json or checkpoint_as")
        })?;
        match planner.unused_decimals.keys().next() {
            Some(column) => Err(Error::invalid_input(format!(
                "the option `decimal` names `{column}`, but that is no decimal field of {shape}"
            ))),
            None => Ok(encoder),
        }
    }

    fn new(shape: &Shape, planner: &mut Planner<'_>) -> Result<Self, ValueError> {
        let is_row = matches!(shape.bare(), Shape::Struct(_) | Shape::Tuple(_));
        planner.path.extend((!is_row).then(|| SINGLE_COLUMN.to_owned()));
        let mut root = planner.builder(SINGLE_COLUMN, shape.bare())?;
        let (field, empty) = root.finish()?;
        let fields = if is_row { empty.as_struct().fields().clone() } else { [field].into() };
        Ok(Self { root, is_row, schema: Arc::new(Schema::new(fields)) })
    }

    /// The columns of its batches.
    pub fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    /// After an error, the encoder must not be used again.
    pub fn encode<T: Serialize>(&mut self, records: &[T]) -> Result<RecordBatch> {
        records.iter().try_for_each(|record| self.root.put(record))?;
        let (_, array) = self.root.finish()?;
        let columns = if self.is_row { array.as_struct().columns().to_vec() } else { vec![array] };
        RecordBatch::try_new(self.schema(), columns).map_err(Error::invalid_data)
    }
}
