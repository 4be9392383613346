//! CSV as the format of a table: the columns of a file that is there, and of one to come.

use std::borrow::Cow;

use rdd_core::Result;
use serde::Serialize;

use super::dialect::Dialect;
use super::fields::Fields;
use crate::output::fields_of;
use crate::rows::values::Row;
use crate::tables::columns::{Column, Columns, Holds};
use crate::tables::layout::{Format, Sample};
use crate::{CsvOptions, SaveOptions};

pub(super) const FORMAT: Format =
    Format { name: "CSV", extensions: &["csv", "tsv"], columns: stored_columns };

fn stored_columns(file: &Sample, options: &SaveOptions) -> Result<Option<Columns>> {
    let Some(lines) = file.lines()? else { return Ok(None) };
    let Some(first) = lines.iter().find(|line| !line.starts_with("sep=")) else {
        return Ok(Some(Vec::new()));
    };
    let mut fields = Fields::default();
    // A quote that stays open hides how many fields there are.
    let flaw =
        fields.split(first, Dialect::new(&CsvOptions::default().delimiter(options.delimiter))?);
    let names = fields.iter().filter(|_| flaw.is_none()).map(|name| (name.trim().to_owned(), true));
    Ok(Some(named(names, options)))
}

pub(super) fn columns<T: Serialize>(record: &T, options: &SaveOptions) -> Columns {
    let (mut row, fields) = (Row::default(), fields_of(record));
    // Writing the record will report any error.
    let _ = row.fill(record);
    let is_required =
        |name: &str| fields.iter().all(|field| field.name != name || field.is_required);
    let names =
        header(&row).into_iter().filter(|name| !options.partition_by.iter().any(|key| key == name));
    named(names.map(|name| (name.to_string(), is_required(&name))), options)
}

/// The names of the columns. Those that have none are named as Spark names them.
pub(super) fn header(row: &Row) -> Vec<Cow<'static, str>> {
    let unnamed = |index: usize| match row.cells.len() {
        1 => "value".into(),
        _ => format!("_{}", index + 1).into(),
    };
    let cells = row.cells.iter().enumerate();
    cells.map(|(index, cell)| cell.name.clone().unwrap_or_else(|| unnamed(index))).collect()
}

/// Without a header only the positions count.
fn named(names: impl Iterator<Item = (String, bool)>, options: &SaveOptions) -> Columns {
    let column = |(position, (name, is_required))| Column {
        name: if options.header { name } else { format!("_{position}") },
        holds: Holds::Anything,
        is_required: is_required || !options.header,
    };
    (1..).zip(names).map(column).collect()
}
