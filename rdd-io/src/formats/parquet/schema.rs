//! The Arrow types in which the columns of a file are read, and the Parquet types of those written.

use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Fields, IntervalUnit, Schema, TimeUnit};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, ArrowSchemaConverter, FieldLevels, ProjectionMask};
use parquet::arrow::{parquet_to_arrow_field_levels, parquet_to_arrow_schema};
use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::errors::Result;
use parquet::file::metadata::FileMetaData;
use parquet::schema::types::{ColumnDescriptor, SchemaDescPtr, SchemaDescriptor, Type, TypePtr};

use crate::rows::matching::FolderColumn;

/// The size of an INT96 and of an INTERVAL.
const RAW_BYTES: i32 = 12;
const SPARK_RELEASE: &str = "org.apache.spark.version";
/// The library writes a time of day as one in UTC if its field has this key.
const TIME_IN_UTC: &str = "adjusted_to_utc";

#[derive(Clone)]
pub(crate) struct FileSchema {
    pub fields: Fields,
    parquet: SchemaDescPtr,
    leaves: Vec<Leaf>,
}

/// What the Arrow type of a leaf column leaves unsaid.
#[derive(Clone, Copy)]
pub(crate) struct Leaf {
    pub kind: LeafKind,
    /// Whether Spark wrote the file's dates in its calendar from before version 3.
    pub julian_calendar: bool,
    is_doubtful: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum LeafKind {
    Plain,
    Uuid,
    Int96 {
        utc: bool,
    },
    Interval {
        /// Whether Arrow wrote it from a type that has months and nothing else.
        only_months: bool,
    },
}

impl FileSchema {
    /// The types for records: one for all kinds of string, one for all kinds of list, and no
    /// dictionaries. INT96 stays raw, since no Arrow timestamp has both its range and its precision.
    pub fn plain(file: &FileMetaData) -> Result<Self> {
        let from_arrow = note(file, ARROW_SCHEMA_META_KEY).is_some();
        let mut leaves = Vec::new();
        let fields = retyped(file, &mut |column, data_type| {
            let kind = match (column.physical_type(), column.logical_type_ref()) {
                (Physical::INT96, _) => {
                    let is_local = from_arrow && matches!(data_type, DataType::Timestamp(_, None));
                    LeafKind::Int96 { utc: !is_local }
                }
                (_, Some(LogicalType::Uuid)) => LeafKind::Uuid,
                _ if let DataType::Interval(unit) = data_type => {
                    LeafKind::Interval { only_months: *unit == IntervalUnit::YearMonth }
                }
                _ => LeafKind::Plain,
            };
            let julian_calendar = has_julian_calendar(file, kind);
            let is_doubtful = match kind {
                LeafKind::Interval { only_months } => !only_months,
                // Spark has no nanoseconds, and Arrow's are read as such.
                LeafKind::Int96 { .. } if !from_arrow && note(file, SPARK_RELEASE).is_none() => {
                    true
                }
                _ => julian_calendar && data_type.is_temporal(),
            };
            leaves.push(Leaf { kind, julian_calendar, is_doubtful });
            plain_type(data_type, column.physical_type())
        })?;
        let parquet =
            SchemaDescriptor::new(with_raw_leaves(&file.schema_descr().root_schema_ptr())?);
        Ok(Self { fields, parquet: Arc::new(parquet), leaves })
    }

