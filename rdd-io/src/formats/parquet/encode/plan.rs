//! Chooses the column for each part of a record type.

use std::collections::BTreeMap;

use arrow_buffer::NullBufferBuilder;
use arrow_schema::DECIMAL128_MAX_PRECISION;

use super::builder::{Builder, Ends, Gathered};
use super::typed::Typed;
use crate::rows::shape::{Scalar, Shape};
use crate::rows::values::{KnownKind, ValueError};
use crate::{SaveOptions, TimeUnit};

/// As in Spark.
const DEFAULT_DECIMAL: (u8, u8) = (DECIMAL128_MAX_PRECISION, 18);

pub(super) struct Planner<'a> {
    /// `None` for columns that give serde back exactly what it wrote.
    export: Option<&'a SaveOptions>,
    /// The names that lead to the current column, as a user gives them.
    pub path: Vec<String>,
    /// The entries of the option `decimals` that have found no column yet.
    pub unused_decimals: BTreeMap<String, (u8, u8)>,
}

impl<'a> Planner<'a> {
    pub fn new(export: Option<&'a SaveOptions>) -> Self {
        let unused_decimals = export.map(|options| options.decimals.clone()).unwrap_or_default();
        Self { export, path: Vec::new(), unused_decimals }
    }

    pub fn builder(&mut self, name: &str, shape: &Shape) -> Result<Builder, ValueError> {
        let values = match shape.array_item() {
            Some(item) => self.list(item)?,
            None => self.values(shape.present())?,
        };
        Ok(Builder {
            name: name.to_owned(),
            values,
            nulls: NullBufferBuilder::new(0),
            is_option: shape.is_option(),
            skippable: false,
        })
    }

    /// The items of a list or a map go by the name of their column.
    fn item(&mut self, name: &str, shape: &Shape) -> Result<Builder, ValueError> {
        self.builder(name, shape).map_err(|error| error.within(name))
    }

    fn member(&mut self, name: &str, shape: &Shape) -> Result<Builder, ValueError> {
        self.path.push(name.to_owned());
        let builder = self.item(name, shape);
        self.path.pop();
        builder
    }

    fn values(&mut self, shape: &Shape) -> Result<Gathered, ValueError> {
        let exporting = self.export.is_some();
        Ok(match shape {
            Shape::Scalar(Scalar::I128 | Scalar::U128) if exporting => {
                self.typed(KnownKind::Decimal, (DECIMAL128_MAX_PRECISION, 0))
            }
            Shape::Scalar(scalar) if let Some(values) = Gathered::scalar(*scalar) => values,
            Shape::Known(known) => self.typed(known.kind, DEFAULT_DECIMAL),
            Shape::Enum(_, variants)
                if variants.iter().all(|(_, data)| matches!(data, Shape::Unit)) =>
            {
                Gathered::text()
            }
            Shape::List(item) => self.list(item)?,
            Shape::Set(item) => Gathered::List(Ends::new(), self.item("element", item)?.into()),
            Shape::Map(entry) if !entry[0].is_option() => Gathered::Map(
                Ends::new(),
                [self.item("key", &entry[0])?, self.item("value", &entry[1])?].into(),
            ),
            Shape::Tuple(items) if !items.is_empty() => {
                let items = items.iter().zip(1..);
                let items = items.map(|(item, place)| self.member(&format!("_{place}"), item));
                Gathered::Group(items.collect::<Result<_, _>>()?)
            }
            Shape::Struct(record) if !record.fields.is_empty() => {
                let fields = record.fields.iter().map(|field| {
                    let skippable = exporting && (field.has_default || field.shape.is_option());
                    let builder = self.member(field.name, &field.shape);
                    builder.map(|builder| Builder { skippable, ..builder })
                });
                Gathered::Group(fields.collect::<Result<_, _>>()?)
            }
            _ => {
                return Err(ValueError::new(format_args!("the type {shape} has no Parquet type")));
            }
        })
    }

    fn list(&mut self, item: &Shape) -> Result<Gathered, ValueError> {
        let items = self.item("element", item)?.into();
        Ok(match item {
            Shape::Scalar(Scalar::U8) => Gathered::ByteList(Ends::new(), items),
            _ => Gathered::List(Ends::new(), items),
        })
    }

    fn typed(&mut self, kind: KnownKind, default: (u8, u8)) -> Gathered {
        let (path, unit) = (self.path.join("."), self.export.and_then(|o| o.timestamp_unit));
        if kind == KnownKind::Decimal {
            self.unused_decimals.remove(&path);
        }
        let chosen = self.export.and_then(|options| options.decimals.get(&path));
        Gathered::Typed(Typed::new(
            kind,
            unit.unwrap_or(TimeUnit::Micros),
            chosen.copied().unwrap_or(default),
        ))
    }
}
