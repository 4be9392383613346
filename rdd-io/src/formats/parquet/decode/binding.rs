//! Settles which columns of a file go to which parts of a record.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use arrow_schema::{DataType, Field as ArrowField, Fields};

use super::time::Clock;
use crate::formats::parquet::schema::{FileSchema, Leaf};
use crate::rows::matching::{FolderColumn, are_alike, is_null};
use crate::rows::shape::{Field, Scalar, Shape, Struct};
use crate::rows::values::{Result, ValueError};

static ANYTHING: Shape = Shape::Opaque(String::new());

/// Where a part of a record comes from.
pub(crate) enum Binding {
    Leaf(Leaf),
    /// For an `f64`, so that decimals can be converted a batch at a time.
    Float(Leaf),
    /// Dates, times or durations. The flag is set once one is read as an integer.
    Time(Leaf, Clock, Arc<AtomicBool>),
    /// The keys of a map, for a record that may want them as text.
    Key(Leaf),
    /// A list, or a map as a list of pairs.
    List(Box<Binding>),
    Group {
        members: Vec<BoundChild>,
        /// Whether `members` are exactly the fields of a struct that takes them in order. By
        /// name, a job that mostly reads takes 65 to 93% more CPU time.
        positional: bool,
    },
    /// The only column of the file is the record.
    Single(Box<BoundChild>),
    /// The value of a `key=value` folder.
    Folder(Option<Arc<str>>),
}

pub(crate) struct BoundChild {
    pub label: Arc<Label>,
    /// Its place among the children that are read from the file.
    pub slot: usize,
    pub binding: Binding,
}

pub(crate) struct Label {
    /// The name in the file.
    pub column: String,
    /// The name that the record knows.
    pub key: String,
    pub has_default: bool,
}

/// A column whose integers count some unit of time.
pub(crate) struct TimeColumn {
    /// The names that lead to it in the record.
    pub path: String,
    pub unit: &'static str,
    pub is_counted: Arc<AtomicBool>,
}

/// How a record is read from a file.
pub(crate) struct Bound {
    pub binding: Binding,
    /// The leaf columns that it needs.
    pub leaves: Vec<usize>,
    pub times: Vec<TimeColumn>,
}

pub(crate) fn bind(shape: &Shape, schema: &FileSchema, folders: &[FolderColumn]) -> Result<Bound> {
    let mut binder =
        Binder { schema, next_leaf: 0, needed: Vec::new(), path: Vec::new(), times: Vec::new() };
    let columns = &schema.fields;
    let only_a_map =
        matches!(&columns[..], [only] if matches!(only.data_type(), DataType::Map(..)));
    let only_a_list =
        matches!(&columns[..], [only] if matches!(only.data_type(), DataType::List(_)));
    let binding = match shape.bare() {
        Shape::Tuple(items) if items.len() > 1 && only_a_list && shape.array_item().is_some() => {
            binder.single(shape, columns)?
        }
        Shape::Tuple(items) if items.len() == columns.len() => {
            binder.group(shape.bare(), columns, &[])?
        }
        Shape::Struct(_) | Shape::Tuple(_) | Shape::Opaque(_) => {
            binder.group(shape.bare(), columns, folders)?
        }
        Shape::Map(_) if !only_a_map => binder.group(shape.bare(), columns, folders)?,
        Shape::Known(known) if known.has_parts() && columns.len() > 1 => {
            binder.group(&ANYTHING, columns, &[])?
        }
        _ => binder.single(shape, columns)?,
    };
    Ok(Bound { binding, leaves: binder.needed, times: binder.times })
}

struct Binder<'a> {
    schema: &'a FileSchema,
    /// Parquet numbers its leaf columns depth first, as this walk meets them.
    next_leaf: usize,
    needed: Vec<usize>,
    path: Vec<String>,
    times: Vec<TimeColumn>,
}

