//! CSV: [`Rows`] reads a split as records, and [`write`] writes a partition.

mod de;
mod dialect;
mod fields;
mod header;
mod layout;
mod seek;
mod table;
mod write;

use rdd_core::{Broadcast, CallSite, Driver, Rdd, Result};
use serde::de::DeserializeOwned;

use crate::formats::text::{self, Lines};
use crate::input::cuts::Cut;
use crate::input::{self, Files, RangedReader, Split, batches};
use crate::rows::shape::Shape;
use crate::rows::values::{Fault, Style, ValueError};
use crate::{BadRecord, CsvOptions};
use dialect::Dialect;
use fields::{Fields, Flaw};
use header::Top;
use layout::RowLayout;
pub(crate) use write::save;

/// `judge` decides what becomes of a bad record. It may capture nothing.
pub(crate) fn source<T: DeserializeOwned, U: Send + 'static>(
    driver: &Driver,
    site: CallSite,
    files: &Files,
    options: CsvOptions,
    judge: impl Fn(Result<T, BadRecord>) -> Result<U> + Copy + Send + Sync + 'static,
) -> Result<Rdd<U>> {
    let (splits, options) = plan(driver, files, options)?;
    Ok(input::source(driver, site, splits, move |split, file| {
        let mut rows = Rows::open(&file, split, &Shape::of::<T>(), &options)?;
        Ok(batches(move || match rows.next_record()? {
            Some(record) => Ok(Some((judge(record)?, rows.lines.bytes().len()))),
            None => Ok(None),
        }))
    }))
}

fn plan(
    driver: &Driver,
    files: &Files,
    options: CsvOptions,
) -> Result<(Cut<Split>, Broadcast<CsvOptions>)> {
    Dialect::new(&options)?;
    Ok((text::splits(driver, files, &options.text())?, Broadcast::new(options)))
}

/// The rows of one split.
struct Rows {
    lines: Lines,
    fields: Fields,
    layout: RowLayout,
    other_styles: Vec<Style>,
    is_flattened: bool,
    allow_short_rows: bool,
    skip_empty_rows: Option<bool>,
    /// Whether the next row is the first of its file.
    is_first: bool,
}

impl Rows {
    fn open(
        file: &RangedReader,
        split: &Split,
        shape: &Shape,
        options: &Broadcast<CsvOptions>,
    ) -> Result<Self> {
        let text_options = options.text();
        let is_first = split.range.start == 0;
        let mut lines =
            Lines::open(file, 0..if is_first { split.range.end } else { 1 }, &text_options)?;
        let top = Top::read(&mut lines, shape, options)?;
        let dialect = top.dialect;
        let layout = RowLayout::new(shape, top, &split.file, options)
            .map_err(|error| error.context(lines.place()))?;
        if !is_first && lines.owns_whole_file() {
            lines.set_end(0);
        } else if !is_first {
            lines = seek::first_record(file, lines, split.range.clone(), dialect, &text_options)?;
        }
        let is_flattened = matches!(shape.bare(), Shape::Opaque(_));
        Ok(Self {
            lines,
            fields: Fields::default(),
            other_styles: layout.other_styles(is_flattened),
            layout,
            is_flattened,
            allow_short_rows: options.allow_short_rows,
            skip_empty_rows: options.skip_empty_rows,
            is_first,
        })
    }

    #[inline]
    fn next_record<T: DeserializeOwned>(&mut self) -> Result<Option<Result<T, BadRecord>>> {
        while let Some(row) = self.next_row()? {
            let is_first = std::mem::take(&mut self.is_first);
            let is_blank = match row {
                Ok(is_blank) => is_blank,
                Err(malformed) => return Ok(Some(Err(malformed))),
            };
            let record = match de::record(&self.fields, &self.layout, &self.layout.style) {
                Ok(record) if !is_blank => return Ok(Some(Ok(record))),
                read => self.unusual_record(read, is_blank, is_first)?,
            };
            if record.is_some() {
                return Ok(record);
            }
        }
        Ok(None)
    }

