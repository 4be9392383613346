//! Which field of a record a column belongs to.

use crate::rows::shape::{Scalar, Shape};

/// The key and the value of a `key=value` folder.
pub(crate) type FolderColumn = (String, Option<String>);

/// What a record takes its columns by.
#[derive(Clone, Copy)]
pub(crate) enum Matching {
    /// By these names, aliases included.
    Fields(&'static [&'static str]),
    /// By any names: a map, a struct with a flattened field, or a type that takes what comes.
    AnyNames,
    /// By position: a tuple, a sequence or a single value.
    Positional,
}

impl Matching {
    pub(crate) fn of(shape: &Shape) -> Self {
        match shape.bare() {
            Shape::Struct(record) => Self::Fields(record.keys),
            Shape::Map(_) | Shape::Opaque(_) => Self::AnyNames,
            _ => Self::Positional,
        }
    }

    /// The record's name for a column, if it has a place for it.
    pub(crate) fn field_for(self, column: &str) -> Option<String> {
        match self {
            Self::Fields(fields) => find_field(fields, column).map(str::to_owned),
            Self::AnyNames => Some(column.to_owned()),
            Self::Positional => None,
        }
    }

    /// The `key=value` folders that the record has a place for, under its names for them.
    pub(crate) fn folder_columns(self, folders: &[FolderColumn]) -> Vec<FolderColumn> {
        let renamed = |(key, value): &FolderColumn| Some((self.field_for(key)?, value.clone()));
        folders.iter().filter_map(renamed).collect()
    }
}

/// The field that is spelled exactly as the column or, failing that, loosely.
fn find_field<'a>(fields: &[&'a str], column: &str) -> Option<&'a str> {
    let exactly = |name: &str| fields.iter().find(|field| **field == name);
    let loosely = || fields.iter().find(|field| are_alike(field, column));
    exactly(column).or_else(|| exactly(column.trim())).or_else(loosely).copied()
}

/// Whether two names differ only in letter case, spaces, hyphens and underscores.
pub fn are_alike(a: &str, b: &str) -> bool {
    letters(a).eq(letters(b))
}

fn letters(name: &str) -> impl Iterator<Item = char> {
    let kept = name.chars().filter(|c| !c.is_whitespace() && !matches!(c, '_' | '-'));
    kept.flat_map(char::to_lowercase)
}

/// Older DuckDB names the folder of a null `key=NULL`, which is a null wherever it is no text.
pub(crate) fn is_null(folder_value: &str, field: &Shape) -> bool {
    let may_be_text = matches!(
        field.present(),
        Shape::Scalar(Scalar::String) | Shape::Enum(..) | Shape::Opaque(_)
    );
    folder_value == "NULL" && !may_be_text
}

/// The folders, with [such nulls](is_null) as `None`.
pub(crate) fn with_nulls(mut folders: Vec<FolderColumn>, record: &Shape) -> Vec<FolderColumn> {
    let Shape::Struct(record) = record.bare() else { return folders };
    for (key, value) in &mut folders {
        let field = record.fields.iter().find(|field| field.answers_to(key));
        value.take_if(|value| field.is_some_and(|field| is_null(value, &field.shape)));
    }
    folders
}
