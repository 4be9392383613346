//! The statistics of a new file, which its row groups have already.

use std::sync::Arc;

use delta_kernel::KernelResult;
use delta_kernel::arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Int64Array, StructArray, new_null_array,
};
use delta_kernel::arrow::compute::{SortOptions, sort_limit};
use delta_kernel::arrow::datatypes::{DataType, Field, Fields, TimestampMicrosecondType};
use delta_kernel::engine::arrow_expression::evaluate_expression::to_json;
use delta_kernel::parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use delta_kernel::parquet::file::metadata::RowGroupMetaData;
use rdd_core::Result;

use crate::base::error::ours;

/// As JSON, with the `fields` that the table asks for.
pub(super) fn statistics(groups: &[RowGroupMetaData], fields: &Fields) -> Result<String> {
    let all = group(groups, fields, &mut Vec::new()).map_err(ours)?;
    Ok(to_json(&all.as_ref()).map_err(ours)?.as_string::<i32>().value(0).to_owned())
}

/// `path` is the statistic's name, and then those that lead to a column.
fn group<'a>(
    groups: &[RowGroupMetaData],
    fields: &'a Fields,
    path: &mut Vec<&'a str>,
) -> KernelResult<ArrayRef> {
    let (mut known, mut values) = (Vec::new(), Vec::new());
    for field in fields {
        path.push(field.name());
        let value: Option<ArrayRef> = match (field.data_type(), &path[..]) {
            (DataType::Struct(inner), _) => Some(group(groups, inner, path)?),
            (_, ["numRecords"]) => Some(Arc::new(Int64Array::from(vec![
                groups.iter().map(RowGroupMetaData::num_rows).sum::<i64>(),
            ]))),
            (_, ["tightBounds"]) => Some(Arc::new(BooleanArray::from(vec![true]))),
            (_, [name, column @ ..]) => of_column(groups, name, column, field)?,
            (_, []) => None,
        };
        path.pop();
        known.push(field.as_ref().clone().with_nullable(true));
        values.push(value.unwrap_or_else(|| new_null_array(field.data_type(), 1)));
    }
    Ok(Arc::new(StructArray::try_new_with_length(known.into(), values, None, 1)?))
}

fn of_column(
    groups: &[RowGroupMetaData],
    statistic: &str,
    column: &[&str],
    field: &Field,
) -> KernelResult<Option<ArrayRef>> {
    let Some(schema) = groups.first().map(RowGroupMetaData::schema_descr) else { return Ok(None) };
    let Some(leaf) = schema.columns().iter().position(|leaf| leaf.path().parts() == column) else {
        return Ok(None);
    };
    let of_group = |at: usize| groups[at].column(leaf).statistics();
    let nulls = |at| Some(of_group(at)?.null_count_opt()? as i64);
    if statistic == "nullCount" {
        let sum: Option<i64> = (0..groups.len()).map(nulls).sum();
        return Ok(Some(Arc::new(Int64Array::from(vec![sum]))));
    }
    let converter = StatisticsConverter::from_column_index(leaf, field, schema)?;
    let descending = statistic == "maxValues";
    let bounds = match descending {
        true => converter.row_group_maxes(groups)?,
        false => converter.row_group_mins(groups)?,
    };
    // Parquet leaves NaN out, which to Spark is the greatest number.
    let has_nan = |at| {
        field.data_type().is_floating() && of_group(at).and_then(|it| it.nan_count_opt()) != Some(0)
    };
    let is_known =
        |at| nulls(at) == Some(groups[at].num_rows()) || (bounds.is_valid(at) && !has_nan(at));
    if !(0..groups.len()).all(is_known) {
        return Ok(None);
    }
    let bound = sort_limit(&bounds, Some(SortOptions { descending, nulls_first: false }), Some(1))?;
    Ok(Some(match bound.as_primitive_opt::<TimestampMicrosecondType>() {
        // The log has milliseconds, and not every reader allows for the rest.
        Some(time) if descending => {
            let later =
                time.unary::<_, TimestampMicrosecondType>(|micros| micros.saturating_add(999));
            Arc::new(later.with_data_type(field.data_type().clone()))
        }
        _ => bound,
    }))
}
