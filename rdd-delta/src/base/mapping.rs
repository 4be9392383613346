//! Gives the columns of a file, or of records, the names and types that the table has.

use std::sync::Arc;

use delta_kernel::arrow::array::{
    Array, ArrayRef, AsArray, ListArray, MapArray, RecordBatch, RecordBatchOptions, StringArray,
    StructArray, new_null_array,
};
use delta_kernel::arrow::compute::{CastOptions, cast_with_options};
use delta_kernel::arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};
use rdd_core::{Error, Result};
use uuid::Uuid;

use super::error::ours;

pub(crate) trait Rules {
    /// The source of a column or of a struct's field.
    fn find<'a>(&self, wanted: &Field, among: &'a Fields) -> Option<&'a FieldRef>;

    /// The type in which the values of a leaf come out.
    fn leaf_type(&self, wanted: &DataType) -> DataType {
        wanted.clone()
    }
}

pub(crate) struct Mapping {
    schema: SchemaRef,
    columns: Vec<MappedField>,
}

struct MappedField {
    /// The names that lead to it, for errors.
    path: String,
    /// Its name in the source, if it is there.
    source: Option<String>,
    target: FieldRef,
    children: Vec<MappedField>,
}

impl Mapping {
    pub fn new(wanted: &Fields, source: &Fields, rules: &dyn Rules) -> Result<Self> {
        let column = |field: &FieldRef| {
            MappedField::new(field.name(), field, rules.find(field, source), rules)
        };
        let columns: Vec<_> = wanted.iter().map(column).collect::<Result<_>>()?;
        Ok(Self { schema: Arc::new(Schema::new(targets(&columns))), columns })
    }

    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// The leaves of the source that it uses, numbered depth first.
    pub fn leaves(&self, source: &Fields) -> Vec<usize> {
        let mut leaves = Vec::new();
        add_leaves(&self.columns, source, &mut 0, &mut leaves);
        leaves
    }

    /// What the source lacks is taken from the column that `rest` gives for a position, or is null.
    pub fn apply(
        &self,
        source: &RecordBatch,
        rest: impl Fn(usize) -> Option<ArrayRef>,
    ) -> Result<RecordBatch> {
        let rows = source.num_rows();
        let column = |(at, node): (usize, &MappedField)| {
            let own = node.source.as_ref().and_then(|name| source.column_by_name(name));
            let column = node.apply(own, rest(at), rows)?;
            node.check_nulls(&column, None).map(|()| column)
        };
        let columns = self.columns.iter().enumerate().map(column).collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        RecordBatch::try_new_with_options(self.schema.clone(), columns, &options).map_err(ours)
    }
}

impl MappedField {
    fn new(
        path: &str,
        wanted: &Field,
        source: Option<&FieldRef>,
        rules: &dyn Rules,
    ) -> Result<Self> {
        let source = source.filter(|source| !source.data_type().is_null());
        let source_type = source.map(|source| source.data_type());
        if let Some(found) = source_type.filter(|found| kind(found) != kind(wanted.data_type())) {
            return Err(Error::invalid_data(format!(
                "the column `{path}` has the type {found}, but the table has {}",
                wanted.data_type()
            )));
        }
        let inner = source_type.map(children).unwrap_or_default();
        let child = |field: &Field, source| {
            Self::new(&format!("{path}.{}", field.name()), field, source, rules)
        };
        let by_position = children(wanted.data_type());
        let by_position = by_position.iter().enumerate();
        let children: Vec<_> = match wanted.data_type() {
            DataType::Struct(fields) => {
                fields.iter().map(|field| child(field, rules.find(field, &inner))).collect()
            }
            _ => by_position.map(|(at, field)| child(field, inner.get(at))).collect::<Result<_>>(),
        }?;
        let data_type = match wanted.data_type() {
            DataType::Struct(_) => DataType::Struct(targets(&children)),
            DataType::List(_) => DataType::List(children[0].target.clone()),
            DataType::Map(entries, sorted) => {
                let entries = Field::new_struct(entries.name(), targets(&children), false);
                DataType::Map(Arc::new(entries), *sorted)
            }
            leaf => rules.leaf_type(leaf),
        };
        Ok(Self {
            path: path.to_owned(),
            source: source.map(|source| source.name().clone()),
            target: Arc::new(Field::new(wanted.name(), data_type, wanted.is_nullable())),
            children,
        })
    }

