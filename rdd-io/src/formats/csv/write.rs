//! Writes records as CSV.

use std::borrow::Cow;
use std::path::Path;

use rdd_core::{CallSite, Error, Rdd, Result};
use serde::Serialize;

use super::dialect::ascii;
use super::table::{self, header};
use crate::rows::values::{Content, Row, RowCell};
use crate::{SaveOptions, output};

pub(crate) fn save<T: Serialize + Send + 'static>(
    site: CallSite,
    rdd: &Rdd<T>,
    path: &Path,
    options: &SaveOptions,
) -> Result<()> {
    ascii("delimiter", options.delimiter, Some('"'))?;
    let first_schema = |record: &T| {
        let mut row = Row::default();
        row.fill(record).ok().map(|()| format!("{:?}", header(&row)))
    };
    let columns = (table::columns, first_schema);
    output::save_lines(site, rdd, path, options, &table::FORMAT, columns, |options| {
        let mut table = Table { options: options.clone(), columns: None };
        let mut row = Row::default();
        move |record: &T, buffer: &mut String| {
            (row.fill(record).map_err(Error::invalid_data))
                .and_then(|()| table.write(&mut row, buffer))
                .map_err(|error| error.context("cannot write a record as CSV"))
        }
    })
}

/// One file, or the files of a task's partitions. Its first record decides its columns.
struct Table {
    options: SaveOptions,
    columns: Option<Vec<Option<Cow<'static, str>>>>,
}

impl Table {
    /// Returns the length of the header, if it wrote one first.
    fn write(&mut self, row: &mut Row, buffer: &mut String) -> Result<usize> {
        let options = &self.options;
        if row.cells.is_empty() {
            return Err(Error::invalid_data("it has no fields").advice("save as JSON"));
        }
        for key in &options.partition_by {
            row.cells.retain(|cell| cell.name.as_deref() != Some(key));
            if row.cells.is_empty() {
                return Err(output::no_field_left());
            }
        }
        let start = buffer.len();
        let columns: &Vec<_> = self.columns.get_or_insert_with(|| {
            if options.header {
                let names = header(row);
                write_line(names.iter().map(|name| (&**name, Content::Text)), options, buffer);
            }
            row.cells.iter().map(|cell| cell.name.clone()).collect()
        });
        let header_length = buffer.len() - start;
        let value = |cell: &RowCell| (&row.text[cell.span.clone()], cell.content);
        let is_ragged_list = !options.header && row.cells.iter().all(|cell| cell.name.is_none());
        if is_ragged_list || are_in_order(&row.cells, columns) {
            write_line(row.cells.iter().map(value), options, buffer);
            return Ok(header_length);
        }
        // The entries of a map come in any order, and some may be missing.
        if !row.cells.iter().all(|cell| cell.name.is_some() && columns.contains(&cell.name)) {
            let names = header(row).join(", ");
            return Err(Error::invalid_data(format!(
                "its columns ({names}) differ from the first's"
            ))
            .advice("give all records the same fields, or save as JSON"));
        }
        let cell_of = |column: &Option<_>| row.cells.iter().find(|cell| cell.name == *column);
        let values =
            columns.iter().map(|column| cell_of(column).map_or(("", Content::Null), value));
        write_line(values, options, buffer);
        Ok(header_length)
    }
}

fn are_in_order(cells: &[RowCell], columns: &[Option<Cow<'static, str>>]) -> bool {
    cells.iter().map(|cell| &cell.name).eq(columns)
}

fn write_line<'a>(
    values: impl Iterator<Item = (&'a str, Content)>,
    options: &SaveOptions,
    buffer: &mut String,
) {
    for (index, (value, content)) in values.enumerate() {
        if index > 0 {
            buffer.push(options.delimiter);
        }
        // Quotes tell blank text from a null, and its row from a gap.
        let is_blank = content == Content::Text && value.trim_start().is_empty();
        let is_guarded = options.escape_formulas && content == Content::Text;
        let guard = if is_guarded && is_formula(value) { "'" } else { "" };
        // A spreadsheet may split at another delimiter, and so find a formula within the text.
        let is_special = |byte| {
            matches!(byte, b'"' | b'\r' | b'\n')
                || byte == options.delimiter as u8
                || (is_guarded && matches!(byte, b',' | b';' | b'\t'))
        };
        if is_blank || value.bytes().any(is_special) {
            buffer.extend(["\"", guard, &value.replace('"', "\"\""), "\""]);
        } else {
            buffer.extend([guard, value]);
        }
    }
    buffer.push('\n');
}

fn is_formula(text: &str) -> bool {
    text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@'])
}
