//! Which rows of a table a [`Files`] asks for.

use std::cmp::Ordering;
use std::ops::{Bound, RangeInclusive};

use rdd_core::Result;

use crate::Files;
use crate::input::{ColumnRange, PartitionFilter, place};

/// A [`Files`] that names one table.
pub struct Choice<'a> {
    /// The URL of its folder.
    pub folder: String,
    /// Each with its key.
    pub partition_filters: Vec<(String, PartitionFilter<'a>)>,
    /// A row must lie in all of them.
    pub ranges: Vec<ColumnRange>,
}

impl<'a> Choice<'a> {
    /// Fails if it chooses files in any other way.
    pub fn new(files: &Files<'a>) -> Result<Self> {
        let (path, partition_filters) = files.of_one_table()?;
        let (ranges, partition_filters) = (files.column_ranges()?, partition_filters.to_vec());
        Ok(Self { folder: super::resolve(path)?, partition_filters, ranges })
    }
}

/// A value that a table's log has for a column.
pub enum Value<'a> {
    /// So many units of `10^-scale`.
    Number(i128, i32),
    /// With whether it is an `f32`.
    Float(f64, bool),
    /// Nanoseconds since 1970.
    Time(i128),
    /// One of the column's values.
    Text(&'a str),
    /// Text that bounds the column's values in the order of their bytes.
    TextBound(&'a str),
}

impl ColumnRange {
    /// The same range for another column.
    pub fn of_column(&self, column: String) -> Self {
        let mut range = self.clone();
        range.column = column;
        range
    }

    /// Whether a value lies below it, within it or above it; `None` if that says nothing. Fails if
    /// the range is of another kind.
    pub fn place(&self, value: Value) -> Result<Option<Ordering>> {
        let among = |range: RangeInclusive<i128>, value: i128| {
            let (start, end) = range.into_inner();
            place(&Bound::Included(start), &Bound::Included(end), |end| Some(value.cmp(end)))
        };
        Ok(match value {
            Value::Number(units, scale) => among(self.integers(scale)?, units),
            Value::Time(nanoseconds) => among(self.ticks(1)?, nanoseconds),
            Value::Float(value, is_single) => {
                let (start, end) = self.floats(is_single)?;
                place(&start, &end, |end| value.partial_cmp(end))
            }
            Value::Text(text) => self.contains(Some(text))?.then_some(Ordering::Equal),
            Value::TextBound(text) => {
                self.texts().and_then(|(start, end)| place(&start, &end, |end| Some(text.cmp(end))))
            }
        })
    }
}