    /// The types that the writer had. Spark's INT96 counts microseconds, as nanoseconds would
    /// overflow outside the years 1678 to 2261.
    pub fn as_written(file: &FileMetaData) -> Result<Self> {
        let fields = match note(file, ARROW_SCHEMA_META_KEY) {
            Some(_) => written_fields(file)?,
            None => retyped(file, &mut |column, data_type| match column.physical_type() {
                Physical::INT96 => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
                _ if column.converted_type() == ConvertedType::ENUM => DataType::Utf8,
                _ => data_type.clone(),
            })?,
        };
        let mut columns = file.schema_descr().columns().iter();
        let mut marked = |mut leaf: Field| {
            let stored = columns.next().and_then(|column| column.logical_type_ref());
            if matches!(stored, Some(LogicalType::Time(time)) if time.is_adjusted_to_u_t_c) {
                leaf.metadata_mut().insert(TIME_IN_UTC.to_owned(), String::new());
            }
            leaf
        };
        let fields = fields.iter().map(|field| map_leaves(field, &mut marked)).collect();
        Ok(Self { fields, parquet: file.schema_descr_ptr(), leaves: Vec::new() })
    }

    /// Only for a [`plain`](Self::plain) schema.
    pub fn leaf(&self, index: usize) -> Leaf {
        self.leaves[index]
    }

    /// The `key=value` folders without those that the writer also put into the file.
    pub fn folders_to_add(&self, folders: &[FolderColumn]) -> Vec<FolderColumn> {
        let is_new =
            |key: &str| !self.fields.iter().any(|field| field.name().eq_ignore_ascii_case(key));
        folders.iter().filter(|(key, _)| is_new(key)).cloned().collect()
    }

    /// The leaves of which [`as_written`](Self::as_written) may give other values than they hold.
    pub fn doubtful_leaves(&self) -> Vec<usize> {
        (0..self.leaves.len()).filter(|&leaf| self.leaves[leaf].is_doubtful).collect()
    }

    pub fn all_leaves(&self) -> Vec<usize> {
        (0..self.parquet.num_columns()).collect()
    }

    pub fn project(&self, leaves: &[usize]) -> Result<FieldLevels> {
        let mask = ProjectionMask::leaves(&self.parquet, leaves.iter().copied());
        parquet_to_arrow_field_levels(&self.parquet, mask, Some(&self.fields))
    }
}

/// As the library would choose them, but a `Date64` is a DATE and no plain integer.
pub(super) fn stored_types(schema: &Schema) -> Result<SchemaDescriptor> {
    let mut stored = |leaf: Field| match leaf.data_type() {
        DataType::Date64 => leaf.with_data_type(DataType::Date32),
        _ => leaf,
    };
    let fields: Fields =
        schema.fields().iter().map(|field| map_leaves(field, &mut stored)).collect();
    ArrowSchemaConverter::new().convert(&Schema::new(fields))
}

/// Whether the Parquet types say all that Arrow's note in the footer would. It is then best left out,
/// since Polars 1.17 panics on a UUID in it.
pub(super) fn tell_all(types: &SchemaDescriptor, schema: &Schema) -> bool {
    parquet_to_arrow_schema(types, None).is_ok_and(|read| read == *schema)
}

fn note<'a>(file: &'a FileMetaData, key: &str) -> Option<&'a str> {
    let entry = file.key_value_metadata()?.iter().find(|entry| entry.key == key)?;
    Some(entry.value.as_deref().unwrap_or_default())
}

fn has_julian_calendar(file: &FileMetaData, kind: LeafKind) -> bool {
    // Later releases of Spark leave a marker if they were told to use the old calendar.
    let (marker, old_releases): (_, &[_]) = match kind {
        LeafKind::Int96 { .. } => ("org.apache.spark.legacyINT96", &["2.", "3.0."]),
        _ => ("org.apache.spark.legacyDateTime", &["2."]),
    };
    let release = note(file, SPARK_RELEASE).unwrap_or_default();
    note(file, marker).is_some() || old_releases.iter().any(|old| release.starts_with(old))
}

fn written_fields(file: &FileMetaData) -> Result<Fields> {
    Ok(parquet_to_arrow_schema(file.schema_descr(), file.key_value_metadata())?.fields)
}

type Retype<'a> = dyn FnMut(&ColumnDescriptor, &DataType) -> DataType + 'a;

