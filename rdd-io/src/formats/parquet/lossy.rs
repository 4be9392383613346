//! Refuses the values that the Parquet library would change without a word.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::Date64Type;
use arrow_array::{ArrayRef, RecordBatch, make_array};
use rdd_core::{Error, Result};

use super::file::{BatchSize, ParquetFile};
use super::schema::FileSchema;

const MILLISECONDS_A_DAY: i64 = 86_400_000;

/// The library reads an INTERVAL as days and milliseconds, and drops its months.
pub(super) fn refuse_months(
    file: &ParquetFile,
    groups: Option<Range<usize>>,
    size: BatchSize,
) -> Result<()> {
    let schema = file.schema(FileSchema::plain)?;
    let intervals = schema.intervals();
    if intervals.is_empty() {
        return Ok(());
    }
    let has_months = |leaf: &ArrayRef| {
        let mut values = leaf.as_fixed_size_binary_opt().into_iter().flatten().flatten();
        values.any(|interval| !interval.starts_with(&[0; 4]))
    };
    let mut scan = file.clone().scan(&schema, intervals, groups, size)?;
    while let Some(batch) = scan.next_batch()? {
        if let Some(column) = column_with(&batch, &has_months) {
            return Err(Error::invalid_input(format!(
                "{}: the column `{column}` has intervals with months, which cannot be read",
                file.url()
            ))
            .advice(
                "write the months as an integer, or read the other columns with `parquet_file`",
            ));
        }
    }
    Ok(())
}

/// A `Date64` is written as a DATE, so that other tools know it, and that counts whole days.
pub(super) fn refuse_partial_days(batch: &RecordBatch) -> Result<()> {
    let has_time = |leaf: &ArrayRef| {
        let mut dates = leaf.as_primitive_opt::<Date64Type>().into_iter().flatten().flatten();
        dates.any(|date| {
            date % MILLISECONDS_A_DAY != 0 || i32::try_from(date / MILLISECONDS_A_DAY).is_err()
        })
    };
    column_with(batch, &has_time).map_or(Ok(()), |column| {
        Err(Error::invalid_data(format!("the Date64 column `{column}` holds more than dates"))
            .advice("make it a timestamp"))
    })
}

/// The first column in which `is_lossy` holds for an array, at any depth.
fn column_with<'a>(
    batch: &'a RecordBatch,
    is_lossy: &dyn Fn(&ArrayRef) -> bool,
) -> Option<&'a str> {
    fn holds(array: &ArrayRef, is_lossy: &dyn Fn(&ArrayRef) -> bool) -> bool {
        let data = array.to_data();
        is_lossy(array)
            || data.child_data().iter().any(|child| holds(&make_array(child.clone()), is_lossy))
    }
    let index = batch.columns().iter().position(|column| holds(column, is_lossy))?;
    Some(batch.schema_ref().field(index).name())
}
