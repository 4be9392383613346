//! Matches the columns of a file to the fields of a record, or says which option is missing.

use rdd_core::{Error, Result};

use crate::CsvOptions;
use crate::bad_record::excerpt;
use crate::input::FolderColumn;
use crate::matching::Matching;

const USUAL_DELIMITERS: [char; 4] = [';', '\t', '|', ','];

/// Where a named value comes from.
pub(super) enum Origin {
    Column(usize),
    Folder(Option<String>),
}

/// How the rows of one file become records.
pub(super) struct Layout {
    pub header: Option<Vec<String>>,
    /// The record's name for each value; `None` if it takes the columns by position.
    pub named: Option<Vec<(String, Origin)>>,
    /// How many fields each row must have, if that is known.
    pub width: Option<usize>,
    pub decimal_comma: bool,
    pub trim: bool,
}

impl Layout {
    pub(super) fn new(
        matching: Matching,
        header: Option<Vec<String>>,
        folders: &[FolderColumn],
        options: &CsvOptions,
    ) -> Result<Self> {
        let folders = matching.folder_columns(folders);
        let names = match (&header, matching) {
            (Some(header), _) => names_by_header(matching, header, options)?,
            (None, Matching::Fields(fields)) if !folders.is_empty() => {
                let from_file = |field: &&&str| folders.iter().all(|(key, _)| key != **field);
                Some(fields.iter().filter(from_file).map(|&field| field.to_owned()).collect())
            }
            (None, _) => None,
        };
        let width = header.as_ref().or(names.as_ref()).map(Vec::len);
        let named = names.map(|names| {
            let folders: Vec<_> =
                folders.into_iter().filter(|(key, _)| !names.contains(key)).collect();
            let columns = names.into_iter().zip((0..).map(Origin::Column));
            let columns = columns.filter(|(name, _)| !name.is_empty());
            columns
                .chain(folders.into_iter().map(|(key, value)| (key, Origin::Folder(value))))
                .collect()
        });
        Ok(Self { header, named, width, decimal_comma: options.decimal_comma, trim: options.trim })
    }

    /// A column as the file names it, or else its number.
    pub(super) fn column_name(&self, index: usize) -> String {
        let name = self.header.as_ref().and_then(|header| header.get(index));
        name.filter(|name| !name.is_empty()).map_or_else(|| (index + 1).to_string(), String::clone)
    }
}

fn names_by_header(
    matching: Matching,
    header: &[String],
    options: &CsvOptions,
) -> Result<Option<Vec<String>>> {
    if let Matching::Fields(fields @ [_, ..]) = matching {
        if header.iter().all(|column| matching.field_for(column).is_none()) {
            let problem = format!("names none of the fields {}", fields.join(", "));
            return Err(bad_header(header, &problem, options));
        }
    } else if let [only] = header
        && options.delimiter.is_none()
        && only.contains(['\0', ';', '\t', '|'])
    {
        return Err(bad_header(header, "has only one column", options));
    } else if header.len() > 2 && header[1..].iter().all(String::is_empty) {
        return Err(bad_header(header, "looks like a title", options));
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

/// An error about the header, with the likeliest cure.
pub(super) fn bad_header(header: &[String], problem: &str, options: &CsvOptions) -> Error {
    let delimiter = options.delimiter.unwrap_or(',');
    let text = header.join(&delimiter.to_string());
    let other = (USUAL_DELIMITERS.into_iter())
        .filter(|&other| other != delimiter && text.contains(other))
        .max_by_key(|&other| text.matches(other).count());
    let error = Error::invalid_data(format!("the header {} {problem}", excerpt(&text)));
    match (text.strip_prefix("sep="), other) {
        _ if text.contains('\0') => error.advice("if the file is UTF-16, set the option `encoding`"),
        (Some(named), _) => {
            error.advice(format_args!("set the options `skip_lines` to 1 and `delimiter` to '{named}'"))
        }
        (_, Some(other)) => error.advice(format_args!(
            "set the option `delimiter` to {other:?}, or `skip_lines` if this line is a title"
        )),
        _ => error.advice(
            "set the option `skip_lines` if a title precedes the header, `header` to false if there \
             is none, or `delimiter` if that is another",
        ),
    }
}
