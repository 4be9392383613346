//! The columns of a table, and how its files hold them.

use delta_kernel::arrow::datatypes::{Fields, Schema};
use delta_kernel::engine::arrow_conversion::TryIntoArrow;
use delta_kernel::expressions::Scalar;
use delta_kernel::partition::serialization::serialize_partition_value;
use delta_kernel::schema::{DataType, PrimitiveType, SchemaRef, StructField, StructType};
use delta_kernel::table_features::ColumnMappingMode;
use rdd_core::{Error, Result};
use rdd_io::table_format::are_alike;
use serde::{Deserialize, Serialize};

use crate::base::error::ours;
use crate::base::json::Json;
use crate::base::location::Location;

/// A value for each partition column, as text.
pub(crate) type Partition = Vec<Option<String>>;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct TableLayout {
    pub location: Location,
    pub schema: Json<SchemaRef>,
    pub mapping: ColumnMappingMode,
    /// The positions of the partition columns, from the outside in.
    pub keys: Vec<usize>,
}

impl TableLayout {
    pub fn new(
        location: Location,
        schema: SchemaRef,
        mapping: ColumnMappingMode,
        keys: &[String],
    ) -> Result<Self> {
        let position = |key: &String| {
            schema.fields().position(|field| field.name().eq_ignore_ascii_case(key)).ok_or_else(
                || {
                    Error::invalid_input(format!(
                        "`{key}` is to be a partition column, but is no column"
                    ))
                },
            )
        };
        let keys = keys.iter().map(position).collect::<Result<_>>()?;
        Ok(Self { location, schema: Json(schema), mapping, keys })
    }

    /// The columns, with what the table says of them as their metadata.
    pub fn fields(&self) -> Result<Fields> {
        let schema: Schema = self.schema.as_ref().try_into_arrow().map_err(ours)?;
        Ok(schema.fields)
    }

    pub fn key_fields(&self) -> impl Iterator<Item = &StructField> {
        (0..self.keys.len()).map(|key| self.key_field(key))
    }

    pub fn key_field(&self, key: usize) -> &StructField {
        self.schema.field_at_index(self.keys[key]).expect("the keys are positions of columns")
    }

    pub fn key_names(&self) -> Vec<String> {
        self.key_fields().map(|field| field.name().clone()).collect()
    }

    /// The position of a column among the partition columns.
    pub fn key(&self, name: &str) -> Result<usize> {
        self.key_fields().position(|field| field.name().eq_ignore_ascii_case(name)).ok_or_else(
            || {
                let (location, keys) = (&self.location, self.key_names());
                Error::invalid_input(format!(
                    "{location} is partitioned by {keys:?}, not by `{name}`"
                ))
            },
        )
    }

    /// The column of this name, or the fields that lead to a part of a struct, as `outer.inner`.
    pub fn path(&self, name: &str) -> Result<Vec<&StructField>> {
        path_in(&self.schema, name).ok_or_else(|| {
            let names = Vec::from_iter(self.schema.fields().map(StructField::name));
            Error::invalid_input(format!("{} has no column `{name}`, but {names:?}", self.location))
        })
    }

    /// From the values that the log gives by the columns' physical names.
    pub fn partition<'a>(
        &self,
        values: impl Iterator<Item = (&'a str, Option<&'a str>)> + Clone,
    ) -> Partition {
        let value = |field: &StructField| {
            let name = field.physical_name(self.mapping);
            let value = values.clone().find(|(key, _)| key.eq_ignore_ascii_case(name))?.1;
            value.filter(|value| !value.is_empty()).map(str::to_owned)
        };
        self.key_fields().map(value).collect()
    }

    /// The partition as we would spell it, since other writers spell its values in other ways.
    pub fn respelled(&self, partition: &Partition) -> Result<Partition> {
        let values = self.key_fields().zip(partition);
        values.map(|(field, text)| spell_value(&parse_value(field, text.as_deref())?)).collect()
    }
}

fn path_in<'a>(group: &'a StructType, name: &str) -> Option<Vec<&'a StructField>> {
    let field = |name| {
        group.field(name).or_else(|| group.fields().find(|field| are_alike(field.name(), name)))
    };
    if let Some(field) = field(name) {
        return Some(vec![field]);
    }
    let (outer, rest) = name.split_once('.')?;
    let outer = field(outer)?;
    let DataType::Struct(inner) = outer.data_type() else { return None };
    Some([vec![outer], path_in(inner, rest)?].concat())
}

pub(crate) fn spell_value(value: &Scalar) -> Result<Option<String>> {
    serialize_partition_value(value).map_err(ours)
}

/// A value of a partition column.
pub(crate) fn parse_value(column: &StructField, text: Option<&str>) -> Result<Scalar> {
    let (DataType::Primitive(data_type), Some(text)) = (column.data_type(), text) else {
        return Ok(Scalar::Null(column.data_type().clone()));
    };
    // The kernel takes only the spelling that Spark writes.
    let usual = match data_type {
        PrimitiveType::Decimal(decimal) if !text.contains(['e', 'E']) => {
            let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
            let scale = usize::from(decimal.scale());
            format!("{whole}.{:0<scale$}", fraction.trim_end_matches('0'))
        }
        PrimitiveType::Timestamp | PrimitiveType::TimestampNtz => text.replace('T', " "),
        _ => text.to_owned(),
    };
    data_type.parse_scalar(&usual).map_err(|_| {
        let name = column.name();
        Error::invalid_data(format!(
            "the partition column `{name}` is a {data_type}, but {text:?} is none"
        ))
    })
}
