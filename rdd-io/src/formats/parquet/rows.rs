//! Reads the rows of one file as records.

use std::ops::Range;
use std::sync::atomic::Ordering;

use arrow_array::StructArray;
use rdd_core::plumbing::new_batch;
use rdd_core::{Batches, Error, Result};
use serde::de::DeserializeOwned;

use super::decode::{Binding, Bound, Cell, Column, TimeColumn, bind};
use super::file::ParquetFile;
use super::guard::guarded;
use super::scan::{BatchSize, Scan};
use super::schema::FileSchema;
use crate::input::{BATCH_BYTES, InputFile};
use crate::rows::matching::{FolderColumn, are_alike};
use crate::rows::shape::{Field, Shape};
use crate::rows::values::{Fault, ValueError};

/// The decoded columns stay in the CPU's cache until they are made into records.
pub(super) const DECODED: BatchSize = BatchSize { rows: 4096, bytes: 256 << 10 };

type CheckUnit = Box<dyn Fn(&TimeColumn, &str) -> Result<()>>;

pub(crate) struct Rows {
    scan: Scan,
    binding: Binding,
    column_names: String,
    /// The current batch, and its rows that are still to be read.
    column: Column,
    unread: Range<usize>,
    rows_at_once: usize,
    /// Those that no record has yet taken as integers.
    times: Vec<TimeColumn>,
    check_unit: Option<CheckUnit>,
}

impl Rows {
    /// Reads the rows for records of this `shape`.
    pub fn new(file: ParquetFile, input: Option<&InputFile>, shape: &Shape) -> Result<Self> {
        let schema = file.schema(FileSchema::plain)?;
        let folders = &input.map_or_else(Vec::new, |input| folder_columns(&schema, input, shape));
        let Bound { binding, leaves, times } =
            guarded(|| bind(shape, &schema, folders)).map_err(|error| error.context(file.url()))?;
        let names = schema
            .fields
            .iter()
            .map(|field| field.name())
            .chain(folders.iter().map(|(key, _)| key));
        let column_names = names.map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
        let scan = file.scan(&schema, leaves, DECODED)?;
        Ok(Self {
            scan,
            binding,
            column_names,
            column: Column::Null,
            unread: 0..0,
            rows_at_once: 0,
            times,
            check_unit: None,
        })
    }

    /// Has `check` see each column of times that records take as integers, with the file's URL.
    pub(super) fn checking_units(self, check: CheckUnit) -> Self {
        Self { check_unit: Some(check), ..self }
    }

    pub fn into_records<T: DeserializeOwned + 'static>(mut self) -> Batches<T> {
        Batches::from_fn(move |wanted| self.read(wanted))
    }

    /// Up to `wanted` records, or `None` at the end.
    pub fn read<T: DeserializeOwned + 'static>(&mut self, wanted: usize) -> Result<Option<Vec<T>>> {
        let Some(rows) = self.take_rows(wanted)? else {
            return Ok(None);
        };
        let mut records = new_batch(wanted.min(self.rows_at_once));
        make_records(&self.column, rows, &mut records)
            .map_err(|(row, error)| self.locate(error, row))?;
        self.check_units()?;
        Ok(Some(records))
    }

    fn check_units(&mut self) -> Result<()> {
        let Some(check) = &self.check_unit else { return Ok(()) };
        (self.times.extract_if(.., |column| column.is_counted.load(Ordering::Relaxed)))
            .try_for_each(|column| check(&column, self.scan.url()))
    }

    fn take_rows(&mut self, wanted: usize) -> Result<Option<Range<usize>>> {
        while self.unread.is_empty() {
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
        self.unread.start = (start + wanted.min(self.rows_at_once)).min(self.unread.end);
        Ok(Some(start..self.unread.start))
    }

    #[cold]
    fn locate(&self, mut error: ValueError, row: usize) -> Error {
        if let Binding::Single(only) = &self.binding {
            error = error.within(&only.label.column);
        }
        let number = self.scan.row_numbers().nth(row).map_or(0, |number| number + 1);
        if error.fault() == Fault::Names {
            error =
                ValueError::new(format_args!("{error} (the columns are {})", self.column_names));
        }
        Error::from(error).context(format_args!("{}, row {number}", self.scan.url()))
    }
}

/// Adds the records of some rows, or else gives the row that is none.
#[inline]
pub(super) fn make_records<T: DeserializeOwned>(
    column: &Column,
    mut rows: Range<usize>,
    records: &mut Vec<T>,
) -> Result<(), (usize, ValueError)> {
    let read = |row| T::deserialize(Cell { column, row });
    // Moving a record right after its fields were stored one by one stalls the CPU, which costs a job
    // on two numbers 21% more CPU time.
    while rows.len() >= 4 {
        let row = rows.start;
        match (read(row), read(row + 1), read(row + 2), read(row + 3)) {
            (Ok(a), Ok(b), Ok(c), Ok(d)) => records.extend([a, b, c, d]),
            _ => break,
        }
        rows.start += 4;
    }
    for row in rows {
        records.push(Cell { column, row }.read().map_err(|error| (row, error))?);
    }
    Ok(())
}

/// The folders below the path that was asked for, and those of the path itself that name a field
/// which nothing else fills.
fn folder_columns(schema: &FileSchema, input: &InputFile, shape: &Shape) -> Vec<FolderColumn> {
    let mut folders = schema.folders_to_add(&input.columns);
    let Shape::Struct(record) = shape.bare() else {
        return folders;
    };
    let takes = |field: &Field, name: &str| {
        let mut keys = field.aliases.iter().chain([&field.name]);
        keys.any(|key| are_alike(key, name))
    };
    for field in &record.fields {
        let Some(folder) = input.path_columns.iter().find(|(key, _)| takes(field, key)) else {
            continue;
        };
        let columns = schema.fields.iter().map(|column| column.name());
        if !columns.chain(folders.iter().map(|(key, _)| key)).any(|name| takes(field, name)) {
            folders.push(folder.clone());
        }
    }
    folders
}
