//! Turns records into rows of a table, if they fit it.

use std::collections::BTreeMap;
use std::sync::Arc;

use delta_kernel::arrow::array::RecordBatch;
use delta_kernel::arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema};
use delta_kernel::engine::arrow_conversion::TryIntoKernel;
use delta_kernel::schema::{self, ColumnMetadataKey, SchemaRef};
use rdd_core::{Error, Result};
use rdd_io::table_format::{self, are_alike};
use rdd_io::{SaveOptions, TimeUnit};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::error::ours;
use crate::base::mapping::{Mapping, Rules, children};
use crate::log::TableLayout;

/// How much of a row the records have to give.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fit {
    /// Every column that cannot be null.
    Whole,
    /// Any of the columns, since there are old rows for the rest.
    Part,
}

pub(crate) struct Encoder {
    records: table_format::Encoder,
    mapping: Mapping,
}

impl Encoder {
    pub fn new<T: DeserializeOwned>(layout: &TableLayout, fit: Fit) -> Result<Self> {
        let (columns, mut check) = (layout.fields()?, Check { fit, decimals: BTreeMap::new() });
        let trial = record_encoder::<T>(BTreeMap::new())?;
        check.group("", trial.schema().fields(), &columns).map_err(|problem| {
            let message =
                format!("the records do not fit the table {}: {problem}", layout.location);
            Error::invalid_input(message).advice("change their type, or save them as another table")
        })?;
        let records = record_encoder::<T>(check.decimals)?;
        Ok(Self { mapping: Mapping::new(&columns, records.schema().fields(), &ByName)?, records })
    }

    /// The columns that the records do not name are those of the `old` rows, or else null.
    pub fn encode<T: Serialize>(
        &mut self,
        records: &[T],
        old: Option<&RecordBatch>,
    ) -> Result<RecordBatch> {
        self.mapping.apply(&self.records.encode(records)?, |at| Some(old?.column(at).clone()))
    }
}

fn record_encoder<T: DeserializeOwned>(
    decimals: BTreeMap<String, (u8, u8)>,
) -> Result<table_format::Encoder> {
    let mut options = SaveOptions::default().timestamp_unit(TimeUnit::Micros);
    options.decimals = decimals;
    table_format::Encoder::export::<T>(&options)
}

/// The columns of a new table for these records.
pub(super) fn schema_for<T: DeserializeOwned>(options: &SaveOptions) -> Result<SchemaRef> {
    let own = record_encoder::<T>(options.decimals.clone())?.schema();
    let columns =
        Schema::new(Fields::from_iter(own.fields().iter().map(|it| column_for(it, false))));
    let schema: schema::StructType = (&columns).try_into_kernel().map_err(|error| {
        Error::invalid_input(ours(error)).context("a Delta table cannot hold the records")
    })?;
    Ok(Arc::new(schema))
}

/// Only a column itself is NOT NULL, since Spark and delta-rs stumble over that in its parts.
fn column_for(field: &Field, is_part: bool) -> Field {
    let data_type = match field.data_type() {
        DataType::UInt8 => DataType::Int16,
        DataType::UInt16 => DataType::Int32,
        DataType::UInt32 | DataType::UInt64 => DataType::Int64,
        DataType::FixedSizeBinary(16) => DataType::Utf8,
        DataType::Struct(fields) => {
            DataType::Struct(fields.iter().map(|field| column_for(field, true)).collect())
        }
        DataType::List(item) => DataType::List(column_for(item, true).into()),
        DataType::Map(entries, sorted) => DataType::Map(column_for(entries, true).into(), *sorted),
        other => other.clone(),
    };
    Field::new(field.name(), data_type, field.is_nullable() || is_part)
}

/// As for reading: exactly, or else without regard to case and underscores.
struct ByName;

impl Rules for ByName {
    fn find<'a>(&self, wanted: &Field, among: &'a Fields) -> Option<&'a FieldRef> {
        let loosely = || among.iter().find(|field| are_alike(field.name(), wanted.name()));
        among.iter().find(|field| field.name() == wanted.name()).or_else(loosely)
    }
}

struct Check {
    fit: Fit,
    /// The table's precision and scale for each decimal field.
    decimals: BTreeMap<String, (u8, u8)>,
}

impl Check {
    fn group(&mut self, path: &str, fields: &Fields, columns: &Fields) -> Result<(), String> {
        let path_of = |name: &str| [path, name].join(if path.is_empty() { "" } else { "." });
        let mut unused = Vec::from_iter(fields);
        for column in columns {
            let has_default =
                column.metadata().contains_key(ColumnMetadataKey::CurrentDefault.as_ref());
            let Some(field) = ByName.find(column, fields) else {
                if self.fit == Fit::Whole && (has_default || !column.is_nullable()) {
                    return Err(format!("they lack its column `{}`", path_of(column.name())));
                }
                continue;
            };
            let path = path_of(field.name());
            if unused.extract_if(.., |it| *it == field).count() == 0 {
                return Err(format!("their field `{path}` matches two of its columns"));
            }
            self.value(&path, field.data_type(), column.data_type())?;
        }
        unused.first().map_or(Ok(()), |field| {
            let names = Vec::from_iter(columns.iter().map(|column| column.name()));
            Err(format!("their field `{}` is none of its columns {names:?}", path_of(field.name())))
        })
    }

    fn value(&mut self, path: &str, field: &DataType, column: &DataType) -> Result<(), String> {
        use DataType::*;
        match (field, column) {
            (Struct(fields), Struct(columns)) => return self.group(path, fields, columns),
            (List(_), List(_)) | (Map(..), Map(..)) => {
                let (fields, columns) = (children(field), children(column));
                let mut pairs = fields.iter().zip(&columns);
                return pairs.try_for_each(|(a, b)| self.value(path, a.data_type(), b.data_type()));
            }
            (Decimal128(..), &Decimal128(precision, scale)) => {
                self.decimals.insert(path.to_owned(), (precision, scale as u8));
            }
            (Float32, Float64) | (FixedSizeBinary(16), Utf8 | Binary) => {}
            // An unsigned value that is too large for its column fails the job.
            _ if field.is_integer()
                && column.is_integer()
                && field.primitive_width() <= column.primitive_width() => {}
            _ if field == column => {}
            _ => {
                let (field, column) = (describe(field), describe(column));
                return Err(format!("their field `{path}` is {field}, but its column is {column}"));
            }
        }
        Ok(())
    }
}

/// In Delta's words, if it has any.
fn describe(data_type: &DataType) -> String {
    let own: Result<schema::DataType, _> = data_type.try_into_kernel();
    own.map_or_else(|_| data_type.to_string(), |own| own.to_string())
}
