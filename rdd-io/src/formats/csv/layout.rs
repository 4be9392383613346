//! Matches the columns of a file to the fields of a record, once for all its rows.

use rdd_core::{Error, Result};

use super::header::Top;
use crate::CsvOptions;
use crate::input::InputFile;
use crate::rows::matching::{FolderColumn, Matching, with_nulls};
use crate::rows::shape::{Field, Scalar, Shape, Struct};
use crate::rows::values::{Fractions, Style};

/// A value that the record takes by name.
pub(super) struct NamedValue {
    pub name: String,
    pub origin: Origin,
    /// Only if the record hides the types of its fields.
    pub fractions: Option<Fractions>,
}

pub(super) enum Origin {
    Column(usize),
    Folder(Option<String>),
}

/// How the rows of one file become records.
pub(super) struct RowLayout {
    pub top: Top,
    /// `None` if the record takes the columns by position.
    pub members: Option<Vec<NamedValue>>,
    /// Whether `members` are the fields of a struct in their order, so that it needs no names.
    pub is_in_order: bool,
    /// How many fields each row must have, if that is known.
    pub width: Option<usize>,
    /// What the record makes of each column; the last stands for any further ones.
    uses: Vec<Use>,
    pub style: Style,
    pub trim: bool,
}

#[derive(Clone, Copy, Default)]
struct Use {
    needs_value: bool,
    is_text: bool,
}

impl Use {
    fn of(shape: &Shape) -> Self {
        let is_any = shape.is_any_value();
        let is_text = is_any
            || matches!(
                shape.present(),
                Shape::Scalar(Scalar::String | Scalar::Char | Scalar::Bytes)
            );
        Self { needs_value: !is_any && !shape.is_option(), is_text }
    }
}

impl RowLayout {
    pub(super) fn new(
        shape: &Shape,
        top: Top,
        file: &InputFile,
        options: &CsvOptions,
    ) -> Result<Self> {
        let (shape, matching) = (shape.bare(), Matching::of(shape));
        // Without a header, nothing tells whether the file fills a field itself.
        let folders = match top.header {
            Some(_) => file.columns_for(matching),
            None => matching.folder_columns(&file.columns),
        };
        let folders = with_nulls(folders, shape);
        let names = match (&top.header, shape) {
            (Some(header), _) => names_by_header(matching, header, &top, options)?,
            (None, Shape::Struct(record)) if !folders.is_empty() => {
                let from_file =
                    |field: &&Field| folders.iter().all(|(key, _)| !field.answers_to(key));
                Some(
                    record.fields.iter().filter(from_file).map(|field| field.name.into()).collect(),
                )
            }
            (None, _) => None,
        };
        let width = top.header.as_ref().or(names.as_ref()).map(Vec::len);
        let uses = match &names {
            Some(names) => names.iter().map(|name| use_by_name(shape, name)).collect(),
            None => uses_by_position(shape),
        };
        let mut members = names.map(|names| members(names, folders, shape.hides_types()));
        let is_in_order = match (shape, &mut members) {
            (Shape::Struct(record), Some(members)) => put_in_order(record, members),
            _ => false,
        };
        let CsvOptions { decimal_comma, trim, .. } = *options;
        let null_values = options.null_values.clone();
        let style = Style { decimal_comma, null_values, guess_types: true, trusts_quotes: true };
        Ok(Self { top, members, is_in_order, width, uses, style, trim })
    }

    /// How many columns there are, as far as the header or the record tells.
    pub(super) fn columns(&self) -> usize {
        self.width.unwrap_or(self.uses.len())
    }

    /// Whether every field may be `None`.
    pub(super) fn takes_nulls(&self) -> bool {
        self.uses.iter().all(|column| !column.needs_value)
    }

    /// Whether a blank row may be a record, rather than a gap. In a file of one column, that is how
    /// other tools write a null.
    pub(super) fn may_be_record(&self, row: &[u8]) -> bool {
        row.contains(&self.top.dialect.delimiter) || (self.columns() == 1 && self.takes_nulls())
    }

