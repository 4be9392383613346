//! Tests a column against a `column_range`: its statistics, and then its values.
//!
//! Both are taken as the bytes that the file stores, so that they cannot disagree.

use std::cmp::Ordering;
use std::ops::{Bound, Range, RangeInclusive};

use parquet::basic::{ColumnOrder, ConvertedType, LogicalType, TimeUnit, Type as Physical};
use parquet::column::page::PageReader;
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::{AsBytes, DataType};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor, SchemaDescriptor};
use rdd_core::{Error, Result};

use crate::input::{ColumnRange, place};
use crate::rows::matching::are_alike;

const DAY_NANOSECONDS: i128 = 86_400_000_000_000;
const JULIAN_DAY_OF_1970: i128 = 2_440_588;
/// Values are tested so many at a time, since a text keeps its whole page in memory.
const VALUES_AT_ONCE: usize = 256;

#[derive(Clone)]
pub(super) struct RangeFilter {
    pub leaf: usize,
    column: ColumnDescPtr,
    test: Test,
    /// Whether the writer says that it sorted the statistics as the type demands.
    has_order: bool,
}

#[derive(Clone)]
enum Test {
    Integers(IntegerForm, RangeInclusive<i128>),
    Floats((Bound<f64>, Bound<f64>)),
    Texts((Bound<String>, Bound<String>)),
    /// Text that spells numbers or times. Its statistics are in the wrong order.
    Spelled(ColumnRange),
}

#[derive(Clone, Copy, PartialEq)]
enum IntegerForm {
    Signed,
    Unsigned,
    BigEndian,
    Int96,
}

/// What statistics say about the values of a row group or a page.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verdict {
    Outside,
    Inside,
    Unknown,
}

impl RangeFilter {
    /// `None` if the file has no such column.
    pub fn new(range: &ColumnRange, metadata: &ParquetMetaData) -> Result<Option<Self>> {
        let file = metadata.file_metadata();
        let Some(leaf) = find(&range.column, file.schema_descr())? else { return Ok(None) };
        let column = file.schema_descr().column(leaf);
        let order = file.column_orders().and_then(|orders| orders.get(leaf));
        let has_order = matches!(
            order,
            Some(ColumnOrder::TYPE_DEFINED_ORDER(_) | ColumnOrder::IEEE_754_TOTAL_ORDER)
        );
        Ok(Some(Self { leaf, test: Test::new(range, &column)?, column, has_order }))
    }

    pub fn judge_group(&self, group: &RowGroupMetaData) -> Verdict {
        let chunk = group.column(self.leaf);
        let Some(statistics) = chunk.statistics() else { return Verdict::Unknown };
        if statistics.null_count_opt() == Some(group.num_rows() as u64) {
            return Verdict::Outside;
        }
        let is_ordered = self.has_order && !statistics.is_min_max_deprecated();
        self.judge(statistics.min_bytes_opt(), statistics.max_bytes_opt(), is_ordered)
    }

    pub fn judge_page(&self, index: &ColumnIndexMetaData, page: usize) -> Verdict {
        macro_rules! by_type {
            ($($type:ident)*) => {
                match index {
                    $(ColumnIndexMetaData::$type(index) => {
                        let (min, max) = (index.min_value(page), index.max_value(page));
                        self.judge(min.map(AsBytes::as_bytes), max.map(AsBytes::as_bytes), self.has_order)
                    })*
                    _ => Verdict::Unknown,
                }
            };
        }
        match index.is_null_page(page) {
            true => Verdict::Outside,
            false => by_type!(INT32 INT64 FLOAT DOUBLE BYTE_ARRAY FIXED_LEN_BYTE_ARRAY),
        }
    }

    fn judge(&self, min: Option<&[u8]>, max: Option<&[u8]>, is_ordered: bool) -> Verdict {
        let (Some(min), Some(max)) = (min, max) else { return Verdict::Unknown };
        // Old writers compared all values as signed numbers, or as strings of signed bytes.
        let are_sound = match &self.test {
            Test::Integers(IntegerForm::Signed, _) => true,
            // Statistics leave out NaN, which only the range without ends holds.
            Test::Floats(ends) => *ends != (Bound::Unbounded, Bound::Unbounded),
            Test::Integers(IntegerForm::Unsigned, _) | Test::Texts(_) => is_ordered,
            Test::Integers(IntegerForm::BigEndian, _) => {
                let is_whole = |end: &[u8]| end.len() == self.column.type_length() as usize;
                is_ordered && is_whole(min) && is_whole(max)
            }
            Test::Integers(IntegerForm::Int96, _) | Test::Spelled(_) => false,
        };
        // A text may have been cut, and then stands for all that start with it.
        let may_be_cut = matches!(
            &self.test,
            Test::Texts((Bound::Included(start) | Bound::Excluded(start), _))
                if start.as_bytes().starts_with(max)
        );
        match (self.test.place(min), self.test.place(max)) {
            _ if !are_sound => Verdict::Unknown,
            (Some(Ordering::Greater), Some(_)) => Verdict::Outside,
            (Some(_), Some(Ordering::Less)) if !may_be_cut => Verdict::Outside,
            (Some(Ordering::Equal), Some(Ordering::Equal)) => Verdict::Inside,
            _ => Verdict::Unknown,
        }
    }

