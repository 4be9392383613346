//! Turns records into Arrow arrays through serde.
//!
//! The columns follow from the type's [`Shape`], so all partitions agree on them, empty ones too. A
//! value that does not serialize as its shape promises is an error, never a changed value.

mod builder;
mod serializer;

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_schema::{Schema, SchemaRef};
use serde::Serialize;

use super::shape::Shape;
use super::value_error::ValueError;
use crate::input::BATCH_BYTES;
use builder::Builder;

const MAX_ROWS_AT_ONCE: usize = 1024;
/// The column of records that are neither structs nor tuples.
const SINGLE_COLUMN: &str = "value";

/// How faithful the columns must be.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fidelity {
    /// Reading gives serde exactly what it wrote.
    Exact,
    /// A skipped field becomes a null, and a 128-bit integer a decimal.
    Export,
}

/// Cuts records into the pieces to encode at once, since a cached partition may come as one slice.
pub(crate) fn pieces<T: Serialize>(records: &[T]) -> std::slice::Chunks<'_, T> {
    let record_bytes = match records {
        [first, _, ..] => rdd_codec::heap_bytes(first),
        _ => 0,
    };
    records.chunks((BATCH_BYTES / record_bytes.max(1)).clamp(1, MAX_ROWS_AT_ONCE))
}

pub(crate) struct Encoder {
    root: Builder,
    /// Whether the root's children are the columns, rather than the root itself.
    is_row: bool,
    schema: SchemaRef,
}

impl Encoder {
    /// Fails if a part of the type has no Parquet type.
    pub fn new(shape: &Shape, fidelity: Fidelity) -> Result<Self, ValueError> {
        let mut root = Builder::new(SINGLE_COLUMN, shape, fidelity)?;
        let is_row = matches!(shape.bare(), Shape::Struct(_) | Shape::Tuple(_));
        let (field, empty) = root.finish()?;
        let fields = if is_row { empty.as_struct().fields().clone() } else { [field].into() };
        Ok(Self { root, is_row, schema: Arc::new(Schema::new(fields)) })
    }

    pub fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    /// After an error, the encoder must not be used again.
    pub fn encode<T: Serialize>(&mut self, records: &[T]) -> Result<RecordBatch, ValueError> {
        records.iter().try_for_each(|record| record.serialize(&mut self.root))?;
        let (_, array) = self.root.finish()?;
        let columns = if self.is_row { array.as_struct().columns().to_vec() } else { vec![array] };
        RecordBatch::try_new(self.schema(), columns).map_err(ValueError::new)
    }
}