    /// The styles to try, in order, for a row that its own does not fit. Serde reads flattened
    /// fields before it knows their types, so a guess may be wrong.
    pub(super) fn other_styles(&self, is_flattened: bool) -> Vec<Style> {
        let choices = [(true, false), (false, true), (false, false)];
        let choices = &choices[..if is_flattened { 3 } else { 1 }];
        let style = |&(guess_types, trusts_quotes)| Style {
            guess_types,
            trusts_quotes,
            ..self.style.clone()
        };
        choices.iter().map(style).collect()
    }

    /// Whether `""` can be a value of this column.
    pub(super) fn is_text(&self, index: usize) -> bool {
        self.uses.get(index).or(self.uses.last()).is_some_and(|column| column.is_text)
    }

    /// A column as the file names it, or else its number.
    pub(super) fn column_name(&self, index: usize) -> String {
        let name = self.top.header.as_ref().and_then(|header| header.get(index));
        name.filter(|name| !name.is_empty()).map_or_else(|| (index + 1).to_string(), String::clone)
    }
}

fn use_by_name(shape: &Shape, name: &str) -> Use {
    match shape {
        Shape::Struct(record) => (record.fields.iter().find(|field| field.answers_to(name)))
            .map_or(Use::default(), |field| Use::of(&field.shape)),
        Shape::Map(entry) => Use::of(&entry[1]),
        _ => Use { is_text: true, ..Use::of(shape) },
    }
}

fn uses_by_position(shape: &Shape) -> Vec<Use> {
    match shape.bare() {
        Shape::Struct(record) => {
            record.fields.iter().flat_map(|field| uses_by_position(&field.shape)).collect()
        }
        Shape::Tuple(items) => items.iter().flat_map(uses_by_position).collect(),
        Shape::List(item) | Shape::Set(item) => uses_by_position(item),
        single => vec![Use::of(single)],
    }
}

fn members(
    names: Vec<String>,
    mut folders: Vec<FolderColumn>,
    hides_types: bool,
) -> Vec<NamedValue> {
    folders.retain(|(key, _)| !names.contains(key));
    let columns = names.into_iter().zip((0..).map(Origin::Column));
    let folders = folders.into_iter().map(|(key, value)| (key, Origin::Folder(value)));
    let named = columns.filter(|(name, _)| !name.is_empty()).chain(folders);
    named
        .map(|(name, origin)| NamedValue {
            name,
            origin,
            fractions: hides_types.then(Fractions::default),
        })
        .collect()
}

/// Keeps only the members that the struct takes, in the order of its fields. Returns whether there
/// is then one for each, which spares matching names: that costs a read 23% more CPU time.
fn put_in_order(record: &Struct, members: &mut Vec<NamedValue>) -> bool {
    let place = |member: &NamedValue| record.fields.iter().position(|f| f.answers_to(&member.name));
    if !record.positional {
        return false;
    }
    members.retain(|member| record.is_strict || place(member).is_some());
    members.sort_by_key(place);
    members.iter().map(place).eq((0..record.fields.len()).map(Some))
}

fn names_by_header(
    matching: Matching,
    header: &[String],
    top: &Top,
    options: &CsvOptions,
) -> Result<Option<Vec<String>>> {
    if !matches!(matching, Matching::Fields([_, ..])) {
        if let [only] = header
            && options.delimiter.is_none()
            && only.contains(['\0', ';', '\t', '|'])
        {
            return Err(top.fault("has only one column"));
        } else if header.len() > 2 && header[1..].iter().all(String::is_empty) {
            return Err(top.fault("looks like a title"));
        }
    }
    if let Matching::Positional = matching {
        return Ok(None);
    }
    let mut names = Vec::new();
    for column in header {
        // A column that is spelled just as the field wins over those that are only alike.
        let name = matching.field_for(column).filter(|field| !header.contains(field));
        let name = name.unwrap_or_else(|| column.clone());
        if !name.is_empty() && matching.field_for(&name).is_some() && names.contains(&name) {
            let error = Error::invalid_data(format!("the header has two columns for `{name}`"));
            return Err(error.advice("rename one of them"));
        }
        names.push(name);
    }
    Ok(Some(names))
}