    /// Tests the values in the `pages` of its column.
    pub fn values(&self, pages: Box<dyn PageReader>) -> ValueTester {
        ValueTester {
            filter: self.clone(),
            reader: get_column_reader(self.column.clone(), pages),
            row: 0,
        }
    }
}

/// The leaf of this name. That of a nested struct is `outer.inner`.
fn find(name: &str, schema: &SchemaDescriptor) -> Result<Option<usize>> {
    let paths = Vec::from_iter(schema.columns().iter().map(|column| column.path().string()));
    for agree in [|a: &str, b: &str| a == b, are_alike] {
        let mut found = (0..paths.len()).filter(|&leaf| {
            agree(&paths[leaf], name) || agree(schema.get_column_root(leaf).name(), name)
        });
        let Some(leaf) = found.next() else { continue };
        let is_plain = agree(&paths[leaf], name) && schema.column(leaf).max_rep_level() == 0;
        return match found.next() {
            None if is_plain => Ok(Some(leaf)),
            _ => Err(Error::invalid_input(format!(
                "`column_range` needs one value in each row, but `{name}` has several"
            ))
            .advice("name one column exactly, or a part of a struct as `outer.inner`")),
        };
    }
    Ok(None)
}

impl Test {
    fn new(range: &ColumnRange, column: &ColumnDescriptor) -> Result<Self> {
        use ConvertedType as Is;
        use Physical::{BYTE_ARRAY, DOUBLE, FIXED_LEN_BYTE_ARRAY, FLOAT, INT32, INT64, INT96};

        let ticks = |unit| Ok(Self::Integers(IntegerForm::Signed, range.ticks(unit)?));
        let integers = |layout, scale| Ok(Self::Integers(layout, range.integers(scale)?));
        match (column.physical_type(), column.converted_type(), column.logical_type_ref()) {
            (INT64, _, Some(LogicalType::Timestamp(time))) if time.unit == TimeUnit::NANOS => {
                ticks(1)
            }
            (INT64, Is::TIMESTAMP_MICROS, _) => ticks(1_000),
            (INT64, Is::TIMESTAMP_MILLIS, _) => ticks(1_000_000),
            (INT32, Is::DATE, _) => ticks(DAY_NANOSECONDS),
            (INT96, ..) => Ok(Self::Integers(IntegerForm::Int96, range.ticks(1)?)),
            (INT32 | INT64, Is::DECIMAL, _) => integers(IntegerForm::Signed, column.type_scale()),
            (BYTE_ARRAY | FIXED_LEN_BYTE_ARRAY, Is::DECIMAL, _)
                if column.type_precision() <= 38 =>
            {
                integers(IntegerForm::BigEndian, column.type_scale())
            }
            (INT32 | INT64, Is::UINT_8 | Is::UINT_16 | Is::UINT_32 | Is::UINT_64, _) => {
                integers(IntegerForm::Unsigned, 0)
            }
            (INT32 | INT64, Is::INT_8 | Is::INT_16 | Is::INT_32 | Is::INT_64, _)
            | (INT32 | INT64, Is::NONE, None) => integers(IntegerForm::Signed, 0),
            (physical @ (FLOAT | DOUBLE), ..) => range.floats(physical == FLOAT).map(Self::Floats),
            (BYTE_ARRAY, Is::NONE | Is::UTF8 | Is::ENUM, _) => {
                Ok(range.texts().map_or_else(|| Self::Spelled(range.clone()), Self::Texts))
            }
            _ => Err(Error::invalid_input(format!(
                "`column_range` takes numbers, text, dates, timestamps and decimals of up to 38 \
                 digits, and `{}` holds none of those",
                range.column
            ))
            .advice("filter the records instead")),
        }
    }

