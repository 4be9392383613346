//! Gives the batches that a task saves the same columns, as far as those are known.

use std::sync::Arc;

use arrow_array::{RecordBatch, new_null_array};
use arrow_schema::{DataType, FieldRef, Fields, Schema, SchemaRef};
use rdd_core::{Error, Result};

use super::Batch;
use super::lossy::{refuse_partial_days, without_seconds};
use crate::output::Pieces;

/// Each batch with all the columns so far, in their order. Those that it lacks are null.
pub(super) fn widened(batches: Pieces<Batch>) -> Pieces<Batch> {
    let mut so_far: Option<SchemaRef> = None;
    Box::new(batches.map(move |batch| {
        let batch = without_seconds(batch?.into())?;
        refuse_partial_days(&batch)?;
        let own = nullable(batch.schema_ref());
        let schema = so_far.get_or_insert_with(|| own.clone());
        let mut columns = batch.columns().to_vec();
        if own.fields() != schema.fields() {
            *schema = joined(schema, &own)?;
            let column = |field: &FieldRef| match batch.column_by_name(field.name()) {
                Some(column) if column.data_type() == field.data_type() => column.clone(),
                _ => new_null_array(field.data_type(), batch.num_rows()),
            };
            columns = schema.fields().iter().map(column).collect();
        }
        Ok(RecordBatch::try_new(schema.clone(), columns).map_err(Error::invalid_data)?.into())
    }))
}

/// A column of the type `Null`, which pyarrow writes where it saw no value, goes with any other.
fn joined(earlier: &Schema, later: &Schema) -> Result<SchemaRef> {
    let conflict = || {
        Error::invalid_data(format!(
            "the batches of a partition have different columns: {} and {}",
            describe(earlier),
            describe(later)
        ))
    };
    let has_twins = |all: &Fields| {
        all.iter().enumerate().any(|(at, field)| all[..at].iter().any(|f| f.name() == field.name()))
    };
    let is_shared = |field: &FieldRef| earlier.column_with_name(field.name()).is_some();
    if has_twins(earlier.fields())
        || has_twins(later.fields())
        || !later.fields().iter().any(is_shared)
    {
        return Err(conflict());
    }
    let mut fields = earlier.fields().to_vec();
    for field in later.fields() {
        match fields.iter_mut().find(|known| known.name() == field.name()) {
            None => fields.push(field.clone()),
            Some(known) if *known.data_type() == DataType::Null => *known = field.clone(),
            Some(known) if [known.data_type(), &DataType::Null].contains(&field.data_type()) => {}
            Some(_) => return Err(conflict()),
        }
    }
    Ok(Arc::new(Schema::new_with_metadata(fields, earlier.metadata().clone())))
}

/// Arrow often infers from a batch's values whether a column is nullable, so that may vary.
fn nullable(schema: &Schema) -> SchemaRef {
    let fields: Vec<_> =
        schema.fields().iter().map(|field| field.as_ref().clone().with_nullable(true)).collect();
    Schema::new_with_metadata(fields, schema.metadata().clone()).into()
}

pub(super) fn describe(schema: &Schema) -> String {
    let column = |field: &FieldRef| format!("{}: {}", field.name(), field.data_type());
    format!("({})", schema.fields().iter().map(column).collect::<Vec<_>>().join(", "))
}