    fn apply(
        &self,
        source: Option<&ArrayRef>,
        rest: Option<ArrayRef>,
        rows: usize,
    ) -> Result<ArrayRef> {
        let data_type = self.target.data_type();
        let Some(source) = source.filter(|_| self.source.is_some()) else {
            return Ok(rest.unwrap_or_else(|| new_null_array(data_type, rows)));
        };
        let nulls = source.nulls().cloned();
        let failed = |error| ours(error).context(format_args!("the column `{}`", self.path));
        let inner = |at: usize, values: &ArrayRef| {
            self.children[at].apply(Some(values), None, values.len())
        };
        Ok(match data_type {
            DataType::Struct(fields) => {
                let rest = rest.map(|rest| rest.as_struct().flatten().1);
                let child = |(at, node): (usize, &MappedField)| {
                    let name = node.source.as_ref();
                    let own = name.and_then(|name| source.as_struct().column_by_name(name));
                    let child =
                        node.apply(own, rest.as_ref().map(|rest| rest[at].clone()), rows)?;
                    node.check_nulls(&child, Some(source)).map(|()| child)
                };
                let children =
                    self.children.iter().enumerate().map(child).collect::<Result<_>>()?;
                let array = StructArray::try_new_with_length(fields.clone(), children, nulls, rows);
                Arc::new(array.map_err(failed)?)
            }
            DataType::List(item) => {
                let list = source.as_list::<i32>();
                let (offsets, items) = (list.offsets().clone(), inner(0, list.values())?);
                Arc::new(ListArray::try_new(item.clone(), offsets, items, nulls).map_err(failed)?)
            }
            DataType::Map(entries, sorted) => {
                let map = source.as_map();
                let pairs = vec![inner(0, map.keys())?, inner(1, map.values())?];
                let pairs = StructArray::try_new(targets(&self.children), pairs, None);
                let (offsets, pairs) = (map.offsets().clone(), pairs.map_err(failed)?);
                let map = MapArray::try_new(entries.clone(), offsets, pairs, nulls, *sorted);
                Arc::new(map.map_err(failed)?)
            }
            // Delta has no type for UUIDs.
            DataType::Utf8 if source.data_type() == &DataType::FixedSizeBinary(16) => {
                let text = |bytes| Uuid::from_slice(bytes).ok().map(|uuid| uuid.to_string());
                let uuids = source.as_fixed_size_binary().iter();
                Arc::new(StringArray::from_iter(uuids.map(|uuid| uuid.and_then(text))))
            }
            leaf if leaf == source.data_type() => source.clone(),
            leaf => {
                let exactly = CastOptions { safe: false, ..CastOptions::default() };
                cast_with_options(source, leaf, &exactly).map_err(failed)?
            }
        })
    }

    fn check_nulls(&self, values: &ArrayRef, parent: Option<&ArrayRef>) -> Result<()> {
        let masked = |own| parent.and_then(|it| it.nulls()).is_some_and(|it| it.contains(own));
        match values.nulls().filter(|_| !self.target.is_nullable()) {
            Some(own) if own.null_count() > 0 && !masked(own) => Err(Error::invalid_data(format!(
                "a row has no value for the column `{}`, which the table declares NOT NULL",
                self.path
            ))),
            _ => Ok(()),
        }
    }
}

fn targets(nodes: &[MappedField]) -> Fields {
    nodes.iter().map(|node| node.target.clone()).collect()
}

/// A struct's fields, a list's item, or a map's key and value.
pub(crate) fn children(data_type: &DataType) -> Fields {
    match data_type {
        DataType::Struct(fields) => fields.clone(),
        DataType::List(item) => [item.clone()].into(),
        DataType::Map(entries, _) => children(entries.data_type()),
        _ => Fields::empty(),
    }
}

fn add_leaves(nodes: &[MappedField], source: &Fields, next: &mut usize, leaves: &mut Vec<usize>) {
    for field in source {
        let node = nodes.iter().find(|node| node.source.as_ref() == Some(field.name()));
        let (first, before) = (*next, leaves.len());
        match children(field.data_type()) {
            inner if inner.is_empty() => *next += 1,
            inner => add_leaves(node.map_or(&[], |node| &node.children), &inner, next, leaves),
        }
        // Only its leaves tell whether a struct is null, so it needs them even if none is wanted.
        if node.is_some() && leaves.len() == before {
            leaves.extend(first..*next);
        }
    }
}

/// Writers store a type in several ways, and a table may widen it, but it stays of its kind.
fn kind(data_type: &DataType) -> &'static str {
    match data_type {
        DataType::Struct(_) => "struct",
        DataType::List(_) => "list",
        DataType::Map(..) => "map",
        DataType::Boolean => "boolean",
        DataType::Null => "null",
        other if other.is_numeric() => "number",
        other if other.is_temporal() => "time",
        _ => "bytes",
    }
}