/// What a record wants of one column of a group.
struct Use<'a> {
    order: usize,
    shape: &'a Shape,
    field: Option<&'a Field>,
}

impl Binder<'_> {
    fn single(&mut self, shape: &Shape, columns: &Fields) -> Result<Binding> {
        let [only] = &columns[..] else {
            return Err(wrong_count(shape, 1, &names_of(columns, &[])));
        };
        let binding = self.column(shape, only)?;
        let label = label(only.name(), None);
        Ok(Binding::Single(Box::new(BoundChild { label, slot: 0, binding })))
    }

    fn column(&mut self, shape: &Shape, column: &ArrowField) -> Result<Binding> {
        let binding = match column.data_type() {
            DataType::Struct(children) => self.nested_group(shape.present(), children),
            DataType::List(item) | DataType::Map(item, _) => {
                let item = self.column(&item_shape(shape), item);
                let is_map = matches!(column.data_type(), DataType::Map(..));
                let keyed =
                    |item| if is_map { with_text_keys(item, shape.present()) } else { item };
                item.map(|item| Binding::List(Box::new(keyed(item))))
            }
            data_type => Ok(self.leaf(shape.present(), data_type)),
        };
        binding.map_err(|error| error.within(column.name()))
    }

    fn leaf(&mut self, shape: &Shape, data_type: &DataType) -> Binding {
        let leaf = self.schema.leaf(self.next_leaf);
        self.needed.push(self.next_leaf);
        self.next_leaf += 1;
        let Some(clock) = Clock::of(data_type, leaf.kind) else {
            let is_float = matches!(shape, Shape::Scalar(Scalar::F64));
            return if is_float { Binding::Float(leaf) } else { Binding::Leaf(leaf) };
        };
        let (path, is_counted) = (self.path.join("."), Arc::default());
        self.times.push(TimeColumn {
            path,
            unit: clock.unit(),
            is_counted: Arc::clone(&is_counted),
        });
        Binding::Time(leaf, clock, is_counted)
    }

    fn nested_group(&mut self, shape: &Shape, children: &Fields) -> Result<Binding> {
        let (first_leaf, needed) = (self.next_leaf, self.needed.len());
        let binding = self.group(shape, children, &[])?;
        // Only its leaves tell whether a group is null, so it cannot be read without any.
        if self.needed.len() == needed {
            self.needed.extend(first_leaf..self.next_leaf);
        }
        Ok(binding)
    }

    fn group(
        &mut self,
        shape: &Shape,
        columns: &Fields,
        folders: &[FolderColumn],
    ) -> Result<Binding> {
        let names = names_of(columns, folders);
        let mut members = Vec::new();
        for (index, wanted) in uses(shape, &names)?.into_iter().enumerate() {
            let Some(wanted) = wanted else {
                self.next_leaf += columns.get(index).map_or(0, |column| count_leaves(column));
                continue;
            };
            let label = label(names[index], wanted.field);
            let is_positional = matches!(shape, Shape::Tuple(_));
            self.path.push(if is_positional {
                format!("_{}", wanted.order + 1)
            } else {
                label.key.clone()
            });
            let binding = match columns.get(index) {
                Some(column) => self.column(wanted.shape, column)?,
                None => {
                    let value = folders[index - columns.len()].1.as_deref();
                    Binding::Folder(value.filter(|it| !is_null(it, wanted.shape)).map(Arc::from))
                }
            };
            self.path.pop();
            members.push((wanted.order, BoundChild { label, slot: members.len(), binding }));
        }
        members.sort_by_key(|(order, _)| *order);
        let positional = matches!(shape, Shape::Struct(record) if record.positional && record.fields.len() == members.len());
        let members = members.into_iter().map(|(_, member)| member).collect();
        Ok(Binding::Group { members, positional })
    }
}