    /// For a row that is blank or was not `read` at the first attempt. `None` if it is a gap.
    #[inline(never)]
    fn unusual_record<T: DeserializeOwned>(
        &self,
        read: Result<T, ValueError>,
        is_blank: bool,
        is_first: bool,
    ) -> Result<Option<Result<T, BadRecord>>> {
        let in_style = |style| de::settled_record(&self.fields, &self.layout, style);
        let read = (read.or_else(|_| in_style(&self.layout.style))).or_else(|error| {
            self.other_styles.iter().find_map(|style| in_style(style).ok()).ok_or(error)
        });
        Ok(match read {
            Ok(_) if is_blank && self.skip_empty_rows.is_none() && !self.layout.takes_nulls() => {
                Some(Err(self.lines.bad_record(
                    None,
                    "the row is empty, so it may be a gap or a record of empty text; set the \
                     option `skip_empty_rows` to true or to false",
                )))
            }
            Ok(record) => Some(Ok(record)),
            // Also if a tool has quoted its fields.
            Err(_) if self.fields.are_blank() => None,
            Err(error) => Some(Err(self.explain(&error, is_first)?)),
        })
    }

    /// Puts the next row that is no gap into `self.fields`, and tells whether it is blank.
    fn next_row(&mut self) -> Result<Option<Result<bool, BadRecord>>> {
        let dialect = self.layout.top.dialect;
        while self.lines.advance_within_split()? {
            let is_blank = dialect.is_blank(self.lines.bytes());
            let skips = self.skip_empty_rows == Some(true);
            if is_blank && (skips || !self.layout.may_be_record(self.lines.bytes())) {
                continue;
            }
            let flaw = self.fields.read(&mut self.lines, dialect)?;
            if self.allow_short_rows {
                self.fields.pad(self.layout.columns());
            }
            return Ok(Some(flaw.and_then(|flaw| match flaw {
                Some(Flaw::Stray) => Err(self.lines.bad_record(
                    None,
                    "text follows a closing quote; double the quotes within a field, or set the \
                     option `escape` (to '\\\\' for Spark's files), `quote` or `delimiter`",
                )),
                _ => Ok(is_blank),
            })));
        }
        Ok(None)
    }

    /// Describes a bad row, or fails if the fault is the header's.
    #[cold]
    fn explain(&self, error: &ValueError, is_first: bool) -> Result<BadRecord> {
        let (column, mut message) = match (error.fault(), error.column()) {
            (Fault::Names, _) => {
                let error = self.layout.top.misfit(error.message());
                return Err(error.context(self.lines.place().file));
            }
            (Fault::Count, _) => (None, self.explain_width()),
            (Fault::Value, None) if self.is_flattened => self.explain_flattened(error.message()),
            (Fault::Value, column) => (column, error.message().to_owned()),
        };
        let names_matched = self.layout.top.header.is_some() && self.layout.members.is_some();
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
        let cure = match count < self.layout.columns() {
            true => "set the option `allow_short_rows` if the missing fields are empty",
            false => "quote the fields that hold the delimiter",
        };
        let fields = if count == 1 { "field" } else { "fields" };
        format!(
            "the row has {count} {fields}, but {expected}; {cure}, or check the options \
             `delimiter`, `decimal_comma` and `skip_lines`"
        )
    }

    /// Serde's message has the value of a flattened field, but not its name.
    fn explain_flattened(&self, message: &str) -> (Option<String>, String) {
        let value = message.split(['`', '"']).nth(1);
        let number = |text: &str| text.parse::<f64>().ok();
        let is_at_fault = |text: &str| {
            value.is_some_and(|value| {
                value == text || number(value).is_some_and(|n| number(text) == Some(n))
            })
        };
        let columns = self.fields.iter().enumerate().filter(|(_, text)| is_at_fault(text));
        let names: Vec<_> = columns.map(|(index, _)| self.layout.column_name(index)).collect();
        let cure = "the type of a flattened field has to be guessed, so make it a field of the \
                    record itself";
        match names.is_empty() {
            true => (None, message.to_owned()),
            false => (Some(names.join("` or `")), format!("{message}; {cure}")),
        }
    }
}
