//! The Arrow types in which the columns of a file are read, and the Parquet types of those written.

use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Fields, IntervalUnit, Schema, TimeUnit};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, ArrowSchemaConverter, FieldLevels, ProjectionMask};
use parquet::arrow::{parquet_to_arrow_field_levels, parquet_to_arrow_schema};
use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::errors::Result;
use parquet::file::metadata::FileMetaData;
use parquet::schema::types::{ColumnDescriptor, SchemaDescPtr, SchemaDescriptor, Type, TypePtr};

use crate::input::FolderColumn;

/// The size of an INT96 and of an INTERVAL.
const RAW_BYTES: i32 = 12;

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
            leaves.push(Leaf { kind, julian_calendar: has_julian_calendar(file, kind) });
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

    /// The INTERVAL leaves that Arrow reads as days and milliseconds.
    pub fn intervals(&self) -> Vec<usize> {
        (0..self.leaves.len())
            .filter(|&leaf| {
                matches!(self.leaves[leaf].kind, LeafKind::Interval { only_months: false })
            })
            .collect()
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
    let mut stored = |leaf: &DataType| match leaf {
        DataType::Date64 => DataType::Date32,
        other => other.clone(),
    };
    let fields: Fields =
        schema.fields().iter().map(|field| map_leaves(field, &mut stored)).collect();
    ArrowSchemaConverter::new().convert(&Schema::new(fields))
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
    let release = note(file, "org.apache.spark.version").unwrap_or_default();
    note(file, marker).is_some() || old_releases.iter().any(|old| release.starts_with(old))
}

fn written_fields(file: &FileMetaData) -> Result<Fields> {
    Ok(parquet_to_arrow_schema(file.schema_descr(), file.key_value_metadata())?.fields)
}

type Retype<'a> = dyn FnMut(&ColumnDescriptor, &DataType) -> DataType + 'a;

/// The file's fields with plain lists, and with the leaf types that `retype` gives.
fn retyped(file: &FileMetaData, retype: &mut Retype<'_>) -> Result<Fields> {
    let mut columns = file.schema_descr().columns().iter();
    let mut leaf = |data_type: &DataType| match columns.next() {
        Some(column) => retype(column, data_type),
        None => data_type.clone(),
    };
    Ok(written_fields(file)?.iter().map(|field| map_leaves(field, &mut leaf)).collect())
}

fn map_leaves(field: &Field, leaf: &mut dyn FnMut(&DataType) -> DataType) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Struct(children) => {
            DataType::Struct(children.iter().map(|child| map_leaves(child, leaf)).collect())
        }
        DataType::Map(entries, sorted) => DataType::Map(map_leaves(entries, leaf), *sorted),
        DataType::List(item)
        | DataType::LargeList(item)
        | DataType::ListView(item)
        | DataType::LargeListView(item)
        | DataType::FixedSizeList(item, _) => DataType::List(map_leaves(item, leaf)),
        other => leaf(other),
    };
    Arc::new(field.clone().with_data_type(data_type))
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
