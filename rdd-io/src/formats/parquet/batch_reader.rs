//! Reads the rows of one file as Arrow batches, with a column for each `key=value` folder.

use std::collections::BTreeSet;
use std::iter::repeat_n;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use arrow_schema::{Field, Schema};
use rdd_core::plumbing::count_rows_read;
use rdd_core::{Batches, Broadcast, Error, Result};

use super::Batch;
use super::file::ParquetFile;
use super::lossy::refuse_changes;
use super::scan::BatchSize;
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

pub(super) fn read(
    file: ParquetFile,
    split: &Split,
    text_keys: &Broadcast<BTreeSet<String>>,
) -> Result<Batches<Batch>> {
    let schema = file.schema(FileSchema::as_written)?;
    refuse_changes(&file, &schema.all_leaves(), SIZE)?;
    let (folders, text_keys) = (schema.folders_to_add(&split.file.columns), text_keys.clone());
    let task = file.source.reader.task().clone();
    let mut scan = file.scan(&schema, schema.all_leaves(), SIZE)?;
    Ok(Batches::from_fn(move |_| {
        let Some(batch) = scan.next_batch()? else { return Ok(None) };
        let (schema, mut columns, rows) = batch.into_parts();
        let mut fields = schema.fields().to_vec();
        for (key, value) in &folders {
            let column: ArrayRef = if text_keys.contains(key) {
                Arc::new(StringArray::from_iter(repeat_n(value.as_deref(), rows)))
            } else {
                let number = value.as_ref().and_then(|text| text.parse::<i64>().ok());
                Arc::new(Int64Array::from_iter(repeat_n(number, rows)))
            };
            fields.push(Arc::new(Field::new(key, column.data_type().clone(), true)));
            columns.push(column);
        }
        let batch = RecordBatch::try_new(Arc::new(Schema::new(fields)), columns);
        let batch = batch.map_err(|error| Error::invalid_data(error).context(scan.url()))?;
        count_rows_read(&task, rows as u64);
        Ok(Some(vec![batch.into()]))
    }))
}
