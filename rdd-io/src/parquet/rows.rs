//! Reads the rows of one file as records.

use std::ops::Range;

use arrow_array::StructArray;
use rdd_core::{Batches, Error, Result};
use serde::de::DeserializeOwned;

use super::decode::{Binding, Cell, Column, bind};
use super::file::{BatchSize, ParquetFile, Scan};
use super::guard::guarded;
use super::schema::FileSchema;
use super::shape::Shape;
use super::value_error::ValueError;
use crate::input::{BATCH_BYTES, FolderColumn};

/// The decoded columns stay in the CPU's cache until they are made into records.
const DECODED: BatchSize = BatchSize { rows: 4096, bytes: 256 << 10 };

pub(crate) struct Rows {
    scan: Scan,
    binding: Binding,
    column_names: String,
    /// The current batch, and its rows that are still to be read.
    column: Column,
    unread: Range<usize>,
    rows_at_once: usize,
}

impl Rows {
    /// Reads the given row groups, or else all, for records of this `shape`.
    pub fn new(
        file: ParquetFile,
        groups: Option<Range<usize>>,
        folders: &[FolderColumn],
        shape: &Shape,
    ) -> Result<Self> {
        let schema = file.schema(FileSchema::plain)?;
        let folders = &schema.folders_to_add(folders);
        let (binding, leaves) =
            guarded(|| bind(shape, &schema, folders)).map_err(|error| error.context(file.url()))?;
        let names = schema
            .fields
            .iter()
            .map(|field| field.name())
            .chain(folders.iter().map(|(key, _)| key));
        let column_names = names.map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
        let scan = file.scan(&schema, leaves, groups, DECODED)?;
        Ok(Self {
            scan,
            binding,
            column_names,
            column: Column::Null,
            unread: 0..0,
            rows_at_once: 0,
        })
    }

    pub fn into_records<T: DeserializeOwned + 'static>(mut self) -> Batches<T> {
        Batches::from_fn(move |wanted| self.read(wanted))
    }

    /// Up to `wanted` records, or `None` at the end.
    pub fn read<T: DeserializeOwned>(&mut self, wanted: usize) -> Result<Option<Vec<T>>> {
        let Some(mut rows) = self.take_rows(wanted)? else {
            return Ok(None);
        };
        let mut records = Vec::with_capacity(rows.len());
        let column = &self.column;
        let read = |row| T::deserialize(Cell { column, row });
        // Moving a record right after its fields were stored one by one stalls the CPU.
        while rows.len() >= 4 {
            let row = rows.start;
            match (read(row), read(row + 1), read(row + 2), read(row + 3)) {
                (Ok(a), Ok(b), Ok(c), Ok(d)) => records.extend([a, b, c, d]),
                _ => break,
            }
            rows.start += 4;
        }
        for row in rows {
            records.push(read(row).map_err(|error| self.locate(error, row))?);
        }
        Ok(Some(records))
    }

    fn take_rows(&mut self, wanted: usize) -> Result<Option<Range<usize>>> {
        if self.unread.is_empty() {
            self.column = Column::Null;
            let Some(batch) = self.scan.next_batch()? else {
                return Ok(None);
            };
            self.unread = 0..batch.num_rows();
            let column =
                guarded(|| Ok::<_, Error>(Column::new(&self.binding, &StructArray::from(batch))));
            self.column = column.map_err(|error| error.context(self.scan.url()))?;
            let pieces = self.column.heap_bytes(self.unread.clone()) / BATCH_BYTES + 1;
            self.rows_at_once = self.unread.len().div_ceil(pieces);
        }
        let start = self.unread.start;
        self.unread.start += wanted.min(self.rows_at_once).min(self.unread.len());
        Ok(Some(start..self.unread.start))
    }

    #[cold]
    fn locate(&self, mut error: ValueError, row: usize) -> Error {
        if let Binding::Single(only) = &self.binding {
            error = error.within(&only.label.column);
        }
        let number = self.scan.row() - (self.unread.end - row) as u64 + 1;
        Error::from(error.listing(&self.column_names))
            .context(format_args!("{}, row {number}", self.scan.url()))
    }
}
