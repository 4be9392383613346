//! Makes records of the batches of a table's columns.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{RecordBatch, StructArray};
use arrow_schema::{Fields, Schema};
use parquet::file::metadata::FileMetaData;
use rdd_core::plumbing::new_batch;
use rdd_core::{Error, Result};
use serde::de::DeserializeOwned;

use crate::formats::parquet::decode::{Binding, Bound, Cell, Column, bind};
use crate::formats::parquet::guard::guarded;
use crate::formats::parquet::rows::make_records;
use crate::formats::parquet::schema::{FileSchema, stored_types};
use crate::input::BATCH_BYTES;
use crate::rows::shape::Shape;
use crate::rows::values::{Fault, ValueError};

/// Matches a record's fields with a table's columns, as with those of a file.
pub struct Decoder {
    binding: Binding,
    leaves: Vec<usize>,
    names: Arc<str>,
}

impl Decoder {
    /// Fails if a `T` cannot be made of such columns.
    pub fn new<T: DeserializeOwned>(columns: &Fields) -> Result<Self> {
        let schema = guarded(|| {
            let types = Arc::new(stored_types(&Schema::new(columns.clone()))?);
            FileSchema::plain(&FileMetaData::new(1, 0, None, None, types, None))
        })?;
        let Bound { binding, leaves, .. } = guarded(|| bind(&Shape::of::<T>(), &schema, &[]))?;
        let names = Vec::from_iter(columns.iter().map(|column| format!("`{}`", column.name())));
        Ok(Self { binding, leaves, names: names.join(", ").into() })
    }

    /// The leaves of the columns that the records need, numbered depth first.
    pub fn leaves(&self) -> &[usize] {
        &self.leaves
    }

    /// Takes just those leaves, in the types for [`Purpose::Records`](super::Purpose::Records).
    pub fn decode(&self, batch: &RecordBatch) -> Result<Decoded> {
        let rows = StructArray::from(batch.clone());
        let column = guarded(|| Ok::<_, Error>(Column::new(&self.binding, &rows)))?;
        let unread = 0..batch.num_rows();
        let pieces = column.heap_bytes(unread.clone()) / BATCH_BYTES + 1;
        let (rows_at_once, names) = (unread.len().div_ceil(pieces), self.names.clone());
        Ok(Decoded { column, unread, rows_at_once, names })
    }
}

/// The rows of a batch that are still to become records.
pub struct Decoded {
    column: Column,
    unread: Range<usize>,
    rows_at_once: usize,
    names: Arc<str>,
}

impl Decoded {
    /// Whether all have been taken.
    pub fn is_empty(&self) -> bool {
        self.unread.is_empty()
    }

    /// Up to `wanted` records, or else the row that is none.
    pub fn take<T: DeserializeOwned + 'static>(
        &mut self,
        wanted: usize,
    ) -> Result<Vec<T>, (usize, Error)> {
        let count = wanted.min(self.rows_at_once).min(self.unread.len());
        let rows = self.unread.start..self.unread.start + count;
        let mut records = new_batch(count);
        self.unread.start = rows.end;
        make_records(&self.column, rows, &mut records)
            .map_err(|(row, error)| (row, self.explain(error)))?;
        Ok(records)
    }

    /// Shows all the records to `visit`, one at a time, or else gives the row that is none.
    pub fn for_each<T: DeserializeOwned>(
        &mut self,
        mut visit: impl FnMut(&T),
    ) -> Result<(), (usize, Error)> {
        for row in std::mem::take(&mut self.unread) {
            match (Cell { column: &self.column, row }).read() {
                Ok(ref record) => visit(record),
                Err(error) => return Err((row, self.explain(error))),
            }
        }
        Ok(())
    }

    #[cold]
    fn explain(&self, error: ValueError) -> Error {
        match error.fault() {
            Fault::Names => {
                Error::invalid_data(format!("{error} (the columns are {})", self.names))
            }
            _ => error.into(),
        }
    }
}
