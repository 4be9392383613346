//! Reads the rows of one file as Arrow batches, with a column for each `key=value` folder.

use std::collections::BTreeSet;
use std::iter::repeat_n;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use arrow_schema::{Field, Schema};
use rdd_core::{Error, Result};

use super::Batch;
use super::file::ParquetFile;
use super::lossy::refuse_changes;
use super::scan::{BatchSize, Scan};
use super::schema::FileSchema;
use super::splits::Split;

pub(super) const SIZE: BatchSize = BatchSize { rows: 8192, bytes: 4 << 20 };

/// The keys of `key=value` folders that are strings, because not all of their values are integers.
pub(super) fn text_keys(partitions: &[Vec<Split>]) -> BTreeSet<String> {
    // `007` is a name, not a number.
    let is_integer =
        |text: &String| text.parse::<i64>().is_ok_and(|number| number.to_string() == *text);
    let folders = partitions.iter().flatten().flat_map(|split| &split.file.columns);
    folders.filter(|(_, value)| !value.iter().all(is_integer)).map(|(key, _)| key.clone()).collect()
}

enum FolderValue {
    Integer(Option<i64>),
    Text(Option<String>),
}

pub(super) struct BatchReader {
    scan: Scan,
    folders: Vec<(String, FolderValue)>,
}

impl BatchReader {
    pub fn new(file: ParquetFile, split: &Split, text_keys: &BTreeSet<String>) -> Result<Self> {
        let schema = file.schema(FileSchema::as_written)?;
        refuse_changes(&file, &schema.all_leaves(), SIZE)?;
        let folders = schema.folders_to_add(&split.file.columns).into_iter().map(|(key, value)| {
            let value = match text_keys.contains(&key) {
                true => FolderValue::Text(value),
                false => FolderValue::Integer(value.and_then(|text| text.parse().ok())),
            };
            (key, value)
        });
        let scan = file.scan(&schema, schema.all_leaves(), SIZE)?;
        Ok(Self { scan, folders: folders.collect() })
    }

    pub fn next(&mut self) -> Result<Option<Batch>> {
        let Some(batch) = self.scan.next_batch()? else {
            return Ok(None);
        };
        let (schema, mut columns, rows) = batch.into_parts();
        let mut fields = schema.fields().to_vec();
        for (key, value) in &self.folders {
            let column: ArrayRef = match value {
                FolderValue::Integer(number) => {
                    Arc::new(Int64Array::from_iter(repeat_n(*number, rows)))
                }
                FolderValue::Text(text) => {
                    Arc::new(StringArray::from_iter(repeat_n(text.as_deref(), rows)))
                }
            };
            fields.push(Arc::new(Field::new(key, column.data_type().clone(), true)));
            columns.push(column);
        }
        let batch = RecordBatch::try_new(Arc::new(Schema::new(fields)), columns);
        Ok(Some(batch.map_err(|error| Error::invalid_data(error).context(self.scan.url()))?.into()))
    }
}