/// The file's fields with plain lists, and with the leaf types that `retype` gives.
fn retyped(file: &FileMetaData, retype: &mut Retype<'_>) -> Result<Fields> {
    let mut columns = file.schema_descr().columns().iter();
    let mut leaf = |leaf: Field| match columns.next() {
        Some(column) => leaf.clone().with_data_type(retype(column, leaf.data_type())),
        None => leaf,
    };
    Ok(written_fields(file)?
        .iter()
        .map(|field| map_leaves(&plain_lists(field), &mut leaf))
        .collect())
}

fn plain_lists(field: &Field) -> FieldRef {
    let data_type = match map_children(field.data_type(), &mut plain_lists) {
        DataType::LargeList(item)
        | DataType::ListView(item)
        | DataType::LargeListView(item)
        | DataType::FixedSizeList(item, _) => DataType::List(item),
        other => other,
    };
    Arc::new(field.clone().with_data_type(data_type))
}

pub(super) fn map_leaves(field: &Field, leaf: &mut dyn FnMut(Field) -> Field) -> FieldRef {
    let mut is_leaf = !matches!(field.data_type(), DataType::Struct(_));
    let data_type = map_children(field.data_type(), &mut |child| {
        is_leaf = false;
        map_leaves(child, leaf)
    });
    Arc::new(if is_leaf { leaf(field.clone()) } else { field.clone().with_data_type(data_type) })
}

pub(super) fn map_children(
    data_type: &DataType,
    map: &mut dyn FnMut(&Field) -> FieldRef,
) -> DataType {
    let mut mapped = data_type.clone();
    match &mut mapped {
        DataType::Struct(children) => *children = children.iter().map(|child| map(child)).collect(),
        DataType::Map(child, _)
        | DataType::List(child)
        | DataType::LargeList(child)
        | DataType::ListView(child)
        | DataType::LargeListView(child)
        | DataType::FixedSizeList(child, _)
        | DataType::RunEndEncoded(_, child) => *child = map(child),
        _ => {}
    }
    mapped
}

/// Views point into the decompressed pages and dictionaries, so strings are copied only once.
fn plain_type(data_type: &DataType, stored: Physical) -> DataType {
    match data_type {
        DataType::Dictionary(_, values) => plain_type(values, stored),
        DataType::Utf8 | DataType::LargeUtf8 => DataType::Utf8View,
        DataType::Binary | DataType::LargeBinary => DataType::BinaryView,
        &(DataType::Decimal32(precision, scale)
        | DataType::Decimal64(precision, scale)
        | DataType::Decimal128(precision, scale)) => match stored {
            Physical::INT32 => DataType::Decimal32(precision, scale),
            Physical::INT64 => DataType::Decimal64(precision, scale),
            _ => DataType::Decimal128(precision, scale),
        },
        DataType::Interval(_) => DataType::FixedSizeBinary(RAW_BYTES),
        // pyarrow notes that a DATE was a `date64`, but the file holds days.
        DataType::Date64 if stored == Physical::INT32 => DataType::Date32,
        other => other.clone(),
    }
}

/// INT96 and INTERVAL are encoded exactly as a fixed array of twelve bytes is.
fn with_raw_leaves(node: &TypePtr) -> Result<TypePtr> {
    match &**node {
        Type::GroupType { basic_info, fields } => {
            let fields = fields.iter().map(with_raw_leaves).collect::<Result<_>>()?;
            Ok(Arc::new(Type::GroupType { basic_info: basic_info.clone(), fields }))
        }
        Type::PrimitiveType { basic_info, physical_type, .. }
            if *physical_type == Physical::INT96
                || basic_info.converted_type() == ConvertedType::INTERVAL =>
        {
            let raw =
                Type::primitive_type_builder(basic_info.name(), Physical::FIXED_LEN_BYTE_ARRAY);
            raw.with_length(RAW_BYTES)
                .with_repetition(basic_info.repetition())
                .build()
                .map(Arc::new)
        }
        Type::PrimitiveType { .. } => Ok(Arc::clone(node)),
    }
}