fn uses<'a>(shape: &'a Shape, names: &[&str]) -> Result<Vec<Option<Use<'a>>>> {
    let unnamed = |order, shape| Some(Use { order, shape, field: None });
    match shape {
        Shape::Struct(record) => uses_by_name(record, names),
        Shape::Tuple(items) if items.len() != names.len() => {
            Err(wrong_count(shape, items.len(), names))
        }
        Shape::Tuple(items) => {
            Ok(items.iter().enumerate().map(|(i, item)| unnamed(i, item)).collect())
        }
        Shape::Map(entry) => Ok((0..names.len()).map(|i| unnamed(i, &entry[1])).collect()),
        _ => Ok((0..names.len()).map(|i| unnamed(i, &ANYTHING)).collect()),
    }
}

/// Exact names are served first, so that a loose match never takes another field's column.
fn uses_by_name<'a>(record: &'a Struct, names: &[&str]) -> Result<Vec<Option<Use<'a>>>> {
    let mut uses: Vec<Option<Use<'_>>> = names.iter().map(|_| None).collect();
    let mut unserved: Vec<_> = record.fields.iter().enumerate().collect();
    for agree in [|a: &str, b: &str| a == b, are_alike] {
        for (order, field) in std::mem::take(&mut unserved) {
            let keys = field.aliases.iter().chain([&field.name]);
            let mut found = (0..names.len())
                .filter(|&i| uses[i].is_none() && keys.clone().any(|key| agree(key, names[i])));
            match (found.next(), found.next()) {
                (None, _) => unserved.push((order, field)),
                (Some(i), None) => {
                    uses[i] = Some(Use { order, shape: &field.shape, field: Some(field) })
                }
                (Some(i), Some(j)) => {
                    return Err(ValueError::new(format_args!(
                        "the columns `{}` and `{}` both match the field `{}`; choose one with #[serde(rename)]",
                        names[i], names[j], field.name
                    )));
                }
            }
        }
    }
    Ok(uses)
}

/// Marks the keys of `entries` if the record may be a map from text, as `serde_json::Value` is.
fn with_text_keys(mut entries: Binding, shape: &Shape) -> Binding {
    let may_be_text = match shape {
        Shape::Map(entry) => matches!(entry[0], Shape::Scalar(Scalar::String)),
        other => matches!(other, Shape::Opaque(_)),
    };
    if may_be_text
        && let Binding::Group { members, .. } = &mut entries
        && let [key, _] = &mut members[..]
        && let Binding::Leaf(leaf) = key.binding
    {
        key.binding = Binding::Key(leaf);
    }
    entries
}

fn item_shape(shape: &Shape) -> Shape {
    match shape.present() {
        Shape::List(item) | Shape::Set(item) => Shape::clone(item),
        Shape::Map(entry) => Shape::Tuple(entry.to_vec()),
        _ => shape.array_item().unwrap_or(&ANYTHING).clone(),
    }
}

fn count_leaves(column: &ArrowField) -> usize {
    match column.data_type() {
        DataType::Struct(children) => children.iter().map(|child| count_leaves(child)).sum(),
        DataType::List(item) | DataType::Map(item, _) => count_leaves(item),
        _ => 1,
    }
}

fn names_of<'a>(columns: &'a Fields, folders: &'a [FolderColumn]) -> Vec<&'a str> {
    let columns = columns.iter().map(|column| column.name().as_str());
    columns.chain(folders.iter().map(|(key, _)| key.as_str())).collect()
}

fn label(column: &str, field: Option<&Field>) -> Arc<Label> {
    Arc::new(Label {
        column: column.to_owned(),
        key: field.map_or(column, |field| field.name).to_owned(),
        has_default: field.is_some_and(|field| field.has_default),
    })
}

fn wrong_count(shape: &Shape, wanted: usize, names: &[&str]) -> ValueError {
    ValueError::new(format_args!(
        "there are {} columns ({}) but {shape} takes {wanted}; read a struct to choose columns by name",
        names.len(),
        names.join(", ")
    ))
}
