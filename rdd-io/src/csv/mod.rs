//! CSV: [`Rows`] reads a split as records, and [`write`] writes a partition.

mod de;
mod dialect;
mod layout;
mod seek;
mod ser;
mod write;

use std::path::Path;

use rdd_core::{Broadcast, CallSite, Driver, Rdd, Result, TaskContext};
use serde::de::DeserializeOwned;

use crate::input::{self, RangedReader, Split, batches};
use crate::matching::Matching;
use crate::text::{self, Lines};
use crate::{BadRecord, CsvOptions};
use de::RowError;
use dialect::{Dialect, Fields, Quotes};
use layout::Layout;
pub(crate) use write::save;

/// `judge` decides what becomes of a bad record. It may capture nothing.
pub(crate) fn source<T: DeserializeOwned, U: Send + 'static>(
    driver: &Driver,
    site: CallSite,
    path: &Path,
    options: CsvOptions,
    judge: impl Fn(Result<T, BadRecord>) -> Result<U> + Copy + Send + Sync + 'static,
) -> Result<Rdd<U>> {
    Dialect::new(&options)?;
    let splits = text::splits(driver, path, &options.text())?;
    let options = Broadcast::new(options);
    Ok(input::source(driver, site, splits, move |task, split| {
        let mut rows = Rows::open(task, split, Matching::of::<T>(), &options)?;
        Ok(batches(move || match rows.next_record()? {
            Some(record) => Ok(Some((judge(record)?, rows.lines.bytes().len()))),
            None => Ok(None),
        }))
    }))
}

/// The rows of one split.
struct Rows {
    lines: Lines,
    dialect: Dialect,
    fields: Fields,
    layout: Layout,
    options: CsvOptions,
    /// Whether the next row is the first of its file.
    is_first: bool,
}

impl Rows {
    fn open(
        task: &TaskContext,
        split: &Split,
        matching: Matching,
        options: &CsvOptions,
    ) -> Result<Self> {
        let (dialect, text_options) = (Dialect::new(options)?, options.text());
        let file = RangedReader::new(task, split.file.object.clone())?;
        let is_first = split.range.start == 0;
        let mut lines =
            Lines::open(&file, 0..if is_first { split.range.end } else { 1 }, &text_options)?;
        for _ in 0..options.skip_lines {
            if !lines.advance()? {
                break;
            }
        }
        let mut fields = Fields::new(dialect);
        let header = match options.header {
            true => read_header(&mut lines, &mut fields, dialect)?,
            false => None,
        };
        let layout = Layout::new(matching, header, &split.file.columns, options)
            .map_err(|error| error.context(lines.place()))?;
        if !is_first && lines.owns_whole_file() {
            lines.set_end(0);
        } else if !is_first {
            lines = seek::first_record(&file, lines, split.range.clone(), dialect, &text_options)?;
        }
        Ok(Self { lines, dialect, fields, layout, options: options.clone(), is_first })
    }

    fn next_record<T: DeserializeOwned>(&mut self) -> Result<Option<Result<T, BadRecord>>> {
        while let Some(row) = self.next_row()? {
            let is_first = std::mem::take(&mut self.is_first);
            return Ok(Some(match row.map(|()| de::record(&self.fields, &self.layout)) {
                Ok(Ok(record)) => Ok(record),
                // An empty row, from a tool that quotes every field.
                Ok(Err(_)) if self.fields.are_blank() => continue,
                Ok(Err(error)) => Err(self.explain(error, is_first)?),
                Err(malformed) => Err(malformed),
            }));
        }
        Ok(None)
    }

    /// Puts the next row that is not blank into `self.fields`.
    fn next_row(&mut self) -> Result<Option<Result<(), BadRecord>>> {
        while self.lines.advance_within_split()? {
            if self.dialect.is_blank(self.lines.bytes()) {
                continue;
            }
            let quotes = complete_record(&mut self.lines, self.dialect)?;
            return Ok(Some(match quotes.stray {
                true => Err(self.lines.bad_record(
                    None,
                    "text follows a closing quote; double the quotes within a field, or set the \
                     option `escape` (to '\\\\' for Spark's files) or `delimiter`",
                )),
                false => parse(&mut self.lines, quotes, &mut self.fields),
            }));
        }
        Ok(None)
    }

    /// Describes a bad row, or fails if the fault is the header's.
    fn explain(&self, error: RowError, is_first: bool) -> Result<BadRecord> {
        let (column, mut message) = match error {
            RowError::Header(problem) => {
                let header = self.layout.header.as_deref().unwrap_or_default();
                let error = layout::bad_header(header, &problem, &self.options);
                return Err(error.context(self.lines.place().file));
            }
            RowError::Row { column, message } => (column, message),
            RowError::Width => (None, self.explain_width()),
        };
        let names_matched = self.layout.header.is_some() && self.layout.named.is_some();
        if is_first && !names_matched {
            message +=
                "; if this row is a header or a title, set the option `header` or `skip_lines`";
        }
        Ok(self.lines.bad_record(column, message))
    }

    fn explain_width(&self) -> String {
        let count = self.fields.len();
        let expected = match self.layout.width {
            Some(width) if width != count => format!("the file has {width} columns"),
            _ => "the record type has another number".to_owned(),
        };
        format!(
            "the row has {count} fields, but {expected}; quote the fields that hold the delimiter, \
             or check the options `delimiter`, `decimal_comma` and `skip_lines`"
        )
    }
}

fn read_header(
    lines: &mut Lines,
    fields: &mut Fields,
    dialect: Dialect,
) -> Result<Option<Vec<String>>> {
    while lines.advance()? {
        if !dialect.is_blank(lines.bytes()) {
            let quotes = complete_record(lines, dialect)?;
            parse(lines, quotes, fields)?;
            return Ok(Some(fields.iter().map(|name| column_name(name).to_owned()).collect()));
        }
    }
    Ok(None)
}

/// A space before a quote makes the quote part of the field, but hardly of the name.
fn column_name(field: &str) -> &str {
    let name = field.trim();
    name.strip_prefix('"').and_then(|name| name.strip_suffix('"')).unwrap_or(name)
}

/// Extends the current line until no quote is open, or to the end of the file.
fn complete_record(lines: &mut Lines, dialect: Dialect) -> Result<Quotes> {
    let mut quotes = dialect.scan(lines.bytes(), Quotes::default());
    while quotes.open {
        let scanned = lines.bytes().len();
        if !lines.extend()? {
            break;
        }
        quotes = dialect.scan(&lines.bytes()[scanned..], quotes);
    }
    Ok(quotes)
}

fn parse(lines: &mut Lines, quotes: Quotes, fields: &mut Fields) -> Result<(), BadRecord> {
    if quotes.open {
        return Err(lines.bad_record(None, "a quote opens here and is never closed"));
    }
    let parsed = lines.text().map(|record| fields.parse(record));
    parsed.ok_or_else(|| lines.undecodable())
}