    /// Whether a value lies below the range, within it or above it. `None` for a NaN, and for text
    /// that has to be parsed.
    #[inline]
    fn place(&self, value: &[u8]) -> Option<Ordering> {
        match self {
            Self::Integers(layout, range) => Some(match layout.integer(value)? {
                value if value < *range.start() => Ordering::Less,
                value if value > *range.end() => Ordering::Greater,
                _ => Ordering::Equal,
            }),
            Self::Floats((start, end)) => {
                let value = match value.try_into() {
                    Ok(single) => f32::from_le_bytes(single).into(),
                    Err(_) => f64::from_le_bytes(value.try_into().ok()?),
                };
                place(start, end, |end| value.partial_cmp(end))
            }
            Self::Texts((start, end)) => place(start, end, |end| Some(value.cmp(end.as_bytes()))),
            Self::Spelled(_) => None,
        }
    }

    #[inline]
    fn holds(&self, value: &[u8]) -> Result<bool> {
        match self {
            Self::Spelled(range) => range.contains(Some(&String::from_utf8_lossy(value))),
            _ => Ok(self.place(value) == Some(Ordering::Equal)),
        }
    }
}

impl IntegerForm {
    #[inline]
    fn integer(self, bytes: &[u8]) -> Option<i128> {
        Some(match (self, bytes.len()) {
            (Self::Signed, 4) => i32::from_le_bytes(*bytes.first_chunk()?).into(),
            (Self::Signed, _) => i64::from_le_bytes(*bytes.first_chunk()?).into(),
            (Self::Unsigned, 4) => u32::from_le_bytes(*bytes.first_chunk()?).into(),
            (Self::Unsigned, _) => u64::from_le_bytes(*bytes.first_chunk()?).into(),
            (Self::BigEndian, _) => {
                let sign = i128::from(*bytes.first()? as i8 >> 7);
                bytes.iter().fold(sign, |value, &byte| value << 8 | i128::from(byte))
            }
            (Self::Int96, _) => {
                let day = i128::from(i32::from_le_bytes(*bytes.last_chunk()?)) - JULIAN_DAY_OF_1970;
                day * DAY_NANOSECONDS + i128::from(i64::from_le_bytes(*bytes.first_chunk()?))
            }
        })
    }
}

/// Moves forward through the values of one column chunk.
pub(super) struct ValueTester {
    filter: RangeFilter,
    reader: ColumnReader,
    row: usize,
}

impl ValueTester {
    /// Clears the flag of each of the group's `rows` that is null or outside the range. The outer
    /// error is the library's.
    pub fn test(
        &mut self,
        rows: Range<usize>,
        flags: &mut [bool],
    ) -> parquet::errors::Result<Result<()>> {
        let gap = rows.start - std::mem::replace(&mut self.row, rows.end);
        let filter = &self.filter;
        match &mut self.reader {
            ColumnReader::BoolColumnReader(reader) => test(filter, reader, gap, flags),
            ColumnReader::Int32ColumnReader(reader) => test(filter, reader, gap, flags),
            ColumnReader::Int64ColumnReader(reader) => test(filter, reader, gap, flags),
            ColumnReader::Int96ColumnReader(reader) => test(filter, reader, gap, flags),
            ColumnReader::FloatColumnReader(reader) => test(filter, reader, gap, flags),
            ColumnReader::DoubleColumnReader(reader) => test(filter, reader, gap, flags),
            ColumnReader::ByteArrayColumnReader(reader) => test(filter, reader, gap, flags),
            ColumnReader::FixedLenByteArrayColumnReader(reader) => test(filter, reader, gap, flags),
        }
    }
}

fn test<T: DataType>(
    filter: &RangeFilter,
    reader: &mut ColumnReaderImpl<T>,
    gap: usize,
    flags: &mut [bool],
) -> parquet::errors::Result<Result<()>> {
    let (mut levels, mut values) = (Vec::new(), Vec::new());
    let present = filter.column.max_def_level();
    reader.skip_records(gap)?;
    for flags in flags.chunks_mut(VALUES_AT_ONCE) {
        levels.clear();
        if reader.read_records(flags.len(), Some(&mut levels), None, &mut values)?.0 < flags.len() {
            return Err(ParquetError::EOF("its columns differ in length".into()));
        }
        let mut values = values.drain(..);
        for (row, flag) in flags.iter_mut().enumerate() {
            let is_present = levels.get(row).is_none_or(|&level| level == present);
            let value = is_present.then(|| values.next()).flatten();
            match value.map_or(Ok(false), |value| filter.test.holds(value.as_bytes())) {
                Ok(holds) => *flag &= holds,
                Err(error) => return Ok(Err(error)),
            }
        }
    }
    Ok(Ok(()))
}
