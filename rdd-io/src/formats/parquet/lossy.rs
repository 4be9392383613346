//! Refuses or converts the values that the Parquet library would change without a word.

use std::iter::repeat;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date64Type, Time32MillisecondType, Time32SecondType, TimestampMillisecondType,
    TimestampSecondType,
};
use arrow_array::{Array, ArrayRef, ArrowNativeTypeOp, RecordBatch, StructArray, make_array};
use arrow_schema::TimeUnit::{Millisecond, Second};
use arrow_schema::{ArrowError, DataType, Schema};
use rdd_core::{Error, Result};

use super::decode::{Clock, Times};
use super::file::ParquetFile;
use super::scan::BatchSize;
use super::schema::{FileSchema, Leaf, map_children};
use crate::rows::values::ValueError;

const MILLISECONDS_A_DAY: i64 = 86_400_000;

/// Reads those of the `wanted` leaves ahead whose values a batch might not hold, which few are.
pub(super) fn refuse_changes(file: &ParquetFile, wanted: &[usize], size: BatchSize) -> Result<()> {
    let schema = file.schema(FileSchema::plain)?;
    let mut leaves = schema.doubtful_leaves();
    leaves.retain(|leaf| wanted.contains(leaf));
    if leaves.is_empty() {
        return Ok(());
    }
    let mut scan = file.clone().scan(&schema, leaves.clone(), size)?;
    while let Some(batch) = scan.next_batch()? {
        for ((column, array), &leaf) in leaf_arrays(&batch).zip(&leaves) {
            refuse_change(schema.leaf(leaf), &array)
                .map_err(|error| Error::from(error.within(column)).context(file.url()))?;
        }
    }
    Ok(())
}

fn refuse_change(leaf: Leaf, array: &dyn Array) -> Result<(), ValueError> {
    if let Some(clock) = Clock::of(array.data_type(), leaf.kind) {
        let times = Times::new(clock, array, leaf.julian_calendar, Arc::default());
        let mut rows = (0..array.len()).filter(|&row| array.is_valid(row));
        return rows.try_for_each(|row| times.integer(row).map(drop));
    }
    // The library reads an INTERVAL as days and milliseconds.
    let mut intervals = array.as_fixed_size_binary_opt().into_iter().flatten().flatten();
    match intervals.all(|interval| interval.starts_with(&[0; 4])) {
        true => Ok(()),
        false => Err(ValueError::new(
            "it has intervals with months, which cannot be read; write the months as an integer, \
             or read the other columns with `parquet_file`",
        )),
    }
}

/// A `Date64` is written as a DATE, so that other tools know it, and that counts whole days.
pub(super) fn refuse_partial_days(batch: &RecordBatch) -> Result<()> {
    let has_time = |leaf: &ArrayRef| {
        let mut dates = leaf.as_primitive_opt::<Date64Type>().into_iter().flatten().flatten();
        dates.any(|date| {
            date % MILLISECONDS_A_DAY != 0 || i32::try_from(date / MILLISECONDS_A_DAY).is_err()
        })
    };
    leaf_arrays(batch).find(|(_, leaf)| has_time(leaf)).map_or(Ok(()), |(column, _)| {
        Err(Error::invalid_data(format!("the Date64 column `{column}` holds more than dates"))
            .advice("make it a timestamp"))
    })
}

/// Parquet has no timestamps or times of day in seconds, so the library would write plain integers.
pub(super) fn without_seconds(batch: RecordBatch) -> Result<RecordBatch> {
    let rows = StructArray::from(batch.clone());
    let rows = in_milliseconds(Arc::new(rows)).map_err(|error| {
        Error::invalid_data(error).context("cannot save a time in seconds as milliseconds")
    })?;
    let (fields, columns, _) = rows.as_struct().clone().into_parts();
    let schema = Schema::new_with_metadata(fields, batch.schema_ref().metadata().clone());
    RecordBatch::try_new(schema.into(), columns).map_err(Error::invalid_data)
}

fn in_milliseconds(array: ArrayRef) -> Result<ArrayRef, ArrowError> {
    let wanted = finer_type(array.data_type());
    if wanted == *array.data_type() {
        return Ok(array);
    }
    Ok(if let Some(times) = array.as_primitive_opt::<TimestampSecondType>() {
        let times = times.try_unary::<_, TimestampMillisecondType, _>(|n| n.mul_checked(1000))?;
        Arc::new(times.with_data_type(wanted))
    } else if let Some(times) = array.as_primitive_opt::<Time32SecondType>() {
        Arc::new(times.try_unary::<_, Time32MillisecondType, _>(|n| n.mul_checked(1000))?)
    } else {
        let data = array.to_data();
        let children = data.child_data().iter().cloned().map(make_array);
        let children = children.map(|child| Ok(in_milliseconds(child)?.to_data()));
        let children = children.collect::<Result<_, ArrowError>>()?;
        make_array(data.into_builder().data_type(wanted).child_data(children).build()?)
    })
}

fn finer_type(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Timestamp(Second, zone) => DataType::Timestamp(Millisecond, zone.clone()),
        DataType::Time32(Second) => DataType::Time32(Millisecond),
        DataType::Dictionary(keys, values) => {
            DataType::Dictionary(keys.clone(), finer_type(values).into())
        }
        other => map_children(other, &mut |child| {
            child.clone().with_data_type(finer_type(child.data_type())).into()
        }),
    }
}

/// The arrays without children, depth first, each with the name of its column.
fn leaf_arrays(batch: &RecordBatch) -> impl Iterator<Item = (&str, ArrayRef)> {
    fn leaves(array: ArrayRef) -> Vec<ArrayRef> {
        match array.to_data().child_data() {
            [] => vec![array],
            children => children.iter().cloned().map(make_array).flat_map(leaves).collect(),
        }
    }
    let columns = batch.schema_ref().fields().iter().zip(batch.columns());
    columns.flat_map(|(field, column)| repeat(field.name().as_str()).zip(leaves(column.clone())))
}
